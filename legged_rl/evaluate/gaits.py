"""The suite's scenarios for a policy that takes gait commands."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import permutations, product
from typing import Any

import numpy as np

from legged_rl.deploy import Policy
from legged_rl.evaluate import scores
from legged_rl.evaluate.runner import SETTLE, Trace, Trial
from legged_rl.evaluate.scenarios import WALKING_SPEED, TrialScale, push_trials
from legged_rl.robot.model import Robot
from legged_rl.task.gaits import GAIT_UNITS

PUSH_SPEED = 2.0  # m/s, for a Go1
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


@dataclass(frozen=True)
class Push:
    gait: str
    speed: float


def gait_trials(
    policy: Policy, random: np.random.Generator, size: TrialScale
) -> dict[Setting | Change | Push, list[Trial]]:
    if not (gaits := policy.manifest.get("gaits")):
        return {}
    values = {
        entry["name"]: np.linspace(entry["low"], entry["high"], FREQUENCIES if entry["name"] == "frequency" else 3)
        for entry in policy.manifest["commands"]
    }
    vx, push = WALKING_SPEED * size.speed, PUSH_SPEED * size.push
    trials: dict[Setting | Change | Push, list[Trial]] = {
        Setting(gait, name, value): [Trial(tuple(policy.command(gait, vx=vx, **{name: value})))]
        for name, gait in product(GAIT_UNITS, gaits)
        for value in values[name].round(4).tolist()
    }
    for before, gait in permutations(gaits, 2):
        first, second = (tuple(policy.command(name, vx=vx)) for name in (before, gait))
        trials[Change(gait, before)] = [Trial(first, next_command=second, change_time=random.uniform(*CHANGE_TIME))]
    return trials | {Push(gait, push): push_trials(tuple(policy.command(gait, vx=vx)), push, random) for gait in gaits}


def gait_results(policy: Policy, robot: Robot, traces: dict[Any, Trace]) -> dict[str, list[dict[str, Any]]]:
    """Scores the traces of `gait_trials`, and ignores any others."""
    defaults = {entry["name"]: entry["default"] for entry in policy.manifest["commands"]}
    results: dict[str, list[dict[str, Any]]] = {}
    for key, trace in traces.items():
        if isinstance(key, Push):
            row = {"gait": key.gait, "speed": key.speed, "survived": scores.survived(trace)}
            results.setdefault("gait_pushes", []).append(row | scores.failures(trace))
        if isinstance(key, Setting):
            scenario, after, asked = "gait_commands", SETTLE, defaults | {key.name: key.value}
            setting = {"name": key.name, "asked": key.value, "reached": reached(key, trace.select(after=after), robot)}
        elif isinstance(key, Change):
            scenario, after, asked, setting = "gait_changes", CHANGE_TIME[1] + 1, defaults, {"before": key.before}
        else:
            continue
        phases, scored = [0, *policy.manifest["gaits"][key.gait].values()], trace.select(after=after)
        match = contact_match(scored, after, asked["frequency"], phases, asked["stance_fraction"])
        common = scores.tracking_errors(scored) | {"contact_match": match} | scores.failures(trace)
        results.setdefault(scenario, []).append({"gait": key.gait} | setting | common)
    return results


def followed(rows: Sequence[Mapping[str, Any]], name: str) -> float | None:
    """The share of a gait command's range that the robot follows in its worst gait, from `gait_commands`."""
    shares = []
    for gait in dict.fromkeys(row["gait"] for row in rows):
        matching = [row for row in rows if (row["gait"], row["name"]) == (gait, name)]
        if asked := matching[-1]["asked"] - matching[0]["asked"]:
            shares.append((matching[-1]["reached"] - matching[0]["reached"]) / asked)
    return min(shares, default=None)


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
