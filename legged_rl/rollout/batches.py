"""Minibatches drawn from a rollout."""

from collections.abc import Iterable, Iterator

import torch
from torch import Tensor

from legged_rl.rollout.storage import Rollout

Batch = dict[str, Tensor]


def flat_batches(
    rollout: Rollout, count: int, fields: Iterable[str] | None = None, **extras: Tensor
) -> Iterator[Batch]:
    """One epoch: every sample exactly once, in a new random order, in `count` batches of nearly equal size.

    A batch holds `fields` (all, by default) and its share of `extras`, which are [step, env, ...]. Invalid samples
    stay in, since dropping them would wait for the device: weigh every loss by the batch's `valid`.
    """
    size = rollout.cursor * rollout.num_envs
    if not 1 <= count <= size:
        raise ValueError(f"{size} samples cannot make {count} batches")
    names = dict.fromkeys([*(rollout.schema if fields is None else fields), "valid"])
    for samples in torch.randperm(size, device=rollout.device).tensor_split(count):
        shares = {name: extra.flatten(0, 1).index_select(0, samples) for name, extra in extras.items()}
        yield rollout.gather(names, samples) | shares
