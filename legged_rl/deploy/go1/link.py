"""The controller's end of the bridge: the robot's latest state, whether to trust it, and what goes to the motors."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from legged_rl.deploy.go1.messages import BUTTONS, IMU, LEGS, REMOTE, TARGET_RANGE, TARGETS

INCOMING = {message.channel: message for message in (LEGS, IMU, REMOTE)}
STALE_AFTER = 0.1  # s without a message, or without a change in the readings
MAX_TILT = 60  # degrees
# rad, wide of the real joints' stops. A bridge that has not yet heard the robot gives zeros, which no knee can reach.
PLAUSIBLE = np.array([[-1.3, -1.3, -3.1] * 4, [1.3, 4.8, -0.6] * 4])
DAMPING = 8.0  # N m s/rad
BACKLOG = 500  # messages on each channel. When its queue is full, LCM drops the newest


class Link:
    """Joints are in the bridge's order. `bus` is an `lcm.LCM`."""

    def __init__(self, bus: Any, now: "Callable[[], float]") -> None:
        self._bus, self._now = bus, now
        self._latest: "dict[str, Any]" = {}
        self._heard_at: "dict[str, float]" = {}
        self._changed_at: "dict[str, float]" = {}
        self._bytes: "dict[str, bytes]" = {}
        self._foreign: "set[str]" = set()
        self._not_finite: "str | None" = None
        self.held: "set[str]" = set(BUTTONS)  # so that one which is down from the start is no press
        self._pressed: "set[str]" = set()
        self.has_sent = False
        for channel in INCOMING:
            bus.subscribe(channel, self._receive).set_queue_capacity(BACKLOG)

    def poll(self) -> "set[str]":
        """Takes in all that has arrived, and returns the buttons that went down."""
        self._pressed, self._not_finite = set(), None
        for _ in range(BACKLOG * len(INCOMING)):
            if self._bus.handle_timeout(0) <= 0:
                break
        return self._pressed

    def __getitem__(self, field: str) -> np.ndarray:
        message = next(own for own in INCOMING.values() if field in (own.layout.names or ()))
        return self._latest[message.channel][field].astype(float)

    def gravity(self) -> np.ndarray:
        """A unit vector in the body's frame."""
        w, x, y, z = self["quat"] / np.linalg.norm(self["quat"])
        return np.array([2 * (w * y - x * z), -2 * (y * z + w * x), 2 * (x * x + y * y) - 1])

    def problem(self) -> "str | None":
        """Why the robot must not be driven now."""
        return self._not_finite or self._silence() or self._implausible() or self._frozen()

    def send(self, target: np.ndarray, kp: Any, kd: Any) -> None:
        self.has_sent = True
        self._bus.publish(TARGETS.channel, TARGETS.encode(q_des=np.clip(target, *TARGET_RANGE), kp=kp, kd=kd))

    def damp(self) -> None:
        """It uses no reading, so it works whatever they hold."""
        self.send(TARGET_RANGE.mean(0), 0, DAMPING)

    def _receive(self, channel: str, data: bytes) -> None:
        record = INCOMING[channel].decode(data)
        if record is None:
            self._foreign.add(channel)
            return
        self._latest[channel], self._heard_at[channel] = record, self._now()
        if self._bytes.get(channel, data) != data:
            self._changed_at[channel] = self._now()
        self._bytes[channel] = data
        # Every message is looked at, since a press or a bad value may not last until the next control step.
        if channel == REMOTE.channel:
            held = {name for name in BUTTONS if record[name]}
            self._pressed |= held - self.held
            self.held = held
        if not all(map(math.isfinite, INCOMING[channel].numbers.unpack(data))):
            self._not_finite = f"{channel} holds a value that is not finite"

    def _silence(self) -> "str | None":
        for channel in INCOMING:
            if self._age(self._heard_at, channel) > STALE_AFTER:
                if channel in self._foreign:
                    return f"{channel} has another size or fingerprint than the bridge's"
                return f"the state is stale: nothing arrives on {channel}"
        return None

    def _implausible(self) -> "str | None":
        if abs(np.linalg.norm(self["quat"]) - 1) > 0.05:
            return "the orientation is no unit quaternion, as when the bridge does not hear the robot"
        if (self["q"] != np.clip(self["q"], *PLAUSIBLE)).any():
            return "a joint reads an angle that it cannot reach"
        if -self.gravity()[2] < math.cos(math.radians(MAX_TILT)):
            return f"the robot is tilted by more than {MAX_TILT} degrees"
        return None

    def _frozen(self) -> "str | None":
        """The bridge stamps nothing, and repeats its last readings when it loses the robot. Live ones have noise."""
        for message in (LEGS, IMU):
            if self._age(self._changed_at, message.channel) > STALE_AFTER:
                return f"the readings on {message.channel} are frozen"
        return None

    def _age(self, times: "dict[str, float]", channel: str) -> float:
        return self._now() - times.get(channel, -math.inf)
