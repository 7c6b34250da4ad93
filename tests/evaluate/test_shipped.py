"""The shipped policies do what the docs say."""

import json
import re
import shlex
from itertools import product

import numpy as np
import pytest

from legged_rl.cli import main
from legged_rl.config import EvalConfig
from legged_rl.deploy import Policy
from legged_rl.evaluate import run_suite
from legged_rl.evaluate.obstacles import obstacle_course
from legged_rl.evaluate.rig import Rig, Trial
from legged_rl.evaluate.suite import cross_obstacles, nominal_tracking, suite_robot
from legged_rl.files import data_folder, shipped_policies
from legged_rl.terrain import Terrain

NAMES = list(shipped_policies())


def shipped(name):
    return Policy(data_folder("policies") / name)


def only(monkeypatch, *obstacles):
    monkeypatch.setattr("legged_rl.evaluate.suite.obstacle_course", lambda *_: obstacle_course(obstacles))


@pytest.mark.parametrize("name", NAMES)
def test_a_shipped_policy_replays_its_sequence_and_walks(name):
    policy = shipped(name)
    for step in json.loads((policy.folder / "sequence.json").read_text()):
        expected = step.pop("joint_target")
        np.testing.assert_allclose(policy(**step), expected, atol=1e-4)

    trace = Rig(policy, suite_robot(policy), EvalConfig(), [Trial((0.5, 0, 0))], Terrain()).run(3.0, brief=True)
    assert not trace.fallen.any()
    assert trace.position[-1, 0, :2] == pytest.approx([1.45, 0], abs=0.3)


@pytest.mark.parametrize("name", NAMES)
def test_a_shipped_policy_says_what_made_it(name):
    provenance = shipped(name).manifest["provenance"]
    assert provenance["command"].startswith("legged-rl train")
    assert re.fullmatch("[0-9a-f]{40}", provenance["commit"])
    assert provenance["hardware"].startswith("2 threads")
    assert provenance["training_seconds"] <= 3600


