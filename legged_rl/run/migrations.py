"""Checkpoints of earlier format versions, in today's form."""

import math
import re
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import pad


def _from_version_1(checkpoint: dict[str, Any]) -> dict[str, Any]:
    """Version 2 keeps all that a robot's env remembers under `memory` and `schedules`."""
    return _with_envs(checkpoint, lambda rank: _env_from_version_1(rank["env"], rank.get("random", {}).get("cpu")))


def _env_from_version_1(env: dict[str, Any], random_state: Tensor | None) -> dict[str, Any]:
    if not env:  # a Gymnasium env's
        return env
    commands, weights = env["commands"], env["commands"]["weights"]
    if random_state is None:  # weights alone, with the curriculum that they were trained to
        return {"schedules": {"bin_weights": weights}}
    generator = torch.Generator().set_state(random_state)
    memory = {
        **{f"episode.{name}": env[name] for name in ("action", "phase", "steps_left", "settling")},
        "episode.previous_action": env["action"],  # it was not saved, and the next step replaces it
        "episode.sent_targets": env["delay"].transpose(0, 1),
        **{f"command.{name}": commands[name] for name in ("value", "bin", "time_left", "margin")},
        **{f"variation.{name}": value for name, value in env["variation"].items()},
        "ended": env["ended"],
        "redraw_due": env["restarted"],
        "random_seeds": torch.randint(-(2**31), 2**31, (len(env["ended"]), 2), generator=generator, dtype=torch.int32),
        **{f"tile.{name}": value for name, value in env["levels"].items()},
    }
    for old, new in (("actuator", "episode.actuator_history"), ("camera", "camera_poses")):
        if env.get(old) is not None:
            memory[new] = env[old].transpose(0, 1)
    schedules = {
        "ramp": torch.ones(1),  # set before each rollout
        "bin_weights": weights,
        "bin_totals": pad(weights.cumsum(0), (1, 0)),
        "bin_successes": commands["successes"],
    }
    return {"sim": env["sim"], "memory": memory, "schedules": schedules}


def _from_version_2(checkpoint: dict[str, Any]) -> dict[str, Any]:
    """Version 3 keeps the optimiser's state by the weights' names, where version 2 went by their order."""
    if "optimiser" not in checkpoint:  # weights alone
        return checkpoint
    model, old = checkpoint["model"], checkpoint["optimiser"]
    order = ("actor.policy", "actor.trunk", "encoder", "actor.log_std", "critic", "actor.estimator", "curiosity")
    names = [name for start in order for name in model if name.startswith(start) and "normaliser." not in name]
    layers = {name: re.fullmatch(r"(\w+\.\w+)\.(\d+)\.weight", name) for name in names}
    hidden = [name for name, layer in layers.items() if layer and f"{layer[1]}.{int(layer[2]) + 2}.weight" in model]

    batches: dict[tuple[int, ...], list[str]] = {}  # Muon's, of matrices padded to multiples of 128
    for name in hidden:
        batches.setdefault(tuple(math.ceil(size / 128) for size in sorted(model[name].shape)), []).append(name)
    momenta = {}
    for batch, momentum in zip(batches.values(), old["momenta"], strict=True):
        for name, padded in zip(batch, momentum, strict=True):
            rows, columns = model[name].shape
            momenta[name] = padded[:rows, :columns] if rows <= columns else padded[:columns, :rows].T

    adams = {name: old["moments"].get(n, {}) for n, name in enumerate(name for name in names if name not in hidden)}
    means, squares = (
        {name: moments.get(key, torch.zeros_like(model[name])) for name, moments in adams.items()}
        for key in ("exp_avg", "exp_avg_sq")
    )
    steps = max(moments.get("step", torch.zeros(())) for moments in adams.values())
    new = {"rate": old["rate"], "steps": steps, "means": means, "squares": squares, "momenta": momenta}
    return checkpoint | {"optimiser": new}


def _from_version_3(checkpoint: dict[str, Any]) -> dict[str, Any]:
    """Version 4's normalisers count the samples of each input, where version 3's had one count."""
    model, layout = dict(checkpoint["model"]), dict(checkpoint.get("layout", {}))
    for count in [key for key in model if key.endswith("normaliser.count")]:
        mean = f"{count.removesuffix('count')}mean"
        model[count] = model[count].expand_as(model[mean]).clone()
        if mean in layout:
            layout[count] = layout[mean]
    return checkpoint | {"model": model, "layout": layout}


def _from_version_4(checkpoint: dict[str, Any]) -> dict[str, Any]:
    """Version 5's envs remember three more things about an episode, which no term could read before."""

    def env(old: dict[str, Any]) -> dict[str, Any]:
        if "memory" not in old:  # a Gymnasium env's, or weights alone
            return old
        likes = {"steps": "episode.steps_left", "previous_joint_vel": "episode.action", "terminated": "ended"}
        added = {f"episode.{name}": torch.zeros_like(old["memory"][like]) for name, like in likes.items()}
        return old | {"memory": old["memory"] | added}

    return _with_envs(checkpoint, lambda rank: env(rank["env"]))


def _with_envs(checkpoint: dict[str, Any], env_of: Callable[[dict[str, Any]], dict[str, Any]]) -> dict[str, Any]:
    """Replaces the env's state of every process."""
    migrated = checkpoint | {"env": env_of(checkpoint)}
    if "other_ranks" in checkpoint:
        migrated["other_ranks"] = [rank | {"env": env_of(rank)} for rank in checkpoint["other_ranks"]]
    return migrated


# Each takes a checkpoint of its version to the next.
MIGRATIONS: dict[int, Callable[[dict[str, Any]], dict[str, Any]]] = {
    1: _from_version_1,
    2: _from_version_2,
    3: _from_version_3,
    4: _from_version_4,
}
