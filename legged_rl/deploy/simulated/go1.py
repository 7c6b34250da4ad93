"""A Go1 and its bridge."""

from typing import Any

from legged_rl.deploy.links.go1 import LYING, Go1Link
from legged_rl.deploy.links.lcm_messages import IMU, LEGS, REMOTE, TARGETS
from legged_rl.deploy.links.link import BUTTONS, Imu, Joints, Remote
from legged_rl.deploy.simulated.body import SimulatedBody, roll_pitch_yaw
from legged_rl.deploy.simulated.lcm_hub import Hub
from legged_rl.deploy.simulated.robot import Operator, SimulatedRobot

FIRST_GAINS = (20.0, 0.5)  # with which the bridge holds the folded pose, until it is told another


class SimulatedGo1(SimulatedRobot):
    def __init__(self, bus: Any, body: SimulatedBody, operator: Operator, paced: bool = False) -> None:
        super().__init__(bus, body, operator, paced)
        body.command(LYING, *FIRST_GAINS)
        bus.subscribe(TARGETS.channel, self._obey_message)

    @staticmethod
    def in_memory() -> tuple[Any, Any]:
        bus = Go1Link.connect("memq://")
        return bus, bus

    @classmethod
    def on_loopback(cls) -> tuple[Any, str]:
        hub = Hub()
        return hub, hub.url

    def receive(self) -> None:
        while self.bus.handle_timeout(0) > 0:
            pass

    def publish(self, joints: Joints, imu: Imu, remote: Remote) -> None:
        orientation = {"quat": imu.quat, "rpy": roll_pitch_yaw(imu.quat), "omegaBody": imu.gyro}
        sticks = {"left_stick": remote.sticks[:2], "right_stick": remote.sticks[2:]}
        for message, fields in (
            (LEGS, {"q": joints.pos, "qd": joints.vel, "tau_est": joints.torque}),
            (IMU, orientation | {"aBody": imu.acceleration, "contact_estimate": imu.foot_counts}),
            (REMOTE, sticks | dict(zip(BUTTONS, remote.buttons, strict=True))),
        ):
            self.bus.publish(message.channel, message.encode(**fields))

    def _obey_message(self, channel: str, data: bytes) -> None:
        if (command := TARGETS.decode(data)) is not None:
            target = command["q_des"].clip(*self.body.hardware.target_range)
            self.obey(target, *(command[name] for name in ("kp", "kd", "qd_des", "tau_ff")))
