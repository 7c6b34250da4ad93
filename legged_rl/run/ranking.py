"""Which of a run's checkpoints is the best."""

import math
from collections import deque
from collections.abc import Iterable

from legged_rl.run.metrics_file import Row

WINDOW = 10  # iterations


class Ranking:
    """By the mean return of the episodes that ended in the last few iterations.

    One iteration's is noisy. The reward of a step would not do either, since it says nothing of how long episodes last.
    """

    def __init__(self, rows: Iterable[Row]) -> None:
        self._recent: deque[tuple[float, int]] = deque(maxlen=WINDOW)  # the sum of the returns, and their number
        self._returns: dict[int, float] = {}
        for row in rows:
            self.add(row)

    def add(self, row: Row) -> None:
        mean = row.get("episode_return")
        self._recent.append((0, 0) if mean is None else (mean * row["episodes"], row["episodes"]))
        total, episodes = map(sum, zip(*self._recent, strict=True))
        if episodes:
            self._returns[row["iteration"]] = total / episodes

    def best_first(self, iterations: Iterable[int]) -> list[int]:
        """Of equals, the latest comes first."""
        return sorted(iterations, key=lambda number: (self._returns.get(number, -math.inf), number), reverse=True)
