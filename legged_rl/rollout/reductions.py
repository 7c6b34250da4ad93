"""Means over valid samples, with fixed shapes so that nothing waits for the device."""

import torch
from torch import Tensor


def masked_mean(values: Tensor, valid: Tensor) -> Tensor:
    """The mean over the leading axes, which `valid` spans. It is 0 if nothing is valid."""
    return _masked_rows(values, valid).sum(0) / valid.sum().clamp(min=1)


def mean_by_bin(values: Tensor, valid: Tensor, bins: Tensor, num_bins: int) -> Tensor:
    """Like `masked_mean`, for each bin: [bin, ...]. It is NaN for a bin without samples."""
    rows = _masked_rows(values, valid)
    counts = _masked_rows(torch.ones_like(values), valid)
    empty = rows.new_zeros(num_bins, *rows.shape[1:])
    return empty.index_add(0, bins.flatten(), rows) / empty.index_add(0, bins.flatten(), counts)


def _masked_rows(values: Tensor, valid: Tensor) -> Tensor:
    rows = values.flatten(0, valid.ndim - 1)
    return rows.masked_fill(~valid.reshape(-1, *[1] * (rows.ndim - 1)), 0)
