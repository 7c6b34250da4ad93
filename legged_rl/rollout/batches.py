"""Minibatches drawn from a rollout. Each function yields one epoch: every sample exactly once, in a new random order.

A batch holds `fields` (all, by default), its share of `extras` [step, env, ...], `valid`, `index`, and `bin` if the
rollout has it. Invalid samples stay in, since dropping them would wait for the device: weigh every loss by `valid`.
"""

from collections.abc import Iterable, Iterator, Mapping

import torch
from torch import Tensor

from legged_rl.rollout.storage import Rollout

Batch = dict[str, Tensor]
Names = Iterable[str] | None


def flat_batches(
    rollout: Rollout, count: int | None = None, fields: Names = None, *, size: int | None = None, **extras: Tensor
) -> Iterator[Batch]:
    """[sample, ...]: in `count` batches of nearly equal size, or of `size` and a last one of the rest, or whole."""
    total, names = rollout.cursor * rollout.num_envs, _names(rollout, fields, extras)
    if size is None:
        parts = _shuffled(rollout, total, 1 if count is None else count, "samples")
    elif count is None and size >= 1:
        parts = _shuffled(rollout, total, 1, "samples")[0].split(size)
    else:
        raise ValueError("give a count or a size of 1 or more, and not both")
    for samples in parts:
        yield _take(rollout, names, extras, samples)


def trajectory_batches(rollout: Rollout, count: int = 1, fields: Names = None, **extras: Tensor) -> Iterator[Batch]:
    """[trajectory, step, ...]: split at episode ends, and padded. It waits for the device once a rollout."""
    starts, lengths = rollout.trajectories()
    names = _names(rollout, fields, extras)
    return _padded(rollout, starts, lengths, rollout.cursor, count, names, extras, "trajectories")


def sequence_batches(rollout: Rollout, count: int = 1, fields: Names = None, **extras: Tensor) -> Iterator[Batch]:
    """[env, step, ...]: each env's steps, whole. `episode_start` says where a recurrent state must be zeroed."""
    return chunk_batches(rollout, max(rollout.cursor, 1), count, fields, **extras)


def chunk_batches(
    rollout: Rollout, length: int, count: int = 1, fields: Names = None, **extras: Tensor
) -> Iterator[Batch]:
    """[chunk, step, ...]: as `sequence_batches`, cut every `length` steps. A shorter last chunk is padded."""
    if length < 1:
        raise ValueError("a chunk's length must be 1 or more")
    steps = torch.arange(0, rollout.cursor, length, device=rollout.device)
    starts = (steps[:, None] * rollout.num_envs + torch.arange(rollout.num_envs, device=rollout.device)).flatten()
    lengths = (rollout.cursor - steps).clamp(max=length).repeat_interleave(rollout.num_envs)
    shares = extras | {"episode_start": rollout.episode_starts()}
    return _padded(rollout, starts, lengths, length, count, _names(rollout, fields, extras), shares, "sequences")


def _padded(
    rollout: Rollout,
    starts: Tensor,
    lengths: Tensor,
    width: int,
    count: int,
    names: list[str],
    extras: Mapping[str, Tensor],
    kind: str,
) -> Iterator[Batch]:
    """A recurrent field is given for each sequence's first step alone."""
    states = [name for name in names if name in rollout.schema and rollout.schema[name].recurrent]
    others = [name for name in names if name not in states]
    steps = torch.arange(width, device=rollout.device)
    for chosen in _shuffled(rollout, len(starts), count, kind):
        first, length = starts.index_select(0, chosen), lengths.index_select(0, chosen)[:, None]
        # Padding repeats the last sample. Zeros could make a loss NaN, whose gradient no mask would stop.
        samples = first[:, None] + torch.minimum(steps, length - 1) * rollout.num_envs
        flat, mask = _take(rollout, others, extras, samples.flatten()), steps < length
        batch = {name: value.unflatten(0, samples.shape) for name, value in flat.items()}
        yield batch | rollout.gather(states, first) | {"mask": mask, "valid": batch["valid"] & mask}


def _names(rollout: Rollout, fields: Names, extras: Mapping[str, Tensor]) -> list[str]:
    always = [name for name in ("valid", "bin") if name in rollout.schema]
    names = list(dict.fromkeys([*(rollout.schema if fields is None else fields), *always]))
    if taken := {"index", "mask", "episode_start"} & {*names, *extras}:
        raise ValueError(f"a batch has its own '{taken.pop()}': give yours another name")
    return names


def _shuffled(rollout: Rollout, total: int, count: int, kind: str) -> tuple[Tensor, ...]:
    if not 1 <= count <= total:
        raise ValueError(f"{total} {kind} cannot make {count} batches")
    return torch.randperm(total, device=rollout.device).tensor_split(count)


def _take(rollout: Rollout, names: list[str], extras: Mapping[str, Tensor], samples: Tensor) -> Batch:
    for name, extra in extras.items():
        if extra.shape[:2] != (rollout.cursor, rollout.num_envs):
            raise ValueError(f"'{name}' must be [{rollout.cursor}, {rollout.num_envs}, ...], not {list(extra.shape)}")
    shares = {name: extra.flatten(0, 1).index_select(0, samples) for name, extra in extras.items()}
    return rollout.gather(names, samples) | shares | {"index": samples}
