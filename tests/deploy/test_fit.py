"""Logs of simulated robots in MuJoCo, with noisy sensors, whose figures the fit is not told."""

import csv
import json

import mujoco
import numpy as np
import pytest
import torch

from legged_rl.cli import main
from legged_rl.deploy import Policy
from legged_rl.deploy.fitting.replay import PHYSICS
from legged_rl.deploy.links.go1 import JOINTS
from legged_rl.evaluate.suite import nominal_tracking
from legged_rl.robot.model import load_robot
from legged_rl.settings import load_robot_file
from legged_rl.settings.schema import EvalConfig
from legged_rl.sim.native.candidates import CandidateSimulator
from tests.deploy.bench import POLICIES, RUN, STAND, Bench, stock

HIDDEN = {
    "latency": 0.0233,
    "joint_damping": dict(zip(JOINTS, [0.3, 0.2, 0.25] * 4, strict=True)),
    "joint_friction": dict(zip(JOINTS, [0.5, 0.7, 0.6] * 3 + [0.5, 0.7, 1.2], strict=True)),  # with one stiff knee
    "armature": dict(zip(JOINTS, [0.01, 0.008, 0.02] * 4, strict=True)),
    "motor_strength": dict.fromkeys(JOINTS, 0.85),
}
WALK = [
    (2 + 2 * index, 4 + 2 * index, {"left": own[:2], "right": own[2:]})
    for index, own in enumerate([(0, 1, 0, 0), (1, 0, 0, 0), (0, 0, 1, 0), (-1, -0.6, -0.5, 0)] * 2)
]


def fit(log, out, *settings):
    assert main(["fit", str(log), f"out={out}", *settings]) == 0
    return json.loads((out / "fit.json").read_text())


def assert_recovered(found):
    assert found["latency"] == pytest.approx(HIDDEN["latency"], abs=0.002)
    for key, share in (("joint_damping", 0.15), ("joint_friction", 0.15), ("armature", 0.2), ("motor_strength", 0.05)):
        assert found[key] == pytest.approx(HIDDEN[key], rel=share), key
        assert all(abs(found[key][name] - HIDDEN[key][name]) < 3 * found["errors"][key][name] for name in JOINTS)


def test_a_held_base_with_each_envs_own_joints_moves_as_in_mujoco():
    robot, joints = load_robot(stock("go1")), np.array([[0.005, 0.0], [0.03, 0.4]])  # armature and damping
    sim, target = CandidateSimulator(PHYSICS, robot, 2, fixed=True), robot.default_joint_pos + 0.3
    sim.set_joints(*torch.tensor(joints.T[..., None]).float().expand(2, 2, 12))
    start = torch.cat([torch.tensor([0, 0, 0, 1, 0, 0, 0]), robot.default_joint_pos]).repeat(2, 1)
    sim.reset(torch.ones(2, dtype=torch.bool), start, torch.zeros(2, 18))
    sim.step(target.expand(60, 2, 12), -robot.torque_limit.expand(2, 12), robot.torque_limit.expand(2, 12))
    assert torch.equal(sim.state_dict()["qpos"][:, :7], start[:, :7])

    for env, (armature, damping) in enumerate(joints):
        spec = mujoco.MjSpec.from_string(robot.mjcf)
        spec.delete(spec.joint("root"))
        spec.option.timestep, spec.option.integrator = 0.001, mujoco.mjtIntegrator.mjINT_IMPLICITFAST
        spec.option.disableflags |= mujoco.mjtDisableBit.mjDSBL_CONTACT
        for joint, friction in zip(spec.joints, robot.joint_friction, strict=True):
            joint.armature, joint.damping[0], joint.frictionloss = armature, damping, friction
            spec.add_actuator(target=joint.name, trntype=mujoco.mjtTrn.mjTRN_JOINT).set_to_position(kp=35, kv=0.5)
        data = mujoco.MjData(model := spec.compile())
        data.qpos, data.ctrl = robot.default_joint_pos, target
        mujoco.mj_step(model, data, 60)
        np.testing.assert_allclose(sim.joint_pos()[env], data.qpos, atol=0.001)
    assert (sim.joint_pos()[0] - sim.joint_pos()[1]).abs().min() > 0.01


