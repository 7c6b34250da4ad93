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


class BadReading(NamedTuple):
    reason: str


Reading = Union[Joints, Imu, Remote, BadReading]
ANOTHER_SENDER = BadReading("another program is sending commands to the robot")


class Link(ABC):
    """The connection to one robot. `bus` comes from `connect`, and the link listens from the first `read` on."""

    hardware: Hardware
    sources: ClassVar["dict[type, str]"]  # the channel or topic of each kind of reading
    url_pattern: str
    url_help: str

    def __init__(self, bus: Any, now: "Callable[[], float]") -> None:
        self._bus, self._now = bus, now

    @classmethod
    @abstractmethod
    def connect(cls, url: str) -> Any:
        """Opens the bus, without sending any command."""

    @abstractmethod
    def read(self) -> "list[Reading]":
        """Returns all readings that have arrived since the last call, oldest first."""

    @abstractmethod
    def send(self, target: np.ndarray, kp: Any, kd: Any) -> None:
        """The motors hold it until the next call."""

    def damp(self) -> None:
        """Sends zero stiffness and some damping. It uses no reading, so it works even when the readings are bad."""
        self.send(self.hardware.target_range.mean(0), 0, self.hardware.damping)

    def take_control(self, joints: Joints) -> "str | None":
        """Returns what the link is waiting for before it may command, or None once it is in control.

        Each tick calls it until then.
        """
        return None
