"""Finding the envs whose numbers went bad on a step, and counting what went bad first in each."""

from collections.abc import Sequence

import torch
from torch import Tensor

from legged_rl.config import own_function
from legged_rl.task.description import Task
from legged_rl.task.observations import OBSERVATIONS
from legged_rl.task.rewards import REWARDS

BOUND = 1e9  # a larger value is as bad as one that is not finite: its square would overflow a loss or a normaliser


def cleaned(values: Tensor) -> Tensor:
    """With 0 in place of what is bad."""
    return values.where(values.abs() < BOUND, 0)


class Faults:
    def __init__(self, task: Task) -> None:
        widths = _quantities(task)
        self._names = list(dict.fromkeys(name for name, _ in widths))[::-1]
        # The earlier a quantity, the higher its code, so that a maximum finds the first. 0 is for none.
        codes = [self._names.index(name) + 1 for name, width in widths for _ in range(width)]
        self._codes = task.robot.kp.new_tensor(codes, dtype=torch.int32)

    def first(self, values: Sequence[Tensor]) -> Tensor:
        """Each env's code, from the values [env, width] of the last few quantities, or of all."""
        good = torch.cat(list(values), 1).abs() < BOUND
        return torch.where(good, 0, self._codes[-good.shape[1] :]).amax(1)

    def count(self, codes: Tensor) -> dict[str, Tensor]:
        codes = codes.flatten().long()
        counts = codes.new_zeros(len(self._names) + 1).index_add_(0, codes, torch.ones_like(codes))[1:]
        each = {f"divergences/{name}": count for name, count in zip(self._names, counts, strict=True)}
        return {"divergences": counts.sum()} | each


def _quantities(task: Task) -> list[tuple[str, int]]:
    """Those that a step checks, with their widths, in the order in which it computes them."""
    motors = [(task.actuator.label, 1)] if task.actuator else []
    rewards = [(REWARDS.label(name, own_function(name, own)), 1) for name, own in task.config.rewards.items()]
    observations = [
        (term.label or OBSERVATIONS.label(name), observer.sizes[name])
        for observer in task.observers.values()
        for name, term in observer.terms.items()
    ]
    return [("the action", task.action_size), *motors, ("the physics", 1), *rewards, *observations]
