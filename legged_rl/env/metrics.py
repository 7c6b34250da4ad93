"""What a full rollout says of the task's rewards, and of how well commands are followed and the state is estimated."""

from collections.abc import Sequence

import torch
from torch import Tensor

from legged_rl.rollout import Rollout, masked_mean, mean_by_bin
from legged_rl.task.observer import Observer


def reward_shares(rollout: Rollout, names: Sequence[str]) -> dict[str, Tensor]:
    shares = masked_mean(rollout["reward_terms"], rollout["valid"])
    return {f"reward/{name}": share for name, share in zip(names, shares, strict=True)}


def error_metrics(rollout: Rollout, num_bins: int, estimated: Observer | None) -> dict[str, Tensor]:
    """Each is an RMS: over all, and for each bin."""
    metrics = {}

    def add(name: str, square: Tensor, counted: Tensor) -> None:
        metrics[name] = masked_mean(square, counted).sqrt().masked_fill(~counted.any(), torch.nan)
        metrics[f"bins/{name}"] = mean_by_bin(square, counted, rollout["bin"], num_bins).sqrt()

    for name, error in zip(("planar_error", "yaw_error"), rollout["tracking_error"].unbind(-1), strict=True):
        add(name, error.square(), rollout["settled"])
    if estimated and "estimate" in rollout.schema:
        misses = (rollout["estimate"][:, :, 0] - rollout["estimator_target"]) / estimated.scale
        for name, columns in estimated.slices.items():
            add(f"estimator_error/{name}", misses[..., columns].square().mean(-1), rollout["valid"])
    return metrics
