"""A G1, over DDS."""

from collections.abc import Callable, Generator
from typing import Any, ClassVar

import numpy as np

from legged_rl.deploy.hardware import Hardware
from legged_rl.deploy.links.link import BadReading, Reading
from legged_rl.deploy.links.unitree import STATES, UNLOADED, UnitreeLink, topics_of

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
HANG = 2.0  # s for which the legs must carry no weight, on every look, before a release
LIMP = 1.5  # N m. A robot with no more at any joint of its legs is not balancing on them


def _load_on_two_legs(pos: np.ndarray, torque: np.ndarray) -> float:
    """The force in N along the two lines from hip to ankle, wherever the soles are pressed.

    That force has no lever at the hip or the ankle. It gives the part of the knee's torque that those two leave over.
    """
    bend = np.maximum(pos[G1_KNEES], G1_STRAIGHT)
    length = np.sqrt(G1_THIGH**2 + G1_SHIN**2 + 2 * G1_THIGH * G1_SHIN * np.cos(bend))
    lever, lower = G1_THIGH * G1_SHIN * np.sin(bend) / length, G1_SHIN / (G1_THIGH + G1_SHIN)
    left_over = lower * torque[G1_HIPS] + (1 - lower) * torque[G1_ANKLES] - torque[G1_KNEES]
    return float((left_over / lever + G1_HANGING).sum())


def _both_sides(left: "dict[str, tuple[float, float]]") -> "dict[str, tuple[float, float]]":
    right = {name: (-high, -low) if name.endswith("roll") else (low, high) for name, (low, high) in left.items()}
    return {
        f"{side}_{name}": ends for side, ranges in (("left", left), ("right", right)) for name, ends in ranges.items()
    }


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


G1 = _g1()


JOINTS, LEGS = len(G1.joints), slice(2 * len(G1_LEG))


class G1Link(UnitreeLink):
    """The link to a G1.

    Commands must repeat the state's `mode_machine`, so even a link that only damps reads the state.
    """

    hardware = G1
    topics: ClassVar["dict[str, Any]"] = topics_of("unitree_hg")

    def __init__(self, bus: Any, now: "Callable[[], float]") -> None:
        super().__init__(bus, now)
        self._mode_machine: "int | None" = None
        self.read()

    def send(self, target: np.ndarray, kp: Any, kd: Any) -> None:
        """`mode_pr` stays 0, in which the ankles' and the waist's angles are their pitch and roll."""
        if self._mode_machine is None:
            self.read()
        self._write_command({"mode_machine": self._mode_machine or 0}, kp, kd, mode=[1] * JOINTS, q=target)

    def _unload(self) -> "Generator[str, None, bool]":
        loaded_at = self._now()
        while self._now() - loaded_at < HANG:
            yield "Unitree's controller is released once the robot hangs from its rope"
            pos, _, torque = self._joints
            weighed = pos[G1_KNEES].min() > G1_STRAIGHT and G1.support(pos, torque) < UNLOADED
            if not (weighed or np.abs(torque[LEGS]).max() < LIMP):
                loaded_at = self._now()
        return True

    def _foot_counts(self, data: bytes) -> np.ndarray:
        return np.zeros(0)

    def _readings(self, data: bytes) -> "list[Reading]":
        state = self.topics[STATES]
        self._mode_machine = int(state.field(data, "mode_machine")[0])
        codes = state.field(data, "motor_state.motorstate")[:JOINTS]
        faults = [
            BadReading(f"the motor of {G1.joints[joint]} reports the fault {codes[joint]:#x}")
            for joint in codes.nonzero()[0]
        ]
        return [*super()._readings(data), *faults[:1]]
