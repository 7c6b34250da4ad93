import json
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import pytest
import torch

import legged_rl
from legged_rl.deploy import Policy
from legged_rl.errors import UserError
from legged_rl.export.controller import RobotController
from legged_rl.export.graphs import save_graphs
from legged_rl.export.write import write_export
from legged_rl.run.folder import RunFolder
from legged_rl.settings import compose
from legged_rl.task.state import SENSOR_READINGS
from tests.support import TINY, make_learner, place


@pytest.mark.parametrize(
    "overrides",
    [
        *([], ["model.history=1"], ["algo.symmetry=false", "model.actor_history=3"], ["algo=teacher"]),
        *([f"model={cell}", "model.actor_memory.layers=[16,8]"] for cell in ("gru", "lstm")),
        ["model=gru", "algo=teacher", "algo.symmetry=false"],
        ["task=gaits"],
    ],
    ids=" ".join,
)
def test_onnx_matches_the_trainer_for_100_steps_through_a_reset(tmp_path, overrides):
    quiet = ["task.sensor_noise=0", "task.episode_length=1e5", "~task.terminations.collapsed", "task.pushes.speed=0"]
    learner = make_learner(*quiet, "algo.rollout_steps=100", "num_envs=3", *overrides)
    env, agent, rollout = learner.env, learner.agent, learner.rollout
    agent.actor.normaliser.mean.fill_(5)
    agent.actor.normaliser.var.fill_(4)
    agent.actor.policy[-1].weight.data *= 5
    controller = RobotController(compose(), env.task, agent.actor, env.schedules.bin_weights)
    save_graphs(controller, tmp_path)
    session = onnxruntime.InferenceSession(tmp_path / "policy.onnx")
    state, targets = np.zeros((3, controller.state_size), np.float32), []
    for step in range(100):
        readings = env.sensors.readings() | {
            name: own.function(env.sensors) for name, own in env.task.actor_group.given.items()
        }
        target, state = session.run(None, {name: value.numpy() for name, value in readings.items()} | {"state": state})
        agent.act(rollout)
        action = rollout.slot()["action_mean"]
        np.testing.assert_allclose(target, env.robot.default_joint_pos + 0.35 * action, atol=1e-5, rtol=0)
        targets.append(target)
        if step == 39:
            place(env.sim, env.robot, torch.arange(3) == 0, quat=(0, 1, 0, 0))
        env.step(action, rollout.slot())
        rollout.advance()
        state[~rollout["valid"][-1].numpy()] = 0
    assert not rollout["valid"][40, 0]
    assert np.std(targets, axis=0).min() > 1e-4


def test_the_folder_follows_the_format(trained_run):
    folder = trained_run / "export"
    manifest = json.loads((folder / "policy.json").read_text())
    assert [manifest[key] for key in ("format_version", "robot", "task", "control_dt", "deployable")] == [
        1,
        "go1",
        "flat",
        0.02,
        True,
    ]
    assert manifest["default_joint_pos"] == [0.0, 0.9, -1.8] * 4
    assert manifest["torque_limit"] == [23.7, 23.7, 35.55] * 4
    assert [(command["name"], command["unit"]) for command in manifest["commands"]] == [
        ("vx", "m/s"),
        ("vy", "m/s"),
        ("yaw_rate", "rad/s"),
    ]
    assert manifest["provenance"].keys() >= {"command", "seed", "commit", "steps", "training_seconds", "hardware"}
    assert manifest["provenance"]["steps"] == 4 * 8 * 8

    onnx.checker.check_model(folder / "policy.onnx", full_check=True)
    session = onnxruntime.InferenceSession(folder / "policy.onnx")
    assert {port.name: port.shape for port in session.get_inputs()} == {
        name: ["batch", *shape] for name, shape in manifest["inputs"].items()
    }
    assert {port.name: port.shape for port in session.get_outputs()} == {
        "joint_target": ["batch", 12],
        "next_state": ["batch", manifest["state_size"]],
    }
    for name in ("policy.onnx", "policy.pt"):
        assert str(Path(legged_rl.__file__).parent).encode() not in (folder / name).read_bytes()


