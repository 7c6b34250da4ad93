"""Conditions on an episode: termination terms, which return a bool [env], and a task's measure of success."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

from torch import Tensor

from legged_rl.errors import UserError
from legged_rl.task.state import State
from legged_rl.task.terms import REQUIRED, Registry

TERMINATIONS = Registry("termination", boolean=True)
SUCCESSES = Registry("success", boolean=True)
MAX_SECONDS = 120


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
    """The ground presses on the base, whatever its name is, with more than `force` N."""
    return contact(state, [state.robot.base], force)


class Success:
    """A trial succeeds if `term` is true from `within` seconds after the policy's start, for `hold` more seconds.

    Before that start, the robot lies `limp` seconds with its motors off.
    """

    def __init__(self, settings: Mapping[str, Any], example: State) -> None:
        self.term, times = SUCCESSES.term("measure", settings, example, {"within": REQUIRED, "hold": 1.0, "limp": 0.0})
        self.within, self.hold, self.limp = times["within"], times["hold"], times["limp"]
        if self.within < example.dt or sum(times.values()) > MAX_SECONDS:
            raise UserError(
                f"task.success.within must be a control step or more, and with hold and limp at most {MAX_SECONDS} s"
            )
