"""Termination terms. Each returns a bool [env]: whether the robot has fallen."""

import math
from collections.abc import Sequence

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


@TERMINATIONS
def contact(state: State, bodies: Sequence[str], force: float = 1.0) -> Tensor:
    """The ground presses on any of these bodies with more than `force` N."""
    return (state.contact_force(bodies).norm(dim=-1) > force * state.robot.scale.mass).any(1)


@TERMINATIONS
def base_contact(state: State, force: float = 1.0) -> Tensor:
    """As `contact`, for the base, whatever its name is."""
    return contact(state, [state.robot.base], force)
