"""The suite's results in plain words."""

from collections.abc import Sequence
from typing import Any

import numpy as np

WALKS, FALLS, STANDS_STILL, STRAYS = "walks", "falls", "stands still", "strays"
MAX_ERRORS = {"planar_error": 0.25, "yaw_error": 0.3}  # m/s and rad/s, of a policy that follows its commands
STILL_SHARE = 0.8  # of the planar error of a robot that never moves
STILL_SPEED = 0.2  # m/s, when asked for 1
MIN_SWING_HEIGHT = 0.02  # m
CUT_OFF_TRIALS = {"tracking": "tracking trials", "speed_attempts": "speed attempts", "pushes": "pushes"}


def judge(results: dict[str, Any], feet: Sequence[str]) -> dict[str, Any]:
    outcome, summary = _outcome(results)
    warnings = []
    if outcome in (WALKS, STRAYS):
        heights = dict(zip(feet, results["gait"]["swing_heights"], strict=True))
        if low := [f"{foot} lifts {100 * own:.1f} cm" for foot, own in heights.items() if own < MIN_SWING_HEIGHT]:
            warnings.append(f"Drags a foot: at 1 m/s, {', '.join(low)}.")
    changes = [name.replace("_", " ") for name, row in results["tracking"].items() if row["falls"]]
    if changes and outcome != FALLS:
        warnings.append(f"Falls when the robot is changed: {', '.join(changes)}.")
    rows = {label: results["cut_off"][key] for key, label in CUT_OFF_TRIALS.items()}
    if trips := [f"{row['trips']} of {row['trials']} {label}" for label, row in rows.items() if row["trips"]]:
        warnings.append(f"Would trip the power cut-off of {results['power_limit']:g} W: in {', and '.join(trips)}.")
    return {"outcome": outcome, "summary": summary, "warnings": warnings}


def _outcome(results: dict[str, Any]) -> tuple[str, str]:
    nominal = results["tracking"]["nominal"]
    errors = "errors of {planar_error:.3f} m/s and {yaw_error:.3f} rad/s".format(**nominal)
    if nominal["falls"]:
        return FALLS, "Falls on level ground, in {falls} of {trials} trials.".format(**nominal)
    if results["standing"]["falls"]:
        return FALLS, "Falls on level ground, when asked to stand."
    if all(nominal[name] <= limit for name, limit in MAX_ERRORS.items()):
        return WALKS, f"Walks, and follows its commands with {errors}."
    asked = np.sqrt(np.mean([np.square(row["command"][:2]).sum() for row in results["commands"]]))
    if nominal["planar_error"] > STILL_SHARE * asked and abs(results["gait"]["speed"]) < STILL_SPEED:
        return STANDS_STILL, f"Stands still: whatever reward it earns, it does not follow its commands ({errors})."
    return STRAYS, f"Moves, but does not follow its commands ({errors})."
