"""Verifying that an export gives the same outputs as the trainer."""

import io
import math
import warnings
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch

from legged_rl.deploy.runtime import Policy
from legged_rl.learn import Env
from legged_rl.learn.networks import actor_fields, run_actor
from legged_rl.models.controller import ACTION_COLUMN, Controller
from legged_rl.rollout import Rollout


@dataclass(frozen=True)
class Step:
    readings: dict[str, np.ndarray]
    first: np.ndarray  # [env]: whether an episode begins with these readings
    target: np.ndarray  # what the trainer made of them
    kept_action: np.ndarray
    counts: np.ndarray  # [env]: whether the trainer acted on that. It does not after an episode's end, or a bad number


@torch.no_grad()
def record_trainer(env: Env, controller: Controller, steps: int) -> list[Step]:
    """The trainer's own path, through the env and the rollout's history and state, without exploration."""
    actor = controller.actor
    rollout = Rollout(env.schema | actor_fields(actor, "observation", "actor_state"), steps, env.num_envs)
    env.reset(rollout.start())
    first, record = np.ones(env.num_envs, dtype=bool), []
    while not rollout.full:
        action = run_actor(actor, rollout, "observation", "actor_state", env.images).mode
        images = [rollout.latest(name) for name in env.images]
        readings = controller.read(env, rollout.latest("observation")[:, -1], images)
        arrays = {name: value.nan_to_num(0, 0, 0).numpy() for name, value in readings.items()}
        env.step(action, rollout.slot())
        rollout.advance()
        target, kept = controller.convert(action, readings).numpy(), controller.kept_action(action).numpy()
        record.append(Step(arrays, first, target, kept, rollout["valid"][-1].numpy()))
        first = ~record[-1].counts
    return record


def largest_difference(folder: Path, record: list[Step]) -> float:
    """The largest difference between the trainer's targets and those of the ONNX and TorchScript files.

    It is NaN if any target is not a number, or no step counts. Each file's last action is compared too, and then
    replaced by the trainer's. The recorded robot does not respond to a file's actions, so a policy that feeds them back
    strongly would amplify its rounding errors.
    """
    policy = Policy(folder)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # TorchScript is deprecated
        script = torch.jit.load(io.BytesIO((folder / "policy.pt").read_bytes()))
    state = torch.zeros(len(record[0].first), policy.manifest["state_size"])
    differences = []
    for step in record:
        policy.reset(step.first)
        state[step.first] = 0
        readings = map(torch.from_numpy, step.readings.values())
        with torch.no_grad():
            target, state = script(*readings, state) if state.numel() else (script(*readings), state)
        differences += [
            (output - step.target)[step.counts].ravel() for output in (policy(**step.readings), target.numpy())
        ]
        if width := step.kept_action.shape[1]:
            assert policy.state is not None
            for kept in (array[:, ACTION_COLUMN : ACTION_COLUMN + width] for array in (policy.state, state.numpy())):
                differences.append((kept - step.kept_action)[step.counts].ravel())
                kept[:] = step.kept_action
    counted = np.abs(np.concatenate(differences))
    return float(counted.max()) if len(counted) else math.nan
