"""What a link offers, and what it reads. Joints and feet are in the order of its `hardware`."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any, ClassVar, NamedTuple, Union

import numpy as np

from legged_rl.deploy.hardware import Hardware

BUTTONS = ("L1", "L2", "R1", "R2")  # a Go1's others latch, so a second press of one cannot be seen
BACKLOG = 500  # messages of each kind that wait to be read


class Joints(NamedTuple):
    pos: np.ndarray
    vel: np.ndarray
    torque: np.ndarray


class Imu(NamedTuple):
    quat: np.ndarray
    gyro: np.ndarray
    acceleration: np.ndarray
    foot_counts: np.ndarray


class Remote(NamedTuple):
    sticks: np.ndarray  # from -1 to 1: the left one's right and forward, and then the right one's
    buttons: np.ndarray  # 1 for each of BUTTONS that is down


class Trouble(NamedTuple):
    reason: str


Reading = Union[Joints, Imu, Remote, Trouble]
ANOTHER_SENDER = Trouble("another program is sending commands to the robot")


class Link(ABC):
    """`bus` is what `connect` gives. It listens from the first `read` on."""

    hardware: Hardware
    sources: ClassVar["dict[type, str]"]  # the channel or topic of each kind of reading
    url_pattern: str
    url_help: str

    def __init__(self, bus: Any, now: "Callable[[], float]") -> None:
        self._bus, self._now = bus, now

    @classmethod
    @abstractmethod
    def connect(cls, url: str) -> Any:
        """It sends no command."""

    @abstractmethod
    def read(self) -> "list[Reading]":
        """All that has arrived since the last call, oldest first."""

    @abstractmethod
    def send(self, target: np.ndarray, kp: Any, kd: Any) -> None:
        """The motors hold it until the next call."""

    def damp(self) -> None:
        """It uses no reading, so it works whatever they hold."""
        self.send(self.hardware.target_range.mean(0), 0, self.hardware.damping)

    def take_control(self, joints: Joints) -> "str | None":
        """Called on each tick until it gives None. Until then, what it is waiting for."""
        return None
