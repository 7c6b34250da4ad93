"""The encoder of privileged information in Rapid Motor Adaptation (RMA)."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from legged_rl.models.mlp import MLP
from legged_rl.rollout import Normaliser


class Encoder(nn.Module):
    """Turns privileged values into a latent. It is bounded, so that the estimator's target cannot run away."""

    mirror: Tensor | None

    def __init__(
        self, size: int, layers: Sequence[int], latent: int, mirror: Tensor | None, precision: torch.dtype
    ) -> None:
        super().__init__()
        self.normaliser = Normaliser(size)
        self.latent = MLP(size, layers, latent, precision)
        self.register_buffer("mirror", mirror, persistent=False)

    def forward(self, privileged: Tensor) -> Tensor:
        """Returns the latent as [sample, side, latent], in the shape of an actor's estimates."""
        sides = [privileged] if self.mirror is None else [privileged, privileged @ self.mirror]
        return self.latent(self.normaliser(torch.stack(sides, 1))).tanh()
