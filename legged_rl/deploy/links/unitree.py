"""What the links to a Go2 and to a G1 share: the state's topic, and taking over from Unitree's own controller."""

import contextlib
import json
import os
from abc import abstractmethod
from collections.abc import Callable, Generator, Iterator
from typing import Any, ClassVar

import numpy as np

from legged_rl.deploy.links import dds
from legged_rl.deploy.links.dds_messages import KEY_BITS, REMOTE, Message, Request, Response
from legged_rl.deploy.links.link import ANOTHER_SENDER, BUTTONS, BadReading, Imu, Joints, Link, Reading, Remote

COMMANDS, STATES = "rt/lowcmd", "rt/lowstate"
SWITCHER, ANSWERS = "rt/api/motion_switcher/request", "rt/api/motion_switcher/response"
CHECK_MODE, RELEASE_MODE = 1001, 1003
RETRY, LISTEN = 0.5, 1.0  # s: for an answer; for another sender
UNLOADED = 0.3  # of its weight. A robot whose legs carry less does not drop when they go limp


def topics_of(package: str) -> "dict[str, Any]":
    low = {COMMANDS: Message(package, "LowCmd_"), STATES: Message(package, "LowState_")}
    return {**low, SWITCHER: Request, ANSWERS: Response}


class UnitreeLink(Link):
    topics: ClassVar["dict[str, Any]"]
    sources: ClassVar["dict[type, str]"] = dict.fromkeys((Joints, Imu, Remote), STATES)
    url_pattern = dds.URL
    url_help = "the network interface and the DDS domain as 'url=dds://INTERFACE?domain=N'"

    def __init__(self, bus: Any, now: "Callable[[], float]") -> None:
        super().__init__(bus, now)
        for topic in self.topics:
            if topic not in (STATES, ANSWERS):
                bus.advertise(topic)
        self._handover, self._released = self._hand_over(), False

    @classmethod
    def connect(cls, url: str) -> Any:
        return dds.Dds(url, cls.topics)

    def read(self) -> "list[Reading]":
        fits, misfit = self.topics[STATES].fits, f"{STATES} has another size or encoding than a {self.hardware.title}'s"
        readings: "list[Reading]" = []
        for data in self._bus.take(STATES):
            readings += self._readings(data) if fits(data) else [BadReading(misfit)]
        others = self._bus.take(COMMANDS)  # until its release, Unitree's own controller may be that sender
        return readings + [ANOTHER_SENDER] * bool(others and self._released)

    def take_control(self, joints: Joints) -> "str | None":
        self._joints = joints
        return next(self._handover, None)

    def _write_command(self, header: "dict[str, Any]", kp: Any, kd: Any, **motors: Any) -> None:
        """`header` has the message's own fields, and `motors` has the motors' fields apart from the gains."""
        zeros = np.zeros(len(self.hardware.joints))
        fields = {f"motor_cmd.{name}": value for name, value in dict(motors, kp=zeros + kp, kd=zeros + kd).items()}
        self._bus.write(COMMANDS, self.topics[COMMANDS].encode({**header, **fields}))

    @abstractmethod
    def _unload(self) -> "Generator[str, None, bool]":
        """Waits for the robot's weight to be off its legs, which a release lets go limp. Says whether it is."""

    @abstractmethod
    def _foot_counts(self, data: bytes) -> np.ndarray: ...

    def _readings(self, data: bytes) -> "list[Reading]":
        def fields(*paths: str) -> "list[np.ndarray]":
            return [self.topics[STATES].field(data, path)[: len(self.hardware.joints)].astype(float) for path in paths]

        keys, left_x, right_x, right_y, _, left_y = REMOTE.unpack(self.topics[STATES].field(data, "wireless_remote"))
        quat, gyro, acceleration = fields("imu_state.quaternion", "imu_state.gyroscope", "imu_state.accelerometer")
        buttons = np.array([keys & KEY_BITS[name] > 0 for name in BUTTONS])
        return [
            Joints(*fields("motor_state.q", "motor_state.dq", "motor_state.tau_est")),
            Imu(quat, gyro, acceleration, self._foot_counts(data)),
            Remote(np.array([left_x, left_y, right_x, right_y]), buttons),
        ]

    def _hand_over(self) -> "Iterator[str]":
        while (yield from self._active_mode()):
            if (yield from self._unload()):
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
