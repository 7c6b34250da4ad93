"""Staying below the cut-off, on the ground and hung up."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from legged_rl.deploy.controller import EXCITATION_SECONDS, excitation
from legged_rl.deploy.links.go1 import GO1
from legged_rl.deploy.power import PowerLimiter
from tests.deploy.bench import RUN, STAND, Bench, written

FULL_STICK = (0, 99, {"left": (0, 1), "right": (1, 0)})


@given(arrays(float, 12, elements=st.floats(-60, 60)), arrays(float, 12, elements=st.floats(-20, 20)))
def test_the_lowered_gains_ask_for_at_most_800_w(torque, vel):
    share = PowerLimiter(GO1.torque_limit, GO1.power_budget).share(torque, vel, 0.004)
    assert 0 < share <= 1
    assert np.minimum(np.abs(share * torque), GO1.torque_limit) @ np.abs(vel) <= 800


def pushed(out):
    def push(time, readings):
        if 2.601 < time < 2.603:
            bench.body.data.qvel[1] -= 3

    bench = Bench(STAND, RUN, (0, 9, {"left": (0, 0.55)}), policy="go1_rough", tamper=push)
    return bench, bench.drive(4, out)


@pytest.mark.slow
def test_a_push_that_would_trip_the_cut_off_is_survived_and_a_trip_is_named(tmp_path, monkeypatch, capsys):
    bench, status = pushed(tmp_path / "limited")
    assert (status, bench.body.cut_off.tripped, bench.height(3.9) > 0.24) == (0, False, True)
    assert min(message["kp"][0] for message in bench.sent if message["kp"].any()) < 30
    assert [message["kp"][0] for message in bench.sent if message["kp"].any()][-1] == 35

    monkeypatch.setattr(PowerLimiter, "share", lambda *_: 1.0)
    bench, status = pushed(tmp_path / "unlimited")
    assert (status, bench.body.cut_off.tripped) == (1, True)
    assert "FAULT: the power passed 900 W" in capsys.readouterr().out


@pytest.mark.slow
@pytest.mark.parametrize("policy", ["go1_rough", "go1_sprint", "go2_flat"])
def test_a_hanging_robot_moves_gently_at_full_stick(policy, tmp_path):
    bench = Bench(STAND, RUN, FULL_STICK, policy=policy, fixed=True)
    assert bench.drive(5, tmp_path) == 0
    assert bench.modes() == ["damped", "rising", "standing", "hanging"]
    assert 0.5 < bench.during(2, 4.9)[:, 4].max() < 5
    assert max(float(row["power"]) for row in bench.rows()) < 80


@pytest.mark.slow
def test_a_robot_that_is_lifted_calms_down_and_walks_again_once_it_is_put_down(tmp_path):
    def carry(time, readings):
        if 2.5 < time < 6:
            bench.body.hold(True)
            bench.body.data.qpos[2:7] = np.interp(time, [2.5, 3, 5, 6], [0.3, 0.7, 0.7, 0.29]), 1, 0, 0, 0
        elif 6 < time < 6.003:
            bench.body.hold(False)

    bench = Bench(STAND, RUN, (0, 99, {"left": (0, 1)}), policy="go1_rough", tamper=carry)
    assert bench.drive(9, tmp_path) == 0
    assert bench.modes()[-3:] == ["running", "hanging", "running"]
    assert bench.during(3.7, 5.5)[:, 4].max() < 5 and not bench.body.cut_off.tripped
    assert bench.velocity(8, 8.9)[0] == pytest.approx(1, abs=0.15)


@pytest.mark.slow
def test_a_pronk_is_not_taken_for_hanging(tmp_path):
    presses = [(time, time + 0.05, {"R1": 1}) for time in (1.6, 1.7, 1.8)]
    bench = Bench(STAND, RUN, *presses, (0, 99, {"left": (0, 1)}), policy="go1_gaits")
    assert bench.drive(4, tmp_path) == 0
    assert (bench.rows()[-1]["gait"], bench.modes()[-2:]) == ("pronk", ["standing", "running"])


def test_the_excitation_is_small_and_slow_and_begins_and_ends_at_the_standing_pose():
    offsets = np.array([excitation(time, GO1) for time in np.arange(0, EXCITATION_SECONDS + 0.01, 0.02)])
    assert np.abs(offsets).max(0) == pytest.approx([0.15, 0.3, 0.3] * 4, abs=0.01)
    assert np.abs(np.diff(offsets, axis=0)).max() / 0.02 < 2.6
    assert not offsets[[0, -1]].round(9).any()


@pytest.mark.slow
def test_the_excitation_plays_only_while_the_robot_hangs(tmp_path, capsys):
    bench = Bench(STAND, RUN)
    bench.drive(1.8, tmp_path / "on the ground", excite=True)
    assert bench.modes()[-1] == "standing" and "Hang the robot up" in capsys.readouterr().out

    def load(time, readings):
        if time > 2.5:
            for knee in range(2, 12, 3):
                written("joints", "pos", readings["joints"].pos[knee] - 0.15, at=knee)(readings)

    bench = Bench(STAND, RUN, fixed=True, tamper=load)
    bench.drive(3.5, tmp_path / "put down", excite=True)
    assert bench.modes()[2:] == ["standing", "exciting", "rising", "standing"]
