"""The robot's latest readings, and whether to trust them."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from legged_rl.deploy.links.link import BUTTONS, BadReading, Imu, Joints, Link, Reading, Remote
from legged_rl.deploy.power import CutOff

STALE_AFTER = 0.1  # s without a message, or without a change in the readings
MAX_TILT = 60  # degrees
BOUNDS = {  # field -> what it is, and a size that it cannot have
    "vel": ("a joint speed", 100.0),
    "torque": ("a torque", 200.0),
    "gyro": ("an angular velocity", 50.0),
    "acceleration": ("an acceleration", 2000.0),
    "foot_counts": ("a foot's load", 65536.0),
    "sticks": ("a stick's travel", 1.5),
}


class Monitor:
    """Checks every message from the robot, since a button press or a bad value may not last until the next tick."""

    def __init__(self, link: Link, now: "Callable[[], float]") -> None:
        self._link, self._now = link, now
        self._latest: "dict[type, Any]" = {}
        self._heard_at = dict.fromkeys(link.sources, -math.inf)
        self._changed_at = dict(self._heard_at)
        self._trouble, self._trouble_at = "", -math.inf
        self._cut_off = CutOff(link.hardware.cut_off)
        self.held: "set[str]" = set(BUTTONS)  # so that one which is down from the start is no press

    @property
    def joints(self) -> Joints:
        return self._latest[Joints]

    @property
    def imu(self) -> Imu:
        return self._latest[Imu]

    @property
    def remote(self) -> Remote:
        return self._latest[Remote]

    def poll(self) -> "set[str]":
        """Takes in all that has arrived, and returns the buttons that went down."""
        pressed, now = set(), self._now()
        for reading in self._link.read():
            trouble = self._wrong_with(reading)
            if trouble:
                self._trouble, self._trouble_at = trouble, now
            if isinstance(reading, BadReading):
                continue
            kind = type(reading)
            if not all(map(np.array_equal, reading, self._latest.get(kind, reading))):
                self._changed_at[kind] = now
            self._latest[kind], self._heard_at[kind] = reading, now
            if isinstance(reading, Joints) and not trouble:
                self._cut_off.look(reading.torque, reading.vel)
            elif isinstance(reading, Remote):
                held = {name for index, name in enumerate(BUTTONS) if reading.buttons[index]}
                pressed |= held - self.held
                self.held = held
        return pressed

    def problem(self) -> "str | None":
        """Why the robot must not be driven now."""
        now, sources = self._now(), self._link.sources
        if now - self._trouble_at <= STALE_AFTER:
            return self._trouble
        if self._cut_off.tripped:
            return f"the power passed {self._cut_off.limit:g} W, so the bridge has cut the motors until it is restarted"
        for kind, source in sources.items():
            if now - self._heard_at[kind] > STALE_AFTER:
                return f"the state is stale: nothing arrives on {source}"
        for kind in (Joints, Imu):  # a bridge that has lost the robot repeats its last readings. Live ones have noise
            if self.unchanged_for(kind) > STALE_AFTER:
                return f"the {'joint' if kind is Joints else 'IMU'} readings on {sources[kind]} are frozen"
        return None

    def unchanged_for(self, kind: type) -> float:
        return self._now() - self._changed_at[kind]

    def _wrong_with(self, reading: Reading) -> "str | None":
        if isinstance(reading, BadReading):
            return reading.reason
        source = self._link.sources[type(reading)]
        for field, values in reading._asdict().items():
            size, (what, bound) = float(np.abs(values).max(initial=0)), BOUNDS.get(field, ("", math.inf))
            if not math.isfinite(size):
                return f"{source} holds a value that is not finite"
            if size > bound:
                return f"{source} holds {what} of {size:.3g}, which is impossible"
        if isinstance(reading, Joints):
            low, high = self._link.hardware.plausible
            if ((reading.pos < low) | (reading.pos > high)).any():
                return "a joint reads an angle that it cannot reach"
        elif isinstance(reading, Imu):
            if abs(np.linalg.norm(reading.quat) - 1) > 0.05:
                return "the orientation is no unit quaternion, as when a bridge does not hear the robot"
            if -gravity(reading.quat)[2] < math.cos(math.radians(MAX_TILT)):
                return f"the robot is tilted by more than {MAX_TILT} degrees"
        return None


def gravity(quat: np.ndarray) -> np.ndarray:
    """A unit vector in the body's frame."""
    w, x, y, z = quat / np.linalg.norm(quat)
    return np.array([2 * (w * y - x * z), -2 * (y * z + w * x), 2 * (x * x + y * y) - 1])
