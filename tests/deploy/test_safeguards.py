"""Each way in which a run goes wrong or ends, while the robot walks."""

import os
import signal
from pathlib import Path

import numpy as np
import pytest

from legged_rl.deploy import Policy
from legged_rl.deploy.links.lcm_messages import TARGETS
from legged_rl.errors import UserError
from tests.deploy.bench import RUN, STAND, Bench, frozen, written

BOTH = pytest.mark.parametrize("policy", ["go1_flat", "go2_flat"])
WHEN = 1.805  # s, between two control steps
STALE = 0.11  # s: 0.1, and up to a tick each to take in the last message and to look again
WALK = [STAND, RUN, (0, 99, {"left": (0, 0.5)})]
RETRY = [(2.1, 2.15, {"L2": 1}), (2.2, 2.25, {"R2": 1})]


def tilted(degrees):
    return written("imu", "quat", np.cos(np.radians(degrees / 2)), 0, np.sin(np.radians(degrees / 2)), 0)


FAULTS = {  # name: makes what is done to the readings; for how long, how soon damping must follow, and the reason
    "silence": (lambda: dict.clear, 0.2, STALE, "stale"),
    "frozen joints": (lambda: frozen("joints"), 0.2, STALE, "the joint readings on"),
    "a frozen IMU": (lambda: frozen("imu"), 0.2, STALE, "the IMU readings on"),
    "one NaN speed": (lambda: written("joints", "vel", np.nan), 0.002, 0.005, "holds a value that is not finite"),
    "a NaN angle": (lambda: written("joints", "pos", np.nan, at=11), 0.002, 0.005, "not finite"),
    "NaN orientation": (lambda: written("imu", "quat", np.nan), 0.002, 0.005, "not finite"),
    "an infinite spin": (lambda: written("imu", "gyro", np.inf), 0.002, 0.005, "not finite"),
    "a NaN stick": (lambda: written("remote", "sticks", np.nan, at=1), 0.002, 0.005, "not finite"),
    "a huge speed": (lambda: written("joints", "vel", 1e30, at=5), 0.002, 0.005, "a joint speed of 1e+30"),
    "a huge torque": (lambda: written("joints", "torque", -1e6), 0.002, 0.005, "a torque of 1e+06"),
    "a huge spin": (lambda: written("imu", "gyro", 900), 0.002, 0.005, "an angular velocity of 900"),
    "a huge stick": (lambda: written("remote", "sticks", 7), 0.002, 0.005, "a stick's travel of 7"),
    "tilt": (lambda: tilted(62), 0.002, 0.005, "tilted by more than 60 degrees"),
    "no orientation": (lambda: written("imu", "quat", 0, 0, 0, 0), 0.002, 0.005, "no unit quaternion"),
    "a straight knee": (lambda: written("joints", "pos", 0, at=2), 0.002, 0.005, "cannot reach"),
}


def spoilt(spoil, duration, *script, **options):
    return Bench(*WALK, *script, tamper=lambda time, own: WHEN < time < WHEN + duration and spoil(own), **options)


@pytest.mark.slow
@BOTH
@pytest.mark.parametrize("name", FAULTS)
def test_bad_state_ends_in_damping_and_no_button_undoes_it(name, policy, tmp_path, capsys):
    spoil, duration, delay, reason = FAULTS[name]
    bench = spoilt(spoil(), duration, *RETRY, policy=policy)
    assert bench.drive(2.3, tmp_path) == 1
    assert bench.modes()[-2:] == ["running", "fault"]
    assert WHEN < bench.damped_since() <= WHEN + delay
    assert reason in capsys.readouterr().out.split("FAULT: ")[1]


@pytest.mark.parametrize(
    ("channel", "cut", "reason"),
    [
        *(
            (own, False, f"nothing arrives on {own}")
            for own in ("leg_control_data", "state_estimator_data", "rc_command")
        ),
        ("leg_control_data", True, "another size or fingerprint"),
    ],
)
def test_one_of_the_bridges_channels_going_bad_is_named(channel, cut, reason, tmp_path, capsys):
    class Wire:
        def publish(self, name, data):
            if name != channel or bench.now() < WHEN:
                bench.other_end.publish(name, data)
            elif cut:
                bench.other_end.publish(name, data[:-8])

        def handle_timeout(self, milliseconds):
            return bench.other_end.handle_timeout(milliseconds)

    bench = Bench(*WALK)
    bench.robot.bus = Wire()
    assert bench.drive(2, tmp_path) == 1
    assert reason in capsys.readouterr().out.split("FAULT: ")[1]


@pytest.mark.parametrize("spoil", [dict.clear, frozen("joints", "imu"), tilted(58)])
def test_a_short_gap_or_a_lesser_tilt_is_no_fault(spoil, tmp_path):
    bench = spoilt(spoil, 0.06)
    assert bench.drive(2.1, tmp_path) == 0
    assert bench.modes()[-1] == "running"


def test_a_robot_that_is_knocked_over_is_damped(tmp_path, capsys):
    bench = spoilt(lambda readings: bench.body.data.qvel.put(3, 10), 0.2)
    assert bench.drive(2.3, tmp_path) == 1
    assert bench.damped_since() == pytest.approx(WHEN + 0.11, abs=0.03)
    assert "tilted" in capsys.readouterr().out


