"""How a robot compares with the Go1, for which tasks are written."""

from dataclasses import dataclass

GRAVITY = 9.81
GO1_HEIGHT, GO1_MASS, GO1_BASE_MASS, GO1_JOINTS, GO1_FEET = 0.2878, 12.744, 5.204, 12, 4
# What is asked of a biped, as a share of what is asked of a quadruped of its height. These give a G1 about 0.8 times a
# Go1's commands, half its pushes, and the same stairs.
BIPED_PACE, BIPED_TURN, BIPED_PUSH, BIPED_OBSTACLE = 0.462, 0.8, 0.289, 0.37


def two_digits(value: float) -> float:
    return float(f"{value:.2g}")


@dataclass(frozen=True)
class Scale:
    """Factors that are all 1 for a Go1. Under one gravity, similar gaits have times and speeds in sqrt(length)."""

    length: float = 1.0
    mass: float = 1.0
    payload: float = 1.0  # as `mass`, but less where the base is a small part of the robot
    joints: float = 1.0
    feet: float = 1.0
    biped: bool = False

    @staticmethod
    def of(height: float, mass: float, base_mass: float, joints: int, feet: int, biped: bool = False) -> "Scale":
        """A robot's scale.

        Ratios are rounded to two digits, so that a small change to a robot leaves its task as it is.
        """
        ratios = height / GO1_HEIGHT, mass / GO1_MASS, min(mass / GO1_MASS, base_mass / GO1_BASE_MASS)
        length, weight, payload = map(two_digits, ratios)
        return Scale(length, weight, payload, joints / GO1_JOINTS, feet / GO1_FEET, biped)

    @property
    def time(self) -> float:
        return self.length**0.5

    @property
    def speed(self) -> float:
        return self.length / self.time

    @property
    def pace(self) -> float:
        """The factor on commanded speeds, and on the errors in following them."""
        return self.speed * (BIPED_PACE if self.biped else 1)

    @property
    def turn(self) -> float:
        """The factor on commanded yaw rates."""
        return BIPED_TURN if self.biped else 1.0

    @property
    def push(self) -> float:
        return self.speed * (BIPED_PUSH if self.biped else 1)

    @property
    def obstacle(self) -> float:
        """The factor on the terrain's sizes."""
        return self.length * (BIPED_OBSTACLE if self.biped else 1)

    @property
    def torque(self) -> float:
        return self.mass * self.length

    @property
    def power(self) -> float:
        return self.mass * self.speed
