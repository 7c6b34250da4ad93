"""`legged-rl train`, with NaN put into 1% of the envs on every step: into the physics, a reward or an observation.

python scripts/train_with_nan.py seed=3 out=runs/nan
"""

import sys
from collections.abc import Sequence
from typing import Any
from unittest.mock import patch

import torch
from torch import Tensor

from legged_rl.cli import main
from legged_rl.config import Config
from legged_rl.env import LocomotionEnv, make_env
from legged_rl.task.description import Task

SHARE = 0.01


def spoilt(values: Tensor, angle: Tensor) -> Tensor:
    """Each of the three places gets a third of the share. A joint's last digits pick the envs, as a kernel can."""
    hit = (1000 * angle).remainder(1) < SHARE / 3
    return values.masked_fill(hit.view(-1, *[1] * (values.ndim - 1)), torch.nan)


def spoilt_env(task: Task, sim: Any, *ground: Any) -> LocomotionEnv:
    push, reward, term = sim.push, task.rewards[0], task.observer.terms["joint_vel"]
    sim.push = lambda velocity: push(spoilt(velocity, sim.read().joint_pos[:, 0]))
    task.rewards[0] = lambda state: spoilt(reward(state), state.joint_pos[:, 3])
    noisy = term._replace(function=lambda state: spoilt(term.function(state), state.joint_pos[:, 6]))
    task.observer.terms["joint_vel"] = noisy
    return LocomotionEnv(task, sim, *ground)


def only_in_training(config: Config) -> LocomotionEnv:
    with patch("legged_rl.env.LocomotionEnv", spoilt_env):
        return make_env(config)


def train_with_nan(settings: Sequence[str]) -> int:
    with patch("legged_rl.verbs.train.make_env", only_in_training):
        return main(["train", *settings])


if __name__ == "__main__":
    sys.exit(train_with_nan(sys.argv[1:]))
