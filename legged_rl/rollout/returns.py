"""Advantages and value targets."""

from collections.abc import Callable

import torch
from torch import Tensor

from legged_rl.rollout.normaliser import Normaliser
from legged_rl.rollout.storage import Rollout


def gae(
    rollout: Rollout,
    last_value: Tensor,
    gamma: float,
    lam: float,
    reward_scale: float = 1.0,
    skip: Tensor | None = None,
    time_limits: str = "truncation",
    value_normaliser: Normaliser | None = None,
) -> tuple[Tensor, Tensor]:
    """Generalised advantage estimates and value targets, [step, env], from the rollout's `value` field.

    With a `lam` of 1 the targets are plain discounted returns. A field `intrinsic_reward` is added to the reward.

    `last_value` is that of the latest observation. The observation after a truncation is the episode's own last
    one, so its value is the exact bootstrap, unless `time_limits` is "termination". An invalid step has no advantage
    and passes none back, so the step before it bootstraps too. Steps in the mask `skip` are treated likewise.
    With same-step resets, a truncation bootstraps from the field `final_value`, or else from the step's own value.

    With a `value_normaliser`, all values are taken to be in its units. The results are in the reward's.
    """
    if time_limits not in ("truncation", "termination"):
        raise ValueError(f"time_limits must be 'truncation' or 'termination', not {time_limits!r}")
    steps = rollout["valid"].shape

    def values(name: str, tensor: Tensor, shape: torch.Size = steps) -> Tensor:
        tensor = _shaped(name, tensor.detach(), shape)
        return tensor if value_normaliser is None else value_normaliser.restore(tensor)

    value = values("value", rollout["value"])
    next_value = torch.cat([value, values("last_value", last_value, steps[1:])[None]])[1:]
    if rollout.resets == "same_step":  # the next observation is another episode's
        final = values("final_value", rollout["final_value"]) if "final_value" in rollout.schema else value
        next_value = torch.where(rollout["truncated"], final, next_value)
    reward = rollout["reward"]
    if "intrinsic_reward" in rollout.schema:
        reward = reward + _shaped("intrinsic_reward", rollout["intrinsic_reward"], steps)
    valid = rollout["valid"] if skip is None else rollout["valid"] & ~_shaped("skip", skip, steps)
    ended = rollout["terminated"] | rollout["truncated"]
    next_value = next_value.masked_fill(ended if time_limits == "termination" else rollout["terminated"], 0)
    advantage = (reward_scale * reward + gamma * next_value - value).masked_fill(~valid, 0)
    decay = gamma * lam * (valid & ~ended)
    for step in reversed(range(len(value) - 1)):
        advantage[step].addcmul_(decay[step], advantage[step + 1])
    return advantage, advantage + value


def normalise(values: Tensor, valid: Tensor, total: Callable[[Tensor], Tensor] = torch.clone) -> Tensor:
    """Normalises the valid entries to a mean of 0 and a standard deviation of 1. The others become 0.

    `total` sums a tensor over all the processes that train together, so that the statistics are those of them all.
    """
    valid = _shaped("valid", valid, values.shape)
    count = total(valid.sum()).clamp(min=1)
    centred = (values - total(values.masked_fill(~valid, 0).sum()) / count).masked_fill(~valid, 0)
    return centred / ((total(centred.square().sum()) / count).sqrt() + 1e-8)


def _shaped(name: str, tensor: Tensor, shape: torch.Size) -> Tensor:
    """A last axis of 1, as a critic's output has, is dropped or added. Any other misfit would broadcast in silence."""
    if tensor.shape == shape:
        return tensor
    if tensor.shape != (*shape, 1) and (*tensor.shape, 1) != shape:
        raise ValueError(f"{name} must be {list(shape)}, not {list(tensor.shape)}")
    return tensor.reshape(shape)
