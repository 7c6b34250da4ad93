"""Running statistics of observations or of values."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor, nn

MIN_STD = 0.01  # so that an input that has hardly varied is not blown up when it does


def standardised(values: Tensor, *, mean: Tensor, gain: Tensor, limit: float) -> Tensor:
    return (values - mean).mul_(gain).clamp_(-limit, limit)


class Normaliser(nn.Module):
    """Moves only in `update`, so a rollout and the update that follows it see the same inputs.

    Results are clipped to `limit` standard deviations.
    """

    mean: Tensor
    var: Tensor
    count: Tensor

    def __init__(self, size: int, limit: float = 10.0) -> None:
        super().__init__()
        self._limit = limit
        self.register_buffer("mean", torch.zeros(size))
        self.register_buffer("var", torch.ones(size))
        self.register_buffer("count", torch.zeros(size, dtype=torch.long))  # an input that was added later has fewer

    def forward(self, values: Tensor) -> Tensor:
        return standardised(values, **self.settings())

    def settings(self) -> dict[str, Any]:
        """The keyword arguments of `standardised`."""
        return {"mean": self.mean, "gain": self.var.clamp(min=MIN_STD**2).rsqrt(), "limit": self._limit}

    def restore(self, normalised: Tensor) -> Tensor:
        return normalised * self.var.clamp(min=MIN_STD**2).sqrt() + self.mean

    @torch.no_grad()
    def update(self, values: Tensor, valid: Tensor, total: Callable[[Tensor], Tensor] = torch.clone) -> None:
        """Updates the statistics with those of `values` [..., size] that are `valid` [...] and finite.

        `total` sums a tensor over all the processes that train together, whose normalisers then agree.
        """
        if values.shape != (*valid.shape, len(self.mean)):
            raise ValueError(
                f"values must be {[*valid.shape, len(self.mean)]}, to go with valid, not {[*values.shape]}"
            )
        rows = values.flatten(0, -2)
        taken = valid.flatten() & rows.sum(1).isfinite()
        added, weights = total(taken.sum()), taken.float()[:, None]
        self.count += added
        offsets = (rows - self.mean).nan_to_num_(0, 0, 0)
        shift = total(offsets.mul_(weights).sum(0)) / added.clamp(min=1)
        var = total(offsets.sub_(shift).mul_(weights).square_().sum(0)) / added.clamp(min=1)
        share = added / self.count.clamp(min=1)
        self.var.copy_((1 - share) * self.var + share * var + share * (1 - share) * shift.square())
        self.mean += share * shift
