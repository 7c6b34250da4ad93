"""Weights that go to another robot or task keep their meaning."""

import shutil
from dataclasses import replace
from xml.etree import ElementTree

import pytest
import torch
import yaml

from legged_rl.cli import main
from legged_rl.deploy import Policy
from legged_rl.evaluate.examine import examine
from legged_rl.learn.transfer import transfer
from legged_rl.robot.model import load_robot
from legged_rl.run.folder import RunFolder
from legged_rl.settings import compose, to_yaml
from legged_rl.settings.files import data_folder
from tests.robots import dog, saved
from tests.support import TINY, close, make_learner

SMALL = [*TINY, "sim=mujoco", "iterations=1"]
FROZEN = ["algo.learning_rate_range=[1e-12,1e-12]", "algo.regression_rate=1e-12"]


def speeds(state):
    return state.joint_vel


@pytest.fixture(scope="module")
def robots(tmp_path_factory):
    """One robot, with its legs in two orders, of which neither is its own inverse."""
    folder, text = tmp_path_factory.mktemp("robots"), examine(saved(tmp_path_factory.mktemp("urdf"), dog())).text
    other = yaml.safe_load(examine(saved(folder, dog(legs=("RL", "FR", "FL", "RR")))).text)
    other = yaml.safe_load(text) | {"mjcf": other["mjcf"], "feet": ["FR_foot", "RR_foot", "RL_foot", "FL_foot"]}
    return f"robot={saved(folder, text, 'a.yaml')}", f"robot={saved(folder, yaml.safe_dump(other), 'b.yaml')}"


def targets_by_name(folder):
    """For readings that differ from joint to joint and from foot to foot, and are the same by name."""
    policy, targets = Policy(folder / "export"), []
    joints, feet = policy.manifest["joint_names"], policy.manifest["foot_names"]
    for step in range(4):
        readings = {
            name: torch.full(shape, 0.3) for name, shape in policy.manifest["inputs"].items() if name != "state"
        }
        for name in readings.keys() & {"joint_pos", "joint_vel", "foot_height", "foot_contact"}:
            parts = feet if "foot" in name else joints
            readings[name] = torch.tensor([0.05 * (sorted(parts).index(part) - step) for part in parts])
        if "foot_scan" in readings:
            readings["foot_scan"] = torch.cat([readings["foot_height"] * (0.1 * point) for point in range(12)])
        targets.append(policy(**readings)[[joints.index(name) for name in sorted(joints)]].tolist())
    return torch.tensor(targets)


@pytest.mark.slow
@pytest.mark.parametrize("kind", [["algo=teacher"], ["model=gru"], ["algo=rma"]], ids=str)
def test_init_matches_joints_and_feet_by_name(kind, robots, tmp_path, monkeypatch):
    old, new = tmp_path / "old", tmp_path / "new"
    assert main(["train", *SMALL, *kind, robots[0], f"out={old}"]) == 0
    monkeypatch.setattr("legged_rl.learn.agent.Agent.update_normalisers", lambda *_: None)
    assert main(["train", *SMALL, *kind, *FROZEN, robots[1], f"init={old}", f"out={new}"]) == 0
    assert Policy(new / "export").manifest["joint_names"][0] == "RL_roll"
    close(targets_by_name(new), targets_by_name(old))


@pytest.mark.slow
def test_a_checkpoint_that_does_not_record_its_terms_is_matched_by_name_too(tmp_path, monkeypatch):
    """The shipped teacher also reads rings of points around each foot."""
    teacher, go1 = shutil.copytree(data_folder("policies") / "go1_rough/teacher", tmp_path / "teacher"), compose().robot
    run = RunFolder(teacher)
    run.checkpoints.save(run.load_checkpoint() | {"layout": {}})
    model = ElementTree.fromstring(load_robot(go1).mjcf)
    trunk = model.find("worldbody/body")
    trunk.insert(len(trunk) - 4, trunk[-1])  # the last leg becomes the first
    del trunk[-1]
    mjcf = ElementTree.tostring(model, "unicode")
    other = replace(go1, quadruped=None, mjcf=mjcf, feet=["FR_foot", "RR_foot", "RL_foot", "FL_foot"])
    words = [word for word in SMALL if not word.startswith("model.")] + ["task=rough", "terrain=flat", "algo=teacher"]
    monkeypatch.setattr("legged_rl.learn.agent.Agent.update_normalisers", lambda *_: None)
    for name, robot in (("same", "go1"), ("other", saved(tmp_path, to_yaml(other), "robot.yaml"))):
        assert main(["train", *words, *FROZEN, f"robot={robot}", f"init={teacher}", f"out={tmp_path / name}"]) == 0
    assert Policy(tmp_path / "other/export").manifest["joint_names"][0] == "RL_hip_joint"
    close(targets_by_name(tmp_path / "other"), targets_by_name(tmp_path / "same"), 1e-4)


@pytest.mark.slow
def test_distill_matches_the_teachers_joints_and_the_critics_by_name(robots, tmp_path):
    old, new = tmp_path / "old", tmp_path / "new"
    assert main(["train", *SMALL, "algo=teacher", robots[0], f"out={old}"]) == 0
    assert main(["distill", str(old), *SMALL, *FROZEN, robots[1], f"out={new}"]) == 0
    before, after = (RunFolder(run).load_checkpoint()["model"] for run in (old, new))
    joints = [9, 10, 11, *range(9)]
    close(after["teacher.actor.policy.2.weight"], before["actor.policy.2.weight"][joints])
    for now, then in (("teacher.actor.policy", "actor.policy"), ("critic.value", "critic.value")):
        close(after[f"{now}.0.weight"][:, 6:18], before[f"{then}.0.weight"][:, 6:18][:, joints])  # joint_pos


@pytest.mark.slow
def test_joints_or_values_that_cannot_be_matched_are_refused(robots, trained_run, tmp_path, capsys):
    assert main(["train", *SMALL, robots[0], f"init={trained_run}", f"out={tmp_path / 'a'}"]) == 2
    assert "has a joint 'FL_calf_joint' that this one lacks" in capsys.readouterr().err
    term = f"task.observations.critic.speeds.fn={__name__}.speeds"
    assert main(["train", *SMALL, term, robots[0], f"out={tmp_path / 'b'}"]) == 0
    assert main(["train", *SMALL, term, robots[1], f"init={tmp_path / 'b'}", f"out={tmp_path / 'c'}"]) == 2
    assert "observation 'speeds'" in capsys.readouterr().err


def test_after_init_a_new_input_is_normalised_at_once_and_the_old_ones_stay():
    old, new = make_learner(), make_learner("task.observations.actor.base_lin_vel={}")
    state = old.state_dict()
    state["model"]["actor.normaliser.count"] += 10**7
    transfer(new.agent, new.env, state)
    normaliser = new.agent.actor.normaliser
    values = 50 + 5 * torch.randn(500, len(normaliser.mean))
    normaliser.update(values, torch.ones(500, dtype=torch.bool))
    close(normaliser(values)[:, -3:].mean(0), 0, 1e-4)
    close(normaliser(values)[:, -3:].std(0), 1, 0.01)
    close(normaliser.mean[:-3], 0, 0.3)


def test_a_skipped_step_has_no_advantage():
    learner = make_learner()
    learner.collect()
    skipped, valid = learner.rollout["disturbed"], learner.rollout["valid"]
    advantage = learner.ppo.targets()["advantage"]
    assert (skipped & valid).any() and not advantage[skipped].any()
    close(advantage[valid & ~skipped].mean(), 0)
