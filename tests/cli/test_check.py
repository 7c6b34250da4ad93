"""Users' robots, from their files to their scores."""

import json
import shutil
from dataclasses import replace

import numpy as np
import pytest
import torch
import yaml
from PIL import Image

from legged_rl.cli import main
from legged_rl.deploy import Policy
from legged_rl.env import make_env
from legged_rl.errors import UserError
from legged_rl.evaluate.examine import examine
from legged_rl.evaluate.suite import nominal_tracking, suite_robot
from legged_rl.robot.model import load_robot
from legged_rl.settings import compose, load_config
from legged_rl.settings.schema import EvalConfig
from legged_rl.sim.factory import make_simulator
from legged_rl.sim.protocol import Dynamics
from legged_rl.terrain import Terrain
from tests.robots import dog, hexapod, mjcf_scene, saved
from tests.support import QUIET, TINY, Driver, close, make_learner


def robot_file(folder, text):
    return saved(folder, examine(saved(folder, text)).text, "robot.yaml")


@pytest.mark.slow
def test_six_legs_go_through_check_train_export_and_eval_after_their_files_are_gone(brief_suite, tmp_path, capsys):
    home, run, export = tmp_path / "my files", tmp_path / "run", tmp_path / "export"
    assert main(["check", str(saved(home, hexapod())), f"out={home}"]) == 0
    assert "It stands" in capsys.readouterr().out
    assert main(["train", *TINY, "iterations=2", f"robot={home / 'robot.yaml'}", f"out={run}"]) == 0
    assert (np.asarray(Image.open(home / "robot.png")).max(-1) < 100).mean() > 0.001  # its dark rods
    shutil.rmtree(home)
    assert main(["train", f"resume={run}", "iterations=3"]) == 0
    assert main(["export", str(run), f"out={export}"]) == 0
    shutil.rmtree(run)
    assert main(["eval", str(export)]) == 0
    results = json.loads((export / "eval.json").read_text())
    assert (results["verdict"]["outcome"], len(results["gait"]["swing_heights"])) == ("stands still", 6)


@pytest.mark.slow
def test_check_exits_0_despite_problems_and_without_opengl_and_overwrites_nothing(tmp_path, capsys, monkeypatch):
    monkeypatch.setenv("MUJOCO_GL", "disable")
    command = ["check", str(saved(tmp_path, dog(effort=1))), f"out={tmp_path}", "feet=[*_foot]"]
    assert main(command) == 0
    printed = capsys.readouterr().out
    assert "Motors too weak" in printed and "apt-get install libegl1" in printed
    (tmp_path / "robot.yaml").write_text("my edits")
    assert main(command) == 2
    assert (tmp_path / "robot.yaml").read_text() == "my edits"


@pytest.mark.slow
def test_shuffled_joints_with_their_own_gains_agree_by_name(tmp_path):
    """Neither order of the legs is its own inverse, and the YAML lists the joints in a third."""
    path = robot_file(tmp_path, dog(legs=["FL", "RR", "FR", "RL"], flipped=["RR"]))
    values = yaml.safe_load(path.read_text(encoding="utf-8"))
    kp = {name: 20.0 + index for index, name in enumerate(sorted(values["default_joint_pos"], reverse=True))}
    path.write_text(yaml.safe_dump(values | {"kp": kp}))
    run = tmp_path / "run"
    assert main(["train", *TINY, "iterations=1", f"robot={path}", f"out={run}"]) == 0
    policy = Policy(run / "export")
    names = policy.manifest["joint_names"]
    assert names[::3] == ["FL_roll", "RR_roll", "FR_roll", "RL_roll"]
    assert dict(zip(names, policy.manifest["kp"], strict=True)) == kp
    assert dict(zip(names, policy.manifest["default_joint_pos"], strict=True)) == values["default_joint_pos"]

    driver = Driver(f"robot={path}", *QUIET, "num_envs=12", "sim.gravity=[0,0,0]", "sim.dt=0.02", "robot.armature=1e3")
    driver.step(torch.eye(12))  # each env moves one target, and the joint is too heavy to follow
    close(
        driver.env.state.joint_torque,
        torch.diag(torch.tensor([kp[name] for name in names])) * values["action_scale"],
        0.01,
    )
    assert driver.seen("joint_vel").argmax(1).tolist() == list(range(12))

    before = nominal_tracking(policy, EvalConfig())
    other = examine(saved(tmp_path, dog(legs=["RR", "RL", "FL", "FR"], flipped=["RR"])))
    saved(run, other.text, "export/robot.yaml")
    robot = suite_robot(policy)
    assert dict(zip(robot.joint_names, robot.kp.tolist(), strict=True)) == kp
    assert nominal_tracking(policy, EvalConfig()) == pytest.approx(before, abs=0.01)


