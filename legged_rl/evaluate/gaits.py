"""The suite's scenarios for a policy that takes gait commands."""

from dataclasses import dataclass
from itertools import permutations, product
from typing import Any

import numpy as np

from legged_rl.deploy import Policy
from legged_rl.evaluate import scores
from legged_rl.evaluate.rig import SETTLE, Trace, Trial
from legged_rl.robot.model import Robot
from legged_rl.task.gaits import GAIT_UNITS

SPEED = 0.5  # m/s
FREQUENCIES = 5  # spread evenly over the policy's range
CHANGE_TIME = (2.0, 3.0)  # s. The new gait is scored from a second after the latest change


@dataclass(frozen=True)
class Setting:
    """A gait with one command at `value`, and the others at their defaults."""

    gait: str
    name: str
    value: float


@dataclass(frozen=True)
class Change:
    gait: str
    before: str


def gait_trials(policy: Policy, random: np.random.Generator) -> dict[Setting | Change, list[Trial]]:
    if not (gaits := policy.manifest.get("gaits")):
        return {}
    values = {
        entry["name"]: np.linspace(entry["low"], entry["high"], FREQUENCIES if entry["name"] == "frequency" else 3)
        for entry in policy.manifest["commands"]
    }
    trials: dict[Setting | Change, list[Trial]] = {
        Setting(gait, name, value): [Trial(tuple(policy.command(gait, vx=SPEED, **{name: value})))]
        for name, gait in product(GAIT_UNITS, gaits)
        for value in values[name].round(4).tolist()
    }
    for before, gait in permutations(gaits, 2):
        first, second = (tuple(policy.command(name, vx=SPEED)) for name in (before, gait))
        trials[Change(gait, before)] = [Trial(first, next_command=second, change_time=random.uniform(*CHANGE_TIME))]
    return trials


def gait_results(policy: Policy, robot: Robot, traces: dict[Any, Trace]) -> dict[str, list[dict[str, Any]]]:
    """From the whole traces of `gait_trials`, among others."""
    defaults = {entry["name"]: entry["default"] for entry in policy.manifest["commands"]}
    results: dict[str, list[dict[str, Any]]] = {}
    for key, trace in traces.items():
        if isinstance(key, Setting):
            scenario, after, asked = "gait_commands", SETTLE, defaults | {key.name: key.value}
            own = {"name": key.name, "asked": key.value, "reached": reached(key, trace.select(after=after), robot)}
        elif isinstance(key, Change):
            scenario, after, asked, own = "gait_changes", CHANGE_TIME[1] + 1, defaults, {"before": key.before}
        else:
            continue
        phases, scored = [0, *policy.manifest["gaits"][key.gait].values()], trace.select(after=after)
        match = contact_match(scored, after, asked["frequency"], phases, asked["stance_fraction"])
        common = scores.tracking_errors(scored) | {"contact_match": match} | scores.failures(trace)
        results.setdefault(scenario, []).append({"gait": key.gait} | own | common)
    return results


def contact_match(trace: Trace, start: float, frequency: float, phases: list[float], stance_fraction: float) -> float:
    """The share of feet and time on or off the ground as commanded. `trace` begins `start` s after the clock did."""
    time = start + trace.dt * np.arange(1, len(trace.foot_contact) + 1)
    standing = (frequency * time[:, None, None] + phases) % 1 >= 1 - stance_fraction
    return float((trace.foot_contact == standing).mean())


def reached(setting: Setting, trace: Trace, robot: Robot) -> float:
    """A mean over the trace. For the frequency and the swing height, that of the foot which is furthest off."""
    forward, place = trace.forward[:, 0], robot.foot_place.numpy()
    heading = forward[:, 0] + 1j * forward[:, 1]
    feet = (trace.foot_pos[:, 0, :, :2] - trace.position[:, :, :2]) @ [1, 1j] * np.exp(-1j * np.angle(heading))[:, None]
    values = {
        "frequency": scores.step_frequencies(trace),
        "stance_fraction": [trace.foot_contact.mean()],
        "swing_height": scores.swing_heights(trace),
        "body_height": [trace.position[..., 2].mean()],
        "pitch": [np.arctan2(-forward[:, 2], np.abs(heading)).mean()],
        "stance_length": [np.polyfit(place[:, 0], feet.real.mean(0), 1)[0]],
        "stance_width": [np.polyfit(place[:, 1], feet.imag.mean(0), 1)[0]],
    }
    return float(max(values[setting.name], key=lambda value: abs(value - setting.value)))
