"""All that the learner knows of an env."""

from collections.abc import Callable
from typing import Any, Protocol

import torch
from torch import Tensor

from legged_rl.rollout import Field, Rollout, Slot

Checkpoint = dict[str, Any]  # a learner's `state_dict`


class EnvSpec(Protocol):
    """The sizes that networks are built from. A task has them without any simulator."""

    action_size: int  # or, if `discrete`, the number of choices
    discrete: bool
    clipped: Tensor | None  # [action]: 1 where the env clips the action to -1 to 1, else 0
    num_bins: int
    # Has the observed field `observation` (one frame), and may have the observed fields
    # - `privileged`, which the critic then reads in place of it and of the images;
    # - `estimator_target`, which gives the actor an estimator;
    # - `teacher_observation`, `bin`, and those named in `images`, as [height, width, channel];
    # and the step field `disturbed`: whether something struck that the policy could neither cause nor foresee.
    schema: dict[str, Field]
    images: tuple[str, ...]
    mirrors: dict[str, Tensor]  # matrices for `action`, `observation` and `estimator_target`, if they have any
    terms: dict[str, dict[str, int]]  # for each observed vector, its terms and their sizes; or empty, if it has none


class Env(EnvSpec, Protocol):
    """Writes into the slots that it is handed, by the rule for episode ends in `legged_rl.rollout.storage`."""

    num_envs: int
    device: torch.device
    replayable: (
        bool  # whether `step` is nothing but torch's operations and kernels, on tensors that keep their addresses
    )

    def reset(self, slot: Slot) -> None:
        """Starts every env's first episode, and writes the observed fields."""

    def step(self, action: Tensor, slot: Slot) -> None:
        """Writes the schema's fields, and reward, terminated, truncated and valid. All are finite."""

    def prepare(self, progress: float, total: Callable[[Tensor], Tensor]) -> None:
        """Moves its schedules and curricula before each rollout, given the share of the run that is done.

        `total` sums a tensor over all ranks, so that their curricula can agree.
        """

    def report(self, rollout: Rollout) -> dict[str, Tensor]:
        """The env's own metrics for a full rollout, which may also hold the actor's `estimate` [side, size].

        `divergences` counts the steps on which a number went bad, and `divergences/NAME` those on which NAME was first.
        """

    def state_dict(self) -> dict[str, Any]: ...

    def load_state_dict(self, state: dict[str, Any]) -> None: ...

    def why_not_loadable(self, state: dict[str, Any]) -> str | None:
        """Why the episodes in a `state_dict` of the same task cannot go on in this env, if they cannot."""

    def load_curricula(self, state: dict[str, Any]) -> None:
        """The part of such a `state_dict` that always carries over. A `reset` follows."""
