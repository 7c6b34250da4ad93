"""Action distributions. Unlike torch's own, they never check their arguments on the host."""

import math
from typing import NamedTuple

import torch
from torch import Tensor

LOG_SQRT_TAU = 0.5 * math.log(math.tau)


class Gaussian(NamedTuple):
    """Diagonal. Results are summed over the last axis."""

    mean: Tensor
    std: Tensor

    @property
    def mode(self) -> Tensor:
        return self.mean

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


class Categorical(NamedTuple):
    """Over the last axis. A value is an index."""

    log_probs: Tensor

    @property
    def mode(self) -> Tensor:
        return self.log_probs.argmax(-1)

    def sample(self) -> Tensor:
        return (self.log_probs - torch.empty_like(self.log_probs).exponential_().log()).argmax(-1)  # Gumbel's trick

    def log_prob(self, value: Tensor) -> Tensor:
        return self.log_probs.gather(-1, value[..., None])[..., 0]

    def entropy(self) -> Tensor:
        return -(self.log_probs.exp() * self.log_probs).sum(-1)

    def kl(self, other: "Categorical") -> Tensor:
        return (self.log_probs.exp() * (self.log_probs - other.log_probs)).sum(-1)


Distribution = Gaussian | Categorical
