"""The env's metrics for a full rollout: reward terms, tracking errors and estimator errors."""

from collections.abc import Sequence

import torch
from torch import Tensor

from legged_rl.rollout import Rollout, masked_mean
from legged_rl.rollout.statistics import sums_by_bin
from legged_rl.task.observation_group import ObservationGroup


def reward_shares(rollout: Rollout, names: Sequence[str], floor: float | None) -> dict[str, Tensor]:
    """Returns each reward term's mean, and the share of the steps whose reward was raised to the floor."""
    terms, valid = rollout["reward_terms"], rollout["valid"]
    shares = {f"reward/{name}": share for name, share in zip(names, masked_mean(terms, valid), strict=True)}
    if floor is None:
        return shares
    return shares | {"floored": masked_mean(((terms.sum(2) < floor) & ~rollout["terminated"]).float(), valid)}


def error_metrics(
    rollout: Rollout, num_bins: int, estimated: ObservationGroup | None, tracks: bool
) -> dict[str, Tensor]:
    """Returns the RMS tracking and estimator errors, over all steps and for each command bin.

    Only a task that `tracks` a velocity has tracking errors.
    """
    squares = dict(zip(("planar_error", "yaw_error"), rollout["tracking_error"].square().unbind(-1), strict=True))
    metrics = _root_means(squares, rollout["settled"], rollout["bin"], num_bins) if tracks else {}
    if estimated and "estimate" in rollout.schema:
        errors = (rollout["estimate"][:, :, 0] - rollout["estimator_target"]).flatten(0, 1).T.contiguous()
        errors = errors.div_(estimated.scale[:, None]).square_()  # [column, sample]
        squares = {f"estimator_error/{name}": errors[columns].mean(0) for name, columns in estimated.slices.items()}
        metrics |= _root_means(squares, rollout["valid"], rollout["bin"], num_bins)
    return metrics


def _root_means(squares: dict[str, Tensor], counted: Tensor, bins: Tensor, num_bins: int) -> dict[str, Tensor]:
    """NaN where nothing is counted."""
    sums, counts = sums_by_bin(torch.stack([square.flatten() for square in squares.values()]), counted, bins, num_bins)
    whole, each = (sums.sum(1) / counts.sum()).sqrt(), (sums / counts).sqrt()
    pairs = (((name, whole[n]), (f"bins/{name}", each[n])) for n, name in enumerate(squares))
    return dict(entry for pair in pairs for entry in pair)
