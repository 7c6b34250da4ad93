"""How many threads to use on a machine that others use too."""

import statistics
import time
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager

from legged_rl.compiler.replay import cores

SETTLING = 3  # rounds whose median time a trial must beat
PATIENCE = 64  # rounds between trials, at most
SLOWDOWN = 1.3  # rounds that take this many times as long as before bring on a trial at once


class ThreadTuner:
    """Threads that wait for one that has lost its core are slower than fewer threads. So now and then it tries fewer or
    more for one round of the work, and keeps them if that was quicker. The number never changes a result.
    """

    def __init__(self, most: int | None = None) -> None:
        self._most = self._usual = self.threads = most or cores.available()
        self._times: deque[float] = deque(maxlen=SETTLING)
        self._before = float("inf")  # the usual number's time at the last trial
        self._wait, self._left, self._fewer = SETTLING, 2 * SETTLING, True

    @contextmanager
    def round(self) -> Iterator[None]:
        started = time.perf_counter()
        with cores.taken_from_torch(self.threads):
            yield
        self.note(time.perf_counter() - started)

    def note(self, seconds: float) -> None:
        """Records the time of a round on `threads`, and chooses the threads for the next."""
        if self.threads != self._usual:
            self._judge(seconds)
            return
        self._times.append(seconds)
        self._left -= 1
        slowed = len(self._times) == SETTLING and min(self._times) > SLOWDOWN * self._before
        if self._left <= 0 or (slowed and self._usual > 1):
            self._fewer = self._usual == self._most or (self._usual > 1 and (self._fewer or slowed))
            step = max(self._usual // 4, 1)
            self.threads = max(self._usual - step, 1) if self._fewer else min(self._usual + step, self._most)

    def _judge(self, seconds: float) -> None:
        self._before = statistics.median(self._times)
        if seconds < self._before:
            self._usual, self._before, self._wait = self.threads, seconds, SETTLING
            self._times.clear()
        else:
            self.threads, self._fewer, self._wait = self._usual, not self._fewer, min(2 * self._wait, PATIENCE)
        self._left = self._wait