@pytest.mark.slow
def test_a_hanging_robots_figures_are_recovered_from_the_record_and_from_its_bare_columns(tmp_path, capsys):
    Bench(STAND, RUN, policy="go2_flat", fixed=True, **HIDDEN).drive(18, tmp_path / "log", excite=True)
    found = fit(tmp_path / "log", tmp_path / "a", "robot=go2")
    assert_recovered(found)
    assert (found["base"], found["warnings"], found["rms_after"] < found["rms_before"] / 10) == ("fixed", [], True)
    robot = load_robot(load_robot_file(tmp_path / "a/robot.yaml"))
    assert (robot.latency, robot.joint_friction[-1]) == pytest.approx((found["latency"], 1.2), rel=0.05)
    assert "Measured and simulated joints" in (tmp_path / "a/fit.html").read_text()

    with (tmp_path / "log/record.csv").open() as file:
        rows = [row for row in csv.DictReader(file) if row["mode"] == "exciting"]
    names = [name for name in rows[0] if name.startswith(("time", "pos_", "target_"))]
    lines = [names, *([row[name].replace(".", ",") for name in names] for row in rows)]
    (bare := tmp_path / "<b>.csv").write_text("My log\n\n" + "".join(";".join(line) + "\r\n" for line in lines))
    assert_recovered(fit(bare, tmp_path / "b", "robot=go2", "base=fixed", "kp=20", "kd=0.5"))
    assert "<b>" not in (tmp_path / "b/fit.html").read_text()

    capsys.readouterr()
    assert main(["fit", str(bare), "robot=go2", f"out={tmp_path / 'c'}"]) == 2
    assert "base=fixed" in capsys.readouterr().err and not (tmp_path / "c").exists()


@pytest.mark.long
def test_a_walking_robots_figures_are_recovered(tmp_path):
    """A walk overstates the hips' armature: by 16% with go1_rough, and by up to 21% with go1_flat."""
    Bench(STAND, RUN, *WALK, policy="go1_rough", **HIDDEN).drive(18, tmp_path / "log")
    found = fit(tmp_path / "log/record.csv", tmp_path / "out", "robot=go1")
    assert_recovered(found)
    assert (found["base"], found["rms_after"] < found["rms_before"] / 2) == ("free", True)


@pytest.mark.long
def test_record_fit_and_fine_tune_cuts_the_error_on_a_late_and_weak_robot(tmp_path):
    bench = Bench(STAND, RUN, fixed=True, latency=0.04, motor_strength=0.75)
    bench.drive(10, tmp_path / "log", excite=True)
    fit(tmp_path / "log", tmp_path / "fitted", "robot=go1")
    settings = [f"robot={tmp_path / 'fitted/robot.yaml'}", "device=cpu", "evaluate=false", f"out={tmp_path / 'run'}"]
    assert main(["train", "init=go1_flat", "iterations=700", "task.pushes.speed=3", "seed=3", *settings]) == 0
    config = EvalConfig(robot=bench.description)
    before, after = (nominal_tracking(Policy(own), config) for own in (POLICIES / "go1_flat", tmp_path / "run/export"))
    assert after["planar_error"] < min(0.045, 0.7 * before["planar_error"]) and after["yaw_error"] < before["yaw_error"]


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ([], "fit needs the robot"),
        (["robot=go3"], "Did you mean"),
        (["robot=go1", "bse=fixed"], "Did you mean 'base'"),
        (["robot=go1", "kp=-1"], "kp must be above 0"),
        (["robot=go1", "kd=stiff"], "must be a number"),
        (["robot=go1", "kp=60"], "own kp_ columns, which disagree"),
        (["robot=go1", "out=/"], "is not empty"),
        (["robot=go1"], "too little motion"),
    ],
)
def test_a_mistake_exits_2_and_writes_nothing(settings, cause, tmp_path, monkeypatch, capsys):
    Bench(STAND).drive(0.3, tmp_path / "log")
    monkeypatch.chdir(tmp_path)
    assert main(["fit", "log/record.csv", *settings]) == 2
    assert cause in capsys.readouterr().err and [path.name for path in tmp_path.iterdir()] == ["log"]
