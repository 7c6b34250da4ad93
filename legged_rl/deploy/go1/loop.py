"""The paced loop, and damping on every way out of it."""

import contextlib
import signal
import time
from collections.abc import Iterator
from typing import Any

from legged_rl.deploy.go1.link import Link
from legged_rl.deploy.go1.pilot import DAMPED, FAULT, RISING, RUNNING, STANDING, WAITING, Pilot
from legged_rl.deploy.go1.record import Record

# A dropped SSH connection sends SIGHUP. Ctrl-Z would leave the robot stiff on its last targets.
STOP_SIGNALS = ("SIGINT", "SIGTERM", "SIGHUP", "SIGQUIT", "SIGTSTP")
LAST_DAMPINGS, DAMPING_GAP = 10, 0.01  # several, since a datagram can be lost; s between them
NEWS = {
    WAITING: "Waiting, and sending nothing: {reason}",
    DAMPED: "Damped. R2 stands the robot up",
    RISING: "Standing up. L1 or L2 stops",
    STANDING: "Standing. R2 starts the policy",
    RUNNING: "Running{gait}. The left stick walks and the right stick turns. L1 or L2 stops",
    FAULT: "FAULT: {reason}. The robot stays damped. End this program with Ctrl-C",
}


class Clock:
    """The wall's. A simulated bridge keeps its own time."""

    def now(self) -> float:
        return time.monotonic()

    def sleep(self, seconds: float) -> None:
        time.sleep(seconds)


def run_loop(pilot: Pilot, link: Link, clock: Clock, record: Record, seconds: float) -> "int | None":
    """Until `seconds` have passed, or until a signal, whose number it returns."""
    with _noted_signals() as signals:
        try:
            started = sent = due = clock.now()
            told = ""
            while not signals and clock.now() - started < seconds:
                began = time.perf_counter()
                pilot.decide()
                pilot.send(clock.now() - sent)
                sent = clock.now()
                if pilot.mode != WAITING:
                    record.add(sent - started, time.perf_counter() - began, pilot, link)
                news = NEWS[pilot.mode].format(reason=pilot.reason, gait=f" a {pilot.gait}" if pilot.gait else "")
                if news != told and (pilot.mode != WAITING or sent - started > 0.5):
                    print(news, flush=True)
                    told = news
                due += pilot.dt
                if due < sent:  # a step that was missed is not made up for by a burst
                    due = sent + pilot.dt
                clock.sleep(max(due - clock.now(), 0))
        finally:
            if link.has_sent:
                _leave_damped(link, clock)
    return signals[0] if signals else None


def _leave_damped(link: Link, clock: Clock) -> None:
    """The bridge has no watchdog: it repeats the last command for ever."""
    for _ in range(LAST_DAMPINGS - 1):
        with contextlib.suppress(OSError):  # the next may get through
            link.damp()
        clock.sleep(DAMPING_GAP)
    link.damp()


@contextlib.contextmanager
def _noted_signals() -> "Iterator[list[int]]":
    """They raise nothing, so that no number of them can cut the damping short."""
    signals: "list[int]" = []

    def note(number: int, frame: Any) -> None:
        signals.append(number)

    numbers = [getattr(signal, name) for name in STOP_SIGNALS if hasattr(signal, name)]
    previous = {number: signal.signal(number, note) for number in numbers}
    try:
        yield signals
    finally:
        for number, handler in previous.items():
            signal.signal(number, handler)
