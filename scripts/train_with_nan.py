"""`legged-rl train`, with NaN put into 1% of the envs on every step: into the physics, a reward or an observation.

python scripts/train_with_nan.py seed=3 out=runs/nan
"""

import sys
from collections.abc import Sequence
from dataclasses import replace
from typing import Any
from unittest.mock import patch

import torch
from torch import Tensor

from legged_rl.cli import main
from legged_rl.env import LocomotionEnv, make_env
from legged_rl.settings.schema import Config
from legged_rl.task.description import Task
from legged_rl.task.terms import Term

SHARE = 0.01


def spoilt(values: Tensor, angle: Tensor) -> Tensor:
    """Each of the three places gets a third of the share. A joint's last digits pick the envs, as a kernel can."""
    hit = (1000 * angle).remainder(1) < SHARE / 3
    return values.masked_fill(hit.view(-1, *[1] * (values.ndim - 1)), torch.nan)


def spoilt_term(term: Term, joint: int) -> Term:
    return replace(term, function=lambda arguments: spoilt(term.function(arguments), arguments[0].joint_pos[:, joint]))


def spoilt_env(task: Task, sim: Any, *ground: Any) -> LocomotionEnv:
    push, observation = sim.push, task.actor_group.terms["joint_vel"]
    sim.push = lambda velocity: push(spoilt(velocity, sim.read().joint_pos[:, 0]))
    task.rewards[0] = spoilt_term(task.rewards[0], 3)
    task.actor_group.terms["joint_vel"] = observation._replace(function=spoilt_term(observation.function, 6))
    return LocomotionEnv(task, sim, *ground)


def only_in_training(config: Config) -> LocomotionEnv:
    with patch("legged_rl.env.LocomotionEnv", spoilt_env):
        return make_env(config)


def train_with_nan(settings: Sequence[str]) -> int:
    with patch("legged_rl.cli.train.make_env", only_in_training):
        return main(["train", *settings])


if __name__ == "__main__":
    sys.exit(train_with_nan(sys.argv[1:]))
