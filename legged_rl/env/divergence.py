"""Detecting NaN and out-of-bounds values in a step, and counting which quantity diverged first in each env."""

from collections.abc import Sequence

import torch
from torch import Tensor

from legged_rl.settings.schema import user_function
from legged_rl.task.description import Task
from legged_rl.task.observations import OBSERVATIONS
from legged_rl.task.rewards import REWARDS

BOUND = 1e9  # a larger value is as bad as one that is not finite: its square would overflow a loss or a normaliser


def cleaned(values: Tensor) -> Tensor:
    """Replaces values that are not finite, or out of bounds, with 0."""
    return values.where(values.abs() < BOUND, 0)


class DivergenceCheck:
    def __init__(self, task: Task) -> None:
        widths = _quantities(task)
        self._names = list(dict.fromkeys(name for name, _ in widths))[::-1]
        # The earlier a quantity, the higher its code, so that a maximum finds the first. 0 is for none.
        codes = [self._names.index(name) + 1 for name, width in widths for _ in range(width)]
        self._codes = task.robot.kp.new_tensor(codes, dtype=torch.int32)

    def first(self, values: Sequence[Tensor]) -> Tensor:
        """Returns the code of each env's first bad quantity.

        `values` [env, width] are all the quantities, or the last few.
        """
        good = torch.cat(list(values), 1).abs() < BOUND
        return torch.where(good, 0, self._codes[-good.shape[1] :]).amax(1)

    def count(self, codes: Tensor) -> dict[str, Tensor]:
        codes = codes.flatten().long()
        counts = codes.new_zeros(len(self._names) + 1).index_add_(0, codes, torch.ones_like(codes))[1:]
        each = {f"divergences/{name}": count for name, count in zip(self._names, counts, strict=True)}
        return {"divergences": counts.sum()} | each


def _quantities(task: Task) -> list[tuple[str, int]]:
    """The name and width of each quantity that a step checks, in the order in which the step computes them."""
    motors = [(task.actuator.label, 1)] if task.actuator else []
    rewards = [
        (REWARDS.label(name, user_function(name, settings)), 1) for name, settings in task.config.rewards.items()
    ]
    observations = [
        (term.label or OBSERVATIONS.label(name), group.sizes[name])
        for group in task.observation_groups.values()
        for name, term in group.terms.items()
    ]
    return [("the action", task.action_size), *motors, ("the physics", 1), *rewards, *observations]
