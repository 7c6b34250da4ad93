"""What the simulated robots have in common."""

import time
from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any

from legged_rl.deploy.links.link import Imu, Joints, Remote
from legged_rl.deploy.loop import Clock
from legged_rl.deploy.power import BRIDGE_DT
from legged_rl.deploy.simulated.body import SimulatedBody

Operator = Callable[["SimulatedRobot"], Remote]  # called on every tick


class SimulatedRobot(Clock, ABC):
    """A robot that is also the controller's clock.

    Time passes only in `sleep`, so a run in one process is the same on any machine.

    If `paced`, it runs no faster than the wall clock.
    """

    handover_seconds = 0.0  # that a link needs to take control of it

    def __init__(self, bus: Any, body: SimulatedBody, operator: Operator, paced: bool = False) -> None:
        self.bus, self.body, self._operator, self._paced = bus, body, operator, paced
        self.commanded_at: float | None = None  # when the first command came
        self._owed, self._wall_due = 0.0, 0.0

    @staticmethod
    @abstractmethod
    def in_memory() -> tuple[Any, Any]:
        """The two ends of a bus that opens no socket: the robot's, and the link's."""

    @classmethod
    @abstractmethod
    def on_loopback(cls) -> tuple[Any, str]:
        """The robot's end of a bus that stays on this computer and uses no multicast, and the URL of the other."""

    def now(self) -> float:
        return self.body.time

    def sleep(self, seconds: float) -> None:
        self._owed += seconds
        while self._owed > 1e-9:
            self.receive()
            self._owed -= BRIDGE_DT
            self.body.step()
            self.publish(*self.readings())
        if self._paced:
            self._wall_due = max(self._wall_due + seconds, time.monotonic())
            time.sleep(max(self._wall_due - time.monotonic(), 0))

    def readings(self) -> tuple[Joints, Imu, Remote]:
        return self.body.joints(), self.body.imu(), self._operator(self)

    def obey(self, *command: Any) -> None:
        """Passes a motor command on to `SimulatedBody.command`."""
        self.commanded_at = self.now() if self.commanded_at is None else self.commanded_at
        self.body.command(*command)

    @abstractmethod
    def receive(self) -> None:
        """Takes in all that has arrived."""

    @abstractmethod
    def publish(self, joints: Joints, imu: Imu, remote: Remote) -> None:
        """Fills only the fields that the real robot fills."""
