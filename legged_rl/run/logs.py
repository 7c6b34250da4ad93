"""A run's logs: `metrics.jsonl`, and copies of its numbers for TensorBoard and Weights & Biases."""

import json
import os
import uuid
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import asdict
from pathlib import Path
from typing import Any

from tensorboard.compat.proto.summary_pb2 import Summary
from torch.utils.tensorboard import SummaryWriter

from legged_rl.errors import UserError, import_extra
from legged_rl.run.atomic import named_errors, replacing
from legged_rl.settings.schema import RunConfig

Row = dict[str, Any]


class MetricsFile:
    def __init__(self, path: Path) -> None:
        self.path = path

    def __iter__(self) -> Iterator[Row]:
        """Yields the intact rows one at a time, since the lists of a long run with many bins take gigabytes."""
        return (row for _, row in self._lines() if row)

    def append(self, row: Row, durably: bool = False) -> None:
        """Adds a row.

        That of a checkpoint is written `durably`, so that a power cut cannot leave the checkpoint without it.
        """
        with named_errors(self.path), self.path.open("a", encoding="utf-8") as file:
            file.write(json.dumps(row, separators=(",", ":"), allow_nan=False) + "\n")
            if durably:
                file.flush()
                os.fsync(file.fileno())

    def rewind(self, iteration: int) -> None:
        """Drops torn rows, and those after `iteration`, which a resumed run is about to write again."""
        with replacing(self.path) as partial, partial.open("w", encoding="utf-8") as file:
            file.writelines(line for line, row in self._lines() if row and row["iteration"] <= iteration)

    def _lines(self) -> Iterator[tuple[str, Row | None]]:
        """Yields each line with its parsed row. It skips blank lines, and a last line that was cut off."""
        if self.path.exists():
            with self.path.open(encoding="utf-8-sig", errors="replace") as file:
                yield from ((line, _parse(line)) for line in file if line.endswith("\n") and line.strip())


def _parse(line: str) -> Row | None:
    try:
        row = json.loads(line)
    except ValueError:
        return None
    return row if isinstance(row, dict) and isinstance(row.get("iteration"), int) else None


@contextmanager
def trackers(config: RunConfig, folder: Path, done: int) -> Iterator[Callable[[Row], None]]:
    """Yields a function that logs one iteration's metrics. The first `done` iterations are logged already."""
    with ExitStack() as stack:
        board = stack.enter_context(SummaryWriter(folder, purge_step=done + 1, flush_secs=10))
        remote = stack.enter_context(_start_wandb(config, folder)) if config.wandb else None

        def log(metrics: Row) -> None:
            numbers = {name: value for name, value in metrics.items() if isinstance(value, int | float)}
            # One `add_scalar` for each number would take 4 ms an iteration, which is 5% of training on a CPU.
            values = [Summary.Value(tag=name, simple_value=value) for name, value in numbers.items()]
            board.file_writer.add_summary(Summary(value=values), metrics["iteration"])
            if remote:
                remote.log(numbers)

        yield log


def check_wandb(project: str) -> None:
    """Finds what would stop the logging, before there is a run folder to clear away."""
    with _wandb() as wandb:
        wandb.Settings(project=project)
        if wandb.setup().settings.mode == "online":
            wandb.login()


def _start_wandb(config: RunConfig, folder: Path) -> Any:
    """A resumed run keeps its id. It may repeat iterations, so they are a metric and not wandb's own step."""
    file = folder / "wandb_id"
    if not file.exists():
        with replacing(file) as partial:
            partial.write_text(uuid.uuid4().hex)
    with _wandb() as wandb:
        names = {"project": config.wandb, "name": folder.resolve().name, "id": file.read_text().strip()}
        remote = wandb.init(**names, dir=folder, resume="allow", settings={"console": "off", "quiet": True})
    remote.config.update(asdict(config), allow_val_change=True)
    remote.define_metric("*", step_metric="iteration")
    return remote


@contextmanager
def _wandb() -> Iterator[Any]:
    wandb = import_extra("wandb", "wandb=")
    try:
        yield wandb
    except wandb.Error as error:
        reason = str(error).strip().splitlines()[0].rstrip(".")
        raise UserError(f"Weights & Biases: {reason}. WANDB_MODE=offline needs no account or network") from None