@pytest.mark.slow
@pytest.mark.parametrize("name", NAMES)
def test_the_command_that_made_a_shipped_policy_still_makes_one_of_its_shape(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    manifest = shipped(name).manifest
    for command in manifest["provenance"]["command"].split(" && "):
        words = shlex.split(command)[1:]
        assert main([*words, "device=cpu", "num_envs=8", "iterations=1", "evaluate=false"]) == 0
    made = Policy(f"{words[-1].removeprefix('out=')}/export").manifest
    for key in ("robot", "task", "inputs", "kp", "kd", "control_dt"):
        assert made[key] == manifest[key]


@pytest.mark.parametrize("name", NAMES)
def test_a_shipped_policy_is_scored_and_init_starts_from_it_on_its_own_task(name, tmp_path):
    still = ["algo.learning_rate=1e-12", "algo.learning_rate_range=[1e-12,1e-12]", "algo.regression_rate=1e-12"]
    settings = ["device=cpu", "sim=mujoco", "num_envs=8", "iterations=1", "evaluate=false", f"out={tmp_path}"]
    assert main(["train", f"init={name}", *still, *settings]) == 0
    old, new = shipped(name), Policy(tmp_path / "export")
    assert (old.verdict["outcome"], new.verdict, new.manifest["robot"]) == ("walks", None, name[:3])
    assert new.manifest["provenance"]["command"].startswith(old.manifest["provenance"]["command"])
    for step in json.loads((old.folder / "sequence.json").read_text())[:10]:
        expected = step.pop("joint_target")
        np.testing.assert_allclose(new(**step), expected, atol=0.01)  # the normalisers have moved a little


def test_go2_flat_meets_its_targets():
    policy = shipped("go2_flat")
    errors = nominal_tracking(policy, EvalConfig())
    assert errors["planar_error"] <= 0.15 and errors["yaw_error"] <= 0.2
    assert policy.manifest["provenance"]["steps"] <= 2 * 750 * 12 * 1024


@pytest.mark.slow
def test_go1_flat_meets_its_targets(tmp_path, no_obstacles):
    assert main(["eval", "go1_flat", f"out={tmp_path}"]) == 0
    results = json.loads((tmp_path / "eval.json").read_text())
    assert [row["falls"] for row in results["tracking"].values()] == [0] * 6
    assert results["tracking"]["nominal"]["planar_error"] <= 0.035
    assert results["tracking"]["nominal"]["yaw_error"] <= 0.04
    falls, trips = results["push_falls"], results["push_trips"]
    assert falls["2"] <= 1 and falls["4"] <= 1
    assert results["pushes"]["2"] <= 1 - trips["2"] / 16 < 0.9
    assert sum(trips.values()) == results["cut_off"]["pushes"]["trips"]
    assert trips["1"] < trips["4"]
    assert results["gait"]["cost_of_transport"] <= 0.55
    assert results["gait"]["swing_height"] >= 0.04
    assert (results["verdict"]["outcome"], results["verdict"]["answer"]) == ("walks", "within limits")
    page = (tmp_path / "report.html").read_text()
    assert results["verdict"]["advice"] in page and 'class="verdict limited"' in page


@pytest.mark.slow
def test_go1_rough_meets_its_targets(monkeypatch):
    only(monkeypatch, *product(("stairs", "stairs_down"), (12, 16)))
    results = run_suite(shipped("go1_rough"), EvalConfig())
    for way in ("stairs", "stairs_down"):
        assert results[way]["12"] == 1
        assert results[way]["16"] >= 0.8
    assert results["tracking"]["nominal"]["falls"] == 0
    assert results["tracking"]["nominal"]["planar_error"] < 0.10
    assert results["gait"]["cost_of_transport"] <= 1.0
    assert results["push_falls"]["2"] <= 1


@pytest.mark.slow
def test_go1_vision_meets_its_targets_and_needs_its_image(monkeypatch, few_hardships):
    only(monkeypatch, ("stairs", 20))
    results = run_suite(shipped("go1_vision"), EvalConfig())
    assert results["stairs"]["20"] >= 0.8
    assert results["stairs_blanked"]["20"] <= 0.3
    assert results["gait"]["cost_of_transport"] <= 0.8


@pytest.mark.slow
def test_go1_gaits_meets_its_targets(no_obstacles, few_hardships):
    results = run_suite(shipped("go1_gaits"), EvalConfig())
    rows, changes = results["gait_commands"], results["gait_changes"]
    stepping = {(row["gait"], row["asked"]) for row in rows if row["name"] == "frequency"}
    assert stepping == set(product(("trot", "pace", "bound", "pronk"), (2, 2.5, 3, 3.5, 4)))
    assert len(changes) == 12
    for row in rows + changes:
        assert (row["falls"], row["contact_match"] >= 0.85, row["planar_error"] < 0.2) == (0, True, True), row
    for name, tolerance in (("body_height", 0.02), ("swing_height", 0.02), ("pitch", 0.05)):
        assert max(abs(row["reached"] - row["asked"]) for row in rows if row["name"] == name) <= tolerance


@pytest.mark.slow
def test_go1_sprint_meets_its_targets(no_obstacles, few_hardships):
    attempts = run_suite(shipped("go1_sprint"), EvalConfig())["speed_attempts"]
    for name, asked in (("vx", 3.5), ("yaw_rate", 4.0)):
        (row,) = (row for row in attempts if (row["name"], row["asked"]) == (name, asked))
        assert asked <= row["reached"] <= 1.1 * asked
        assert (row["falls"], row["trips"], row["time_above_limit"]) == (0, 0, 0)


@pytest.mark.genesis
def test_go1_flat_tracks_alike_in_genesis():
    errors = [nominal_tracking(shipped("go1_flat"), EvalConfig(sim=sim)) for sim in ("genesis", "mujoco")]
    assert errors[0] == pytest.approx(errors[1], abs=0.03)


@pytest.mark.genesis
def test_go1_rough_climbs_12_cm_stairs_in_genesis(monkeypatch):
    only(monkeypatch, ("stairs", 12))
    assert cross_obstacles(shipped("go1_rough"), EvalConfig(sim="genesis"))["stairs"]["12"] == 1
