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
    ) -> None:
        super().__init__()
        self.history = history
        self._recent = policy_history * observation_size
        self.normaliser = Normaliser(observation_size)
        self.estimator = MLP(history * observation_size, estimator_layers, estimate_size)
        self.policy = MLP(self._recent + estimate_size, policy_layers, action_size, output_gain=0.1)
        self.log_std = nn.Parameter(torch.full((action_size,), math.log(initial_std)))
        self.register_buffer("observation_mirror", mirror.observation if mirror else None, persistent=False)
        self.register_buffer("action_mirror", mirror.action if mirror else None, persistent=False)

    def forward(self, history: Tensor, bfloat16: bool = False) -> tuple[Gaussian, Tensor]:
        """From raw frames [batch, frame, size], oldest first, to the action distribution and the estimate."""
        mean, estimate = self._one_side(history, bfloat16)
        if self.observation_mirror is not None and self.action_mirror is not None:
            mirrored, _ = self._one_side(history @ self.observation_mirror, bfloat16)
            mean = (mean + mirrored @ self.action_mirror) / 2
        return Gaussian(mean, self.log_std.clamp(*LOG_STD_RANGE).exp()), estimate

    def _one_side(self, history: Tensor, bfloat16: bool) -> tuple[Tensor, Tensor]:
        frames = self.normaliser(history).flatten(1)
        estimate = self.estimator(frames, bfloat16)
        return self.policy(torch.cat([frames[:, -self._recent :], estimate.detach()], 1), bfloat16), estimate


class Critic(nn.Module):
    def __init__(self, size: int, layers: Sequence[int]) -> None:
        super().__init__()
        self.normaliser = Normaliser(size)
        self.value = MLP(size, layers, 1)

    def forward(self, privileged: Tensor, bfloat16: bool = False) -> Tensor:
        return self.value(self.normaliser(privileged), bfloat16).squeeze(-1)
