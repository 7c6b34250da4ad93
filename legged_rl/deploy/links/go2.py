"""A Go2, over DDS."""

from collections.abc import Generator
from typing import Any, ClassVar

import numpy as np

from legged_rl.deploy.links.dds_messages import Request
from legged_rl.deploy.links.go1 import GO1, KNEES
from legged_rl.deploy.links.unitree import STATES, UNLOADED, UnitreeLink, topics_of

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


SPORT, STAND_DOWN = "rt/api/sport/request", 1005
JOINTS, SLOTS = len(GO2.joints), 20
IDLE_Q, IDLE_DQ = 2.146e9, 16000.0  # mark a slot that has no motor
LIE_DOWN = 2.0  # s
FOLDED = -2.4  # rad at the knees, from where a release drops it no further


class Go2Link(UnitreeLink):
    hardware = GO2
    topics: ClassVar["dict[str, Any]"] = {**topics_of("unitree_go"), SPORT: Request}

    def send(self, target: np.ndarray, kp: Any, kd: Any) -> None:
        idle = SLOTS - JOINTS
        q, dq = [*target, *[IDLE_Q] * idle], [0] * JOINTS + [IDLE_DQ] * idle
        self._write_command({"head": [0xFE, 0xEF], "level_flag": 0xFF}, kp, kd, mode=[1] * SLOTS, q=q, dq=dq)

    def _unload(self) -> "Generator[str, None, bool]":
        self._request(SPORT, STAND_DOWN)
        yield from self._wait(LIE_DOWN, "Unitree's controller is asked to lay the robot down")
        pos, _, torque = self._joints
        return bool(pos[KNEES].max() < FOLDED or GO2.support(pos, torque) < UNLOADED)

    def _foot_counts(self, data: bytes) -> np.ndarray:
        return self.topics[STATES].field(data, "foot_force").astype(float)
