"""Training progress: a live display on a terminal, and plain lines anywhere else."""

import math
from datetime import timedelta

from rich.console import Console, Group
from rich.live import Live
from rich.progress_bar import ProgressBar
from rich.text import Text

from legged_rl.learn.divergence import causes, describe
from legged_rl.learn.learner import Learner, Metrics

SECONDS_BETWEEN_LINES = 10.0


class Progress:
    def __init__(self, console: Console, learner: Learner, time_limit: float = math.inf) -> None:
        self._console, self._learner, self._time_limit = console, learner, time_limit
        self._start = (learner.iteration, learner.steps, learner.seconds)  # a resumed run is timed afresh
        self._live = Live(console=console, auto_refresh=False) if console.is_interactive else None
        self._printed_at = -math.inf
        self._causes: set[str] = set()  # of divergence, each of which is told once
        self._return: float | None = None  # of the last iteration in which an episode ended

    def show(self, metrics: Metrics, last: bool) -> None:
        learner = self._learner
        now = (learner.iteration, learner.steps, learner.seconds)
        iterations, steps, seconds = (value - start for value, start in zip(now, self._start, strict=True))
        left = min((learner.iterations - learner.iteration) * seconds / iterations, self._time_limit - seconds)
        pace = (
            f"iteration {learner.iteration}/{learner.iterations}  {steps / seconds:,.0f} steps/s  "
            f"{timedelta(seconds=round(max(left, 0)))} left"
        )
        quality = f"reward {_number(metrics['reward'])}  "
        if "planar_error" in metrics:
            quality += (
                f"error {_number(metrics['planar_error'])} m/s {_number(metrics['yaw_error'])} rad/s  "
                f"falls {metrics['terminations']}/{metrics['episodes']} episodes"
            )
        else:
            self._return = metrics["episode_return"] if metrics["episodes"] else self._return
            quality += f"episode return {_number(self._return)}"
        if metrics.get("divergences"):
            quality += f"  diverged {metrics['divergences']:,} steps"
        for cause in sorted(causes(metrics).keys() - self._causes):
            self._causes.add(cause)
            self._console.print(f"Note: {describe(metrics, cause)}. Such steps do not count, and their envs restart")
        if self._live:
            self._live.start()
            bar = ProgressBar(learner.iterations, learner.iteration, width=60)
            self._live.update(Group(Text(pace, "bold"), Text(quality), bar), refresh=True)
        elif last or seconds >= self._printed_at + SECONDS_BETWEEN_LINES:
            self._console.print(f"{pace}  {quality}", soft_wrap=True)
            self._printed_at = seconds

    def close(self) -> None:
        if self._live:
            self._live.stop()


def _number(value: float | None) -> str:
    return "-" if value is None else f"{value:.3f}"
