"""What to send on each control step: nothing, damping, a way up to the standing pose, or the policy's targets."""

from typing import Any, NamedTuple

import numpy as np

from legged_rl.deploy.go1.link import Link
from legged_rl.deploy.go1.messages import FEET, JOINTS
from legged_rl.deploy.runtime import Policy

WAITING, DAMPED, RISING, STANDING, RUNNING, FAULT = "waiting", "damped", "rising", "standing", "running", "fault"
NEXT_BUTTON, GAIT_BUTTON, STOP_BUTTONS = "R2", "R1", {"L1", "L2"}
RISE_SPEED = 1.0  # rad/s, of the joint that has furthest to go
DEAD_ZONE = 0.1  # of a stick's travel
MAX_LATENESS = 0.04  # s, by which a control step may end late


class Tuning(NamedTuple):
    max_speed: float = 1.0  # m/s at full stick, if the policy's range goes that far
    max_yaw_rate: float = 1.0  # rad/s
    contact_counts: float = 200.0  # a foot's sensor reads more than this on the ground


class Pilot:
    def __init__(self, policy: Policy, link: Link, tuning: Tuning) -> None:
        self._policy, self._link, self._tuning = policy, link, tuning
        manifest = policy.manifest
        self.dt = manifest["control_dt"]
        self._to_policy = [JOINTS.index(name) for name in manifest["joint_names"]]
        self._to_bridge = np.argsort(self._to_policy)
        self._pose, self._kp, self._kd = (
            np.array(manifest[key], float)[self._to_bridge] for key in ("default_joint_pos", "kp", "kd")
        )
        self._gaits = list(manifest.get("gaits") or [None])  # the first is in use
        self.mode = WAITING
        self.reason = ""  # for waiting, or for the fault
        self.velocity = np.zeros(3)
        self.target: "np.ndarray | None" = None  # None unless the motors are stiff

    @property
    def gait(self) -> "str | None":
        return self._gaits[0]

    def decide(self) -> None:
        pressed = self._link.poll()
        if self.mode == FAULT:
            return
        problem = self._link.problem()
        if self.mode == WAITING:
            self.mode, self.reason = (WAITING, problem) if problem else (DAMPED, "")
        elif problem:
            self._fault(problem)
        elif STOP_BUTTONS & (pressed | self._link.held):
            self.mode, self.target = DAMPED, None
        else:
            self._obey(pressed)
        self.velocity = self._sticks() if self.mode == RUNNING else np.zeros(3)
        if self.mode == RISING:
            self._rise()
        elif self.mode == RUNNING:
            self._act()

    def send(self, interval: float) -> None:
        """`interval` is the time since the last call. A target that comes too late is not sent."""
        if self.mode == WAITING:
            return
        if self.target is not None and interval > self.dt + MAX_LATENESS:
            self._fault(f"the loop overran: a step of {1000 * self.dt:.0f} ms took {1000 * interval:.0f} ms")
        if self.target is None:
            self._link.damp()
        else:
            self._link.send(self.target, self._kp, self._kd)

    def _fault(self, reason: str) -> None:
        self.mode, self.reason, self.target = FAULT, reason, None

    def _obey(self, pressed: "set[str]") -> None:
        if GAIT_BUTTON in pressed:
            self._gaits.append(self._gaits.pop(0))
        if NEXT_BUTTON in pressed and self.mode == DAMPED:
            self.mode, self.target = RISING, self._link["q"]
        elif NEXT_BUTTON in pressed and self.mode == STANDING:
            self.mode = RUNNING
            self._policy.reset()

    def _rise(self) -> None:
        way = self._pose - self.target
        steps = np.abs(way).max() / (RISE_SPEED * self.dt)
        if steps > 1:
            self.target = self.target + way / steps
        else:
            self.mode, self.target = STANDING, self._pose

    def _sticks(self) -> np.ndarray:
        """The remote counts to the right, and the robot to the left."""
        (right, forward), (clockwise, _) = self._link["left_stick"], self._link["right_stick"]
        sticks = np.array([forward, -right, -clockwise])
        shares = np.clip((np.abs(sticks) - DEAD_ZONE) / (1 - DEAD_ZONE), 0, 1)
        limits = np.array([self._tuning.max_speed, self._tuning.max_speed, self._tuning.max_yaw_rate])
        low, high = np.array([[entry["low"], entry["high"]] for entry in self._policy.manifest["commands"][:3]]).T
        return shares * np.where(sticks > 0, np.clip(high, 0, limits), np.clip(low, -limits, 0)) + 0  # no -0

    def _act(self) -> None:
        link, manifest = self._link, self._policy.manifest
        vx, vy, yaw_rate = self.velocity
        readings: "dict[str, Any]" = {
            "joint_pos": link["q"][self._to_policy],
            "joint_vel": link["qd"][self._to_policy],
            "base_ang_vel": link["omegaBody"],
            "projected_gravity": link.gravity(),
            "command": self._policy.command(self.gait, vx=vx, vy=vy, yaw_rate=yaw_rate),
        }
        if "foot_contact" in manifest["inputs"]:
            counts = link["contact_estimate"][[FEET.index(name) for name in manifest["foot_names"]]]
            readings["foot_contact"] = counts > self._tuning.contact_counts
        self.target = self._policy(**readings)[self._to_bridge]
        if not np.isfinite(self.target).all():
            self._fault("the policy gave a target that is not finite")
