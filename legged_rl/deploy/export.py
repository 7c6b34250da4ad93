"""Writing the export folder from a checkpoint."""

import json
import shutil
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import torch
from torch import nn

from legged_rl.config import Config
from legged_rl.deploy.controller import Controller
from legged_rl.deploy.runtime import FORMAT_VERSION, Policy
from legged_rl.deploy.verify import TOLERANCE, Step, largest_difference, record_trainer
from legged_rl.env import LocomotionEnv, make_env
from legged_rl.env.state import COMMAND_UNITS
from legged_rl.errors import UserError
from legged_rl.files import replacing, write_json
from legged_rl.learn.ppo import PPO
from legged_rl.robot.model import per_joint
from legged_rl.settings import to_yaml

CHECK_STEPS = 100
EPISODE_STEPS = 60  # so that the check sees every env reset
SEQUENCE_STEPS = 50


def write_export(config: Config, checkpoint: dict[str, Any], folder: Path) -> None:
    """Nothing reaches `folder` unless it gives the trainer's joint targets. Needs no GPU, whatever trained it."""
    provenance = checkpoint["provenance"] | {
        "seed": config.seed,
        "iteration": checkpoint["iteration"],
        "steps": checkpoint["steps"],
        "training_seconds": round(checkpoint["seconds"], 1),
    }
    with torch.random.fork_rng(devices=[]), TemporaryDirectory() as scratch:
        torch.default_generator.manual_seed(0)
        env, ppo = load_for_export(config, checkpoint)
        draft = Path(scratch)
        write_policy(config, env, ppo.actor, provenance, draft)
        record = record_trainer(env, ppo, CHECK_STEPS)
        if not (difference := largest_difference(draft, record)) <= TOLERANCE:
            raise UserError(f"the export differs from the trainer by {difference:.2g} rad, so it was not written")
        (draft / "sequence.json").write_text(json.dumps(_sequence(Policy(draft), record)) + "\n")

        folder.mkdir(parents=True, exist_ok=True)
        for file in draft.iterdir():
            with replacing(folder / file.name) as partial:
                shutil.copyfile(file, partial)


def load_for_export(config: Config, checkpoint: dict[str, Any]) -> tuple[LocomotionEnv, PPO]:
    """A few robots without sensor noise, and the networks on the CPU in float32, whatever they were trained in."""
    task = replace(config.task, sensor_noise=0, episode_length=EPISODE_STEPS * config.task.control_dt)
    env = make_env(replace(config.miniature(), task=task))
    env.commands.grid.weights = checkpoint["env"]["commands"]["weights"].cpu()
    ppo = PPO(env, config.model, replace(config.algo, precision="float32"))
    ppo.load_weights(checkpoint["model"])
    return env, ppo


def write_policy(
    config: Config, env: LocomotionEnv, actor: nn.Module, provenance: dict[str, Any], folder: Path
) -> None:
    """The files that the runtime and the suite read, unchecked."""
    controller = Controller(env, actor)
    controller.save(folder)
    write_json(folder / "policy.json", _manifest(config, provenance, env, controller))
    (folder / "robot.yaml").write_text(to_yaml(config.robot), encoding="utf-8")


def _manifest(config: Config, provenance: dict[str, Any], env: LocomotionEnv, controller: Controller) -> dict[str, Any]:
    names = env.robot.joint_names
    commands = zip(COMMAND_UNITS.items(), env.commands.grid.reach(), strict=True)
    return {
        "format_version": FORMAT_VERSION,
        "robot": config.robot.name,
        "task": config.task.name,
        "control_dt": config.task.control_dt,
        "state_size": controller.input_sizes["state"],
        "joint_names": names,
        **{
            key: per_joint(config.robot, key, names).tolist()
            for key in ("default_joint_pos", "kp", "kd", "torque_limit")
        },
        "commands": [
            {"name": name, "unit": unit, "low": low, "high": high, "default": min(max(0.0, low), high)}
            for (name, unit), (low, high) in commands
        ],
        "inputs": {name: [size] for name, size in controller.input_sizes.items()},
        "deployable": True,  # the env refuses an actor term that a robot cannot sense
        "provenance": provenance,
    }


def _sequence(policy: Policy, record: list[Step]) -> list[dict[str, list[float]]]:
    """One robot's inputs and outputs from a zero state, against which a port can be checked."""
    inputs = [{name: value[0] for name, value in step.readings.items()} for step in record[:SEQUENCE_STEPS]]
    steps = [readings | {"joint_target": policy(**readings)} for readings in inputs]
    return [{name: [float(str(number)) for number in value] for name, value in step.items()} for step in steps]
