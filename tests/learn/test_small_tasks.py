"""Whole runs on small tasks, scored through their exports."""

import json

import pytest

from legged_rl.cli import main
from tests.support import toy

pytestmark = pytest.mark.slow


@pytest.fixture
def score(tmp_path_factory):
    def run(*settings):
        out = tmp_path_factory.mktemp("run")
        assert main(["train", *settings, f"out={out}"]) == 0
        return json.loads((out / "eval.json").read_text())["mean_return"]

    return run


@pytest.mark.long
@pytest.mark.parametrize("batching", ["trajectories", "sequences", "chunks"])
@pytest.mark.parametrize("model", ["gru", "lstm"])
def test_a_memory_recalls_a_cue(score, model, batching):
    short = ["num_envs=64", "algo.rollout_steps=32"]  # as its episodes are, which saves padding
    assert score(*toy("Recall"), *short, "iterations=15", f"model={model}", f"algo.batching={batching}") == 1


def test_one_frame_cannot_recall_a_cue(score):
    assert 0.4 < score(*toy("Recall"), "iterations=30", "task.episodes=500") < 0.6


def test_an_answer_that_is_only_in_an_image_is_found(score):
    assert score(*toy("Spot"), "iterations=15") > 0.95


@pytest.mark.long
def test_curiosity_finds_the_goal_of_mountain_car_sooner(score):
    # Given long enough, random actions find the goal on some seeds too.
    def mean_return(weight):
        settings = ["task=gym", "device=cpu", "task.id=MountainCar-v0", "iterations=40"]
        return sum(score(*settings, f"algo.curiosity.weight={weight}", f"seed={seed}") for seed in range(2)) / 2

    assert mean_return("[0.5,0]") > mean_return("[0]") + 20


@pytest.mark.long
@pytest.mark.parametrize(("name", "goal"), [("CartPole-v1", 475), ("Pendulum-v1", -200)])
def test_the_default_settings_solve_classic_control(score, name, goal):
    assert score("task=gym", "device=cpu", f"task.id={name}") >= goal
