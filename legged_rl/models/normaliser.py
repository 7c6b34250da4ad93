"""Running observation statistics."""

import torch
from torch import Tensor, nn

MIN_STD = 0.01  # so that an input that has hardly varied is not blown up when it does
LIMIT = 10.0  # standard deviations


class Normaliser(nn.Module):
    """Moves only in `update`, so a rollout and the update that follows it see the same inputs."""

    mean: Tensor
    var: Tensor
    count: Tensor

    def __init__(self, size: int) -> None:
        super().__init__()
        self.register_buffer("mean", torch.zeros(size))
        self.register_buffer("var", torch.ones(size))
        self.register_buffer("count", torch.zeros((), dtype=torch.long))

    def forward(self, values: Tensor) -> Tensor:
        return (values - self.mean).mul_(self.var.clamp(min=MIN_STD**2).rsqrt()).clamp_(-LIMIT, LIMIT)

    @torch.no_grad()
    def update(self, values: Tensor, valid: Tensor) -> None:
        """Takes in those of `values` [..., size] that are `valid` [...] and finite."""
        rows = values.flatten(0, -2)
        skipped = ~(valid.flatten() & rows.sum(1).isfinite())[:, None]
        added = (~skipped).sum()
        self.count += added
        offsets = (rows - self.mean).masked_fill(skipped, 0)
        shift = offsets.sum(0) / added.clamp(min=1)
        var = (offsets - shift).masked_fill(skipped, 0).square().sum(0) / added.clamp(min=1)
        share = added / self.count.clamp(min=1)
        self.var.copy_((1 - share) * self.var + share * var + share * (1 - share) * shift.square())
        self.mean += share * shift
