"""A run's folder: its config, metrics and checkpoints, and the lock that keeps it to one writer."""

import math
import shutil
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from fnmatch import fnmatch
from pathlib import Path

from filelock import FileLock, Timeout

from legged_rl.config import Config, GymConfig, RunConfig
from legged_rl.errors import UserError, unknown
from legged_rl.files import replacing
from legged_rl.folders import refuse_if_taken
from legged_rl.learn.checkpoints import Checkpoint, Checkpoints, Damaged, read_checkpoint
from legged_rl.learn.metrics_file import MetricsFile
from legged_rl.settings import load_config, to_yaml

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
    def created(self, config: RunConfig, state: Checkpoint) -> Iterator[None]:
        """Holds the lock. The config comes last, so that a folder that has one can be resumed."""
        self.refuse_if_taken()
        self.path.mkdir(parents=True, exist_ok=True)
        with self.locked():
            self.refuse_if_taken()  # another process may have come and gone
            self.checkpoints.save(state)
            self.save_config(config)
            yield

    def config(self) -> Config | GymConfig:
        """It may name anyone's code: see `verbs/trust.py` before building an env from it."""
        config = load_config(self.config_file)
        if isinstance(config, Config) and config.terrain.file:
            config.terrain.file = str(self.path / Path(config.terrain.file).name)
        return config

    def save_config(self, config: RunConfig) -> None:
        """With a copy of the height file, if there is one."""
        if isinstance(config, Config) and config.terrain.file:
            name = f"terrain{Path(config.terrain.file).suffix}"
            with replacing(self.path / name) as partial:
                shutil.copyfile(config.terrain.file, partial)
            config = replace(config, terrain=replace(config.terrain, file=name))
        with replacing(self.config_file) as partial:
            partial.write_text(to_yaml(config), encoding="utf-8")

    def load_checkpoint(self, which: str = "latest") -> Checkpoint:
        """`which` is an iteration, `latest` or `best`."""
        saved = self.checkpoints.saved()
        if not saved:
            raise UserError(f"{self.path} has no checkpoint")
        if which in ("latest", "best"):
            iteration = max(saved) if which == "latest" else self.best(self.rewards())
        elif not (which.isdecimal() and (iteration := int(which)) in saved):
            raise unknown("checkpoint", which, ["latest", "best", *map(str, saved)])
        try:
            return read_checkpoint(saved.pop(iteration))
        except Damaged as error:
            raise Damaged(f"{error}. Choose another, such as checkpoint={max(saved)}" if saved else error) from None

    def rewards(self) -> dict[int, float | None]:
        """Of the iterations that have a checkpoint."""
        saved = self.checkpoints.saved()
        return {row["iteration"]: row.get("reward") for row in self.metrics if row["iteration"] in saved}

    def best(self, rewards: Mapping[int, float | None]) -> int:
        """The checkpoint that was saved after the highest reward; of equals, the latest."""
        known = {iteration: reward for iteration, reward in rewards.items() if reward is not None}
        return max(self.checkpoints.saved(), key=lambda iteration: (known.get(iteration, -math.inf), iteration))

    def _never_began(self) -> bool:
        return (self.path / LOCK).is_file() and all(
            any(fnmatch(path.name, pattern) for pattern in BEFORE_CONFIG) for path in self.path.iterdir()
        )
