"""Termination terms. Each returns a bool [env]: whether the robot has fallen."""

import math

from torch import Tensor

from legged_rl.task.state import State
from legged_rl.task.terms import Registry

TERMINATIONS = Registry("termination", boolean=True)


@TERMINATIONS
def tilted(state: State, angle: float) -> Tensor:
    return state.projected_gravity[:, 2] > -math.cos(angle)


@TERMINATIONS
def collapsed(state: State, fraction: float) -> Tensor:
    """The base is below this fraction of its standing height."""
    return state.base_height < fraction * state.robot.height
