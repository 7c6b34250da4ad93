"""What `deploy` needs to know of a real robot. Each link's module has the figures of its own robot."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

SUPPLIED = ("joint_pos", "joint_vel", "base_ang_vel", "projected_gravity", "command", "foot_contact", "state")


class Hardware(NamedTuple):
    name: str  # of the shipped robot that describes it
    joints: "tuple[str, ...]"
    feet: "tuple[str, ...]"  # those with a sensor
    target_range: np.ndarray  # [2, joint], rad
    plausible: np.ndarray  # [2, joint], rad, wide of the stops
    torque_limit: np.ndarray  # N m
    weight: float  # N
    load: "Callable[[np.ndarray, np.ndarray], float]"  # N that the legs hold up, from the joints' angles and torques
    lying: "np.ndarray | None"  # rad. A robot that cannot lie down begins and ends on a rope
    sweeps: np.ndarray  # [joint, 3]: each joint's share of the excitation's three sweeps
    max_gains: "tuple[float, float]"  # kp and kd. A robot bounds neither
    damping: float  # N m s/rad, the kd of a damped robot
    standing_gains: "tuple[float, float]"  # the least kp and kd with which it stands up
    cut_off: "float | None"  # W, above which the robot is known to cut its motors
    power_budget: float  # W, below which the controller keeps it
    contact_counts: float  # a foot's sensor reads more than this on the ground

    @property
    def title(self) -> str:
        return self.name.title()

    def support(self, pos: np.ndarray, torque: np.ndarray) -> float:
        """The share of its weight that the legs hold up."""
        return self.load(pos, torque) / self.weight


def unsupplied(inputs: "dict[str, object]", hardware: "Hardware | None") -> "list[str]":
    """The policy's inputs that the link to this robot cannot supply.

    Without `hardware`, those that no link supplies.
    """
    no_sensors = hardware is not None and not hardware.feet
    return [name for name in inputs if name not in SUPPLIED or (name == "foot_contact" and no_sensors)]
