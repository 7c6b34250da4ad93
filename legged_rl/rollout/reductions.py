"""Sums, and means over valid samples, with fixed shapes so that nothing waits for the device."""

import torch
from torch import Tensor
from torch.nn.functional import pad

SERIAL_SIZE = 32_768  # torch shares a longer sum between its threads, if it has only one result
PART_SIZE = 1024


def repeatable_sum(values: Tensor, dim: int | tuple[int, ...] | None = None, keepdim: bool = False) -> Tensor:
    """As `torch.sum`, and rounded alike on any number of threads."""
    total = values.sum(dim, keepdim)
    if total.numel() > 1 or values.numel() <= SERIAL_SIZE:
        return total
    parts = pad(values.flatten(), (0, -values.numel() % PART_SIZE)).view(-1, PART_SIZE)
    return repeatable_sum(parts.sum(1)).view_as(total)


def masked_mean(values: Tensor, valid: Tensor) -> Tensor:
    """The mean over the leading axes, which `valid` spans. It is 0 if nothing is valid."""
    return repeatable_sum(_masked_rows(values, valid), 0) / valid.sum().clamp(min=1)


def mean_by_bin(values: Tensor, valid: Tensor, bins: Tensor, num_bins: int) -> Tensor:
    """Like `masked_mean`, for each bin: [bin, ...]. It is NaN for a bin without samples."""
    rows = _masked_rows(values, valid)
    counts = _masked_rows(torch.ones_like(values), valid)
    empty = rows.new_zeros(num_bins, *rows.shape[1:])
    return empty.index_add(0, bins.flatten(), rows) / empty.index_add(0, bins.flatten(), counts)


def _masked_rows(values: Tensor, valid: Tensor) -> Tensor:
    rows = values.flatten(0, valid.ndim - 1)
    return rows.masked_fill(~valid.reshape(-1, *[1] * (rows.ndim - 1)), 0)
