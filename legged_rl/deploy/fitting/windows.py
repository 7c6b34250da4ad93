"""Cutting a log into the pieces that are replayed."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np

from legged_rl.deploy.fitting.log import Log
from legged_rl.errors import UserError

MIN_SECONDS = 3.0  # of motion
MIN_MOTION = 0.02  # rad RMS about a window's mean, over the joints


@dataclass(frozen=True)
class Window:
    """Rows that are replayed from the state that was measured at the first."""

    first: int
    stop: int
    driven: tuple[int, int]  # likewise, of the stretch of the log in which it lies

    @property
    def rows(self) -> slice:
        return slice(self.first, self.stop)

    @property
    def stretch(self) -> slice:
        return slice(*self.driven)

    def opening(self, log: Log, seconds: float) -> "Window":
        time = log.time[self.rows]
        return replace(self, stop=self.first + max(int(np.searchsorted(time, time[0] + seconds)), 2))


def moving_windows(log: Log, stretches: Sequence[slice], length: float, most: int) -> list[Window]:
    """Cuts the log into windows of `length` s in which the joints move, in order of time.

    Of a long log it takes the `most` liveliest.
    """
    windows = []
    for stretch in stretches:
        time = log.time[stretch]
        edges = stretch.start + np.searchsorted(time, np.arange(time[0], time[-1], length))
        windows += [Window(first, stop, (stretch.start, stretch.stop)) for first, stop in pairwise(edges.tolist())]
    motion = np.array(
        [min(np.sqrt(angles[window.rows].var(0).mean()) for angles in (log.pos, log.target)) for window in windows]
    )
    liveliest = np.argsort(-motion)[: min((motion > MIN_MOTION).sum(), most)]
    if (seconds := len(liveliest) * length) < MIN_SECONDS:
        raise UserError(
            f"{log.path} has too little motion: its joints follow moving targets for {seconds:.1f} s, and fit needs "
            f"{MIN_SECONDS:g} s. Record a walk, or hang the robot up and deploy with excite=true"
        )
    return [windows[index] for index in sorted(liveliest)]


def joined(windows: Sequence[Window]) -> list[Window]:
    """Merges the windows that follow one another."""
    result = [windows[0]]
    for window in windows[1:]:
        if window.first == result[-1].stop:
            result[-1] = replace(window, first=result[-1].first)
        else:
            result.append(window)
    return result
