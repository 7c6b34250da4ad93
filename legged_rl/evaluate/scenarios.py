"""The suite's scenarios on level ground, and how they scale from a Go1 to another robot."""

import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from legged_rl.evaluate.runner import SETTLE, Trial
from legged_rl.robot.scale import Scale, two_digits

# A Go1's, in m/s and kg.
WALKING_SPEED = 0.5  # when it is pushed, or given gait commands
GAIT_SPEED = 1.0  # at which its gait is measured
PAYLOAD = 4.0
DIRECTIONS = 16


class TrialScale(NamedTuple):
    """Factors on the Go1's figures. They come in classes, so that robots of about one size get the same trials."""

    length: float = 1.0  # of obstacles
    speed: float = 1.0
    payload: float = 1.0
    turn: float = 1.0
    push: float = 1.0

    @staticmethod
    def of(scale: Scale) -> "TrialScale":
        rounded = replace(scale, length=_nearest_class(scale.length))
        length = _nearest_class(rounded.obstacle)
        return TrialScale(
            length, two_digits(rounded.pace), _nearest_class(scale.payload), rounded.turn, two_digits(rounded.push)
        )

    @property
    def time(self) -> float:
        return two_digits(self.length**0.5)


def _nearest_class(factor: float) -> float:
    """Rounds to the nearest of ..., 0.5, 0.75, 1, 1.5, 2, 3, 4, 6, ..., by ratio."""
    power = 2.0 ** math.floor(math.log2(factor))
    return min((power, 1.5 * power, 2 * power), key=lambda candidate: abs(math.log(candidate / factor)))


def conditions(size: TrialScale) -> dict[str, Trial]:
    """The changes to the robot and the ground under which a policy is scored, by their names in `eval.json`."""
    return {
        "nominal": Trial(),
        "delay_20ms": Trial(latency=0.02),
        "payload_4kg": Trial(payload=PAYLOAD * size.payload),
        "friction_0.3": Trial(friction=0.3),
        "delay_40ms": Trial(latency=0.04),
        "imu_tilt_3deg": Trial(imu_tilt=(math.radians(3), 0)),
    }


def push_trials(command: tuple[float, ...], speed: float, random: np.random.Generator) -> list[Trial]:
    """One trial for each direction of the push, at a random point of the stride."""
    return [Trial(command, push=push, push_time=SETTLE + random.uniform(0, 1)) for push in compass(speed, DIRECTIONS)]


def compass(length: float, count: int) -> list[tuple[float, float]]:
    return [(length * math.cos(math.tau * i / count), length * math.sin(math.tau * i / count)) for i in range(count)]
