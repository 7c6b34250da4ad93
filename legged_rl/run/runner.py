"""Running a learner to its end, and recording the run."""

import math
import shlex
import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from typing import Any

import torch
from rich.console import Console

from legged_rl.errors import UserError, known_cause
from legged_rl.learn.divergence import refuse_bad_weights
from legged_rl.learn.learner import Learner, Metrics
from legged_rl.learn.networks import make_actor
from legged_rl.learn.teacher import Teacher
from legged_rl.run.checkpoints import Checkpoint, Ranking
from legged_rl.run.folder import RunFolder
from legged_rl.run.logs import trackers
from legged_rl.run.progress import Progress
from legged_rl.run.signals import Stop
from legged_rl.settings.schema import AnyConfig, RunConfig
from legged_rl.task.description import Task


def run_learner(
    learner: Learner, config: RunConfig, run: RunFolder, provenance: dict[str, Any], console: Console, stop: Stop
) -> None:
    """Ends on a checkpoint: after the last iteration, after `minutes`, or when `stop` is asked.

    If it fails instead, its error says which checkpoint is left.
    """
    time_limit = config.minutes * 60 if config.minutes else math.inf
    deadline, saved = time.monotonic() + time_limit, learner.iteration
    resume = f"resume={shlex.quote(str(run.path))}"
    try:
        with _recorder(learner, config, run, console, time_limit) as record:
            last = learner.iteration >= learner.iterations
            while not last:
                metrics, state = learner.iterate(), None
                finished = time.perf_counter()
                votes = learner.distributed.sum(torch.tensor(int(time.monotonic() > deadline or bool(stop.asked))))
                last = learner.iteration == learner.iterations or bool(votes)  # on all ranks, or none
                if (last or learner.iteration % config.checkpoint_every == 0) and not learner.guard.trouble:
                    state = learner.state_dict() | {"provenance": provenance}
                    refuse_bad_weights(state["model"], learner.iteration)
                record(metrics, state, last)
                learner.seconds += time.perf_counter() - finished  # logs and checkpoints count as training time
                saved = learner.iteration if state else saved
            learner.guard.refuse_trouble()
    except Exception as error:
        if not (cause := known_cause(error)):
            raise
        raise UserError(f"{' '.join(cause.split()).rstrip('.')}. {resume} goes on from iteration {saved}") from error
    if learner.iteration < learner.iterations or stop.asked:
        console.print(f"Stopped and saved at iteration {learner.iteration}. Continue with {resume}")


@contextmanager
def _recorder(
    learner: Learner, config: RunConfig, run: RunFolder, console: Console, time_limit: float
) -> Iterator[Callable[[Metrics, Checkpoint | None, bool], None]]:
    """Yields a function of an iteration's metrics, its checkpoint if any, and whether it is the last.

    Only the main process's does anything.
    """
    if not learner.distributed.is_main:
        yield lambda metrics, state, last: None
        return
    run.checkpoints.rewind(learner.iteration)
    run.metrics.rewind(learner.iteration)
    ranking = Ranking(run.metrics)
    with (
        trackers(config, run.path, learner.iteration) as log,
        closing(Progress(console, learner, time_limit)) as progress,
    ):

        def record(metrics: Metrics, state: Checkpoint | None, last: bool) -> None:
            run.metrics.append(metrics, durably=bool(state))  # first, so that no checkpoint lacks its row
            log(metrics)
            ranking.add(metrics)
            if state:
                run.checkpoints.save(state)
                best = ranking.best_first(run.checkpoints.saved())[0]
                finished = learner.iteration == learner.iterations
                run.checkpoints.prune(config.keep_checkpoints, best, finished)
            progress.show(metrics, last)

        yield record


def make_teacher(config: AnyConfig) -> Teacher | None:
    """Builds the teacher's network, if the run has one. Its weights are loaded later."""
    if config.teacher is None:
        return None
    its = config.of_teacher()
    return Teacher(make_actor(Task(its), its.model, its.algo), config.teacher.imitation)
