"""Through the simulated robots, in their own time."""

import numpy as np
import pytest

from legged_rl.deploy.links.go1 import JOINTS
from legged_rl.deploy.record import joint_columns
from tests.deploy.bench import RUN, STAND, Bench, written

POSE = np.array([0, 0.9, -1.8] * 4)


@pytest.mark.slow
@pytest.mark.parametrize("name", ["go1_flat", "go1_gaits", "go1_rough", "go1_sprint", "go2_flat"])
def test_a_shipped_policy_stands_up_walks_as_the_sticks_command_and_stops(name, tmp_path):
    sticks = [{"left": (0, 0.55)}, {"left": (1, 0)}, {"right": (-1, 0)}, {"left": (0.09, 0)}]
    script = [(1.5 + 2 * index, 3.5 + 2 * index, own) for index, own in enumerate(sticks)]
    bench = Bench(STAND, RUN, *script, (9.5, 9.6, {"L2": 1}), policy=name)
    assert bench.drive(12, tmp_path, max_speed=0.6) == 0
    assert bench.modes() == ["damped", "rising", "standing", "running", "damped"]
    assert bench.height(0.1) < 0.15 and bench.height(1.5) > 0.23 and bench.height(11.9) < 0.21
    assert bench.velocity(2.5, 3.5) == pytest.approx([0.3, 0, 0], abs=0.12)
    assert bench.velocity(4.5, 5.5) == pytest.approx([0, -0.6, 0], abs=0.2)
    assert bench.velocity(6.5, 7.5) == pytest.approx([0, 0, 1], abs=0.15)
    assert bench.velocity(8.5, 9.5) == pytest.approx([0, 0, 0], abs=0.03)
    assert bench.damped_since() == pytest.approx(9.5, abs=0.005)
    assert not bench.body.cut_off.tripped


@pytest.mark.slow
@pytest.mark.parametrize("name", ["go1_flat", "go1_gaits", "go1_rough", "go1_sprint", "go2_flat", "go2_rough"])
@pytest.mark.parametrize("sticks", [(0, 1), (-1, 0)])
def test_r2_halts_a_walking_robot_and_lays_it_down_level_before_it_damps(name, sticks, tmp_path):
    bench = Bench(STAND, RUN, (1.6, 9, {"left": sticks}), (3, 3.05, {"R2": 1}), policy=name)
    assert bench.drive(6.5, tmp_path) == 0
    assert bench.modes()[-4:] == ["running", "halting", "lowering", "damped"]
    assert np.abs(bench.velocity(2.6, 3)).max() > 0.4 and np.abs(bench.velocity(3.8, 4)[:2]).max() < 0.1
    assert max(float(row["gravity_z"]) for row in bench.rows()) < -np.cos(np.radians(20))
    damped = bench.damped_since()
    assert 4.5 < damped < 6 and bench.height(damped) < 0.14  # so damping drops it no further


@pytest.mark.parametrize(("when", "mode"), [(2.5, "halting"), (3.3, "lowering")])
def test_a_stop_does_not_wait_for_the_robot_to_lie_down(when, mode, tmp_path):
    bench = Bench(STAND, RUN, (2, 2.05, {"R2": 1}), (when, when + 0.05, {"L1": 1}))
    bench.drive(3.5, tmp_path)
    assert bench.modes()[-2:] == [mode, "damped"]
    assert bench.damped_since() == pytest.approx(when, abs=0.005)


@pytest.mark.parametrize("name", ["go1_flat", "go1_gaits"])
def test_a_stick_that_springs_back_slows_the_robot_at_two_metres_a_second_squared(name, tmp_path):
    """Told at once to stand, these topple in up to half of the trials, depending on where they are in their stride."""
    bench = Bench(STAND, RUN, *[(2 + 2.08 * n, 3 + 2.08 * n, {"left": (-1, 1)}) for n in range(5)], policy=name)
    assert bench.drive(12.4, tmp_path) == 0
    commands = np.array([[float(row["vx"]), float(row["vy"])] for row in bench.rows()])
    assert np.abs(np.diff(commands, axis=0)).max(0) == pytest.approx([2 * 0.02] * 2, abs=1e-4)
    assert commands.max(0) == pytest.approx([1, 0.7], abs=1e-3) and not commands[-1].any()


def test_it_rises_from_the_measured_pose_at_one_radian_a_second(tmp_path):
    bench = Bench(STAND)
    bench.drive(1.5, tmp_path)
    first = next(row for row in bench.rows() if row["mode"] == "rising")
    measured = np.clip([float(first[name]) for name in joint_columns("pos", JOINTS)], *bench.hardware.target_range)
    targets = np.array([message["q"] for message in bench.sent if message["kp"].any()])
    assert np.abs(np.diff(targets[::5], axis=0)).max(1)[6:40] == pytest.approx(0.02, abs=0.002)
    assert np.abs(targets[0] - measured).max() < 0.03
    assert targets[-1] == pytest.approx(POSE)


