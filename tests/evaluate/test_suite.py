import json
import math
import shutil
from dataclasses import asdict, replace

import numpy as np
import pytest

from legged_rl.deploy import Policy
from legged_rl.errors import UserError
from legged_rl.evaluate import run_suite
from legged_rl.evaluate.obstacles import obstacle_course
from legged_rl.evaluate.runner import Trial, TrialRunner
from legged_rl.evaluate.suite import COMMANDS, cross_obstacles, suite_robot
from legged_rl.settings import compose
from legged_rl.settings.files import data_folder
from legged_rl.settings.schema import EvalConfig
from legged_rl.terrain import Box, Terrain
from tests.support import Rays

SHIPPED = data_folder("policies") / "go1_flat"


class Statue(Policy):
    """Holds one pose, and lists its joints in another order than the robot's."""

    def __init__(self, lift=0.0):
        super().__init__(SHIPPED)
        for key in ("joint_names", "default_joint_pos"):
            self.manifest[key] = self.manifest[key][1:] + self.manifest[key][:1]
        self.manifest["kp"] = list(range(40, 52))
        self.lift, self.readings = lift, []

    def __call__(self, **readings):
        self.readings.append(readings)
        return np.tile(self.manifest["default_joint_pos"], (len(readings["command"]), 1)) + self.lift


@pytest.mark.slow
def test_a_robot_that_stands_still_scores_the_size_of_the_commands(monkeypatch):
    monkeypatch.setattr("legged_rl.evaluate.suite.OBSTACLE_SECONDS", 2.0)
    results = run_suite(Statue(), EvalConfig())
    squares = np.square(COMMANDS).mean(0)
    assert results["tracking"]["nominal"]["planar_error"] == pytest.approx(math.sqrt(squares[:2].sum()), abs=0.002)
    assert results["tracking"]["nominal"]["yaw_error"] == pytest.approx(math.sqrt(squares[2]), abs=0.002)
    assert (results["gait"]["swing_height"], results["gait"]["cost_of_transport"]) == (0, None)
    for scenario in ("stairs", "stairs_down", "blocks", "slopes", "slopes_down"):
        assert set(results[scenario].values()) == {0}
    assert results["pushes"]["4"] < 0.5
    assert results["verdict"]["outcome"] == "stands still"


def test_each_change_to_a_trial_reaches_the_physics_or_the_sensors():
    push = {"push": (1, 0), "push_time": 0.5}
    trials = [Trial(), Trial(payload=4), Trial(imu_tilt=(0.05, 0)), Trial(**push), Trial(**push, friction=0.05)]
    policy = Statue()
    trace = TrialRunner(policy, suite_robot(policy), EvalConfig(), trials, Terrain()).run(1.0)
    assert trace.position[-1, 1, 2] < trace.position[-1, 0, 2] - 0.003
    np.testing.assert_allclose(policy.readings[0]["projected_gravity"][2], [0, -0.04998, -0.99875], atol=1e-5)
    np.testing.assert_allclose(policy.readings[0]["joint_pos"][0], policy.manifest["default_joint_pos"], atol=0.051)
    assert trace.error[250, 3, 0] - trace.error[249, 3, 0] == pytest.approx(1, abs=0.05)
    assert trace.position[-1, 4, 0] > trace.position[-1, 3, 0] + 0.2


def test_a_policy_with_a_camera_is_given_frames_at_its_rate_and_its_feets_contacts():
    policy, wall = Statue(), Terrain(boxes=(Box.standing((0.6, 2), (-2, 2), 2),))
    camera = asdict(compose(["task=vision"]).task.camera) | {"pitch": 0.0, "position": [0.2, 0, 0]}
    policy.manifest["camera"] = camera
    policy.manifest["inputs"] |= {"foot_contact": [4], "depth": [12, 16]}
    trials = [Trial(), Trial(blanked=True), Trial(push=(-0.3, 0))]
    TrialRunner(policy, suite_robot(policy), EvalConfig(), trials, wall).run(0.4)
    frames = np.stack([step["depth"] for step in policy.readings])
    np.testing.assert_allclose(frames[0, 0], 0.4, atol=0.005)
    assert not frames[:, 1].any()
    assert set(np.flatnonzero(np.diff(frames[:, 2], axis=0).any((1, 2))) + 1) == {4, 8, 12, 16}
    assert [policy.readings[step]["foot_contact"][0].tolist() for step in (0, -1)] == [[0] * 4, [1] * 4]


def test_targets_are_clamped_and_delayed():
    policy = Statue(lift=10)
    trace = TrialRunner(policy, suite_robot(policy), EvalConfig(), [Trial(), Trial(latency=0.04)], Terrain()).run(0.1)
    np.testing.assert_allclose(trace.target[0, 0], [1.047, 2.966, -0.837] * 4)
    assert (trace.saturation > 0).argmax(0).tolist() == [0, 20]


def test_the_motors_follow_their_curve_in_a_trial_or_for_a_policy_that_asks_for_it():
    def peak_power(policy):
        trials = [Trial(), Trial(torque_speed_curve=True)]
        return TrialRunner(policy, suite_robot(policy), EvalConfig(), trials, Terrain()).run(0.1).power.max(0)

    policy = Statue(lift=10)
    plain, curved = peak_power(policy)
    assert curved < plain / 2
    policy.manifest["torque_speed_curve"] = True
    assert peak_power(policy) == pytest.approx([curved] * 2, rel=0.1)


