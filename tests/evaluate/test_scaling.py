"""The suite's trials grow with the robot."""

import pytest
import torch

from legged_rl.cli import main
from legged_rl.deploy import Policy
from legged_rl.evaluate import run_suite, suite
from legged_rl.evaluate.gaits import followed
from legged_rl.evaluate.obstacles import obstacle_course
from legged_rl.evaluate.scenarios import TrialScale
from legged_rl.evaluate.table import score_rows
from legged_rl.robot.model import load_robot
from legged_rl.robot.scale import Scale
from legged_rl.settings import compose
from legged_rl.settings.schema import EvalConfig
from legged_rl.terrain import HeightMap
from tests.env.test_scaling import giant
from tests.support import TINY, close


@pytest.mark.parametrize(
    ("scale", "size"),
    [
        (Scale(1.9, 4.1, 4.1), (2, 1.4, 4, 1, 1.4)),
        (Scale(0.4, 0.2, 0.2), (0.375, 0.61, 0.1875, 1, 0.61)),
        (Scale(2.7, 3, 1.3), (3, 1.7, 1.5, 1, 1.7)),
    ],
)
def test_a_robot_gets_the_nearest_class_of_trials(scale, size):
    assert TrialScale.of(scale) == size


def test_a_go2_gets_a_go1s_trials():
    assert TrialScale.of(load_robot(compose(["robot=go2"]).robot).scale) == TrialScale()


def test_obstacles_grow_and_slopes_keep_their_angles():
    terrain, lanes = obstacle_course([("stairs", 12), ("slopes", 20)], 1.5)
    assert [(lane.size, lane.y, lane.width) for lane in lanes] == [(18, 0, 4.5), (20, 6, 4.5)]
    ground = HeightMap(terrain)
    close(ground(torch.tensor([-0.01, 0.01, 0.44, 0.46, 9]), torch.zeros(5)), [0, 0.18, 0.18, 0.36, 1.08])
    close(ground(torch.tensor([0.0, 4.5, 6]), torch.full((3,), 6.0)).diff(), [4.5 * 0.36397, 0], 1e-4)


@pytest.mark.slow
def test_a_large_robots_results_name_the_trials_that_it_was_given(tmp_path, brief_suite, monkeypatch):
    assert main(["train", *TINY, *giant(), "sim=mujoco", "iterations=1", f"out={tmp_path}"]) == 0
    given, run = {}, suite._run
    monkeypatch.setattr(suite, "_run", lambda *args, **options: given.update(args[2]) or run(*args, **options))
    results = run_suite(Policy(tmp_path / "export"), EvalConfig())
    assert results["scale"] == {"length": 4, "speed": 2, "payload": 12, "turn": 1, "push": 2}
    assert list(results["pushes"]) == ["2", "4", "6", "8"] and given[8][0].push == (8, 0)
    assert list(results["stairs"]) == ["16", "32", "48", "64", "80", "100"]
    assert list(results["slopes"]) == ["10", "20", "25"]
    assert results["commands"][9]["command"] == list(given["nominal"][9].command) == [2, 0, -1]
    assert given["payload_4kg"][0].payload == 48
    rows = score_rows({"giant": results})
    assert "payload 48kg" in rows["Planar error, m/s"] and "Gait at 2 m/s" in rows


def test_the_share_of_a_range_that_is_followed_is_that_of_the_worst_gait():
    reached = {"trot": (0.41, 0.59), "pace": (0.45, 0.55)}
    rows = [
        {"gait": gait, "name": name, "asked": asked, "reached": own}
        for gait, ends in reached.items()
        for name, range_ in (("stance_fraction", (0.4, 0.6)), ("pitch", (0.1, 0.1)))
        for asked, own in zip(range_, ends, strict=True)
    ]
    assert (followed(rows, "stance_fraction"), followed(rows, "pitch")) == (pytest.approx(0.5), None)
