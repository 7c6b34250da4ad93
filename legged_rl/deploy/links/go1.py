"""A Go1, through the LCM bridge of walk-these-ways."""

import contextlib
import os
from collections.abc import Callable
from typing import Any, ClassVar

import numpy as np

from legged_rl.deploy.hardware import GO1
from legged_rl.deploy.links.lcm_messages import IMU, LEGS, REMOTE, TARGETS
from legged_rl.deploy.links.link import ANOTHER_SENDER, BACKLOG, BUTTONS, Imu, Joints, Link, Reading, Remote, Trouble
from legged_rl.errors import UserError, import_extra

MESSAGES = {message.channel: message for message in (LEGS, IMU, REMOTE, TARGETS)}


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
            self._arrived.append(Trouble(f"{channel} has another size or fingerprint than the bridge's"))
        elif channel == LEGS.channel:
            self._arrived.append(Joints(*fields("q", "qd", "tau_est")))
        elif channel == IMU.channel:
            self._arrived.append(Imu(*fields("quat", "omegaBody", "aBody", "contact_estimate")))
        elif channel == REMOTE.channel:
            buttons = np.array([bool(record[name]) for name in BUTTONS])
            self._arrived.append(Remote(np.concatenate(fields("left_stick", "right_stick")), buttons))
        elif record["robot_id"] != self._mark:
            self._arrived.append(ANOTHER_SENDER)
