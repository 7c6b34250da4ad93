"""System identification: the parameters that reproduce a log best, with their standard errors."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from scipy.linalg import block_diag
from scipy.optimize import differential_evolution, least_squares

from legged_rl.deploy.fitting.log import Log
from legged_rl.deploy.fitting.parameters import FitParameters
from legged_rl.deploy.fitting.replay import DT, OFFSETS, Candidates, Replayer
from legged_rl.deploy.fitting.windows import Window, joined, moving_windows
from legged_rl.errors import UserError
from legged_rl.robot.model import Robot

# For a base that is fixed or not: a window's length in s, and the most that are used. An open-loop walk soon drifts.
WINDOWS = {True: (0.8, 40), False: (0.3, 56)}
UNSEEN = 4  # every fourth window is kept from the fit
OPENING = 0.12  # s of an unseen walking window, which only settle its start, and are not scored
POPULATION, GENERATIONS, SEARCH_WINDOWS = 256, 8, 8
DOUBTFUL = 0.015  # rad. With a larger error, the search is repeated in case the base was otherwise than it was said
ROUNDS, EVALUATIONS = {True: 2, False: 4}, 10  # of least squares, and of replays in each
# Least squares knows nothing of the replay's own errors. On simulated logs those are this share of a joint's figure,
# and up to a step of the latency.
LEAST_ERROR = {True: 0.03, False: 0.08}
NUDGE = 0.01  # of a unit, for finite differences. Dry friction makes finer ones rough
# A start's offsets, in m, rad, m/s and rad/s: how far they are expected to go, with an IMU's columns and without.
OFFSET_UNITS = {True: [0.02, *[0.005] * 2, *[0.3] * 3, *[0.03] * 3], False: [0.02, *[0.05] * 2, *[0.3] * 3, *[0.7] * 3]}


@dataclass(frozen=True)
class Fit:
    given: Candidates  # each of these three holds one candidate
    found: Candidates
    errors: Candidates  # standard errors
    before: np.ndarray  # [row, joint]: the given robot's angles, and NaN in rows that were not replayed
    after: np.ndarray
    unseen: np.ndarray  # rows
    fitted_rows: int

    def rms(self, angles: np.ndarray, log: Log, axis: int | None = None) -> np.ndarray:
        return np.sqrt(np.square(angles - log.pos)[self.unseen].mean(axis))


def fit_robot(log: Log, stretches: Sequence[slice], robot: Robot, fixed: bool) -> Fit:
    """Runs a global search with the same parameters at every joint, and then least squares on each joint's own."""
    windows = moving_windows(log, stretches, *WINDOWS[fixed])
    unseen = windows[1::UNSEEN]
    seen = [window for window in windows if window not in unseen]
    problem = _Problem(log, robot, fixed)
    few = seen[:: max(len(seen) // SEARCH_WINDOWS, 1)][:SEARCH_WINDOWS]
    guess, error = problem.search(few)
    if error > DOUBTFUL and _Problem(log, robot, not fixed).search(few)[1] < error / 2:
        raise UserError(
            f"{log.path} fits a robot that {'walked' if fixed else 'hung'} far better. If it did, pass "
            f"base={'free' if fixed else 'fixed'}"
        )
    found, _, errors = problem.refine(guess, seen, ROUNDS[fixed])
    parameters = problem.parameters
    scored = [range(window.first if fixed else window.opening(log, OPENING).stop, window.stop) for window in unseen]
    least = np.concatenate([[DT / parameters.units[0]], LEAST_ERROR[fixed] * found[1:]])
    return Fit(
        given=parameters.candidates(parameters.given),
        found=parameters.candidates(found),
        errors=parameters.candidates(np.hypot(errors, least)),
        before=problem.predict(parameters.given, windows),
        after=problem.predict(found, windows),
        unseen=np.concatenate(scored),
        fitted_rows=sum(window.stop - window.first for window in seen),
    )


class _Problem:
    """The least-squares problem of one log.

    A log has no base position or velocity. So a walking window's start is fitted too, as offsets to a guess.
    """

    def __init__(self, log: Log, robot: Robot, fixed: bool) -> None:
        self._log, self._fixed, self._replay, self.parameters = (
            log,
            fixed,
            Replayer(log, robot, fixed),
            FitParameters(robot),
        )
        self._offset_units = np.array(OFFSET_UNITS[log.gravity is not None and log.gyro is not None])
        self._offsets = 0 if fixed else OFFSETS

    def search(self, windows: Sequence[Window]) -> tuple[np.ndarray, float]:
        """The best point that has the same figures at every joint, and its error in rad."""

        def cost(shared: np.ndarray) -> np.ndarray:
            misses = self._errors(self.parameters.for_every_joint(shared.T), windows)
            return np.mean([np.sqrt(np.square(miss).mean((1, 2))) for miss in misses], 0)

        bounds = self.parameters.shared_bounds
        options = {"init": "sobol", "vectorized": True, "updating": "deferred", "polish": False, "rng": 0, "tol": 0}
        size = POPULATION // len(bounds)  # which scipy multiplies by that count, and rounds up to a power of 2
        best = differential_evolution(cost, bounds, maxiter=GENERATIONS, popsize=size, **options)
        return self.parameters.for_every_joint(best.x), best.fun

    def predict(self, point: np.ndarray, windows: Sequence[Window]) -> np.ndarray:
        """Returns the simulated angles [row, joint].

        A hanging robot is replayed without a restart, so that its errors have time to add up.
        """
        offsets, angles = None, np.full(self._log.pos.shape, np.nan)
        if self._fixed:
            windows = joined(windows)
        else:
            offsets = self.refine(point, [window.opening(self._log, OPENING) for window in windows], 2, held=True)[1][
                :, None
            ]
        for window, misses in zip(windows, self._errors(point[None], windows, offsets), strict=True):
            angles[window.rows] = self._log.pos[window.rows] + misses[0]
        return angles

    def refine(
        self, point: np.ndarray, windows: Sequence[Window], rounds: int, held: bool = False
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The best point near this one unless it is `held`, the windows' offsets, and the point's standard errors."""
        free, count = 0 if held else len(point), len(windows) * self._offsets
        nudges = np.vstack([np.zeros(free + self._offsets), NUDGE * np.eye(free + self._offsets)])
        prior = block_diag(np.zeros((0, 0)) if held else self.parameters.prior, np.eye(count))
        expected = np.pad(np.zeros(0) if held else self.parameters.expected, (0, count))

        @lru_cache(2)
        def evaluate(*vector: float) -> tuple[list[np.ndarray], list[np.ndarray]]:
            """Returns each window's errors and the triangle R of [Jacobian, errors] = Q R, from one replay."""
            points = np.tile(point, (len(nudges), 1)) if held else vector[:free] + nudges[:, :free]
            offsets = np.reshape(vector[free:], (len(windows), 1, -1)) + nudges[:, free:] if count else None
            misses = self._errors(points, windows, offsets)
            flat = (miss.reshape(len(nudges), -1).astype(float) for miss in misses)
            columns = (np.vstack([(miss[1:] - miss[0]) / NUDGE, miss[0]]).T for miss in flat)
            return [miss[0] for miss in misses], [np.asarray(np.linalg.qr(matrix, "r")) for matrix in columns]

        def residuals(vector: np.ndarray, noises: np.ndarray) -> np.ndarray:
            parts = [triangle[:, -1] / noise for triangle, noise in zip(evaluate(*vector)[1], noises, strict=True)]
            return np.concatenate([*parts, prior @ vector - expected])

        def jacobian(vector: np.ndarray, noises: np.ndarray) -> np.ndarray:
            parts = [triangle[:, :-1] / noise for triangle, noise in zip(evaluate(*vector)[1], noises, strict=True)]
            shared, per_window = (
                np.vstack([part[:, :free] for part in parts]),
                block_diag(*(part[:, free:] for part in parts)),
            )
            return np.vstack([np.hstack([shared, per_window]), prior])

        vector = np.pad(point[:free], (0, count))
        bounds = tuple(
            np.pad(bound[:free], (0, count), constant_values=far)
            for bound, far in zip(self.parameters.bounds, (-np.inf, np.inf), strict=True)
        )
        for _ in range(rounds):  # each shows better how large the noise is
            options = {"args": [_noises(evaluate(*vector)[0])], "max_nfev": EVALUATIONS, "ftol": 1e-3, "xtol": 1e-4}
            vector = least_squares(residuals, vector, jacobian, bounds, **options).x
        slopes = jacobian(vector, _noises(evaluate(*vector)[0]))
        errors = np.sqrt(np.linalg.inv(slopes.T @ slopes).diagonal())
        return vector[:free], vector[free:].reshape(len(windows), -1), errors[:free]

    def _errors(
        self, points: np.ndarray, windows: Sequence[Window], offsets: np.ndarray | None = None
    ) -> list[np.ndarray]:
        """Returns the simulated less the measured angles of each window, as [point, row, joint] in rad."""
        offsets = np.zeros((len(windows), len(points), OFFSETS)) if offsets is None else offsets * self._offset_units
        angles = zip(windows, self._replay(self.parameters.candidates(points), windows, offsets), strict=True)
        return [
            (simulated - self._log.pos[window.rows].astype(np.float32)).clip(-10, 10) for window, simulated in angles
        ]


def _noises(misses: list[np.ndarray]) -> np.ndarray:
    """The standard deviation, for each window, of white noise that would mislead a fit as much as its errors do.

    A model's errors last for many rows, so those rows count for less than their number. A window that is followed worse
    than most, as when the robot was pushed, counts for less still.
    """
    sums = [np.square(part.sum(0)).mean() / len(part) for miss in misses for part in np.array_split(miss, 2)]
    sizes = np.array([np.sqrt(np.square(miss).mean()) for miss in misses]) + 1e-6
    return max(np.sqrt(np.median(sums)), np.median(sizes)) * (sizes / np.median(sizes)).clip(min=1)
