"""The actor: a state estimator and a policy, optionally made left-right symmetric."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn

from legged_rl.compiler import ConstantMatrix, fused
from legged_rl.models.distributions import Categorical, Distribution, Gaussian
from legged_rl.models.mlp import MLP
from legged_rl.models.trunk import Trunk, TrunkPlan
from legged_rl.rollout import Normaliser
from legged_rl.rollout.normaliser import standardised

LOG_STD_RANGE = (-5.0, 2.0)


class Mirror(NamedTuple):
    """Matrices that take a row of raw values to its left-right mirror image. An image is flipped."""

    observation: Tensor
    action: Tensor


class ActorOutput(NamedTuple):
    policy: Distribution
    estimates: Tensor | None  # [sample, side, size]: for the robot and, with a mirror, for its mirror image
    state: Tensor | None  # after the last step


class Actor(nn.Module):
    """An estimator, if it has a size, reads the whole history; the policy reads the newest frames and the estimate.

    With a mirror, the action is averaged with the mirror image of the action for the mirrored history, which makes
    the policy exactly symmetric. A recurrent state has no mirror image, so each side carries its own.
    No gradient of the policy reaches the estimator. Without an `initial_std`, actions are discrete.
    """

    observation_mirror: Tensor | None
    action_mirror: Tensor | None

    def __init__(
        self,
        *,
        observation_size: int,
        action_size: int,
        estimate_size: int,
        history: int,
        policy_history: int,
        policy_layers: Sequence[int],
        estimator_layers: Sequence[int],
        initial_std: float | None,
        mirror: Mirror | None,
        trunk: TrunkPlan,
        precision: torch.dtype = torch.float32,
    ) -> None:
        super().__init__()
        self.history = history if estimate_size else policy_history
        self.sides = 2 if mirror else 1
        self.policy_history = policy_history
        self.normaliser = Normaliser(observation_size)
        self.estimator = (
            MLP(history * observation_size, estimator_layers, estimate_size, precision) if estimate_size else None
        )
        self.trunk = Trunk(policy_history * observation_size + estimate_size, trunk)
        self.state_size = self.sides * self.trunk.state_size
        self.policy = MLP(self.trunk.size, policy_layers, action_size, precision, output_gain=0.1)
        self.log_std = nn.Parameter(torch.full((action_size,), math.log(initial_std))) if initial_std else None
        self.register_buffer("observation_mirror", mirror.observation if mirror else None, persistent=False)
        self.register_buffer("action_mirror", mirror.action if mirror else None, persistent=False)

    def forward(
        self,
        history: Tensor,
        images: Sequence[Tensor] = (),
        state: Tensor | None = None,
        starts: Tensor | None = None,
        estimates: Tensor | None = None,
    ) -> ActorOutput:
        """Runs on raw observation frames [sample, frame, size], oldest first.

        See `Trunk` and `RecurrentLayers` for `state` and `starts`.

        `estimates` take the place of the estimator's own.
        """
        if self.estimator is not None and estimates is None:
            estimates = self.estimates(history)
        values = self._inputs(history, self.policy_history, self.observation_mirror, estimates)
        if images or state is not None:
            values, state = self._through_trunk(values, images, state, starts)
        outputs = self.policy(values.flatten(0, 1))
        if self.action_mirror is not None:
            outputs = _mean_of_sides(outputs.reshape(-1, 2, outputs.shape[1]), ConstantMatrix(self.action_mirror))
        if self.log_std is None:
            return ActorOutput(Categorical(outputs.log_softmax(1)), estimates, state)
        return ActorOutput(Gaussian(outputs, self.log_std.clamp(*LOG_STD_RANGE).exp()), estimates, state)

    @torch.no_grad()
    def estimates(self, history: Tensor) -> Tensor:
        assert self.estimator is not None
        return self.estimator(self._inputs(history, self.history, self.observation_mirror))

    def estimate(self, history: Tensor) -> Tensor:
        """The estimate for the unmirrored robot, with a gradient."""
        assert self.estimator is not None
        return self.estimator(self._inputs(history, self.history, None).flatten(1))

    def _inputs(self, history: Tensor, frames: int, mirror: Tensor | None, estimates: Tensor | None = None) -> Tensor:
        matrix = None if mirror is None else ConstantMatrix(mirror)
        if estimates is not None and estimates.requires_grad:  # a kernel's gradient would go through all the frames
            return torch.cat([self._inputs(history, frames, mirror), estimates], 2)
        return _sides(history, estimates, frames, matrix, **self.normaliser.settings())

    def _through_trunk(
        self, values: Tensor, images: Sequence[Tensor], state: Tensor | None, starts: Tensor | None
    ) -> tuple[Tensor, Tensor | None]:
        """Runs the trunk, to which the mirrored robots are simply more robots."""
        if self.sides > 1:
            images = [torch.cat([image, image.flip(2)]) for image in images]
        if state is not None:
            state = torch.cat(state.split(self.trunk.state_size, 1))
            starts = None if starts is None else starts.repeat(self.sides, 1)
        features, state = self.trunk(values.transpose(0, 1).flatten(0, 1), images, state, starts)
        if state is not None:
            state = state.reshape(self.sides, -1, self.trunk.state_size).transpose(0, 1).flatten(1)
        return features.reshape(self.sides, -1, self.trunk.size).transpose(0, 1), state


@fused
def _sides(
    history: Tensor, estimates: Tensor | None, frames: int, mirror: ConstantMatrix | None, **normaliser: Any
) -> Tensor:
    """[sample, side, input]: the newest frames, normalised, and then the estimate."""
    history = history[:, -frames:]
    sides = history[:, None] if mirror is None else torch.stack([history, mirror.applied_to(history)], 1)
    values = standardised(sides, **normaliser).flatten(2)
    return values if estimates is None else torch.cat([values, estimates], 2)


@fused
def _mean_of_sides(outputs: Tensor, mirror: ConstantMatrix) -> Tensor:
    straight, mirrored = outputs.unbind(1)
    return (straight + mirror.applied_to(mirrored)) / 2
