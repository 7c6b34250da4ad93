"""Holding an export to what the trainer does."""

import io
import warnings
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch

from legged_rl.deploy.controller import READINGS
from legged_rl.deploy.runtime import Policy
from legged_rl.env import LocomotionEnv
from legged_rl.learn.ppo import PPO
from legged_rl.rollout import Rollout

TOLERANCE = 1e-4  # rad


@dataclass(frozen=True)
class Step:
    readings: dict[str, np.ndarray]
    first: np.ndarray  # [env]: whether an episode begins with these readings
    target: np.ndarray  # what the trainer made of them


def record_trainer(env: LocomotionEnv, ppo: PPO, steps: int) -> list[Step]:
    """The trainer's own path, through the env and the rollout's history, without exploration."""
    rollout = Rollout(ppo.schema, steps, env.num_envs)
    env.reset(rollout.start())
    first, record = np.ones(env.num_envs, dtype=bool), []
    while not rollout.full:
        ppo.act(rollout)
        action = rollout.slot()["action_mean"]
        readings = {name: getattr(env.sensors, name).numpy().copy() for name in READINGS}
        record.append(Step(readings, first, env.control.target(env.control.limit(action)).numpy()))
        env.step(action, rollout.slot())
        rollout.advance()
        first = ~rollout["valid"][-1].numpy()
    return record


def largest_difference(folder: Path, record: list[Step]) -> float:
    """Between the trainer's targets and those of both of the folder's files. NaN if any is not a number."""
    policy = Policy(folder)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # TorchScript is deprecated
        script = torch.jit.load(io.BytesIO((folder / "policy.pt").read_bytes()))
    state = torch.zeros(len(record[0].first), policy.manifest["state_size"])
    differences = []
    for step in record:
        policy.reset(step.first)
        state[step.first] = 0
        with torch.no_grad():
            target, state = script(*map(torch.from_numpy, step.readings.values()), state)
        differences += [policy(**step.readings) - step.target, target.numpy() - step.target]
    return float(np.abs(differences).max())
