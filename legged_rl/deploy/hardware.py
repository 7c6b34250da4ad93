"""The real robots that `deploy` drives. Joints and feet are in the order of their messages."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

SUPPLIED = ("joint_pos", "joint_vel", "base_ang_vel", "projected_gravity", "command", "foot_contact", "state")

FEET = ("FR_foot", "FL_foot", "RR_foot", "RL_foot")
JOINTS = tuple(f"{foot[:2]}_{part}_joint" for foot in FEET for part in ("hip", "thigh", "calf"))
KNEES, SHANK = slice(2, None, 3), 0.213  # m, of a thigh and of a calf
LYING = np.array([-0.3, 1.2, -2.721, 0.3, 1.2, -2.721] * 2)  # rad: on its belly, with the feet beside it
STRAIGHT = -1.0  # rad. A knee beyond this may be pressing on its stop
# The hips move as mirror images, and the front legs against the rear ones, so that a robot on a rope hardly swings.
SWEEPS = np.vstack([np.diag([side / 2, end, end]) for end in (1, -1) for side in (-1, 1)])

G1_LEG = {  # the left one's ranges, rad
    "hip_pitch": (-2.53, 2.879),
    "hip_roll": (-0.523, 2.967),
    "hip_yaw": (-2.757, 2.757),
    "knee": (-0.087, 2.879),
    "ankle_pitch": (-0.872, 0.523),
    "ankle_roll": (-0.261, 0.261),
}
G1_WAIST = {"waist_yaw": (-2.618, 2.618), "waist_roll": (-0.52, 0.52), "waist_pitch": (-0.52, 0.52)}
G1_ARM = {
    "shoulder_pitch": (-3.089, 2.67),
    "shoulder_roll": (-1.588, 2.251),
    "shoulder_yaw": (-2.618, 2.618),
    "elbow": (-1.047, 2.094),
    "wrist_roll": (-1.972, 1.972),
    "wrist_pitch": (-1.614, 1.614),
    "wrist_yaw": (-1.614, 1.614),
}
G1_HIPS, G1_KNEES, G1_ANKLES = [0, 6], [3, 9], [4, 10]  # those that pitch
G1_THIGH, G1_SHIN = 0.337, 0.3  # m
G1_HANGING = 30.0  # N, with which a leg's own weight pulls at its knee
G1_STRAIGHT = 0.15  # rad. A knee that is less bent carries weight with too little torque to measure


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
    """Those of a policy's inputs that the link to this robot, or to any, does not have."""
    no_sensors = hardware is not None and not hardware.feet
    return [name for name in inputs if name not in SUPPLIED or (name == "foot_contact" and no_sensors)]


def _load_on_four_legs(pos: np.ndarray, torque: np.ndarray) -> float:
    """If each foot is below its hip."""
    bent = pos[KNEES] < STRAIGHT
    return float((torque[KNEES][bent] / (SHANK * np.sin(-pos[KNEES][bent] / 2))).sum())


def _load_on_two_legs(pos: np.ndarray, torque: np.ndarray) -> float:
    """Along each line from hip to ankle, wherever the sole is pressed.

    That force has no lever at the hip or the ankle. It gives the part of the knee's torque that those two leave over.
    """
    bend = np.maximum(pos[G1_KNEES], G1_STRAIGHT)
    length = np.sqrt(G1_THIGH**2 + G1_SHIN**2 + 2 * G1_THIGH * G1_SHIN * np.cos(bend))
    lever, lower = G1_THIGH * G1_SHIN * np.sin(bend) / length, G1_SHIN / (G1_THIGH + G1_SHIN)
    left_over = lower * torque[G1_HIPS] + (1 - lower) * torque[G1_ANKLES] - torque[G1_KNEES]
    return float((left_over / lever + G1_HANGING).sum())


def _both_sides(left: "dict[str, tuple[float, float]]") -> "dict[str, tuple[float, float]]":
    right = {name: (-high, -low) if name.endswith("roll") else (low, high) for name, (low, high) in left.items()}
    return {f"{side}_{name}": ends for side, own in (("left", left), ("right", right)) for name, ends in own.items()}


def _g1() -> Hardware:
    ranges = {**_both_sides(G1_LEG), **G1_WAIST, **_both_sides(G1_ARM)}
    limits = np.array(list(ranges.values())).T
    leg = np.array([[0.5, 0, 0], [0, 0.2, 0], [0, 0, 0.5], [0, 0, -1], [0, 1, 0], [0.5, 0, 0]])
    return Hardware(
        name="g1",
        joints=tuple(f"{name}_joint" for name in ranges),
        feet=(),
        target_range=limits,
        plausible=limits + np.array([[-0.3], [0.3]]),
        torque_limit=np.array([88, 139, 88, 139, 50, 50] * 2 + [88, 50, 50] + ([25] * 5 + [5] * 2) * 2, float),
        weight=327.0,
        load=_load_on_two_legs,
        lying=None,
        sweeps=np.vstack([leg, -leg, np.zeros((len(G1_WAIST) + 2 * len(G1_ARM), 3))]),
        max_gains=(300.0, 10.0),
        damping=8.0,
        standing_gains=(20.0, 1.0),
        cut_off=None,
        power_budget=np.inf,  # lower gains would topple it
        contact_counts=0.0,
    )


GO1 = Hardware(
    name="go1",
    joints=JOINTS,
    feet=FEET,
    target_range=np.array([[-1.047, -0.663, -2.721] * 4, [1.047, 2.966, -0.837] * 4]),  # the bridge clamps to it
    plausible=np.array([[-1.3, -1.3, -3.1] * 4, [1.3, 4.8, -0.6] * 4]),  # no knee can reach a dead sensor's zeros
    torque_limit=np.array([23.7, 23.7, 35.55] * 4),
    weight=125.0,
    load=_load_on_four_legs,
    lying=LYING,
    sweeps=SWEEPS,
    max_gains=(60.0, 2.0),
    damping=8.0,
    standing_gains=(35.0, 0.5),
    cut_off=900.0,
    power_budget=800.0,
    contact_counts=200.0,
)
GO2 = GO1._replace(
    name="go2",
    target_range=np.array(
        [
            [-1.047, -1.571, -2.723] * 2 + [-1.047, -0.524, -2.723] * 2,
            [1.047, 3.491, -0.838] * 2 + [1.047, 4.538, -0.838] * 2,
        ]
    ),
    plausible=np.array([[-1.3, -1.9, -3.1] * 4, [1.3, 4.8, -0.6] * 4]),
    torque_limit=np.array([23.7, 23.7, 45.43] * 4),
    weight=147.0,
    damping=3.0,
    standing_gains=(60.0, 2.0),
    cut_off=None,
    contact_counts=20.0,
)
G1 = _g1()
HARDWARE = {hardware.name: hardware for hardware in (GO1, GO2, G1)}
