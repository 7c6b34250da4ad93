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

SHARE = 0.01


def spoilt(values: Tensor) -> Tensor:
    """Each of the three places gets a third of the share."""
    hit = torch.rand(len(values), *[1] * (values.ndim - 1), device=values.device) < SHARE / 3
    return values.masked_fill(hit, torch.nan)


def spoilt_env(config: Config) -> LocomotionEnv:
    env: Any = make_env(config)
    push, reward, term = env.sim.push, env._rewards[0], env.observer.terms["joint_vel"]
    env.sim.push = lambda velocity: push(spoilt(velocity))
    env._rewards[0] = lambda state: spoilt(reward(state))
    env.observer.terms["joint_vel"] = term._replace(function=lambda state: spoilt(term.function(state)))
    return env


def train_with_nan(settings: Sequence[str]) -> int:
    with patch("legged_rl.verbs.train.make_env", spoilt_env):
        return main(["train", *settings])


if __name__ == "__main__":
    sys.exit(train_with_nan(sys.argv[1:]))
