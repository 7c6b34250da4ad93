"""Minibatches drawn from a rollout. Each function yields one epoch: every sample exactly once, in a new random order.

A batch holds `fields` (all, by default), its share of `extras` [step, env, ...], `valid`, `index`, and `bin` if the
rollout has it. Invalid samples stay in, since dropping them would wait for the device: weigh every loss by `valid`.
"""

import math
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
    pieces = Samples(rollout, fields, extras)
    if size is None:
        parts = pieces.shuffled(1 if count is None else count)
    elif count is None and size >= 1:
        parts = pieces.shuffled(1)[0].split(size)
    else:
        raise ValueError("give a count or a size of 1 or more, and not both")
    yield from map(pieces.take, parts)


def trajectory_batches(
    rollout: Rollout, count: int = 1, fields: Names = None, *, epochs: int = 1, **extras: Tensor
) -> Iterator[Batch]:
    """[trajectory, step, ...]: split at episode ends, and padded. It waits for the device once a rollout.

    Further `epochs` give the same batches again, in a new order, so that they are padded once.
    """
    pieces = Sequences.trajectories(rollout, fields, extras)
    return _repeated(map(pieces.take, pieces.shuffled(count)), epochs)


def _repeated(batches: Iterator[Batch], epochs: int) -> Iterator[Batch]:
    kept = []
    for batch in batches:
        kept += [batch] * (epochs > 1)
        yield dict(batch)
    for _ in range(epochs - 1):
        yield from (dict(kept[number]) for number in torch.randperm(len(kept)).tolist())


def sequence_batches(rollout: Rollout, count: int = 1, fields: Names = None, **extras: Tensor) -> Iterator[Batch]:
    """[env, step, ...]: each env's steps, whole. `episode_start` says where a recurrent state must be zeroed."""
    return chunk_batches(rollout, max(rollout.cursor, 1), count, fields, **extras)


def chunk_batches(
    rollout: Rollout, length: int, count: int = 1, fields: Names = None, **extras: Tensor
) -> Iterator[Batch]:
    """[chunk, step, ...]: as `sequence_batches`, cut every `length` steps. A shorter last chunk is padded."""
    pieces = Sequences.chunks(rollout, fields, extras, length)
    return map(pieces.take, pieces.shuffled(count))


class Samples:
    """A rollout in numbered pieces, from which batches are taken. Here each piece is one sample."""

    def __init__(self, rollout: Rollout, fields: Names, extras: Mapping[str, Tensor]) -> None:
        always = [name for name in ("valid", "bin") if name in rollout.schema]
        self._names = list(dict.fromkeys([*(rollout.schema if fields is None else fields), *always]))
        if taken := {"index", "mask", "episode_start"} & {*self._names, *extras}:
            raise ValueError(f"a batch has its own '{taken.pop()}': give yours another name")
        for name, extra in extras.items():
            if extra.shape[:2] != (rollout.cursor, rollout.num_envs):
                shape = f"[{rollout.cursor}, {rollout.num_envs}, ...]"
                raise ValueError(f"'{name}' must be {shape}, not {list(extra.shape)}")
        self._rollout, self._extras = rollout, dict(extras)
        self._kind, self._total = "samples", rollout.cursor * rollout.num_envs
        self.width = 1  # samples in a piece

    def shuffled(self, count: int, run: int = 1) -> tuple[Tensor, ...]:
        """The pieces' numbers, for `count` batches. In large ones, up to `run` neighbours stay together."""
        if not 1 <= count <= self._total:
            raise ValueError(f"{self._total} {self._kind} cannot make {count} batches")
        run = math.gcd(run, self._total) if self._total >= count * run * run else 1
        device = self._rollout.device
        firsts = run * torch.randperm(self._total // run, device=device)
        return (firsts[:, None] + torch.arange(run, device=device)).flatten().tensor_split(count)

    def take(self, chosen: Tensor) -> Batch:
        shares = {name: extra.flatten(0, 1).index_select(0, chosen) for name, extra in self._extras.items()}
        return self._rollout.gather(self._names, chosen) | shares | {"index": chosen}


class Sequences(Samples):
    """A rollout cut into runs of one env's steps, each padded to one width.

    A recurrent field is given for its first alone.
    """

    @classmethod
    def trajectories(cls, rollout: Rollout, fields: Names, extras: Mapping[str, Tensor]) -> "Sequences":
        return cls(rollout, fields, extras)._cut("trajectories", *rollout.trajectories(), rollout.cursor)

    @classmethod
    def chunks(cls, rollout: Rollout, fields: Names, extras: Mapping[str, Tensor], length: int) -> "Sequences":
        if length < 1:
            raise ValueError("a chunk's length must be 1 or more")
        steps = torch.arange(0, rollout.cursor, length, device=rollout.device)
        starts = (steps[:, None] * rollout.num_envs + torch.arange(rollout.num_envs, device=rollout.device)).flatten()
        lengths = (rollout.cursor - steps).clamp(max=length).repeat_interleave(rollout.num_envs)
        pieces = cls(rollout, fields, extras)._cut("sequences", starts, lengths, length)
        pieces._extras["episode_start"] = rollout.episode_starts()
        return pieces

    def take(self, chosen: Tensor) -> Batch:
        first, length = self._starts.index_select(0, chosen), self._lengths.index_select(0, chosen)[:, None]
        steps = torch.arange(self.width, device=chosen.device)
        # Padding repeats the last sample. Zeros could make a loss NaN, whose gradient no mask would stop.
        samples = first[:, None] + torch.minimum(steps, length - 1) * self._rollout.num_envs
        flat, mask = super().take(samples.flatten()), steps < length
        batch = {name: value.unflatten(0, samples.shape) for name, value in flat.items()}
        return batch | self._rollout.gather(self._states, first) | {"mask": mask, "valid": batch["valid"] & mask}

    def _cut(self, kind: str, starts: Tensor, lengths: Tensor, width: int) -> "Sequences":
        self._kind, self._total, self._starts, self._lengths, self.width = kind, len(starts), starts, lengths, width
        schema = self._rollout.schema
        self._states = [name for name in self._names if name in schema and schema[name].recurrent]
        self._names = [name for name in self._names if name not in self._states]
        return self