@pytest.mark.slow
@pytest.mark.parametrize("task", ["flat", "gaits", "sprint", "vision"])
def test_every_task_runs_six_legs(task, tmp_path):
    learner = make_learner(f"robot={robot_file(tmp_path, hexapod())}", f"task={task}")
    metrics = learner.iterate()
    assert (learner.env.action_size, metrics["divergences"], metrics["skipped_updates"]) == (18, 0, 0)
    assert metrics["reward"] > 0


@pytest.mark.slow
def test_a_lopsided_robot_trains_without_symmetry(tmp_path, capsys):
    path = robot_file(tmp_path, dog(legs=["FR", "FL", "RL"]))
    assert main(["train", *TINY, "iterations=1", f"robot={path}", f"out={tmp_path / 'run'}"]) == 0
    assert "without symmetry" in capsys.readouterr().out
    assert not load_config(tmp_path / "run/config.yaml").algo.symmetry


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("<worldbody>", '<include file="other.xml"/><worldbody>', "not <include>"),
        ('<freejoint name="root" />', "", "one body with a free joint"),
        ('<body name="FR_hip"', '<body gravcomp="1" name="FR_hip"', "gravcomp, which sim=native does not model"),
        ("</worldbody>", "", "cannot be read"),
        ('"radian"', '"degree"', 'needs angle="radian"'),
        ("feet: [FR_foot,", "feet: ['*_toe',", "unknown body '\\*_toe'"),
        ("feet: [FR_foot,", "feet: [FR_hip,", "'FR_hip' has no collision shape"),
    ],
)
def test_a_bad_edit_is_named(old, new, cause, tmp_path):
    path = saved(tmp_path, robot_file(tmp_path, dog()).read_text(encoding="utf-8").replace(old, new), "robot.yaml")
    with pytest.raises(UserError, match=cause):
        make_env(compose([f"robot={path}", "num_envs=2"]))


@pytest.mark.slow
@pytest.mark.parametrize("other", ["native", pytest.param("genesis", marks=pytest.mark.genesis)])
@pytest.mark.parametrize("kind", ["urdf", "mjcf"])
def test_each_engine_moves_an_imported_robot_as_mujoco_does(kind, other, tmp_path):
    robot = load_robot(examine(saved(tmp_path, hexapod()) if kind == "urdf" else mjcf_scene(tmp_path)).config)
    target = robot.default_joint_pos + 0.06 * torch.rand(len(robot.kp))
    ends = []
    for engine in ("mujoco", other):
        physics = compose([f"sim={engine}", "sim.dt=0.005", "sim.collisions=all"]).sim
        sim, limit = make_simulator(physics, robot, Terrain(), 2, "cpu"), robot.torque_limit.repeat(2, 1)
        nominal = Dynamics.nominal(robot, 2)  # stiffer, since a robot that slowly topples would magnify any difference
        sim.set_dynamics(torch.ones(2, dtype=torch.bool), replace(nominal, kp=2 * nominal.kp, kd=2 * nominal.kd))
        assert not sim.step(target.expand(300, 2, -1), -limit, limit).any()
        ends.append(sim.read())
    close(ends[1].joint_pos, ends[0].joint_pos, 0.03)
    close(ends[1].base_pos, ends[0].base_pos, 0.01)
    close(ends[1].foot_force[..., 2].sum(1), 9.81 * robot.mass, 0.5 * robot.mass)