@pytest.mark.slow
def test_an_export_that_differs_from_the_trainer_is_not_written(trained_run, tmp_path, monkeypatch):
    forward = RobotController.forward

    def forgetful(self, *inputs):
        target, state = forward(self, *inputs)
        return target, state * 0

    monkeypatch.setattr(RobotController, "forward", forgetful)
    run = RunFolder(trained_run)
    with pytest.raises(UserError, match="differs from the trainer"):
        write_export(run.config(), run.load_checkpoint(), tmp_path / "export")
    assert not (tmp_path / "export").exists()


@pytest.mark.slow
def test_a_policy_that_feeds_its_last_action_back_strongly_is_exported(tmp_path):
    """Its actions are chaotic, so two copies that round differently part within a second."""
    settings = [*TINY, "sim=mujoco", "model.actor=[]", "algo.symmetry=false", "task.terminations={}"]
    learner = make_learner(*settings)
    columns = learner.env.task.actor_group.slices["last_action"]
    weight = learner.agent.actor.policy[-1].weight.data.mul_(0.1)
    weight[:, columns] = 1.7 * torch.linalg.qr(torch.randn(12, 12))[0]
    write_export(compose(settings), learner.state_dict() | {"provenance": {}}, tmp_path / "export")
    assert Policy(tmp_path / "export").manifest["deployable"]


def test_the_runtime_replays_the_sequence_with_numpy_and_onnxruntime_alone(trained_run):
    program = """
import json, sys
import numpy, onnxruntime
before = set(sys.modules)
from legged_rl.deploy import Policy
policy = Policy(sys.argv[1])
steps = json.loads((policy.folder / "sequence.json").read_text())
print(len(steps), max(abs(step.pop("joint_target") - policy(**step)).max() for step in steps))
print(*{name.split(".")[0] for name in set(sys.modules) - before} - sys.stdlib_module_names - {"numpy", "onnxruntime"})
"""
    command = [sys.executable, "-c", program, trained_run / "export"]
    steps, difference, *imported = subprocess.run(command, capture_output=True, text=True, check=True).stdout.split()
    assert (steps, imported) == ("50", ["legged_rl"])
    assert float(difference) < 1e-6


def test_the_runtime_leaves_no_device_id_or_events_for_onnxruntime_to_upload(trained_run, tmp_path):
    program = "import sys; from legged_rl.deploy import Policy; Policy(sys.argv[1])"
    bare = {"PYTHONPATH": os.pathsep.join(sys.path), "HOME": str(tmp_path)}
    subprocess.run([sys.executable, "-c", program, trained_run / "export"], env=bare, check=True)
    assert not list(tmp_path.rglob("*"))


def test_the_runtime_bounds_targets_and_refuses_bad_readings(trained_run):
    policy = Policy(trained_run / "export")
    good = {name: np.zeros(policy.manifest["inputs"][name]) for name in SENSOR_READINGS}
    first = policy(**good)
    for bad, message in [
        ({"joint_pos": np.zeros(11)}, "joint_pos must have shape"),
        ({"command": [np.nan] * 3}, "command is not finite"),
        ({"depth": 0}, "this policy takes"),
    ]:
        with pytest.raises(UserError, match=message):
            policy(**good | bad)
    low, high = np.float32([[-1.047, -0.663, -2.721] * 4, [1.047, 2.966, -0.837] * 4])
    wild = policy(**{name: value + 1e6 for name, value in good.items()})
    assert ((low <= wild) & (wild <= high)).all()
    with pytest.raises(UserError, match="from 1 to 2 robots"):
        policy(**{name: np.stack([value] * 2) for name, value in good.items()})
    policy.reset()
    np.testing.assert_array_equal(policy(**good), first)


def test_a_file_in_place_of_the_folder_is_refused(trained_run):
    with pytest.raises(UserError, match="is not an export folder"):
        Policy(trained_run / "config.yaml")
