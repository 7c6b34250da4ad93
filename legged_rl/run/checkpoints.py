"""A run's checkpoints: written whole, checked when read, and pruned."""

import io
import zipfile
from collections.abc import Iterable
from pathlib import Path

import torch

from legged_rl.errors import UserError, check_format_version, exhausted_memory
from legged_rl.files import replacing
from legged_rl.learn.protocol import Checkpoint
from legged_rl.run.migrations import MIGRATIONS

FORMAT_VERSION = 5
# Without the other keys, a checkpoint cannot be resumed.
WEIGHTS_KEYS = ("iteration", "steps", "seconds", "provenance", "model", "layout", "env")


class Damaged(UserError):
    """Unlike one of a newer format, such a checkpoint may be passed over."""


class Checkpoints:
    def __init__(self, run: Path) -> None:
        self.folder = run / "checkpoints"
        # The state before any training. It lies apart, so that a script may take any checkpoint as a sign of progress.
        self.start = run / "start.pt"

    def saved(self) -> dict[int, Path]:
        """By iteration, oldest first."""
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
        """For resuming, which can also go back to the start."""
        return self.first_good(reversed([self.start] * self.start.exists() + list(self.saved().values())))

    def first_good(self, paths: Iterable[Path]) -> tuple[Checkpoint, list[str]]:
        """And a note for each damaged one that it passed over."""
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
        """Later ones are those that `last_good` passed over. They are set aside, or they would push good ones out."""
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
    """Takes only tensors and plain values, so it cannot run code."""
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
