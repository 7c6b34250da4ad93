"""A change means the same under `extends`, in a recipe and on the command line."""

import json

import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st

from legged_rl.cli import main
from legged_rl.errors import UserError
from legged_rl.robot.model import load_robot
from legged_rl.settings import compose


def task_file(folder, **content):
    (folder / "mine.yaml").write_text(yaml.safe_dump({"extends": "flat"} | content, sort_keys=False))
    return f"task={folder / 'mine.yaml'}"


def printed(capsys, *words):
    assert main([*map(str, words), "--cfg", "job"]) == 0
    return yaml.safe_load(capsys.readouterr().out)


@pytest.mark.parametrize("key", ["torque_limit", "joint_friction", "speed_limit"])
def test_a_pattern_that_is_given_again_beats_those_that_came_after_it(key, tmp_path):
    for words in ([f"robot.{key}={{*:10}}"], [task_file(tmp_path, recipe={"all": {f"robot.{key}": {"*": 10}}})]):
        assert getattr(load_robot(compose(words).robot), key).tolist() == [10] * 12


@pytest.mark.slow
@given(st.lists(st.tuples(st.sampled_from(["*", "*_calf_joint", "FR_*", "FR_calf_joint"]), st.integers(1, 40))))
def test_the_last_pattern_that_matches_a_joint_sets_it(changes):
    config = compose([f"robot.torque_limit={{{pattern}:{value}}}" for pattern, value in changes])
    # Every one of these patterns matches the front right calf, and only the first matches the front left hip.
    calf, hip = [35.55, *(value for _, value in changes)], [23.7, *(value for own, value in changes if own == "*")]
    assert load_robot(config.robot).torque_limit[2:4].tolist() == pytest.approx([calf[-1], hip[-1]])


@pytest.mark.parametrize(
    ("key", "value", "holds"),
    [
        ("observations.estimated", {}, lambda task: task.observations.estimated == {}),
        ("observations.actor.joint_vel", None, lambda task: "joint_vel" not in task.observations.actor),
        ("rewards.power.ramp_from", None, lambda task: task.rewards["power"] == {"weight": -0.0035}),
        ("reward_floor", None, lambda task: task.reward_floor is None),
        ("observations.actor.joint_pos.scale", 2, lambda task: list(task.observations.actor)[2] == "joint_pos"),
    ],
)
def test_a_change_is_obeyed_wherever_it_is_made(key, value, holds, tmp_path):
    nested = value
    for part in reversed(key.split(".")):
        nested = {part: nested}
    assert holds(compose([f"task.{key}={json.dumps(value)}"]).task)
    assert holds(compose([task_file(tmp_path, **nested)]).task)
    assert holds(compose([task_file(tmp_path, recipe={"all": {"task": nested}})]).task)


def test_a_student_takes_changes_in_the_same_way(trained_run, capsys):
    config = printed(capsys, "distill", trained_run, "task.observations.estimated={}", "robot.mirror={}")
    assert (config["task"]["observations"]["estimated"], config["robot"]["mirror"]) == ({}, {})
    assert config["teacher"]["observations"]["estimated"]


def test_a_recipe_beats_its_parents_for_one_preset_and_the_hardwares_defaults(tmp_path, capsys):
    task = task_file(tmp_path, extends="rough", recipe={"all": {"iterations": 5, "algo": {"precision": "bfloat16"}}})
    config = printed(capsys, "train", task, "device=cpu")
    assert (config["iterations"], config["algo"]["precision"], config["model"]["actor"]) == (5, "bfloat16", [128, 96])


def test_hydras_other_forms_are_obeyed(monkeypatch):
    monkeypatch.setenv("MY_SEED", "7")
    config = compose(["model.actor.1=5", "++algo.lam=${algo.gamma}", "seed=${oc.env:MY_SEED}", "+model=gru"])
    assert (config.model.actor[1], config.algo.lam, config.seed) == (5, config.algo.gamma, 7)
    assert config.model.actor_memory.cell == "gru"


@pytest.mark.parametrize(
    ("word", "message"),
    [
        ("resume=runs/my run", "resume= is not a setting of a config. It belongs to `legged-rl train`"),
        ("checkpoint=best", "goes with init="),
        ("~task.rewards.alvie", "Did you mean 'task.rewards.alive'"),
        ("task.randomisation={}", "task.randomisation.friction is missing"),
        ("model.actor.5=1", "model.actor must be a list"),
    ],
)
def test_what_cannot_be_obeyed_is_refused(word, message):
    with pytest.raises(UserError, match=message):
        compose([word])


def test_a_recipe_cannot_choose_another_task(tmp_path):
    with pytest.raises(UserError, match="Use extends"):
        compose([task_file(tmp_path, recipe={"all": {"task": "rough"}})])


def test_the_go2s_calves_have_its_own_limits():
    robot = load_robot(compose(["robot=go2"]).robot)
    assert [robot.torque_limit[2], robot.speed_limit[2]] == pytest.approx([45.43, 15.70])
