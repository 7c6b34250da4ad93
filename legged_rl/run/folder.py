"""A run's folder: its config, metrics and checkpoints, and the lock that keeps it to one writer."""

import os
import shutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from fnmatch import fnmatch
from itertools import takewhile
from pathlib import Path

from filelock import FileLock, Timeout

from legged_rl.errors import UserError, unknown
from legged_rl.run.atomic import replacing
from legged_rl.run.checkpoints import Checkpoint, Checkpoints, Damaged, Ranking, read_checkpoint
from legged_rl.run.logs import MetricsFile
from legged_rl.run.paths import refuse_if_taken
from legged_rl.settings import load_config, to_yaml
from legged_rl.settings.files import shipped_policies
from legged_rl.settings.modules import holding
from legged_rl.settings.schema import AnyConfig

LOCK = ".lock"
BEFORE_CONFIG = (LOCK, "start.pt", "terrain.*", ".*.partial")  # all that a run has until its config.yaml is written


class RunFolder:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.config_file = path / "config.yaml"
        self.export = path / "export"
        self.metrics = MetricsFile(path / "metrics.jsonl")
        self.checkpoints = Checkpoints(path)

    @staticmethod
    def find(path: Path) -> "RunFolder | None":
        run = RunFolder(path)
        return run if run.config_file.is_file() else None

    @staticmethod
    def open(path: Path) -> "RunFolder":
        if run := RunFolder.find(path):
            return run
        if RunFolder(path)._never_began():
            raise UserError(f"{path} was stopped before its run began. Give the command that started it again")
        raise UserError(f"{path} is not a run folder: it has no config.yaml")

    @staticmethod
    def named(path: Path, part: str = "run") -> "RunFolder":
        """Opens a run folder, or the `part` of a shipped policy that holds its weights or its teacher's."""
        if path.exists() or len(path.parts) > 1:
            return RunFolder.open(path)
        shipped = {name: folder / part for name, folder in shipped_policies().items() if (folder / part).is_dir()}
        if path.name not in shipped:
            raise unknown("run folder or shipped policy", path, shipped)
        return RunFolder.open(shipped[path.name])

    @contextmanager
    def locked(self, advice: str = "") -> Iterator[None]:
        """The system frees the lock however the process ends, so it is never stale."""
        try:
            held = FileLock(self.path / LOCK).acquire(timeout=0)
        except Timeout:
            raise UserError(f"another process is writing {self.path}. Wait for it to end{advice}") from None
        with held:
            yield

    def refuse_if_taken(self) -> None:
        if not self._never_began():
            refuse_if_taken(self.path, ", or continue a run with resume=")

    @contextmanager
    def created(self, config: AnyConfig, state: Checkpoint) -> Iterator[None]:
        """Holds the lock. The config comes last, so that a folder that has one can be resumed."""
        self.refuse_if_taken()
        self.path.mkdir(parents=True, exist_ok=True)
        with self.locked():
            self.refuse_if_taken()  # another process may have come and gone
            self.checkpoints.save(state)
            self.save_config(config)
            yield

    def config(self) -> AnyConfig:
        """Reads the saved config. It may name anyone's code, so see `trust.py` before building an env from it."""
        config = load_config(self.config_file)
        folders, terrain = config.paths
        folders = holding(config.user_functions(), self._module_folders(folders))
        return config.with_paths(folders, terrain and str(self.path / Path(terrain).name))

    def save_config(self, config: AnyConfig) -> None:
        """Writes `config.yaml`, and copies the height file if there is one.

        Each module folder is saved as a relative and a full path.
        """
        folders, terrain = config.paths
        with suppress(ValueError):  # on Windows, no relative path leads to another drive
            folders = [Path(os.path.relpath(folder, self.path.resolve())).as_posix() for folder in folders] + folders
        if source := terrain:
            terrain = f"terrain{Path(source).suffix}"
            with replacing(self.path / terrain) as partial:
                shutil.copyfile(source, partial)
        with replacing(self.config_file) as partial:
            partial.write_text(to_yaml(config.with_paths(folders, terrain)), encoding="utf-8")

    def load_checkpoint(self, which: str = "latest", tell: Callable[[str], object] = print) -> Checkpoint:
        """Reads an iteration's checkpoint, or the `latest` or `best`.

        Those two skip damaged ones, and `tell` of each.
        """
        saved = self.checkpoints.saved()
        if which in ("latest", "best"):
            order = reversed(saved) if which == "latest" else Ranking(self.metrics).best_first(saved)
            checkpoint, notes = self.checkpoints.first_good(map(saved.__getitem__, order))
            for note in notes:
                tell(f"{note}. Iteration {checkpoint['iteration']} is taken in its place")
            return checkpoint
        if not (which.isdecimal() and (iteration := int(which)) in saved):
            raise unknown("checkpoint", which, ["latest", "best", *map(str, saved)])
        try:
            return read_checkpoint(saved.pop(iteration))
        except Damaged as error:
            raise Damaged(f"{error}. Choose another, such as checkpoint={max(saved)}" if saved else error) from None

    def _module_folders(self, saved: list[str]) -> list[Path]:
        """The folders in which to look for the user's modules, in order.

        The run may have been copied or moved, with them or not.
        """
        run, absolute = self.path.resolve(), [Path(folder) for folder in saved if Path(folder).is_absolute()]
        beside = [run / folder for folder in saved if not Path(folder).is_absolute()]
        for folder in [] if beside else absolute:  # format 1 does not say where they lay from the run
            moved = takewhile(lambda above: not folder.is_relative_to(above), run.parents)  # noqa: B023
            beside += [place for above in moved for place in (above / folder.name, above)]
        return [*beside, *absolute, *[Path.cwd()] * bool(saved)]

    def _never_began(self) -> bool:
        return (self.path / LOCK).is_file() and all(
            any(fnmatch(path.name, pattern) for pattern in BEFORE_CONFIG) for path in self.path.iterdir()
        )
