"""Whatever trains can be exported and scored, and the suite scores the robot and the inputs that were trained."""

import json
import shutil
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pytest
import torch
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from legged_rl.cli import main
from legged_rl.deploy import Policy
from legged_rl.env import make_env, privileged, unchanged
from legged_rl.evaluate.runner import Trial, TrialRunner
from legged_rl.evaluate.suite import suite_robot
from legged_rl.rollout import Rollout
from legged_rl.run.folder import RunFolder
from legged_rl.settings.schema import EvalConfig
from legged_rl.terrain import Terrain
from tests.support import QUIET, TINY

pytestmark = pytest.mark.slow

SMALL = [*TINY, "sim=mujoco", "iterations=1"]


def jerk(state):
    return state.action - state.previous_action


@privileged(unchanged)
def memory_and_truth(state):
    return torch.cat([state.previous_action[:, :2], state.action[:, :2], state.foot_lift, state.base_lin_vel], 1)


def now_and_then(state, wide=False):
    """Not a number on about one step in seventy."""
    value = (torch.sin(1000 * state.joint_pos[:, :1]) + 0.999).sqrt()
    return value if wide else value[:, 0]


def weak(drive, share):
    return share * (drive.kp * drive.errors[..., 0] - drive.kd * drive.speeds.mean(-1))


def own(key, function, **values):
    return [f"task.{key}.{name}={value}" for name, value in {"fn": f"{__name__}.{function}", **values}.items()]


def trained(folder, *words):
    assert main(["train", *SMALL, *words, f"out={folder}"]) == 0
    return Policy(folder / "export")


def height(policy):
    return TrialRunner(policy, suite_robot(policy), EvalConfig(), [Trial()], Terrain()).run(1.0).position[-1, 0, 2]


AWKWARD = {
    "200 Hz": ["task.control_dt=0.005", "sim.dt=0.005"],
    "stiff": ["robot.max_kp=100", "robot.kp=80"],
    "previous action": own("observations.actor.jerk", "jerk"),
    "NaN reward": own("rewards.rare", "now_and_then", weight=1),
    "NaN observation": own("observations.actor.rare", "now_and_then", wide=True),
}


@pytest.mark.parametrize("case", AWKWARD)
def test_a_run_that_trains_is_exported_and_scored(case, tmp_path, brief_suite, few_hardships):
    policy = trained(tmp_path, *AWKWARD[case], "evaluate=true")
    assert policy.manifest["deployable"]
    assert np.isfinite(json.loads((tmp_path / "eval.json").read_text())["tracking"]["nominal"]["planar_error"])
    assert np.isfinite(
        [step["joint_target"] for step in json.loads((policy.folder / "sequence.json").read_text())]
    ).all()


def either(*choices):
    return st.sampled_from([[], *(choice.split() if isinstance(choice, str) else choice for choice in choices)])


RATES = st.builds(
    lambda hertz, steps: [f"task.control_dt={1 / hertz}", f"sim.dt={1 / hertz / steps}"],
    st.sampled_from([30, 40, 50, 60, 200, 333]),
    st.integers(3, 4),
)
SETTINGS = st.tuples(
    RATES,
    either("task=gaits", "task=sprint", "task=velocity", "task=rough terrain.levels=2", "task=vision terrain.levels=2"),
    either("algo=rma", "algo=teacher", "algo.symmetry=false", "algo.curiosity.weight=[1]"),
    either("model=gru", "model=lstm", "model.history=1", "model.actor_history=3", "task.observations.estimated={}"),
    either("robot=go2", AWKWARD["stiff"], "robot.action_scale=3", "robot.feet=[RL_foot,F?_foot,RR_foot]"),
    either("robot.name=mine", "robot.speed_limit=null", "robot.quadruped.calf_length=0.4", "robot.mirror={}"),
    either("task.commands.vx.range=[0,0]", "task.commands.vx.bins=1", "task.action_limit=0.1", "task.ramp=0"),
    either("task.reward_floor=null", "task.terminations={}", "task.scale_to_robot=false", "task.episode_length=0.1"),
    either(*list(AWKWARD.values())[2:], own("observations.actor.both", "memory_and_truth")),
    either(own("actuator", "weak", share=0.8, history=2), "task.torque_speed_curve=true"),
)


