"""Rollout storage, returns and batches. Needs torch alone."""

from legged_rl.rollout.batches import Batch, flat_batches
from legged_rl.rollout.episodes import EpisodeStats
from legged_rl.rollout.reductions import masked_mean, mean_by_bin
from legged_rl.rollout.returns import gae, normalise
from legged_rl.rollout.storage import Field, Rollout, Slot

__all__ = [
    "Batch",
    "EpisodeStats",
    "Field",
    "Rollout",
    "Slot",
    "flat_batches",
    "gae",
    "masked_mean",
    "mean_by_bin",
    "normalise",
]
