"""A run's folder: its config, metrics and checkpoints."""

import json
import pickle
import shutil
from collections.abc import Iterator
from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import Any

import torch

from legged_rl.config import Config, GymConfig, RunConfig
from legged_rl.errors import UserError, check_format_version, unknown
from legged_rl.files import replacing
from legged_rl.folders import refuse_if_taken
from legged_rl.settings import load_config, to_yaml

FORMAT_VERSION = 1


class RunFolder:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.config_file = path / "config.yaml"
        self.metrics_file = path / "metrics.jsonl"
        self.export = path / "export"
        self._checkpoints = path / "checkpoints"

    @staticmethod
    def open(path: Path) -> "RunFolder":
        run = RunFolder(path)
        if not run.config_file.is_file():
            raise UserError(f"{path} is not a run folder: it has no config.yaml")
        return run

    def refuse_if_taken(self) -> None:
        refuse_if_taken(self.path, ", or continue a run with resume=")

    def create(self, config: RunConfig) -> None:
        self.refuse_if_taken()
        self._checkpoints.mkdir(parents=True)  # fails if another process got here first
        self.save_config(config)

    def config(self, **changes: Any) -> Config | GymConfig:
        config = load_config(self.config_file, **changes)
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

    def metrics(self) -> list[dict[str, Any]]:
        return list(self.metric_rows())

    def metric_rows(self) -> Iterator[dict[str, Any]]:
        """One at a time, since the lists of a long run with many bins take gigabytes."""
        for number, line in enumerate(self._metric_lines(), 1):
            try:
                yield json.loads(line)
            except ValueError:
                raise UserError(f"{self.metrics_file}, line {number}: this is not JSON") from None

    def append_metrics(self, row: dict[str, Any]) -> None:
        with self.metrics_file.open("a", encoding="utf-8") as file:
            file.write(json.dumps(row, separators=(",", ":"), allow_nan=False) + "\n")

    def rewind_metrics(self, iteration: int) -> None:
        """Drops the rows after `iteration`, which a resumed run is about to write again."""
        with replacing(self.metrics_file) as partial:
            partial.write_text("".join(islice(self._metric_lines(), iteration)), encoding="utf-8")

    def checkpoints(self) -> dict[int, Path]:
        return {int(path.stem): path for path in self._checkpoints.glob("*.pt") if path.stem.isdecimal()}

    def save_checkpoint(self, state: dict[str, Any]) -> None:
        with replacing(self._checkpoints / f"{state['iteration']:06d}.pt") as partial, partial.open("wb") as file:
            torch.save({"format_version": FORMAT_VERSION} | state, file)

    def load_checkpoint(self, which: str = "latest") -> dict[str, Any]:
        """`which` is an iteration, `latest`, or `best`: the one saved after the highest `reward`."""
        path = self._find_checkpoint(which)
        try:  # only tensors and plain values, so that loading cannot run code
            state = torch.load(path, map_location="cpu", weights_only=True)
            version = state["format_version"]
        except (pickle.UnpicklingError, RuntimeError, EOFError, OSError, LookupError, TypeError, ValueError):
            raise UserError(f"{path} is damaged, or is not a legged-rl checkpoint") from None
        check_format_version(path, version, FORMAT_VERSION)
        return state

    def _find_checkpoint(self, which: str) -> Path:
        saved = self.checkpoints()
        if not saved:
            raise UserError(f"{self.path} has no checkpoint")
        if which == "latest":
            return saved[max(saved)]
        if which == "best":
            rewards = {row["iteration"]: row["reward"] for row in self.metric_rows()}
            return saved[max(saved, key=lambda iteration: (rewards.get(iteration) or 0, iteration))]
        if which.isdecimal() and int(which) in saved:
            return saved[int(which)]
        raise unknown("checkpoint", which, ["latest", "best", *map(str, saved)])

    def _metric_lines(self) -> Iterator[str]:
        """Without blank lines, or a last line that was cut off."""
        if self.metrics_file.exists():
            with self.metrics_file.open(encoding="utf-8-sig") as file:
                yield from (line for line in file if line.endswith("\n") and line.strip())
