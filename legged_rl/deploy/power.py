"""The rule by which a Go1 cuts its motors, and the limiter that keeps the controller below it.

Power is the sum of |torque x speed|.
"""

import numpy as np

BRIDGE_DT = 0.002  # s between two looks at the power
TRIP_COUNT = 6  # of looks above the limit, less those below it
SPEED_GAIN = 0.25  # rad/s that a joint may gain from each N m, before a change of its gains takes effect
RECOVERY = 2.0  # 1/s, at which lowered gains return


class CutOff:
    """The bridge's own rule. Its trip lasts, and it tells nobody."""

    def __init__(self, limit: "float | None") -> None:
        self.limit, self.tripped, self.peak, self._count = limit, False, 0.0, 0

    def look(self, torque: np.ndarray, vel: np.ndarray) -> None:
        power = float(np.abs(torque * vel).sum())
        self._count = max(self._count + (1 if self.limit and power > self.limit else -1), 0)
        self.tripped, self.peak = self.tripped or self._count >= TRIP_COUNT, max(self.peak, power)


class PowerLimiter:
    """Lowers all gains by one share, which keeps the direction of each foot's force."""

    def __init__(self, torque_limit: np.ndarray, budget: float) -> None:
        self._torque_limit, self._budget, self._share = torque_limit, budget, 1.0

    def share(self, torque: np.ndarray, vel: np.ndarray, seconds: float) -> float:
        """Returns the factor on the gains. `torque` is what the full gains ask for, `seconds` after the last call."""
        torque, share = np.abs(torque), min(self._share + RECOVERY * seconds, 1.0)
        while share > 0.05:
            given = np.minimum(share * torque, self._torque_limit)
            if given @ (np.abs(vel) + SPEED_GAIN * given) <= self._budget:
                break
            share *= 0.9
        self._share = share
        return share
