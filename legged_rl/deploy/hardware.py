"""The real robots that `deploy` drives. Joints and feet are in the order of their messages."""

from typing import NamedTuple

import numpy as np

FEET = ("FR_foot", "FL_foot", "RR_foot", "RL_foot")
JOINTS = tuple(f"{foot[:2]}_{part}_joint" for foot in FEET for part in ("hip", "thigh", "calf"))
SUPPLIED = ("joint_pos", "joint_vel", "base_ang_vel", "projected_gravity", "command", "foot_contact", "state")
KNEES, SHANK = slice(2, None, 3), 0.213  # m, of a thigh and of a calf
LYING = np.array([-0.3, 1.2, -2.721, 0.3, 1.2, -2.721] * 2)  # rad: on its belly, with the feet beside it
STRAIGHT = -1.0  # rad. A knee beyond this may be pressing on its stop


class Hardware(NamedTuple):
    name: str  # of the shipped robot that describes it
    joints: "tuple[str, ...]"
    feet: "tuple[str, ...]"
    target_range: np.ndarray  # [2, joint], rad
    plausible: np.ndarray  # [2, joint], rad, wide of the stops. A dead sensor gives zeros, which no knee can reach
    torque_limit: np.ndarray  # N m
    weight: float  # N
    damping: float  # N m s/rad, the kd of a damped robot
    standing_gains: "tuple[float, float]"  # the least kp and kd with which it stands up
    cut_off: "float | None"  # W, above which the robot is known to cut its motors
    contact_counts: float  # a foot's sensor reads more than this on the ground

    @property
    def title(self) -> str:
        return self.name.title()

    def support(self, pos: np.ndarray, torque: np.ndarray) -> float:
        """The share of its weight that the knees hold up, if each foot is below its hip."""
        bent = pos[KNEES] < STRAIGHT
        return float((torque[KNEES][bent] / (SHANK * np.sin(-pos[KNEES][bent] / 2))).sum() / self.weight)


GO1 = Hardware(
    name="go1",
    joints=JOINTS,
    feet=FEET,
    target_range=np.array([[-1.047, -0.663, -2.721] * 4, [1.047, 2.966, -0.837] * 4]),  # the bridge clamps to it
    plausible=np.array([[-1.3, -1.3, -3.1] * 4, [1.3, 4.8, -0.6] * 4]),
    torque_limit=np.array([23.7, 23.7, 35.55] * 4),
    weight=125.0,
    damping=8.0,
    standing_gains=(35.0, 0.5),
    cut_off=900.0,
    contact_counts=200.0,
)
GO2 = Hardware(
    name="go2",
    joints=JOINTS,
    feet=FEET,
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
HARDWARE = {hardware.name: hardware for hardware in (GO1, GO2)}
