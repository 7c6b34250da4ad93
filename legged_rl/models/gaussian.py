"""A diagonal Gaussian. Unlike torch's own, it never checks its arguments on the host."""

import math
from typing import NamedTuple

import torch
from torch import Tensor

LOG_SQRT_TAU = 0.5 * math.log(math.tau)


class Gaussian(NamedTuple):
    """Results are summed over the last axis."""

    mean: Tensor
    std: Tensor

    def sample(self) -> Tensor:
        return torch.addcmul(self.mean, self.std, torch.randn_like(self.mean))

    def log_prob(self, value: Tensor) -> Tensor:
        return (-0.5 * ((value - self.mean) / self.std).square() - (self.std.log() + LOG_SQRT_TAU)).sum(-1)

    def entropy(self) -> Tensor:
        return (self.std.log() + 0.5 + LOG_SQRT_TAU).sum(-1)

    def kl(self, other: "Gaussian") -> Tensor:
        """KL(self || other)."""
        ratio = self.std / other.std
        return (0.5 * (ratio.square() + ((self.mean - other.mean) / other.std).square() - 1) - ratio.log()).sum(-1)
