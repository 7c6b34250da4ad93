"""Advantages and value targets."""

from collections.abc import Callable

import torch
from torch import Tensor

from legged_rl.rollout.storage import Rollout


def gae(
    rollout: Rollout,
    last_value: Tensor,
    gamma: float,
    lam: float,
    reward_scale: float = 1.0,
    skip: Tensor | None = None,
) -> tuple[Tensor, Tensor]:
    """Generalised advantage estimates and value targets, [step, env], from the rollout's `value` field.

    `last_value` is that of the latest observation. The observation after a truncation is the episode's own last
    one, so its value is the exact bootstrap. An invalid step has no advantage and passes none back, so the
    step before it bootstraps too. Steps in the mask `skip` are treated likewise.
    """
    value, terminated, valid = rollout["value"], rollout["terminated"], rollout["valid"]
    if skip is not None:
        valid = valid & ~skip
    next_value = torch.cat([value[1:], last_value[None]]).masked_fill(terminated, 0)
    advantage = (reward_scale * rollout["reward"] + gamma * next_value - value).masked_fill(~valid, 0)
    decay = gamma * lam * (valid & ~terminated & ~rollout["truncated"])
    for step in reversed(range(len(value) - 1)):
        advantage[step].addcmul_(decay[step], advantage[step + 1])
    return advantage, advantage + value


def normalise(values: Tensor, valid: Tensor, total: Callable[[Tensor], Tensor] = torch.clone) -> Tensor:
    """To mean 0 and standard deviation 1 over the valid entries. The others become 0.

    `total` sums a tensor over all the processes that train together, so that the statistics are those of them all.
    """
    count = total(valid.sum()).clamp(min=1)
    centred = (values - total(values.masked_fill(~valid, 0).sum()) / count).masked_fill(~valid, 0)
    return centred / ((total(centred.square().sum()) / count).sqrt() + 1e-8)
