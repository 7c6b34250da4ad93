"""The suite's search for the top speed and yaw rate, with motors that follow their torque-speed curve."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from legged_rl.deploy import Policy
from legged_rl.evaluate import scores
from legged_rl.evaluate.runner import SETTLE, Trace, Trial
from legged_rl.robot.model import Robot

STEPS = {"vx": 0.25, "yaw_rate": 0.5}  # between the commands tried
MAX_STEPS = 40
AXES = {"vx": 0, "yaw_rate": 2}


@dataclass(frozen=True)
class Attempt:
    name: str
    value: float


def speed_trials(policy: Policy, robot: Robot) -> dict[Attempt, list[Trial]]:
    """Trials from rest, over the policy's whole range of commands: forwards, and turning on the spot both ways."""
    trials = {}
    for name, step in STEPS.items():
        high = policy.manifest["commands"][AXES[name]]["high"]
        values = np.unique(np.minimum(step * np.arange(1, MAX_STEPS + 1), max(high, step))).tolist()
        for value in values:
            commands = [policy.command(None, **{name: sign * value}) for sign in ((1,) if name == "vx" else (1, -1))]
            curve = robot.speed_limit is not None
            trials[Attempt(name, value)] = [Trial(tuple(command), torque_speed_curve=curve) for command in commands]
    return trials


def speed_results(robot: Robot, traces: dict[Any, Trace]) -> dict[str, Any]:
    """Scores the traces of `speed_trials`, and ignores any others. A turn counts as its slower direction."""
    attempts: list[dict[str, Any]] = []
    for key, trace in traces.items():
        if isinstance(key, Attempt):
            settled = trace.select(after=SETTLE)
            excess = settled.error[..., AXES[key.name]].mean(0, dtype=float)
            reached = key.value + float((excess * [1, -1][: len(excess)]).min())
            row = {"name": key.name, "asked": key.value, "reached": reached, "falls": scores.falls(trace)}
            attempts.append(row | scores.tracking_errors(settled) | scores.cut_off([trace], robot.power_limit))

    def top(name: str) -> dict[str, Any] | None:
        safe = [row for row in attempts if row["name"] == name and not row["falls"] and not row["trips"]]
        return max(safe, key=lambda row: row["reached"], default=None)

    return {"top_speed": top("vx"), "top_yaw_rate": top("yaw_rate"), "speed_attempts": attempts}