@pytest.mark.long
@settings(max_examples=12, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(SETTINGS)
def test_whatever_starts_training_is_exported_and_scored(brief_suite, few_hardships, choices):
    with TemporaryDirectory() as folder:
        status = main(
            ["train", *SMALL, *(word for words in choices for word in words), "evaluate=true", f"out={folder}"]
        )
        written = {path.name for path in Path(folder).iterdir()}
        assert written >= {"export", "eval.json", "report.html"} if status == 0 else (status, written) == (2, set())


@pytest.mark.parametrize(
    "change",
    [
        ["algo=teacher", "robot.feet=[RL_foot,FR_foot,RR_foot,FL_foot]", "robot.quadruped.trunk.mass=8"],
        [*own("observations.actor.both", "memory_and_truth"), *AWKWARD["previous action"], "task=gaits"],
        [*own("actuator", "weak", share=0.7, history=2), "task.observations.actor.foot_contact={}", "robot=go2"],
        ["task=vision", "terrain=flat", "task.camera.latency=[0.04,0.04]", "task.torque_speed_curve=true"],
    ],
    ids=["teacher", "own terms", "actuator", "camera"],
)
def test_the_suite_and_the_env_give_a_policy_the_same_inputs(change, tmp_path, monkeypatch):
    """The env is given the suite's physics and starting pose. Each then steps by itself, under its own copy."""
    physics = ["sim.dt=0.002", "sim.collisions=all", "sim.lagged_feet=false", "task.randomisation.friction=[0.8,0.8]"]
    solver = ["sim.solver_iterations=100", "sim.line_search_iterations=50", "task.terminations={}"]
    policy = trained(tmp_path, *QUIET, *physics, *solver, "model.initial_std=1", *change)
    config = RunFolder(tmp_path).config()
    config.num_envs = 1
    env, twin = make_env(config), Policy(policy.folder)
    rollout = Rollout(env.schema, 20, 1)
    env.reset(rollout.start())
    command = env.state.command
    runner = TrialRunner(policy, suite_robot(policy), EvalConfig(), [Trial(tuple(command[0].tolist()))], Terrain())
    runner.restart()
    env.sim.reset(torch.ones(1, dtype=torch.bool), runner.pose(), torch.zeros(1, 18))
    if env.task.camera:
        env.memory["camera_poses"] = env.task.camera.holding(env.sim.read())
    env.prepare(0.0)

    calls, call = [], Policy.__call__
    monkeypatch.setattr(
        Policy, "__call__", lambda self, **readings: [calls.append(readings), call(self, **readings)][1]
    )
    while not rollout.full:
        runner.step(command, torch.zeros(1, 2))
        readings = env.sensors.readings() | {
            name: own.function(env.sensors) for name, own in env.task.actor_group.given.items()
        }
        if env.task.camera:  # the env's first frame is from before it was placed
            stored = env.task.camera.depth(rollout.latest("depth")[..., 0])
            assert rollout.cursor < env.task.camera.period or np.abs(stored.numpy() - calls[-1]["depth"]).max() < 0.005
            readings["depth"] = calls[-1]["depth"]
        assert readings.keys() == calls[-1].keys()
        for name, value in readings.items():
            np.testing.assert_allclose(value, calls[-1][name], atol=2e-3, err_msg=f"{name}, step {rollout.cursor}")
        target = torch.from_numpy(twin(**readings))
        env.step((target - env.robot.default_joint_pos) / env.robot.action_scale, rollout.slot())
        rollout.advance()


def test_a_changed_go1_is_scored_as_it_was_changed(tmp_path):
    robot = suite_robot(trained(tmp_path, "robot.quadruped.trunk.mass=9.204", "robot.torque_limit=20"))
    assert (robot.mass, robot.torque_limit.tolist()) == (pytest.approx(12.744 + 4), [20] * 12)


def test_the_suites_feet_are_in_the_order_that_was_trained(tmp_path):
    feet = ("RL_foot", "FR_foot", "RR_foot", "FL_foot")
    assert suite_robot(trained(tmp_path, f"robot.feet=[{','.join(feet)}]")).feet == feet


def test_an_actuator_model_is_scored_and_is_never_left_out_in_silence(tmp_path, capsys, monkeypatch):
    policy = trained(tmp_path / "run", *own("actuator", "weak", share=0.0))
    assert height(policy) < 0.1
    monkeypatch.setattr("legged_rl.task.terms.IMPORTED", {})
    assert main(["eval", str(shutil.copytree(policy.folder, tmp_path / "alone"))]) == 2
    assert "Give its run folder" in capsys.readouterr().err
