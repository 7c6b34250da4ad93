"""The shipped policies do what the docs say."""

import json

import pytest

from legged_rl.cli import main
from legged_rl.config import EvalConfig
from legged_rl.deploy import Policy
from legged_rl.evaluate import run_suite
from legged_rl.evaluate.suite import cross_obstacles, nominal_tracking
from legged_rl.files import data_folder


def shipped(name):
    return Policy(data_folder("policies") / name)


def test_go1_flat_meets_its_targets(tmp_path):
    assert main(["eval", "go1_flat", f"out={tmp_path}"]) == 0
    results = json.loads((tmp_path / "eval.json").read_text())
    assert [row["falls"] for row in results["tracking"].values()] == [0] * 6
    assert results["tracking"]["nominal"]["planar_error"] <= 0.10
    assert results["tracking"]["nominal"]["yaw_error"] <= 0.12
    assert results["pushes"]["2"] >= 0.9
    assert results["gait"]["swing_height"] >= 0.04


@pytest.mark.slow
def test_go1_rough_meets_its_targets():
    results = run_suite(shipped("go1_rough"), EvalConfig())
    for way in ("stairs", "stairs_down"):
        assert results[way]["12"] == 1
        assert results[way]["16"] >= 0.8
    assert results["tracking"]["nominal"]["falls"] == 0
    assert results["tracking"]["nominal"]["planar_error"] < 0.10
    assert results["gait"]["cost_of_transport"] <= 1.0
    assert results["pushes"]["2"] >= 0.9


@pytest.mark.slow
def test_go1_vision_meets_its_targets_and_needs_its_image():
    results = run_suite(shipped("go1_vision"), EvalConfig())
    assert results["stairs"]["20"] >= 0.8
    assert results["stairs_blanked"]["20"] <= 0.3
    assert results["gait"]["cost_of_transport"] <= 0.8


@pytest.mark.genesis
def test_go1_flat_tracks_alike_in_genesis():
    errors = [nominal_tracking(shipped("go1_flat"), EvalConfig(sim=sim)) for sim in ("genesis", "mujoco")]
    assert errors[0] == pytest.approx(errors[1], abs=0.03)


@pytest.mark.genesis
def test_go1_rough_climbs_12_cm_stairs_in_genesis():
    assert cross_obstacles(shipped("go1_rough"), EvalConfig(sim="genesis"))["stairs"]["12"] == 1
