"""Each way in which a run goes wrong or ends, while the robot walks."""

import os
import signal
from pathlib import Path

import numpy as np
import pytest

from legged_rl.deploy import Policy
from legged_rl.errors import UserError
from tests.deploy.go1.bench import RUN, STAND, Bench, overwrite

LEGS, IMU, REMOTE = "leg_control_data", "state_estimator_data", "rc_command"
WHEN = 1.605  # s, between two control steps
STALE = 0.14  # s: 0.1, and up to a step each to take in the last message and to look again
WALK = [STAND, RUN, (0, 9, {"left_stick": (0, 0.5)})]
RETRY = [(2.0, 2.05, {"L2": 1}), (2.1, 2.15, {"R2": 1})]


def dropped(*channels):
    return lambda messages: [messages.pop(channel) for channel in channels]


def frozen(*channels):
    kept = {}
    return lambda messages: messages.update({name: kept.setdefault(name, messages[name]) for name in channels})


def written(*where):
    return lambda messages: overwrite(messages, *where)


def tilted(degrees):
    return written(IMU, 80, np.cos(np.radians(degrees / 2)), 0, np.sin(np.radians(degrees / 2)), 0)


FAULTS = {  # name: what is done to the messages, for how long, how soon damping must follow, and the reason given
    "silence": (dropped(LEGS, IMU, REMOTE), 0.2, STALE, "stale"),
    **{f"no {name}": (dropped(name), 0.2, STALE, f"nothing arrives on {name}") for name in (LEGS, IMU, REMOTE)},
    **{f"frozen {name}": (frozen(name), 0.2, STALE, f"{name} are frozen") for name in (LEGS, IMU)},
    "one NaN speed": (written(LEGS, 56, np.nan), 0.002, 0.02, f"{LEGS} holds a value that is not finite"),
    "NaN angles": (written(LEGS, 8, np.nan), 0.2, 0.02, "not finite"),
    "NaN orientation": (written(IMU, 80, np.nan), 0.2, 0.02, "not finite"),
    "an infinite spin": (written(IMU, 56, np.inf), 0.002, 0.02, "not finite"),
    "a NaN stick": (written(REMOTE, 14, np.nan), 0.2, 0.02, "not finite"),
    "tilt": (tilted(62), 0.02, 0.02, "tilted by more than 60 degrees"),
    "no orientation": (written(IMU, 80, 0, 0, 0, 0), 0.2, 0.02, "no unit quaternion"),
    "a straight knee": (written(LEGS, 16, 0), 0.2, 0.02, "cannot reach"),
    "another format": (lambda messages: messages.update({LEGS: messages[LEGS][:-8]}), 0.2, STALE, "fingerprint"),
}


@pytest.mark.parametrize("name", FAULTS)
def test_bad_state_ends_in_damping_and_no_button_undoes_it(name, tmp_path, capsys):
    spoil, duration, delay, reason = FAULTS[name]
    bench = Bench(*WALK, *RETRY, tamper=lambda time, messages: WHEN < time < WHEN + duration and spoil(messages))
    assert bench.drive(2.3, tmp_path) == 1
    assert bench.modes()[-2:] == ["running", "fault"]
    assert WHEN < bench.damped_since() <= WHEN + delay
    assert reason in capsys.readouterr().out.split("FAULT: ")[1]


@pytest.mark.parametrize("spoil", [dropped(LEGS, IMU, REMOTE), frozen(LEGS, IMU), tilted(58)])
def test_a_short_gap_or_a_lesser_tilt_is_no_fault(spoil, tmp_path):
    bench = Bench(*WALK, tamper=lambda time, messages: WHEN < time < WHEN + 0.06 and spoil(messages))
    assert bench.drive(2, tmp_path) == 0
    assert bench.modes()[-1] == "running"


def test_a_robot_that_is_knocked_over_is_damped(tmp_path, capsys):
    def knock(time, messages):
        if WHEN < time < WHEN + 0.2:
            bench.data.qvel[3] = 10

    bench = Bench(*WALK, tamper=knock)
    assert bench.drive(2.3, tmp_path) == 1
    assert bench.damped_since() == pytest.approx(WHEN + 0.11, abs=0.03)
    assert "tilted" in capsys.readouterr().out


