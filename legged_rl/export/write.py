"""Writing the export folder from a checkpoint."""

import json
from contextlib import suppress
from dataclasses import replace
from itertools import count
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import torch

from legged_rl.deploy.preflight import ANSWERS
from legged_rl.deploy.runtime import FORMAT_VERSION, Policy
from legged_rl.env import make_env
from legged_rl.errors import UserError
from legged_rl.export.bundle import write_bundle
from legged_rl.export.controller import RobotController
from legged_rl.export.graphs import save_graphs, stamp
from legged_rl.export.lookup import exported_robot
from legged_rl.export.verify import Step, largest_difference, record_trainer
from legged_rl.learn import Env
from legged_rl.learn.networks import load_weights, make_actor
from legged_rl.models.controller import Controller
from legged_rl.run.atomic import replacing_folder, write_json
from legged_rl.run.provenance import provenance_of
from legged_rl.settings.schema import AnyConfig, Config, GymConfig, RobotConfig, user_function
from legged_rl.task.description import Task

FILES = ("policy.onnx", "policy.pt", "policy.json", "sequence.json", "robot.yaml", "deploy.pyz")
CHECK_STEPS = 100
EPISODE_STEPS = 60  # so that the check sees every robot reset
SEQUENCE_STEPS = 50


def write_export(
    config: AnyConfig,
    checkpoint: dict[str, Any],
    folder: Path,
    chosen_as: str = "latest",
    earlier: Path | None = None,
) -> None:
    """The folder is replaced whole, and only if the export gives the trainer's outputs. It needs no GPU.

    It takes the verdict of an `earlier` export that has the same weights and robot.
    """
    entries = {"checkpoint": chosen_as, "provenance": provenance_of(config, checkpoint), "verdict": None}
    with torch.random.fork_rng(devices=[]), replacing_folder(folder, FILES) as draft:
        torch.default_generator.manual_seed(0)
        env, controller = _trial_env(config, checkpoint), load_controller(config, checkpoint)
        write_policy(controller, config.task.name, entries, draft)
        record = _verified(env, controller, draft)
        policy = Policy(draft)
        (draft / "sequence.json").write_text(json.dumps(_sequence(policy, controller.output, record)) + "\n")
        if policy.manifest.get("hardware"):
            write_bundle(draft)
        with suppress(UserError, OSError):  # it may be missing or damaged
            if earlier and (verdict := (old := Policy(earlier)).verdict) and _robot_of(old) == _robot_of(policy):
                record_verdict(old, verdict, draft)


def _robot_of(policy: Policy) -> RobotConfig | None:
    return exported_robot(policy) if policy.has_robot else None


def record_verdict(policy: Policy, verdict: dict[str, Any], folder: Path | None = None) -> None:
    """Writes the verdict into the manifest in `folder`, or else the policy's own, if that has the policy's weights.

    It replaces one from another seed only if it is no better, so that trying seeds cannot clear a policy.
    """
    current, weights = Policy(folder or policy.folder), policy.manifest.get("weights_id")
    if current.manifest.get("weights_id") != weights:
        return
    old, ranks = current.verdict or {}, dict[Any, int](zip(ANSWERS, count()))
    if old.get("seed") == verdict.get("seed") or ranks.get(verdict.get("answer"), 0) >= ranks.get(old.get("answer"), 0):
        write_json(current.folder / "policy.json", current.manifest | {"verdict": verdict | {"weights_id": weights}})


def try_export(config: Config, checkpoint: dict[str, Any]) -> None:
    """Tries an export before training, if the actor reads a user's term, so that a bad one does not cost a run."""
    if not (functions := [path for term in config.observations().actor.items() if (path := user_function(*term))]):
        return
    env, controller = _trial_env(config, checkpoint), load_controller(config, checkpoint)
    with TemporaryDirectory() as scratch:
        try:
            write_policy(controller, config.task.name, {}, Path(scratch))
            _verified(env, controller, Path(scratch))
        except Exception as error:  # the exporters and the runtime have many kinds
            raise UserError(
                f"{', '.join(functions)} cannot be exported: {str(error).strip().splitlines()[0][:200]}. "
                "An actor's term may use only torch operations that ONNX has, and may not branch on values, draw "
                "random numbers or remember without @remembers"
            ) from error


def _verified(env: Env, controller: Controller, folder: Path) -> list[Step]:
    record = record_trainer(env, controller, CHECK_STEPS)
    if not (difference := largest_difference(folder, record)) <= controller.tolerance:
        raise UserError(f"the export differs from the trainer by {difference:.2g}, so it was not written")
    return record


def _trial_env(config: AnyConfig, checkpoint: dict[str, Any]) -> Env:
    env = make_env(config.for_export_check(EPISODE_STEPS))
    env.adopt_curriculum(checkpoint["env"])
    return env


def load_controller(config: AnyConfig, checkpoint: dict[str, Any], name: str = "actor") -> Controller:
    """Builds the controller around the checkpoint's actor of that name, on the CPU in float32."""
    algo = replace(config.algo, precision="float32")
    controller: Controller
    if isinstance(config, GymConfig):
        from legged_rl.env.gym.controller import GymController

        env = make_env(config.miniature())
        controller = GymController(config, env, make_actor(env, config.model, algo))
    else:
        task, opened = Task(config), checkpoint["env"]["schedules"]["bin_weights"].cpu()
        opened = opened if len(opened) == task.num_bins else task.commands.grid.weights_at_start
        controller = RobotController(config, task, make_actor(task, config.model, algo), opened)
    load_weights(controller.actor, checkpoint["model"], name)
    return controller


def write_policy(controller: Controller, task: str, entries: dict[str, Any], folder: Path) -> None:
    """The files that the runtime and the suite read, unchecked. `entries` go into the manifest."""
    save_graphs(controller, folder)
    for name, text in controller.files().items():
        (folder / name).write_text(text, encoding="utf-8")
    entries = entries | {"weights_id": stamp(folder / "policy.onnx")}
    manifest = {"format_version": FORMAT_VERSION, "task": task, **controller.describe()}
    shapes = {"state_size": controller.state_size, "inputs": controller.inputs}
    write_json(folder / "policy.json", manifest | shapes | entries)


def _sequence(policy: Policy, output: str, record: list[Step]) -> list[dict[str, Any]]:
    """One env's inputs and outputs from a zero state, against which a port can be checked."""
    inputs = [{name: value[0] for name, value in step.readings.items()} for step in record if step.counts[0]]
    steps = [readings | {output: policy(**readings)} for readings in inputs[:SEQUENCE_STEPS]]
    # By way of text, so that a float32 is written with no more digits than it has.
    return [
        {name: np.asarray(value).astype(str).astype(float).tolist() for name, value in step.items()} for step in steps
    ]
