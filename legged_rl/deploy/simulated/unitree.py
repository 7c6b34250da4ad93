"""A Go2 and a G1, with Unitree's own controller and the service that releases it."""

import json
from abc import abstractmethod
from typing import Any, ClassVar

import numpy as np

from legged_rl.deploy.links.dds_messages import KEY_BITS, REMOTE, Response
from legged_rl.deploy.links.g1 import G1, G1Link
from legged_rl.deploy.links.go1 import LYING
from legged_rl.deploy.links.go2 import SPORT, STAND_DOWN, Go2Link
from legged_rl.deploy.links.link import BUTTONS, Imu, Joints, Remote
from legged_rl.deploy.links.unitree import ANSWERS, CHECK_MODE, COMMANDS, RELEASE_MODE, STATES, SWITCHER
from legged_rl.deploy.simulated.body import SimulatedBody, roll_pitch_yaw
from legged_rl.deploy.simulated.dds_buses import MemoryBus, UnusedDomain
from legged_rl.deploy.simulated.robot import Operator, SimulatedRobot

BUILTIN_GAINS, BUILTIN_SPEED = (60.0, 5.0), 1.0  # of Unitree's controller; rad/s
NOT_IMPLEMENTED = 3203


class SimulatedUnitree(SimulatedRobot):
    """A robot whose built-in controller moves it to `builtin_goal`.

    It obeys no command before its release, nor one with a bad CRC.
    """

    topics: ClassVar[dict[str, Any]]
    builtin_goal: np.ndarray
    handover_seconds = 5.0

    def __init__(self, bus: Any, body: SimulatedBody, operator: Operator, paced: bool = False) -> None:
        super().__init__(bus, body, operator, paced)
        self.builtin_mode, self.ignored = "normal", 0
        self._builtin_target, self._builtin_time = body.first_pose, 0.0
        for topic in (STATES, ANSWERS, COMMANDS):
            bus.advertise(topic)

    @staticmethod
    def in_memory() -> tuple[Any, Any]:
        ends: list[MemoryBus] = []
        return MemoryBus(ends), MemoryBus(ends)

    @classmethod
    def on_loopback(cls) -> tuple[Any, str]:
        bus = UnusedDomain(cls.topics)
        return bus, bus.loopback_url

    def receive(self) -> None:
        for request in self.bus.take(SWITCHER):
            if request.api_id == RELEASE_MODE and self.builtin_mode:
                self.builtin_mode = ""
                self.body.command(self._builtin_target, 0, 0)
            code = 0 if request.api_id in (CHECK_MODE, RELEASE_MODE) else NOT_IMPLEMENTED
            data = json.dumps({"form": "0", "name": self.builtin_mode})
            self.bus.write(ANSWERS, Response(request.id, request.api_id, code, data))
        for data in self.bus.take(COMMANDS):
            if self.builtin_mode or not self._accepts(data):
                self.ignored += 1
                continue
            on, target, *rest = (
                self.topics[COMMANDS].field(data, f"motor_cmd.{name}")[: len(self.builtin_goal)]
                for name in ("mode", "q", "kp", "kd", "dq", "tau")
            )
            self.obey(target, *(values * (on == 1) for values in rest))
        if self.builtin_mode:
            self._run_builtin_controller()

    def publish(self, joints: Joints, imu: Imu, remote: Remote) -> None:
        keys = sum(KEY_BITS[name] for name, down in zip(BUTTONS, remote.buttons, strict=True) if down)
        left_x, left_y, right_x, right_y = remote.sticks
        motors = {"mode": [1] * len(joints.pos), "q": joints.pos, "dq": joints.vel, "tau_est": joints.torque}
        body = {"quaternion": imu.quat, "gyroscope": imu.gyro, "accelerometer": imu.acceleration}
        values: dict[str, Any] = {
            **{f"motor_state.{name}": value for name, value in motors.items()},
            **{f"imu_state.{name}": value for name, value in body.items()},
            "imu_state.rpy": roll_pitch_yaw(imu.quat),
            "tick": round(1000 * self.now()),
            "wireless_remote": list(REMOTE.pack(keys, left_x, right_x, right_y, 0, left_y)),
        }
        self.bus.write(STATES, self.topics[STATES].encode(values | self._extra_fields(imu)))

    @abstractmethod
    def _extra_fields(self, imu: Imu) -> dict[str, Any]:
        """The fields of the state message that only this kind of robot has."""

    def _accepts(self, data: bytes) -> bool:
        command = self.topics[COMMANDS]
        return bool(command.fits(data) and command.field(data, "crc") == command.crc(data))

    def _run_builtin_controller(self) -> None:
        """Steps the built-in controller, which also sends on the commands' topic."""
        step, self._builtin_time = BUILTIN_SPEED * (self.now() - self._builtin_time), self.now()
        self._builtin_target = np.clip(self.builtin_goal, self._builtin_target - step, self._builtin_target + step)
        self.body.command(self._builtin_target, *BUILTIN_GAINS)
        self.bus.write(COMMANDS, self.topics[COMMANDS].encode({"motor_cmd.q": self._builtin_target}))


class SimulatedGo2(SimulatedUnitree):
    """A Go2, which stands up by itself and lies down when it is asked to."""

    topics, builtin_goal = Go2Link.topics, np.array([0, 0.8, -1.6] * 4)

    def receive(self) -> None:
        if any(request.api_id == STAND_DOWN for request in self.bus.take(SPORT)):
            self.builtin_goal = LYING
        super().receive()

    def _extra_fields(self, imu: Imu) -> dict[str, Any]:
        return {"foot_force": imu.foot_counts.clip(max=2**15 - 1)}


class SimulatedG1(SimulatedUnitree):
    """A G1, which bends its knees, ready to be put down. It obeys only commands that repeat its `mode_machine`."""

    topics, builtin_goal = G1Link.topics, np.pad([-0.2, 0, 0, 0.4, -0.2, 0] * 2, (0, len(G1.joints) - 12))
    mode_machine = 5  # 29 joints, revision 1.0

    def _extra_fields(self, imu: Imu) -> dict[str, Any]:
        return {"mode_machine": self.mode_machine}

    def _accepts(self, data: bytes) -> bool:
        field = self.topics[COMMANDS].field
        return super()._accepts(data) and (*field(data, "mode_pr"), *field(data, "mode_machine")) == (
            0,
            self.mode_machine,
        )