@pytest.mark.parametrize(
    "spoil",
    [dict.clear, frozen("joints", "imu"), written("imu", "quat", 0, 0, 0, 0), written("joints", "pos", *[0] * 12)],
)
def test_nothing_is_sent_before_the_state_is_good_not_even_on_the_way_out(spoil, tmp_path):
    bench = Bench(*WALK, tamper=lambda time, readings: spoil(readings))
    with pytest.raises(UserError, match="no motor command was sent"):
        bench.drive(0.5, tmp_path / "never")
    assert not bench.sent

    bench = Bench(tamper=lambda time, readings: bench.robot.now() < 0.3 and spoil(readings))
    assert bench.drive(0.5, tmp_path / "late") == 0
    assert 0.5 <= bench.robot.commanded_at < 0.61


def test_another_sender_on_a_go1_is_refused_at_the_start_and_a_fault_later(tmp_path, capsys):
    def intrude(readings):
        bench.other_end.publish(TARGETS.channel, TARGETS.encode(kd=8))

    bench = Bench(tamper=lambda time, readings: intrude(readings))
    with pytest.raises(UserError, match="another program is sending commands to the robot, so this one sent none"):
        bench.drive(9, tmp_path / "early")
    assert not bench.rows()

    bench = spoilt(intrude, 0.002)
    assert bench.drive(2, tmp_path / "late") == 1
    assert "FAULT: another program" in capsys.readouterr().out


@pytest.mark.slow
@BOTH
def test_with_a_lost_remote_it_comes_to_a_stand_and_it_walks_again_once_that_is_back(policy, tmp_path, capsys):
    bench = spoilt(frozen("remote"), 4.7, (0, 99, {"left": (0, 1)}), policy=policy)
    assert bench.drive(8, tmp_path) == 0
    assert bench.velocity(3, 3.8)[0] == pytest.approx(1, abs=0.1)
    assert np.abs(bench.during(5.8, 6.5)[:, 1:4]).max() < 0.05 and bench.height(6.5) > 0.24
    assert bench.velocity(7.2, 7.9)[0] == pytest.approx(1, abs=0.1)
    assert "may be lost" in capsys.readouterr().out


def test_no_stiff_command_is_sent_unless_the_watchdog_has_heard_of_it(tmp_path, capsys):
    def announce():
        if bench.now() > WHEN:
            raise BrokenPipeError
        announced.append(bench.now())

    bench, announced = Bench(*WALK), []
    assert bench.drive(2, tmp_path, announce) == 1
    assert announced[1:] == [message["time"] for message in bench.sent[1 : len(announced)]]
    assert bench.damped_since() == pytest.approx(WHEN, abs=0.005)
    assert "FAULT: the watchdog has ended" in capsys.readouterr().out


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
        (lambda bench, target: bench.robot.sleep(0.06), "the loop overran: 64 ms passed between two commands"),
        (lambda bench, target: target * np.nan, "the policy gave a target that is not finite"),
    ],
)
def test_a_late_or_a_nan_target_is_never_sent(event, reason, tmp_path, monkeypatch, capsys):
    bench = walking_until(event, monkeypatch)
    assert bench.drive(2.3, tmp_path) == 1
    assert bench.damped_since() < WHEN + 0.09
    assert max(message["time"] for message in bench.sent if message["kp"].any()) < WHEN + 0.02
    assert reason in capsys.readouterr().out


def test_a_step_that_is_a_little_late_is_not_made_up_for_by_a_burst(tmp_path, monkeypatch):
    bench = walking_until(lambda bench, target: bench.robot.sleep(0.052), monkeypatch)
    assert bench.drive(2.1, tmp_path) == 0
    steps = {row["step"]: float(row["time"]) for row in reversed(bench.rows())}  # when each began
    gaps = -np.diff(list(steps.values()))[:-1]
    assert (gaps.min(), gaps.max()) == pytest.approx((0.02, 0.072))


@pytest.mark.parametrize("error", [ZeroDivisionError, KeyboardInterrupt, SystemExit])
def test_an_exception_ends_in_damping_and_keeps_the_record(error, tmp_path, monkeypatch):
    def fail(bench, target):
        raise error

    bench = walking_until(fail, monkeypatch)
    with pytest.raises(error):
        bench.drive(9, tmp_path)
    assert bench.damped_since() == pytest.approx(WHEN + 0.01, abs=0.012)
    assert float(bench.rows()[-1]["time"]) == pytest.approx(bench.robot.commanded_at + bench.damped_since() - 0.004)


@pytest.mark.parametrize("name", ["SIGINT", "SIGTERM", "SIGHUP", "SIGQUIT", "SIGTSTP"])
def test_a_signal_ends_in_damping_however_often_it_is_repeated(name, tmp_path):
    number = getattr(signal, name)
    before = signal.getsignal(number)
    bench = Bench(*WALK, tamper=lambda time, readings: time > WHEN and os.kill(os.getpid(), number))
    assert bench.drive(9, tmp_path) == 128 + number
    assert bench.damped_since() == pytest.approx(WHEN + 0.01, abs=0.012)
    assert signal.getsignal(number) is before


def test_running_out_of_time_ends_in_damping(tmp_path):
    bench = Bench(*WALK)
    assert bench.drive(WHEN, tmp_path) == 0
    assert bench.damped_since() == pytest.approx(WHEN + 0.01, abs=0.012)


def test_a_full_disk_does_not_stop_the_robot(tmp_path, monkeypatch, capsys):
    bench, real = Bench(*WALK), Path.open
    monkeypatch.setattr(Path, "open", lambda path, mode, **options: real(Path("/dev/full"), "w", **options))
    assert bench.drive(WHEN, tmp_path) == 0
    assert bench.damped_since() == pytest.approx(WHEN + 0.01, abs=0.012)
    assert "cut short: [Errno 28]" in capsys.readouterr().out