@pytest.mark.parametrize(
    ("script", "modes"),
    [
        ([(-9, 9, {"R2": 1})], ["damped"]),  # held from before the start
        ([(0.1, 9, {"R2": 1})], ["damped", "rising", "standing"]),
        ([STAND, (0.5, 9, {"R2": 1})], ["damped", "rising", "standing"]),  # pressed again too early
        ([(0.105, 0.107, {"R2": 1})], ["damped", "rising", "standing"]),  # between two ticks
        ([STAND, (0, 9, {"L1": 1})], ["damped"]),
        ([STAND, (0.505, 0.507, {"L1": 1}), RUN], ["damped", "rising", "damped", "rising"]),
    ],
)
def test_each_step_up_takes_a_fresh_press_and_a_stop_overrules_it(script, modes, tmp_path):
    bench = Bench(*script)
    bench.drive(1.6, tmp_path)
    assert bench.modes() == modes


class Spy:
    """Lists its joints and feet in orders that are not their own inverses, and gives each joint its own values."""

    def __init__(self, policy, target):
        self.command, self.manifest, self._target = policy.command, policy.manifest, target
        self.readings, self.resets = [], 0
        self.manifest |= {"joint_names": np.roll(JOINTS, 1).tolist(), "default_joint_pos": np.roll(POSE, 1)}
        self.manifest |= {"kp": 30 + np.arange(12), "kd": 0.5 + np.arange(12) / 100}
        self.manifest |= {"foot_names": ["RL_foot", "FR_foot", "FL_foot", "RR_foot"]}
        self.manifest["inputs"]["foot_contact"] = [4]

    def reset(self):
        self.resets += 1

    def __call__(self, **readings):
        self.readings.append(readings)
        return self._target


@pytest.mark.parametrize(("name", "counts"), [("go1_flat", 200), ("go2_flat", 20)])
def test_readings_targets_and_gains_go_by_name_and_targets_are_clamped(name, counts, tmp_path):
    def tamper(time, readings):
        if time > 1.48:
            written("joints", "pos", *POSE + np.arange(12) / 100)(readings)
            written("joints", "vel", *np.arange(12) / 8)(readings)
            written("imu", "gyro", 1, 2, 3)(readings)
            written("imu", "foot_counts", 300, 0, counts - 1, counts + 1)(readings)

    bench = Bench(STAND, RUN, policy=name, tamper=tamper)
    bench.policy = spy = Spy(bench.policy, np.array([-9, 9, *POSE[1:11] + 0.001 * np.arange(1, 11)]))
    bench.drive(1.53, tmp_path)
    readings = spy.readings[0]
    assert readings["joint_pos"] == pytest.approx(np.roll(POSE + np.arange(12) / 100, 1))
    assert (8 * readings["joint_vel"]).tolist() == [11, *range(11)]
    assert readings["base_ang_vel"].tolist() == [1, 2, 3]
    assert readings["foot_contact"].tolist() == [True, True, False, False]
    last = [message for message in bench.sent if message["kp"].any()][-1]
    assert last["q"] == pytest.approx([1.047, *POSE[1:11] + 0.001 * np.arange(1, 11), -2.722], abs=0.0011)
    assert last["kp"].tolist() == [*range(31, 42), 30]
    assert last["kd"] == pytest.approx(0.5 + np.roll(np.arange(12), -1) / 100)
    assert spy.resets == 1


def test_the_sticks_stay_within_the_policys_ranges_and_r1_takes_the_next_gait(tmp_path):
    sticks = {"left": (-1.2, -0.55), "right": (0.55, 1)}
    bench = Bench(STAND, RUN, (0, 9, sticks), (1.94, 1.95, {"R1": 1}), policy="go1_gaits")
    bench.policy = spy = Spy(bench.policy, np.roll(POSE, 1))
    bench.drive(1.98, tmp_path, max_speed=9, max_yaw_rate=0.8)
    trot, *_, pace = (readings["command"] for readings in spy.readings)
    assert pace[:4] == pytest.approx([-0.7, 0.7, -0.4, 3], abs=1e-3)
    assert [trot[-3:].tolist(), pace[-3:].tolist()] == [[0.5, 0.5, 0], [0.5, 0, 0.5]]


def test_the_record_has_five_rows_for_each_control_step_and_what_was_sent(tmp_path):
    bench = Bench(STAND, RUN)
    bench.drive(1.7, tmp_path)
    rows = bench.rows()
    assert np.diff([float(row["time"]) for row in rows]) == pytest.approx(0.004)
    assert np.bincount([int(row["step"]) for row in rows])[12:-1].tolist() == [5] * (int(rows[-1]["step"]) - 12)
    assert [rows[0][key] for key in ("target_FR_hip", "kp_FR_hip", "kd_RL_calf")] == ["nan", "0", "8"]
    last = [message for message in bench.sent if message["kp"].any()][-1]
    for quantity, key in (("target", "q"), ("kp", "kp"), ("kd", "kd")):
        assert [float(rows[-1][name]) for name in joint_columns(quantity, JOINTS)] == pytest.approx(last[key], abs=1e-4)


@pytest.mark.parametrize(
    ("name", "cell"),
    [("=1+1", "'=1+1"), ("@A1", "'@A1"), ("\t-2", "' -2"), ("a;=1", "a =1"), ("a\n+1\x1b[2J", "a +1 [2J"), ("é", "é")],
)
def test_a_gaits_name_stays_text_in_the_record_and_the_terminal(name, cell, tmp_path, capsys):
    bench = Bench(STAND, RUN, policy="go1_gaits")
    bench.policy.manifest["gaits"] = {name: bench.policy.manifest["gaits"]["trot"]}
    bench.drive(1.6, tmp_path)
    assert {row["gait"] for row in bench.rows()} == {cell}
    assert "\x1b" not in capsys.readouterr().out
