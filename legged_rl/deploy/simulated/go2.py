"""A Go2, with Unitree's own controller and the service that releases it."""

import json
import secrets
import socket
from collections import defaultdict
from contextlib import suppress
from typing import Any

import numpy as np

from legged_rl.deploy.hardware import LYING
from legged_rl.deploy.links.dds import Dds
from legged_rl.deploy.links.dds_messages import KEY_BITS, REMOTE, Response
from legged_rl.deploy.links.go2 import (
    ANSWERS,
    CHECK_MODE,
    COMMANDS,
    JOINTS,
    LOW_CMD,
    LOW_STATE,
    RELEASE_MODE,
    SPORT,
    STAND_DOWN,
    STATES,
    SWITCHER,
    TOPICS,
)
from legged_rl.deploy.links.link import BUTTONS, Imu, Joints, Remote
from legged_rl.deploy.simulated.body import Body, roll_pitch_yaw
from legged_rl.deploy.simulated.robot import Operator, SimulatedRobot
from legged_rl.errors import UserError

STANDING, OWN_GAINS, OWN_SPEED = np.array([0, 0.8, -1.6] * 4), (60.0, 5.0), 1.0  # of Unitree's controller; rad/s
DOMAINS = range(20, 100)  # a real robot's is 0. Those above 100 have ports that Linux hands out to other programs
FIRST_PORT, PORTS_A_DOMAIN = 7400, 250  # as RTPS lays them out
NOT_IMPLEMENTED = 3203


class UnusedDomain(Dds):
    """On loopback, in a domain that no other rehearsal has. It claims one by binding the last of the domain's ports."""

    def __init__(self) -> None:
        self._claim = socket.socket(type=socket.SOCK_DGRAM)
        for domain in secrets.SystemRandom().sample(DOMAINS, len(DOMAINS)):
            with suppress(OSError):
                self._claim.bind(("127.0.0.1", FIRST_PORT + PORTS_A_DOMAIN * (domain + 1) - 1))
                break
        else:
            self._claim.close()
            raise UserError("every DDS domain that a rehearsal may use is taken by another rehearsal")
        self.loopback_url = f"dds://lo?domain={domain}"
        super().__init__(self.loopback_url, TOPICS)

    def close(self) -> None:
        self._claim.close()
        super().close()


class SimulatedGo2(SimulatedRobot):
    """It stands up under its own controller. It obeys no command before that is released, and none with a bad CRC."""

    def __init__(self, bus: Any, body: Body, operator: Operator, paced: bool = False) -> None:
        super().__init__(bus, body, operator, paced)
        self.own_mode, self.ignored = "normal", 0
        self._own_target, self._own_goal, self._own_time = LYING, STANDING, 0.0
        for topic in (STATES, ANSWERS, COMMANDS):
            bus.advertise(topic)

    @staticmethod
    def in_memory() -> tuple[Any, Any]:
        ends: list[MemoryBus] = []
        return MemoryBus(ends), MemoryBus(ends)

    @staticmethod
    def on_loopback() -> tuple[Any, str]:
        bus = UnusedDomain()
        return bus, bus.loopback_url

    def receive(self) -> None:
        if any(request.api_id == STAND_DOWN for request in self.bus.take(SPORT)):
            self._own_goal = LYING
        for request in self.bus.take(SWITCHER):
            if request.api_id == RELEASE_MODE and self.own_mode:
                self.own_mode = ""
                self.body.command(LYING, 0, 0)
            code = 0 if request.api_id in (CHECK_MODE, RELEASE_MODE) else NOT_IMPLEMENTED
            data = json.dumps({"form": "0", "name": self.own_mode})
            self.bus.write(ANSWERS, Response(request.id, request.api_id, code, data))
        for data in self.bus.take(COMMANDS):
            if self.own_mode or not LOW_CMD.fits(data) or LOW_CMD.field(data, "crc") != LOW_CMD.crc(data):
                self.ignored += 1
                continue
            on, target, *rest = (
                LOW_CMD.field(data, f"motor_cmd.{name}")[:JOINTS] for name in ("mode", "q", "kp", "kd", "dq", "tau")
            )
            self.obey(target, *(values * (on == 1) for values in rest))
        if self.own_mode:
            self._run_own_controller()

    def publish(self, joints: Joints, imu: Imu, remote: Remote) -> None:
        keys = sum(KEY_BITS[name] for name, down in zip(BUTTONS, remote.buttons, strict=True) if down)
        left_x, left_y, right_x, right_y = remote.sticks
        motors = {"mode": [1] * JOINTS, "q": joints.pos, "dq": joints.vel, "tau_est": joints.torque}
        body = {"quaternion": imu.quat, "gyroscope": imu.gyro, "accelerometer": imu.acceleration}
        values: dict[str, Any] = {
            **{f"motor_state.{name}": own for name, own in motors.items()},
            **{f"imu_state.{name}": own for name, own in body.items()},
            "imu_state.rpy": roll_pitch_yaw(imu.quat),
            "foot_force": imu.foot_counts.clip(max=2**15 - 1),
            "tick": round(1000 * self.now()),
            "wireless_remote": list(REMOTE.pack(keys, left_x, right_x, right_y, 0, left_y)),
        }
        self.bus.write(STATES, LOW_STATE.encode(values))

    def _run_own_controller(self) -> None:
        """It is a sender on the commands' topic too."""
        step, self._own_time = OWN_SPEED * (self.now() - self._own_time), self.now()
        self._own_target = np.clip(self._own_goal, self._own_target - step, self._own_target + step)
        self.body.command(self._own_target, *OWN_GAINS)
        self.bus.write(COMMANDS, LOW_CMD.encode({"motor_cmd.q": self._own_target}))


class MemoryBus:
    """Does what `Dds` does, among the `ends` in one process."""

    def __init__(self, ends: list["MemoryBus"]) -> None:
        self.ends, self._arrived = ends, defaultdict[str, list[Any]](list)
        ends.append(self)

    def advertise(self, topic: str) -> None:
        """Every end is found at once."""

    def write(self, topic: str, message: Any) -> None:
        for end in self.ends:
            if end is not self:
                end._arrived[topic].append(message)

    def take(self, topic: str) -> list[Any]:
        return self._arrived.pop(topic, [])
