"""What a run's metrics say about its training."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import takewhile
from math import ceil

import numpy as np

from legged_rl.robot.model import load_robot
from legged_rl.run.folder import RunFolder
from legged_rl.settings.schema import CommandsConfig
from legged_rl.task.scaling import fit

LATE_SHARE = 0.1  # of the iterations, which stand for the end of training
MAX_POINTS = 500  # on a line


@dataclass(frozen=True)
class History:
    curves: dict[str, np.ndarray]  # [iteration], NaN where nothing was measured
    bins: dict[str, np.ndarray]  # [bin]: the last weights, and each error's RMS over the late iterations
    commands: CommandsConfig | None

    def late_mean(self, name: str) -> float:
        values = self.curves[name]
        return float(np.nan_to_num(values[-ceil(LATE_SHARE * len(values)) :]).mean())


def thinned(values: np.ndarray) -> np.ndarray:
    """Means of runs of rows."""
    if len(values) <= MAX_POINTS:
        return values
    return np.array([part.mean(0) for part in np.array_split(values, MAX_POINTS)])


def band(runs: Sequence[History], name: str) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Steps, and a metric's mean and sample standard deviation over the runs, for as long as they all measured it."""
    lines = [np.stack([run.curves["steps"], run.curves[name]], 1) for run in runs if name in run.curves]
    lines = [thinned(line[np.isfinite(line[:, 1])]) for line in lines if np.isfinite(line[:, 1]).any()]
    if not lines:
        return np.empty(0), np.empty(0), np.empty(0)
    steps = lines[0][:, 0]
    steps = steps[(steps >= max(line[0, 0] for line in lines)) & (steps <= min(line[-1, 0] for line in lines))]
    values = np.array([np.interp(steps, *line.T) for line in lines])
    return steps, values.mean(0), values.std(0, ddof=min(len(lines) - 1, 1))


def read_history(run: RunFolder, iteration: int | None = None) -> History | None:
    """Reads the metrics up to `iteration`, or else to the end. Returns None if the run has none."""
    if iteration is None:
        iteration = max((row["iteration"] for row in run.metrics), default=0)
    numbers: list[dict[str, float | None]] = []
    sums: dict[str, np.ndarray] = defaultdict(lambda: np.zeros((2, 1)))  # of squares, and of their count
    weights = None
    for row in takewhile(lambda row: row["iteration"] <= iteration, run.metrics):
        numbers.append({name: value for name, value in row.items() if not isinstance(value, list)})
        weights = row.get("bins/weight")
        for name in (
            ("planar_error", "yaw_error") if weights and row["iteration"] > (1 - LATE_SHARE) * iteration else ()
        ):
            squares = np.array(row.get(f"bins/{name}"), float) ** 2
            sums[name] = sums[name] + [np.nan_to_num(squares), np.isfinite(squares)]
    if not numbers:
        return None
    names, commands = dict.fromkeys(name for row in numbers for name in row), None
    if weights:
        config = run.config().require_robot("a map of command bins")
        commands = fit(config.task, load_robot(config.robot))[0].commands
    bins = {name: np.sqrt(total / np.where(count, count, np.nan)) for name, (total, count) in sums.items()}
    return History(
        {name: np.array([row.get(name) for row in numbers], float) for name in names},
        {"weight": np.array(weights, float)} | bins if weights else {},
        commands,
    )
