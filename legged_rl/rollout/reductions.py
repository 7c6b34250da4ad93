"""Means over valid samples, with fixed shapes so that nothing waits for the device."""

import torch
from torch import Tensor


def masked_mean(values: Tensor, valid: Tensor) -> Tensor:
    """The mean over the leading axes, which `valid` spans. It is 0 if nothing is valid."""
    _refuse_misfit(values, valid)
    rows = values.flatten(0, valid.ndim - 1)
    return rows.masked_fill(~valid.reshape(-1, *[1] * (rows.ndim - 1)), 0).sum(0) / valid.sum().clamp(min=1)


def mean_by_bin(values: Tensor, valid: Tensor, bins: Tensor, num_bins: int) -> Tensor:
    """Like `masked_mean`, for each bin: [bin, ...]. It is NaN for a bin without samples."""
    _refuse_misfit(values, valid)
    sums, counts = sums_by_bin(values.reshape(valid.numel(), -1).T, valid, bins, num_bins)
    return (sums / counts).T.reshape(num_bins, *values.shape[valid.ndim :])


def sums_by_bin(rows: Tensor, valid: Tensor, bins: Tensor, num_bins: int) -> tuple[Tensor, Tensor]:
    """From [quantity, sample], the sums [quantity, bin] of the valid samples, and their counts [bin]."""
    if bins.shape != valid.shape:
        raise ValueError(f"bins must be {list(valid.shape)}, as valid is, not {list(bins.shape)}")
    places = bins.long().where(valid, num_bins).flatten()  # the others go to a spare bin
    rows = torch.cat([rows, valid.reshape(1, -1).to(rows.dtype)])
    sums = rows.new_zeros(len(rows), num_bins + 1).scatter_add_(1, places.expand_as(rows), rows)[:, :-1]
    return sums[:-1], sums[-1]


def _refuse_misfit(values: Tensor, valid: Tensor) -> None:
    if values.shape[: valid.ndim] != valid.shape:
        raise ValueError(f"values must begin with the axes {list(valid.shape)} of valid, not be {list(values.shape)}")