@pytest.mark.parametrize(
    "spoil",
    [dropped(LEGS, IMU, REMOTE), frozen(LEGS, IMU), written(IMU, 80, 0, 0, 0, 0), written(LEGS, 8, *[0] * 12)],
)
def test_nothing_is_sent_before_the_state_is_good_not_even_on_the_way_out(spoil, tmp_path):
    bench = Bench(*WALK, tamper=lambda time, messages: spoil(messages))
    with pytest.raises(UserError, match="nothing was sent"):
        bench.drive(0.5, tmp_path / "never")
    assert not bench.sent

    bench = Bench(tamper=lambda time, messages: time < 0.31 and spoil(messages))
    assert bench.drive(0.5, tmp_path / "late") == 0
    assert bench.sent[0]["time"] == pytest.approx(0.32)


def walking_until(event, monkeypatch):
    """`event(bench, target)` happens once, inside the policy's call, and may return another target."""
    bench, call, done = Bench(*WALK, *RETRY), Policy.__call__, []

    def eventful(self, **readings):
        target = call(self, **readings)
        if bench.now() > WHEN and not done:
            done.append(True)
            other = event(bench, target)
            return target if other is None else other
        return target

    monkeypatch.setattr(Policy, "__call__", eventful)
    return bench


@pytest.mark.parametrize(
    ("event", "reason"),
    [
        (lambda bench, target: bench.sleep(0.044), "the loop overran: a step of 20 ms took 64 ms"),
        (lambda bench, target: target * np.nan, "the policy gave a target that is not finite"),
    ],
)
def test_a_late_or_a_nan_target_is_never_sent(event, reason, tmp_path, monkeypatch, capsys):
    bench = walking_until(event, monkeypatch)
    assert bench.drive(2.3, tmp_path) == 1
    assert bench.damped_since() < 1.67
    assert max(message["time"] for message in bench.sent if message["kp"].any()) < WHEN
    assert reason in capsys.readouterr().out


def test_a_step_that_is_a_little_late_is_not_made_up_for_by_a_burst(tmp_path, monkeypatch):
    bench = walking_until(lambda bench, target: bench.sleep(0.036), monkeypatch)
    assert bench.drive(1.9, tmp_path) == 0
    gaps = np.diff([float(row["time"]) for row in bench.rows()])
    assert (gaps.min(), gaps.max()) == pytest.approx((0.02, 0.056))


@pytest.mark.parametrize("error", [ZeroDivisionError, KeyboardInterrupt, SystemExit])
def test_an_exception_ends_in_damping_and_keeps_the_record(error, tmp_path, monkeypatch):
    def fail(bench, target):
        raise error

    bench = walking_until(fail, monkeypatch)
    with pytest.raises(error):
        bench.drive(9, tmp_path)
    assert bench.damped_since() == pytest.approx(1.62)
    assert bench.rows()[-1]["time"] == "1.6000"


@pytest.mark.parametrize("name", ["SIGINT", "SIGTERM", "SIGHUP", "SIGQUIT", "SIGTSTP"])
def test_a_signal_ends_in_damping_however_often_it_is_repeated(name, tmp_path):
    number = getattr(signal, name)
    before = signal.getsignal(number)
    bench = Bench(*WALK, tamper=lambda time, messages: time > WHEN and os.kill(os.getpid(), number))
    assert bench.drive(9, tmp_path) == 128 + number
    assert bench.damped_since() == pytest.approx(1.62)
    assert signal.getsignal(number) is before


def test_running_out_of_time_ends_in_damping(tmp_path):
    bench = Bench(*WALK)
    assert bench.drive(WHEN, tmp_path) == 0
    assert bench.damped_since() == pytest.approx(1.62)


def test_a_full_disk_does_not_stop_the_robot(tmp_path, monkeypatch, capsys):
    bench, real = Bench(*WALK), Path.open
    monkeypatch.setattr(Path, "open", lambda path, mode, **options: real(Path("/dev/full"), "w", **options))
    assert bench.drive(WHEN, tmp_path) == 0
    assert bench.damped_since() == pytest.approx(1.62)
    assert "cut short: [Errno 28]" in capsys.readouterr().out
