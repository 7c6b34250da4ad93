"""Copies of a run's numbers for TensorBoard and, if asked, for Weights & Biases."""

import time
import uuid
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import asdict
from typing import Any

from tensorboard.compat.proto.event_pb2 import Event, SessionLog
from tensorboard.compat.proto.summary_pb2 import Summary
from tensorboard.summary.writer.record_writer import RecordWriter

from legged_rl.config import RunConfig
from legged_rl.errors import UserError, import_extra
from legged_rl.files import replacing
from legged_rl.learn.learner import Metrics
from legged_rl.run.folder import RunFolder


@contextmanager
def trackers(config: RunConfig, run: RunFolder, done: int) -> Iterator[Callable[[Metrics], None]]:
    """Yields a function of an iteration's metrics. `done` iterations are already logged."""
    with ExitStack() as stack:
        board = stack.enter_context(_tensorboard(run, done))
        remote = stack.enter_context(_start_wandb(config, run)) if config.wandb else None

        def log(metrics: Metrics) -> None:
            numbers = {name: value for name, value in metrics.items() if isinstance(value, int | float)}
            values = [Summary.Value(tag=name, simple_value=value) for name, value in numbers.items()]
            board(step=metrics["iteration"], summary=Summary(value=values))
            if remote:
                remote.log(numbers)

        yield log


@contextmanager
def _tensorboard(run: RunFolder, done: int) -> Iterator[Callable[..., None]]:
    """Yields a function of an event's fields. `SummaryWriter` would meet a full disk in a thread of its own."""
    with (run.path / f"events.out.tfevents.{time.time():.6f}").open("wb", buffering=0) as file:

        def write(**fields: Any) -> None:
            RecordWriter(file).write(Event(wall_time=time.time(), **fields).SerializeToString())

        write(file_version="brain.Event:2")
        write(step=done + 1, session_log=SessionLog(status=SessionLog.START))  # hides the steps that come again
        yield write


def check_wandb(project: str) -> None:
    """Finds what would stop the logging, before there is a run folder to clear away."""
    with _wandb() as wandb:
        wandb.Settings(project=project)
        if wandb.setup().settings.mode == "online":
            wandb.login()


def _start_wandb(config: RunConfig, run: RunFolder) -> Any:
    """A resumed run keeps its id. It may repeat iterations, so they are a metric and not wandb's own step."""
    file = run.path / "wandb_id"
    if not file.exists():
        with replacing(file) as partial:
            partial.write_text(uuid.uuid4().hex)
    with _wandb() as wandb:
        names = {"project": config.wandb, "name": run.path.resolve().name, "id": file.read_text().strip()}
        remote = wandb.init(**names, dir=run.path, resume="allow", settings={"console": "off", "quiet": True})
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
