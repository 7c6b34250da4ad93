"""A Go1, through the LCM bridge of walk-these-ways."""

import contextlib
import os
from collections.abc import Callable
from typing import Any, ClassVar

import numpy as np

from legged_rl.deploy.hardware import Hardware
from legged_rl.deploy.links.lcm_messages import IMU, LEGS, REMOTE, TARGETS
from legged_rl.deploy.links.link import ANOTHER_SENDER, BACKLOG, BUTTONS, BadReading, Imu, Joints, Link, Reading, Remote
from legged_rl.errors import UserError, import_extra

MESSAGES = {message.channel: message for message in (LEGS, IMU, REMOTE, TARGETS)}
FEET = ("FR_foot", "FL_foot", "RR_foot", "RL_foot")
JOINTS = tuple(f"{foot[:2]}_{part}_joint" for foot in FEET for part in ("hip", "thigh", "calf"))
KNEES, SHANK = slice(2, None, 3), 0.213  # m, of a thigh and of a calf
LYING = np.array([-0.3, 1.2, -2.721, 0.3, 1.2, -2.721] * 2)  # rad: on its belly, with the feet beside it
STRAIGHT = -1.0  # rad. A knee beyond this may be pressing on its stop
# The hips move as mirror images, and the front legs against the rear ones, so that a robot on a rope hardly swings.
SWEEPS = np.vstack([np.diag([side / 2, end, end]) for end in (1, -1) for side in (-1, 1)])


def _load_on_four_legs(pos: np.ndarray, torque: np.ndarray) -> float:
    """The force in N that the legs hold up, from the knees' torques. It assumes that each foot is below its hip."""
    bent = pos[KNEES] < STRAIGHT
    return float((torque[KNEES][bent] / (SHANK * np.sin(-pos[KNEES][bent] / 2))).sum())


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


class Go1Link(Link):
    hardware = GO1
    sources: ClassVar["dict[type, str]"] = {Joints: LEGS.channel, Imu: IMU.channel, Remote: REMOTE.channel}
    url_pattern = r"memq://|(?!dds:)\w+://[^:?].*"  # where a URL has no host, LCM would fill in the robot's group
    url_help = "the bridge's as url=udpm://GROUP:PORT"

    def __init__(self, bus: Any, now: "Callable[[], float]") -> None:
        super().__init__(bus, now)
        self._mark = int.from_bytes(os.urandom(7), "big")  # LCM hands a sender its own messages too
        self._arrived: "list[Reading]" = []
        self._listening = False

    @classmethod
    def connect(cls, url: str) -> Any:
        lcm = import_extra("lcm", "deploy")
        with contextlib.suppress(RuntimeError):
            bus = lcm.LCM(url)
            if bus.fileno() >= 0:  # LCM sets up its receiver only now
                return bus
        raise UserError(f"LCM cannot open url={url}")

    def read(self) -> "list[Reading]":
        if not self._listening:
            self._listening = True
            for channel in MESSAGES:
                self._bus.subscribe(channel, self._receive).set_queue_capacity(BACKLOG)
        for _ in range(BACKLOG * len(MESSAGES)):
            if self._bus.handle_timeout(0) <= 0:
                break
        arrived, self._arrived = self._arrived, []
        return arrived

    def send(self, target: np.ndarray, kp: Any, kd: Any) -> None:
        self._bus.publish(TARGETS.channel, TARGETS.encode(q_des=target, kp=kp, kd=kd, robot_id=self._mark))

    def _receive(self, channel: str, data: bytes) -> None:
        record = MESSAGES[channel].decode(data)

        def fields(*names: str) -> "list[np.ndarray]":
            return [record[name].astype(float) for name in names]

        if record is None:
            self._arrived.append(BadReading(f"{channel} has another size or fingerprint than the bridge's"))
        elif channel == LEGS.channel:
            self._arrived.append(Joints(*fields("q", "qd", "tau_est")))
        elif channel == IMU.channel:
            self._arrived.append(Imu(*fields("quat", "omegaBody", "aBody", "contact_estimate")))
        elif channel == REMOTE.channel:
            buttons = np.array([bool(record[name]) for name in BUTTONS])
            self._arrived.append(Remote(np.concatenate(fields("left_stick", "right_stick")), buttons))
        elif record["robot_id"] != self._mark:
            self._arrived.append(ANOTHER_SENDER)
