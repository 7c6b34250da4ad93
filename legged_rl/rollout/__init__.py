"""Rollout storage, returns and batches. Needs torch alone."""

from legged_rl.rollout.batches import Batch, chunk_batches, flat_batches, sequence_batches, trajectory_batches
from legged_rl.rollout.fields import Field, Slot, fields_from_spaces
from legged_rl.rollout.normaliser import Normaliser
from legged_rl.rollout.returns import gae, normalise
from legged_rl.rollout.statistics import EpisodeStats, masked_mean, mean_by_bin
from legged_rl.rollout.storage import Rollout

__all__ = [
    "Batch",
    "EpisodeStats",
    "Field",
    "Normaliser",
    "Rollout",
    "Slot",
    "chunk_batches",
    "fields_from_spaces",
    "flat_batches",
    "gae",
    "masked_mean",
    "mean_by_bin",
    "normalise",
    "sequence_batches",
    "trajectory_batches",
]
