"""The paced loop, and damping on every way out of it."""

import contextlib
import signal
import time
from collections.abc import Iterator
from typing import Any

from legged_rl.deploy import safety
from legged_rl.deploy.record import Record
from legged_rl.deploy.safety import SafetyStateMachine
from legged_rl.deploy.watchdog import STOP_SIGNALS, leave_damped
from legged_rl.errors import printable

TICK = 0.004  # s, at most, between two looks at the robot. The policy steps on every few
NEWS = {
    safety.WAITING: "Waiting, and sending no command: {reason}",
    safety.DAMPED: "Damped. R2 stands the robot up",
    safety.RISING: "Standing up. L1 or L2 stops",
    safety.STANDING: "Standing. R2 starts the policy",
    safety.RUNNING: "Running{gait}. The left stick walks and the right stick turns. R2 lays it down. L1 or L2 stops",
    safety.HALTING: "Coming to a halt. L1 or L2 stops",
    safety.LOWERING: "Lying down. L1 or L2 stops",
    safety.HANGING: "Hanging: the legs move gently until they carry the robot. L1 or L2 stops",
    safety.EXCITING: "Playing the excitation. L1 or L2 stops",
    safety.FAULT: "FAULT: {reason}. The robot stays damped. End this program with Ctrl-C",
}
ROPE_NEWS = {  # in their place, for a robot that cannot lie down
    safety.DAMPED: "Damped. With the robot on its rope, R2 moves it to the standing pose",
    safety.RISING: "Moving to the standing pose. L1 or L2 stops",
    safety.STANDING: "In the standing pose, which does not balance. R2 starts the policy. Then lower the rope",
    safety.RUNNING: "Running{gait}. The left stick walks and the right stick turns. R2 halts. L1 or L2 drops it",
    safety.HALTING: "Coming to a halt. Hoist the robot, and it is damped. L1 or L2 drops it",
    safety.LOWERING: "Hoisted. L1 or L2 stops",
}
EXCITATION_NEWS = {True: "Standing. R2 plays the excitation", False: "Standing. Hang the robot up for the excitation"}
REMOTE_NEWS = "The remote does not change, so it may be lost. The robot stands until a stick or a button moves"


class Clock:
    """Wall-clock time, in seconds. A simulated robot keeps its own."""

    def now(self) -> float:
        return time.monotonic()

    def sleep(self, seconds: float) -> None:
        time.sleep(seconds)


def run_loop(machine: SafetyStateMachine, clock: Clock, record: Record, seconds: float) -> "int | None":
    """Runs the state machine until `seconds` have passed or a signal comes. Returns the signal's number, if any."""
    with _noted_signals() as signals:
        try:
            started = due = clock.now()
            told, step, dt = "", -1, machine.controller.dt
            while not signals and clock.now() - started < seconds:
                began, counter = clock.now(), time.perf_counter()
                control_step = began > due - 1e-6
                machine.tick(control_step)
                sent, step = clock.now(), step + control_step
                if machine.mode != safety.WAITING:
                    record.add(sent - started, step, time.perf_counter() - counter, machine)
                news = _news(machine)
                if news != told and (machine.mode != safety.WAITING or (machine.reason and sent - started > 0.5)):
                    print(printable(news), flush=True)
                    told = news
                if control_step:  # a step that was missed is not made up for by a burst
                    due = due + dt if due + dt > sent else sent + dt
                clock.sleep(max(min(due, began + TICK) - clock.now(), 0))
        finally:
            if machine.mode != safety.WAITING:
                leave_damped(machine.link, clock.sleep)
    return signals[0] if signals else None


def _news(machine: SafetyStateMachine) -> str:
    if machine.mode == safety.STANDING and machine.excite:
        return EXCITATION_NEWS[machine.aloft]
    if machine.mode == safety.RUNNING and machine.remote_lost:
        return REMOTE_NEWS
    gait = machine.controller.gait
    news = {**NEWS, **ROPE_NEWS} if machine.link.hardware.lying is None else NEWS
    return news[machine.mode].format(reason=machine.reason, gait=f" a {gait}" if gait else "")


@contextlib.contextmanager
def _noted_signals() -> "Iterator[list[int]]":
    """Collects stop signals in a list. They raise nothing, so that no number of them can cut the damping short."""
    signals: "list[int]" = []

    def note(number: int, frame: Any) -> None:
        signals.append(number)

    previous = {number: signal.signal(number, note) for number in STOP_SIGNALS}
    try:
        yield signals
    finally:
        for number, handler in previous.items():
            signal.signal(number, handler)
