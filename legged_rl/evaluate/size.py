"""How much larger the suite's trials are for a robot than for a Go1."""

import math
from dataclasses import replace
from typing import NamedTuple

from legged_rl.robot.scale import Scale, two_digits

# A Go1's, in m/s and kg.
WALKING_SPEED = 0.5  # when it is pushed, or given gait commands
GAIT_SPEED = 1.0  # at which its gait is measured
PAYLOAD = 4.0


class Size(NamedTuple):
    """Factors on the Go1's figures. They come in classes, so that robots of about one size get the same trials."""

    length: float = 1.0  # of obstacles
    speed: float = 1.0
    payload: float = 1.0
    turn: float = 1.0
    push: float = 1.0

    @staticmethod
    def of(scale: Scale) -> "Size":
        own = replace(scale, length=_nearest_class(scale.length))
        length = _nearest_class(own.obstacle)
        return Size(length, two_digits(own.pace), _nearest_class(scale.payload), own.turn, two_digits(own.push))

    @property
    def time(self) -> float:
        return two_digits(self.length**0.5)


def _nearest_class(factor: float) -> float:
    """Of ..., 0.5, 0.75, 1, 1.5, 2, 3, 4, 6, ..., by ratio."""
    power = 2.0 ** math.floor(math.log2(factor))
    return min((power, 1.5 * power, 2 * power), key=lambda own: abs(math.log(own / factor)))
