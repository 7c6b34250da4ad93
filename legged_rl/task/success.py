"""A task's own measure of success, which `eval` reports in place of the velocity suite."""

from collections.abc import Mapping
from typing import Any

from legged_rl.errors import UserError
from legged_rl.task.state import State
from legged_rl.task.terms import REQUIRED, Registry

SUCCESSES = Registry("success", boolean=True)
MAX_SECONDS = 120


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
