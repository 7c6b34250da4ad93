"""The one state machine that decides what any robot is sent: nothing, damping, or targets that it can bear."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from legged_rl.deploy.controller import EXCITATION_SECONDS, Controller, excitation
from legged_rl.deploy.links.link import ANOTHER_SENDER, Link, Remote
from legged_rl.deploy.monitor import Monitor
from legged_rl.deploy.power import PowerLimiter
from legged_rl.deploy.watchdog import TIMEOUT
from legged_rl.errors import UserError

WAITING, DAMPED, RISING, STANDING, FAULT = "waiting", "damped", "rising", "standing", "fault"
RUNNING, HANGING, EXCITING, HALTING, LOWERING = "running", "hanging", "exciting", "halting", "lowering"
NEXT_BUTTON, GAIT_BUTTON, STOP_BUTTONS = "R2", "R1", {"L1", "L2"}
GOOD_FOR = 0.2  # s for which the state must be good, with no other sender, before anything is sent
PATIENCE = 2.0  # s for which another sender is waited out
MAX_INTERVAL = 0.06  # s between two sends, while the motors are stiff
RISE_SPEED = 1.0  # rad/s, of the joint that has furthest to go, on the way up and on the way down
ACCELERATION = 2.0  # m/s^2 and rad/s^2, of the command. A policy that is told to stand at full stride may topple
HALT_SECONDS = 0.7  # for which the command is zero before the robot is lowered
# A lost remote's last message is repeated. A hand on a stick trembles, so one that does not change is not obeyed.
REMOTE_SILENCE, REMOTE_FADE = 2.0, 1.0  # s until the command begins to fade, and then until it is zero
# While the robot is aloft or not: the s over which the legs' load is smoothed, and the share of its weight below which
# it counts as aloft. On the ground that takes longer than any flight between two steps.
SUPPORT = {True: (0.15, 0.5), False: (0.4, 0.25)}
HANGING_REACH, HANGING_SPEED = 0.2, 1.5  # rad from the standing pose, and rad/s


class SafetyStateMachine:
    """Decides on each tick what the robot is sent.

    `announce` is called before each command, and raises an `OSError` if no watchdog hears it.
    """

    def __init__(
        self,
        controller: Controller,
        link: Link,
        now: "Callable[[], float]",
        excite: bool,
        announce: "Callable[[], object]",
    ) -> None:
        self.controller, self.link, self.monitor = controller, link, Monitor(link, now)
        self._now, self.excite, self._announce = now, excite, announce
        self._limiter = PowerLimiter(link.hardware.torque_limit, link.hardware.power_budget)
        self.mode, self.reason = WAITING, ""  # for waiting, or for the fault
        self.velocity = np.zeros(3)
        self.target: "np.ndarray | None" = None  # None unless the motors are stiff
        self.gains: "tuple[Any, Any]" = (0, link.hardware.damping)  # kp and kd, as they were last sent
        self.remote_lost, self.aloft = False, True
        self._support, self._excited_for, self._halted_for = 0.0, 0.0, 0.0
        self._since = self._sent_at = now()  # the first is when `reason` last changed

    def tick(self, control_step: bool) -> None:
        """Every tick reads, obeys the buttons and sends. Only a `control_step` moves the targets."""
        pressed = self.monitor.poll()
        problem = None if self.mode == FAULT else self._overrun() or self.monitor.problem()
        if self.mode == WAITING:
            self._wait(problem)
        elif problem:
            self._fault(problem)
        elif self.mode != FAULT:
            self._obey(pressed)
            if control_step and self.target is not None:
                self._move(self.target)
        if self.mode not in (RUNNING, HANGING, HALTING):
            self.velocity = np.zeros(3)
        if self.mode != WAITING:
            self._send()

    def _wait(self, problem: "str | None") -> None:
        reason = problem or self.link.take_control(self.monitor.joints) or ""
        if reason != self.reason:
            self.reason, self._since = reason, self._now()
        if not reason and self._now() - self._since >= GOOD_FOR:
            self.mode, self._sent_at = DAMPED, self._now()
        elif reason == ANOTHER_SENDER.reason and self._now() - self._since >= PATIENCE:
            raise UserError(f"{reason}, so this one sent none. End it first")

    def _overrun(self) -> "str | None":
        interval = self._now() - self._sent_at
        if self.mode in (WAITING, FAULT) or interval <= (TIMEOUT if self.target is None else MAX_INTERVAL):
            return None
        return f"the loop overran: {1000 * interval:.0f} ms passed between two commands"

    def _fault(self, reason: str) -> None:
        self.mode, self.reason, self.target = FAULT, reason, None

    def _obey(self, pressed: "set[str]") -> None:
        if STOP_BUTTONS & (pressed | self.monitor.held):
            self.mode, self.target = DAMPED, None
            return
        if GAIT_BUTTON in pressed:
            self.controller.next_gait()
        if NEXT_BUTTON in pressed and self.mode == DAMPED:
            self.mode, self.target = RISING, self.monitor.joints.pos
            self._support, self.aloft = 0.0, True
        elif NEXT_BUTTON in pressed and self.mode == STANDING and not self.excite:
            self.mode = HANGING if self.aloft else RUNNING
            self.controller.policy.reset()
        elif NEXT_BUTTON in pressed and self.mode == STANDING and self.aloft:
            self.mode, self._excited_for = EXCITING, 0.0
        elif NEXT_BUTTON in pressed and self.mode == RUNNING:
            self.mode, self._halted_for = HALTING, 0.0

    def _move(self, target: np.ndarray) -> None:
        controller, pose, lying = self.controller, self.controller.pose, self.link.hardware.lying
        if self.mode == EXCITING:
            self._excited_for += controller.dt
            if self.aloft and self._excited_for < EXCITATION_SECONDS:
                self.target = pose + excitation(self._excited_for, self.link.hardware)
            else:
                self.mode = RISING
        if self.mode == HALTING and not self.velocity.any():
            self._halted_for += controller.dt
            if self._halted_for > HALT_SECONDS and (lying is not None or self.aloft):  # a biped waits for its rope
                self.mode, target = LOWERING, self.monitor.joints.pos
        if self.mode == RISING:
            self.target, arrived = _approach(target, pose, controller.dt)
            self.mode = STANDING if arrived else RISING
        elif self.mode == LOWERING:
            self.target, arrived = _approach(target, pose if lying is None else lying, controller.dt)
            if arrived:
                self.mode, self.target = DAMPED, None
        elif self.mode == HALTING:
            self._run_policy(np.zeros(3), target)
        elif self.mode in (RUNNING, HANGING):
            if self.mode == HANGING and not self.aloft:  # what it made of the air would mislead it on the ground
                controller.policy.reset()
            self.mode = HANGING if self.aloft else RUNNING
            self._run_policy(self._read_sticks(), target)

    def _read_sticks(self) -> np.ndarray:
        asked = self.controller.velocity(self.monitor.remote.sticks)
        silence = self.monitor.unchanged_for(Remote) - REMOTE_SILENCE
        self.remote_lost = silence > 0 and bool(asked.any())
        return asked * np.clip(1 - silence / REMOTE_FADE, 0, 1)

    def _run_policy(self, asked: np.ndarray, last_target: np.ndarray) -> None:
        controller, monitor, change = self.controller, self.monitor, ACCELERATION * self.controller.dt
        self.velocity = np.clip(asked, self.velocity - change, self.velocity + change) + 0  # no -0
        target = controller.target(monitor.joints, monitor.imu, self.velocity)
        if not np.isfinite(target).all():
            self._fault("the policy gave a target that is not finite")
        elif self.aloft:  # a policy that feels no ground kicks ever harder for it
            target = np.clip(target, controller.pose - HANGING_REACH, controller.pose + HANGING_REACH)
            step = HANGING_SPEED * controller.dt
            self.target = np.clip(target, last_target - step, last_target + step)
        else:
            self.target = target

    def _send(self) -> None:
        """A target that comes too late, or that no watchdog would take back, is not sent."""
        hardware, overrun, now = self.link.hardware, self._overrun(), self._now()
        interval, self._sent_at = now - self._sent_at, now
        if overrun:
            self._fault(overrun)
        try:
            self._announce()
        except OSError:
            if self.mode != FAULT:
                self._fault("the watchdog has ended")
        if self.target is None:
            self.gains = 0, hardware.damping
            self.link.damp()
            return
        (pos, vel, _), kp, kd = self.monitor.joints, self.controller.kp, self.controller.kd
        if self.mode in (RISING, STANDING, LOWERING):  # a policy's gains may be too soft to hold a pose
            kp, kd = map(np.maximum, (kp, kd), hardware.standing_gains)
        target = np.clip(self.target, *hardware.target_range)
        torque = kp * (target - pos) - kd * vel
        share = self._limiter.share(torque, vel, interval)
        self.gains = share * kp, share * kd
        self.link.send(target, *self.gains)
        self._weigh(hardware.support(pos, share * torque), interval)

    def _weigh(self, support: float, interval: float) -> None:
        seconds, least = SUPPORT[self.aloft]
        self._support += (support - self._support) * (1 - math.exp(-interval / seconds))
        self.aloft = self._support < least


def _approach(target: np.ndarray, goal: np.ndarray, seconds: float) -> "tuple[np.ndarray, bool]":
    """The target after `seconds` more on a straight line, and whether that is the goal."""
    steps = np.abs(goal - target).max() / (RISE_SPEED * seconds)
    return (target + (goal - target) / steps, False) if steps > 1 else (goal, True)
