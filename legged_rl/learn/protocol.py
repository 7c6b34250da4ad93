"""All that the learner knows of an env."""

from collections.abc import Callable
from typing import Any, Protocol

import torch
from torch import Tensor

from legged_rl.models import Mirror
from legged_rl.rollout import Field, Rollout, Slot


class Env(Protocol):
    """Writes into the slots that it is handed, by the rule for episode ends in `legged_rl.rollout.storage`."""

    num_envs: int
    device: torch.device
    action_size: int
    mirror: Mirror
    # Has the observed fields `observation` (one frame), `privileged`, `estimator_target` and `bin`, and the step
    # field `disturbed`: whether something struck that the policy could neither cause nor foresee, such as a push.
    schema: dict[str, Field]

    def reset(self, slot: Slot) -> None:
        """Starts every env's first episode, and writes the observed fields."""

    def step(self, action: Tensor, slot: Slot) -> None:
        """Writes the schema's fields, and reward, terminated, truncated and valid. All are finite."""

    def prepare(self, progress: float, total: Callable[[Tensor], Tensor]) -> None:
        """Called before each rollout, with the share of the run that is done. It may wait for the device.

        `total` sums a tensor over all ranks, so that their curricula can agree.
        """

    def report(self, rollout: Rollout) -> dict[str, Tensor]:
        """The env's own metrics for a full rollout, which also holds the actor's `estimate` [side, size]."""

    def state_dict(self) -> dict[str, Any]: ...

    def load_state_dict(self, state: dict[str, Any]) -> None: ...
