"""A Go2, over DDS."""

from collections.abc import Generator
from typing import Any, ClassVar

import numpy as np

from legged_rl.deploy.hardware import GO2, KNEES
from legged_rl.deploy.links.dds_messages import Request
from legged_rl.deploy.links.unitree import COMMANDS, STATES, UNLOADED, UnitreeLink, topics_of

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
        motors = {"mode": [1] * SLOTS, "q": [*target, *[IDLE_Q] * idle], "dq": [0] * JOINTS + [IDLE_DQ] * idle}
        motors.update(kp=np.zeros(JOINTS) + kp, kd=np.zeros(JOINTS) + kd)
        values: "dict[str, Any]" = {f"motor_cmd.{name}": value for name, value in motors.items()}
        self._bus.write(COMMANDS, self.topics[COMMANDS].encode({"head": [0xFE, 0xEF], "level_flag": 0xFF, **values}))

    def _unload(self) -> "Generator[str, None, bool]":
        self._request(SPORT, STAND_DOWN)
        yield from self._wait(LIE_DOWN, "Unitree's controller is asked to lay the robot down")
        pos, _, torque = self._joints
        return bool(pos[KNEES].max() < FOLDED or GO2.support(pos, torque) < UNLOADED)

    def _foot_counts(self, data: bytes) -> np.ndarray:
        return self.topics[STATES].field(data, "foot_force").astype(float)
