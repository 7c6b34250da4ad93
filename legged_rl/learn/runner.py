"""Running a learner to its end, and recording the run."""

import math
import signal
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from typing import Any

import torch
from rich.console import Console

from legged_rl.config import RunConfig
from legged_rl.learn.learner import Learner, Metrics
from legged_rl.learn.progress import Progress
from legged_rl.learn.run_folder import RunFolder
from legged_rl.learn.tracking import trackers


def run_learner(
    learner: Learner, config: RunConfig, run: RunFolder, provenance: dict[str, Any], console: Console
) -> None:
    """Always ends on a checkpoint: after the last iteration, after `minutes`, or after Ctrl-C, which it then raises."""
    time_limit = config.minutes * 60 if config.minutes else math.inf
    deadline, ranks = time.monotonic() + time_limit, learner.ranks
    with _recorder(learner, config, run, console, time_limit) as record, deferred_interrupt() as interrupted:
        last = learner.iteration >= learner.iterations
        while not last:
            metrics = learner.iterate()
            stop = ranks.total(torch.tensor(int(time.monotonic() > deadline or interrupted.is_set())))  # all, or none
            last = learner.iteration == learner.iterations or bool(stop)
            record(metrics, last)
            if last or learner.iteration % config.checkpoint_every == 0:
                state = learner.state_dict()
                if ranks.leads:
                    run.save_checkpoint(state | {"provenance": provenance})
    if learner.iteration < learner.iterations:
        console.print(f"Stopped and saved at iteration {learner.iteration}. Continue with resume={run.path}")
    if interrupted.is_set():
        raise KeyboardInterrupt


@contextmanager
def _recorder(
    learner: Learner, config: RunConfig, run: RunFolder, console: Console, time_limit: float
) -> Iterator[Callable[[Metrics, bool], None]]:
    """Yields a function of an iteration's metrics, and of whether it is the last. Only the leader's does anything."""
    if not learner.ranks.leads:
        yield lambda metrics, last: None
        return
    run.rewind_metrics(learner.iteration)
    with (
        trackers(config, run, learner.iteration) as log,
        closing(Progress(console, learner, time_limit)) as progress,
    ):

        def record(metrics: Metrics, last: bool) -> None:
            run.append_metrics(metrics)
            log(metrics)
            progress.show(metrics, last)

        yield record


@contextmanager
def deferred_interrupt() -> Iterator[threading.Event]:
    """The first Ctrl-C only sets the event, since half an iteration cannot be saved. The second acts at once."""
    pressed = threading.Event()
    if threading.current_thread() is not threading.main_thread():  # where signals cannot be handled
        yield pressed
        return

    def handle(*_: object) -> None:
        pressed.set()
        signal.signal(signal.SIGINT, signal.default_int_handler)

    previous = signal.signal(signal.SIGINT, handle)
    try:
        yield pressed
    finally:
        signal.signal(signal.SIGINT, previous)
