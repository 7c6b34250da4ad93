"""A run's checkpoints: written whole, checked when read, and pruned."""

import io
import math
import zipfile
from collections import deque
from collections.abc import Iterable
from pathlib import Path

import torch

from legged_rl.errors import UserError, check_format_version, exhausted_memory
from legged_rl.learn.protocol import Checkpoint
from legged_rl.run.atomic import replacing
from legged_rl.run.logs import Row
from legged_rl.run.migrations import MIGRATIONS

FORMAT_VERSION = 5
# Without the other keys, a checkpoint cannot be resumed.
WEIGHTS_KEYS = ("iteration", "steps", "seconds", "provenance", "model", "layout", "env")
WINDOW = 10  # iterations


class Damaged(UserError):
    """A checkpoint that cannot be read. Unlike one of a newer format, it may be passed over."""


class Checkpoints:
    def __init__(self, run: Path) -> None:
        self.folder = run / "checkpoints"
        # The state before any training. It lies apart, so that a script may take any checkpoint as a sign of progress.
        self.start = run / "start.pt"

    def saved(self) -> dict[int, Path]:
        """The checkpoints' paths by iteration, oldest first."""
        paths = {int(path.stem): path for path in self.folder.glob("*.pt") if path.stem.isdecimal()}
        return dict(sorted(paths.items()))

    def save(self, state: Checkpoint) -> None:
        content = io.BytesIO()  # given a file, torch reports a full disk as a fault of its own
        torch.save({"format_version": FORMAT_VERSION} | state, content)
        path = self.folder / f"{state['iteration']:06d}.pt" if state["iteration"] else self.start
        path.parent.mkdir(parents=True, exist_ok=True)
        with replacing(path) as partial:
            partial.write_bytes(content.getbuffer())

    def last_good(self) -> tuple[Checkpoint, list[str]]:
        """The checkpoint to resume from, which may be the run's start, and a note for each damaged one after it."""
        return self.first_good(reversed([self.start] * self.start.exists() + list(self.saved().values())))

    def first_good(self, paths: Iterable[Path]) -> tuple[Checkpoint, list[str]]:
        """The first readable checkpoint, and a note for each damaged one that came before it."""
        notes: list[str] = []
        for path in paths:
            try:
                return read_checkpoint(path), notes
            except Damaged as error:
                notes.append(str(error))
        if notes:
            raise UserError(f"{notes[0]}, and no earlier one is good")
        raise UserError(f"{self.folder.parent} has no checkpoint")

    def rewind(self, iteration: int) -> None:
        """Sets aside the damaged checkpoints after `iteration`, which would otherwise push good ones out."""
        for later, path in self.saved().items():
            if later > iteration:
                path.replace(path.with_suffix(".damaged"))
        for partial in self.folder.glob(".*.partial"):  # left by a kill
            partial.unlink()

    def prune(self, latest: int, best: int, finished: bool) -> None:
        """Keeps the `latest` few, and that of the iteration `best`."""
        saved = self.saved()
        for iteration in set(list(saved)[:-latest]) - {best}:
            saved[iteration].unlink()
        if finished or len(saved) > 1:
            self.start.unlink(missing_ok=True)


def read_checkpoint(path: Path) -> Checkpoint:
    """Reads and migrates a checkpoint. It loads only tensors and plain values, so it cannot run code."""
    content, damaged = path.read_bytes(), Damaged(f"{path} is damaged, or is not a legged-rl checkpoint")
    try:
        if zipfile.ZipFile(io.BytesIO(content)).testzip():  # torch writes checksums, but does not check them
            raise damaged
        state = torch.load(io.BytesIO(content), map_location="cpu", weights_only=True)
        version = state["format_version"]
    except Exception as error:  # broken bytes surface as any of a dozen types
        if exhausted_memory(error):
            raise
        raise damaged from None
    while isinstance(version, int) and version in MIGRATIONS:
        try:
            state, version = MIGRATIONS[version](state) | {"format_version": version + 1}, version + 1
        except (LookupError, AttributeError, TypeError, RuntimeError):
            raise damaged from None
    check_format_version(path, version, FORMAT_VERSION)
    if not state.keys() >= set(WEIGHTS_KEYS):
        raise damaged
    return state


class Ranking:
    """Ranks checkpoints by the mean return of the episodes that ended in the last few iterations.

    One iteration's is noisy. The reward of a step would not do either, since it says nothing of how long episodes last.
    """

    def __init__(self, rows: Iterable[Row]) -> None:
        self._recent: deque[tuple[float, int]] = deque(maxlen=WINDOW)  # the sum of the returns, and their number
        self._returns: dict[int, float] = {}
        for row in rows:
            self.add(row)

    def add(self, row: Row) -> None:
        mean = row.get("episode_return")
        self._recent.append((0, 0) if mean is None else (mean * row["episodes"], row["episodes"]))
        total, episodes = map(sum, zip(*self._recent, strict=True))
        if episodes:
            self._returns[row["iteration"]] = total / episodes

    def best_first(self, iterations: Iterable[int]) -> list[int]:
        """Sorts iterations from best to worst. Among equals, the latest comes first."""
        return sorted(iterations, key=lambda number: (self._returns.get(number, -math.inf), number), reverse=True)