@pytest.mark.parametrize("brief", [False, True])
def test_a_trip_is_counted_at_every_physics_step_and_lasts(brief):
    policy = Statue(lift=10)
    trace = TrialRunner(policy, suite_robot(policy), EvalConfig(), [Trial(), Trial(latency=0.5)], Terrain()).run(
        0.4, brief
    )
    assert trace.tripped[-1].tolist() == [True, False] and trace.power[-1, 0] < 900
    assert 0.012 <= trace.dt * (trace.tripped[:, 0].argmax() + 1) <= 0.04


def test_a_robot_on_its_belly_has_fallen_though_it_is_level_and_one_astride_a_step_has_not():
    def fallen(policy, terrain):
        trace = TrialRunner(policy, suite_robot(policy), EvalConfig(), [Trial()], terrain).run(1.0)
        assert abs(trace.forward[-1, 0, 2]) < 0.2
        return trace.fallen[-1, 0]

    assert fallen(Statue(lift=np.roll([0, 0.4, -0.9] * 4, -1)), Terrain())
    assert not fallen(Statue(), Terrain(boxes=(Box.standing((-0.05, 0.05), (-1, 1), 0.17),)))


@pytest.mark.slow
def test_a_slow_crossing_is_told_apart_from_a_failed_one(monkeypatch):
    monkeypatch.setattr("legged_rl.evaluate.suite.OBSTACLE_SECONDS", 3.0)  # it takes 6 s to come down
    monkeypatch.setattr("legged_rl.evaluate.suite.OBSTACLE_TRIALS", 2)
    results = cross_obstacles(Policy(SHIPPED), EvalConfig(), [("stairs", 20), ("stairs_down", 4)])
    assert results.pop("slow") == {"stairs": {"20": 0}, "stairs_down": {"4": 1}}
    assert results == {"stairs": {"20": 0}, "stairs_down": {"4": 0}}


def test_another_robots_latency_strength_and_damping_are_obeyed():
    def run(**changes):
        policy = Statue(lift=10)
        robot = suite_robot(policy, replace(compose().robot, **changes))
        runner = TrialRunner(policy, robot, EvalConfig(), [Trial(), Trial(latency=0.01)], Terrain())
        return runner.run(0.04), runner.physics

    assert (run(latency=0.02)[0].saturation > 0).argmax(0).tolist() == [10, 15]
    assert run(motor_strength=0.1)[1].joint_torque[0].tolist() == pytest.approx([2.37, 2.37, 3.555] * 4, rel=0.05)
    assert run(joint_damping=20)[1].joint_vel[0, 0] == pytest.approx(23.4 / 20, rel=0.1)


def test_a_command_changes_at_its_time_and_is_filled_with_defaults():
    policy = Statue()
    policy.manifest["commands"].append({"name": "frequency", "default": 3})
    trials = [Trial((1, 0, 0)), Trial((1, 0, 0, 2), next_command=(0, 1, 0, 4), change_time=0.03)]
    TrialRunner(policy, suite_robot(policy), EvalConfig(), trials, Terrain()).run(0.06)
    commands = [step["command"].tolist() for step in policy.readings]
    assert commands == [[[1, 0, 0, 3], [1, 0, 0, 2]]] * 2 + [[[1, 0, 0, 3], [0, 1, 0, 4]]]


def test_gains_go_to_the_robots_joints_by_name():
    assert suite_robot(Statue()).kp.tolist() == [51, *range(40, 51)]


def test_the_obstacles_have_their_stated_sizes_and_vertical_faces():
    terrain, lanes = obstacle_course()
    rays, lines = Rays(terrain), {(lane.scenario, lane.size): lane.y for lane in lanes}

    def rises(lane, places, side=0.1):
        return np.diff(rays.heights([(x, lines[lane] + side) for x in places]))

    edges = [-1, *(0.3 * step + gap for step in range(6) for gap in (-1e-4, 1e-4)), 8]
    assert rises(("stairs", 12), edges) == pytest.approx([0, 0.12] * 6 + [0])
    assert rises(("stairs_down", 20), edges) == pytest.approx([0, -0.2] * 6 + [0])
    assert rises(("blocks", 10), [-1, 0.01, 0.51, 1.49, 1.51, 2.01, 4]) == pytest.approx([0.1, -0.1, 0, 0.1, -0.1, 0])
    for side in (-1.4, 1.4):
        assert rises(("slopes", 20), [-1, 0, 3, 8], side) == pytest.approx([0, 3 * 0.36397, 0], abs=1e-4)
        assert rises(("slopes_down", 10), [-1, 0, 3, 8], side) == pytest.approx([0, -3 * 0.17633, 0], abs=1e-4)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"kp": [61] * 12}, "at most 60"),
        ({"format_version": 2}, "Upgrade"),
        ({"joint_names": ["knee"]}, "joint_names"),
        ({"control_dt": 0}, "control_dt must be from"),
    ],
)
def test_an_export_outside_the_suites_rules_is_refused(tmp_path, change, message):
    folder = shutil.copytree(SHIPPED, tmp_path / "export")
    (folder / "policy.json").write_text(json.dumps(Policy(SHIPPED).manifest | change))
    with pytest.raises(UserError, match=message):
        run_suite(Policy(folder), EvalConfig())
