"""Action distributions. Unlike torch's own, they never check their arguments on the host."""

import math
from typing import NamedTuple

import torch
from torch import Tensor

LOG_SQRT_TAU = 0.5 * math.log(math.tau)


class Gaussian(NamedTuple):
    """A Gaussian with diagonal covariance. Results are summed over the last axis."""

    mean: Tensor
    std: Tensor

    @property
    def mode(self) -> Tensor:
        return self.mean

    @staticmethod
    def noise(like: Tensor) -> Tensor:
        return torch.randn_like(like)

    def sample(self, noise: Tensor) -> Tensor:
        return torch.addcmul(self.mean, self.std, noise)

    def for_each_sample(self) -> "Gaussian":
        return Gaussian(self.mean, self.std.expand_as(self.mean))

    def log_prob(self, value: Tensor) -> Tensor:
        return (-0.5 * ((value - self.mean) / self.std).square() - (self.std.log() + LOG_SQRT_TAU)).sum(-1)

    def entropy(self) -> Tensor:
        return (self.std.log() + 0.5 + LOG_SQRT_TAU).sum(-1)

    def kl(self, other: "Gaussian") -> Tensor:
        """KL(self || other)."""
        ratio = self.std / other.std
        return (0.5 * (ratio.square() + ((self.mean - other.mean) / other.std).square() - 1) - ratio.log()).sum(-1)


class Categorical(NamedTuple):
    """A categorical distribution over the last axis. A value is an index."""

    log_probs: Tensor

    @property
    def mode(self) -> Tensor:
        return self.log_probs.argmax(-1)

    @staticmethod
    def noise(like: Tensor) -> Tensor:
        return -torch.empty_like(like).exponential_().log()  # Gumbel's

    def sample(self, noise: Tensor) -> Tensor:
        return (self.log_probs + noise).argmax(-1)

    def for_each_sample(self) -> "Categorical":
        return self

    def log_prob(self, value: Tensor) -> Tensor:
        choices = torch.arange(self.log_probs.shape[-1], device=value.device)
        return self.log_probs.where(choices == value[..., None], 0).sum(-1)

    def entropy(self) -> Tensor:
        return -(self.log_probs.exp() * self.log_probs).sum(-1)

    def kl(self, other: "Categorical") -> Tensor:
        return (self.log_probs.exp() * (self.log_probs - other.log_probs)).sum(-1)


Distribution = Gaussian | Categorical
