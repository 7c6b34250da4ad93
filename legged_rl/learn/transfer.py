"""Starting from the weights of a run on another task, whose networks may read other terms."""

from collections.abc import Mapping, Sequence

import torch
from torch import Tensor

from legged_rl.errors import UserError
from legged_rl.learn.agent import Agent
from legged_rl.learn.protocol import Checkpoint, EnvSpec

Parts = dict[str, int]  # what lies along an axis, in order, with each one's size
Layout = dict[str, tuple[int, Parts]]  # for each weight that depends on the terms: that axis, and its parts

NETWORKS = ("actor", "critic", "encoder")
INHERITED_SAMPLES = 100_000  # that an old input's statistics count for at most, so that they can follow a new task
ESTIMATE = "the estimate of "


def layout(agent: Agent, env: EnvSpec) -> Layout:
    if not env.terms:
        return {}
    actor, frame, estimated = agent.actor, env.terms["observation"], env.terms.get("estimator_target", {})

    def frames(count: int) -> Parts:
        return {f"{name} at -{back}": size for back in reversed(range(count)) for name, size in frame.items()}

    estimate = {} if agent.encoder else {f"{ESTIMATE}{name}": size for name, size in estimated.items()}
    read = frames(actor.policy_history) | estimate
    inputs = {
        "actor.normaliser": frame,
        "actor.estimator.0": frames(actor.history),
        "actor.trunk.memory.layers.0": read,
        "actor.policy.0": read,
        **dict.fromkeys(("critic.normaliser", "critic.trunk.memory.layers.0"), env.terms["privileged"]),
        "critic.value.0": env.terms["privileged"],
        **dict.fromkeys(("encoder.normaliser", "encoder.latent.0"), estimated),
    }
    output = f"actor.estimator.{len(actor.estimator) - 1}" if actor.estimator and estimate else None
    found: Layout = {}
    for key, weight in agent.state_dict().items():
        layer, _, kind = key.rpartition(".")
        if layer in inputs and kind in ("weight", "weight_ih_l0", "mean", "var", "count"):
            rest = weight.shape[-1] - sum(inputs[layer].values())
            found[key] = (-1, inputs[layer] | ({"the latent, images and memory": rest} if rest else {}))
        elif layer == output:
            found[key] = (0, estimate)
    return found


def transfer(agent: Agent, env: EnvSpec, checkpoint: Checkpoint, networks: Sequence[str] = NETWORKS) -> list[str]:
    """Matches terms by name. New ones get weights of 0, so the first action is the old policy's. Returns notes."""
    weights, new = dict(checkpoint["model"]), {}
    for key, (axis, parts) in layout(agent, env).items():
        if key.partition(".")[0] not in networks or key not in weights or key not in checkpoint["layout"]:
            continue
        old = checkpoint["layout"][key][1]
        lost = [name.partition(" at -")[0] for name, size in old.items() if parts.get(name) != size]
        if lost and key.startswith("actor."):
            raise UserError(
                f"the checkpoint does not fit this task and model: its actor reads {lost[0]}, "
                "and this one does not, or not at that size"
            )
        weights[key] = _rearranged(weights[key], axis, old, parts, 1.0 if key.endswith(".var") else 0.0)
        if key.endswith(".count"):
            weights[key] = weights[key].clamp(max=INHERITED_SAMPLES)
        if key.endswith(".mean") and (added := [name for name, size in parts.items() if old.get(name) != size]):
            new[key.partition(".")[0]] = added
    agent.load_weights(weights, *networks)
    return [f"New to the {network}, with weights of 0: {', '.join(names)}" for network, names in new.items()]


def reordered(checkpoint: Checkpoint, terms: Mapping[str, Mapping[str, Tensor]], joints: Tensor) -> Checkpoint:
    """Permutes a checkpoint's weights: the actions into the order `joints`, and each field's `terms` as given."""
    weights = dict(checkpoint["model"])
    for key, (axis, parts) in checkpoint["layout"].items():
        field = {"critic": "privileged", "encoder": "estimator_target"}.get(key.partition(".")[0], "observation")
        pieces = []
        for name, piece in zip(parts, weights[key].split(list(parts.values()), axis), strict=True):
            orders = terms.get("estimator_target" if name.startswith(ESTIMATE) else field, {})
            order = orders.get(name.removeprefix(ESTIMATE).partition(" at -")[0])
            pieces.append(piece if order is None or len(order) != parts[name] else piece.index_select(axis, order))
        weights[key] = torch.cat(pieces, axis)
    last = max(int(key.split(".")[2]) for key in weights if key.startswith("actor.policy."))
    for key in (f"actor.policy.{last}.weight", f"actor.policy.{last}.bias", "actor.log_std"):
        weights[key] = weights[key][joints]
    return checkpoint | {"model": weights}


def _rearranged(weight: Tensor, axis: int, old: Mapping[str, int], new: Mapping[str, int], fill: float) -> Tensor:
    rows = weight.movedim(axis, 0)
    pieces = dict(zip(old, rows.split(list(old.values())), strict=True))
    blocks = [
        pieces[name] if old.get(name) == size else rows.new_full((size, *rows.shape[1:]), fill)
        for name, size in new.items()
    ]
    return torch.cat(blocks).movedim(0, axis)
