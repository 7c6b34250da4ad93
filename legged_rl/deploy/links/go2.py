"""A Go2, over DDS."""

import contextlib
import json
import os
from collections.abc import Callable, Generator, Iterator
from typing import Any, ClassVar

import numpy as np

from legged_rl.deploy.hardware import GO2, KNEES
from legged_rl.deploy.links import dds
from legged_rl.deploy.links.dds_messages import KEY_BITS, REMOTE, Message, Request, Response
from legged_rl.deploy.links.link import ANOTHER_SENDER, BUTTONS, Imu, Joints, Link, Reading, Remote, Trouble

LOW_CMD, LOW_STATE = Message("unitree_go", "LowCmd_"), Message("unitree_go", "LowState_")
COMMANDS, STATES, SPORT = "rt/lowcmd", "rt/lowstate", "rt/api/sport/request"
SWITCHER, ANSWERS = "rt/api/motion_switcher/request", "rt/api/motion_switcher/response"
TOPICS = {COMMANDS: LOW_CMD, STATES: LOW_STATE, SPORT: Request, SWITCHER: Request, ANSWERS: Response}
CHECK_MODE, RELEASE_MODE, STAND_DOWN = 1001, 1003, 1005
JOINTS, SLOTS = len(GO2.joints), 20
IDLE_Q, IDLE_DQ = 2.146e9, 16000.0  # mark a slot that has no motor
RETRY, LIE_DOWN, LISTEN = 0.5, 2.0, 1.0  # s: for an answer; for the robot to lie down; for another sender
FOLDED, UNLOADED = -2.4, 0.3  # rad at the knees, and a share of its weight: with either, a release drops it no further


class Go2Link(Link):
    hardware = GO2
    sources: ClassVar["dict[type, str]"] = dict.fromkeys((Joints, Imu, Remote), STATES)
    url_pattern = dds.URL
    url_help = "the network interface and the DDS domain as 'url=dds://INTERFACE?domain=N'"

    def __init__(self, bus: Any, now: "Callable[[], float]") -> None:
        super().__init__(bus, now)
        for topic in (COMMANDS, SPORT, SWITCHER):
            bus.advertise(topic)
        self._handover, self._released = self._hand_over(), False

    @staticmethod
    def connect(url: str) -> Any:
        return dds.Dds(url, TOPICS)

    def read(self) -> "list[Reading]":
        readings = [reading for data in self._bus.take(STATES) for reading in _readings(data)]
        others = self._bus.take(COMMANDS)  # until its release, Unitree's own controller may be that sender
        return readings + [ANOTHER_SENDER] * bool(others and self._released)

    def send(self, target: np.ndarray, kp: Any, kd: Any) -> None:
        idle = SLOTS - JOINTS
        motors = {"mode": [1] * SLOTS, "q": [*target, *[IDLE_Q] * idle], "dq": [0] * JOINTS + [IDLE_DQ] * idle}
        motors.update(kp=np.zeros(JOINTS) + kp, kd=np.zeros(JOINTS) + kd)
        values: "dict[str, Any]" = {f"motor_cmd.{name}": value for name, value in motors.items()}
        self._bus.write(COMMANDS, LOW_CMD.encode({"head": [0xFE, 0xEF], "level_flag": 0xFF, **values}))

    def take_control(self, joints: Joints) -> "str | None":
        self._joints = joints
        return next(self._handover, None)

    def _hand_over(self) -> "Iterator[str]":
        """A release lets the legs go limp, so the robot first lies down under its own controller."""
        while (yield from self._active_mode()):
            self._request(SPORT, STAND_DOWN)
            yield from self._wait(LIE_DOWN, "Unitree's controller is asked to lay the robot down")
            pos, _, torque = self._joints
            if pos[KNEES].max() < FOLDED or GO2.support(pos, torque) < UNLOADED:
                self._request(SWITCHER, RELEASE_MODE)
                yield from self._wait(2 * RETRY, "Unitree's controller is being released")
        self._released = True
        yield from self._wait(LISTEN, "listening for another sender")

    def _active_mode(self) -> "Generator[str, None, str]":
        """The name of Unitree's controller, which is empty once it is released."""
        while True:
            self._bus.take(ANSWERS)
            asked = self._request(SWITCHER, CHECK_MODE)
            for reason in self._wait(RETRY, "the robot has not said whether its own controller is running"):
                for answer in self._bus.take(ANSWERS):
                    if answer.id == asked and not answer.code:
                        with contextlib.suppress(ValueError, LookupError, TypeError):
                            return json.loads(answer.data)["name"]
                yield reason

    def _request(self, topic: str, api_id: int) -> int:
        request = Request(int.from_bytes(os.urandom(7), "big"), api_id)
        self._bus.write(topic, request)
        return request.id

    def _wait(self, seconds: float, reason: str) -> "Iterator[str]":
        end = self._now() + seconds
        while self._now() < end:
            yield reason


def _readings(data: bytes) -> "list[Reading]":
    def fields(*paths: str) -> "list[np.ndarray]":
        return [LOW_STATE.field(data, path)[:JOINTS].astype(float) for path in paths]

    if not LOW_STATE.fits(data):
        return [Trouble(f"{STATES} has another size or encoding than a Go2's")]
    keys, left_x, right_x, right_y, _, left_y = REMOTE.unpack(LOW_STATE.field(data, "wireless_remote").tobytes())
    return [
        Joints(*fields("motor_state.q", "motor_state.dq", "motor_state.tau_est")),
        Imu(*fields("imu_state.quaternion", "imu_state.gyroscope", "imu_state.accelerometer", "foot_force")),
        Remote(np.array([left_x, left_y, right_x, right_y]), np.array([keys & KEY_BITS[name] > 0 for name in BUTTONS])),
    ]
