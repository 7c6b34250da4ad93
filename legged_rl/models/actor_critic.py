"""The student, which reads a history of observations, and its privileged critic."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor, nn

from legged_rl.models.gaussian import Gaussian
from legged_rl.models.mlp import MLP
from legged_rl.models.normaliser import Normaliser

LOG_STD_RANGE = (-5.0, 2.0)


class Mirror(NamedTuple):
    """Matrices that take a row of raw values to its left-right mirror image."""

    observation: Tensor
    action: Tensor


class Actor(nn.Module):
    """An estimator reads the whole history; the policy reads its newest frames and the estimate.

    With a mirror, the action is averaged with the mirror image of the action for the mirrored history, which makes
    the policy exactly symmetric. No gradient of the policy reaches the estimator: it learns from its targets alone.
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
        initial_std: float,
        mirror: Mirror | None,
        precision: torch.dtype = torch.float32,
    ) -> None:
        super().__init__()
        self.history = history
        self.sides = 2 if mirror else 1
        self._recent = policy_history
        self.normaliser = Normaliser(observation_size)
        self.estimator = MLP(history * observation_size, estimator_layers, estimate_size, precision)
        self.policy = MLP(
            policy_history * observation_size + estimate_size, policy_layers, action_size, precision, output_gain=0.1
        )
        self.log_std = nn.Parameter(torch.full((action_size,), math.log(initial_std)))
        self.register_buffer("observation_mirror", mirror.observation if mirror else None, persistent=False)
        self.register_buffer("action_mirror", mirror.action if mirror else None, persistent=False)

    def forward(self, history: Tensor) -> tuple[Gaussian, Tensor]:
        """From raw frames [batch, frame, size], oldest first, to the action distribution and the estimates.

        Estimates are [batch, side, size]: for the robot and, with a mirror, for its mirror image.
        """
        sides = self._sides(history)
        estimates = self.estimator(sides.flatten(2))
        return self._decide(sides[:, :, -self._recent :], estimates), estimates.transpose(0, 1)

    def distribution(self, history: Tensor, estimates: Tensor) -> Gaussian:
        """As `forward`, given the estimates that it made. An update then need not run the estimator again."""
        return self._decide(self._sides(history[:, -self._recent :].contiguous()), estimates.transpose(0, 1))

    def estimate(self, history: Tensor) -> Tensor:
        return self.estimator(self.normaliser(history).flatten(1))

    def _sides(self, history: Tensor) -> Tensor:
        """Normalised, [side, batch, frame, size]."""
        if self.observation_mirror is None:
            return self.normaliser(history[None])
        return self.normaliser(torch.stack([history, history @ self.observation_mirror]))

    def _decide(self, frames: Tensor, estimates: Tensor) -> Gaussian:
        means = self.policy(torch.cat([frames.flatten(2), estimates.detach()], 2))
        mean = means[0] if self.action_mirror is None else (means[0] + means[1] @ self.action_mirror) / 2
        return Gaussian(mean, self.log_std.clamp(*LOG_STD_RANGE).exp())


class Critic(nn.Module):
    def __init__(self, size: int, layers: Sequence[int], precision: torch.dtype = torch.float32) -> None:
        super().__init__()
        self.normaliser = Normaliser(size)
        # An advantage is a small difference of two values, which three digits of each would lose.
        self.value = MLP(size, layers, 2, precision, output_precision=torch.float32)

    def forward(self, privileged: Tensor) -> tuple[Tensor, Tensor]:
        """The value, and the logarithm of its spread: how far the return is expected to lie from it."""
        value, log_spread = self.value(self.normaliser(privileged)).unbind(-1)
        return value, log_spread
