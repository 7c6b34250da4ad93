"""The suite's results in plain words: what the policy does, and whether it may run on a robot."""

from collections.abc import Mapping, Sequence
from itertools import takewhile
from typing import Any

import numpy as np

from legged_rl.deploy.hardware import unsupplied
from legged_rl.deploy.links import HARDWARE
from legged_rl.deploy.preflight import NO, WITHIN_LIMITS, YES
from legged_rl.evaluate.scenarios import GAIT_SPEED, PAYLOAD, TrialScale

WALKS, FALLS, STANDS_STILL, STRAYS = "walks", "falls", "stands still", "strays"
# Lengths and speeds are a Go1's, and grow with the robot.
MAX_PLANAR_ERROR, MAX_YAW_ERROR = 0.25, 0.3  # m/s and rad/s, of a policy that follows its commands
STILL_SHARE = 0.8  # of the planar error of a robot that never moves
STILL_SPEED = 0.2  # m/s, when asked for 1
MIN_SWING_HEIGHT = 0.02  # m
# Each tracking scenario in words, and the limit that a failure in it sets. Any robot meets those without a limit.
CHANGES = {
    "nominal": ("on level ground", None),
    "delay_20ms": ("with 20 ms of delay", None),
    "payload_4kg": ("with a payload of {payload:g} kg", "no payload"),
    "friction_0.3": ("on a friction of 0.3", "no slippery ground"),
    "delay_40ms": ("with 40 ms of delay", "at most 20 ms of delay"),
    "imu_tilt_3deg": ("with its IMU tilted by 3 degrees", "a level IMU"),
}
SPEEDS = {"vx": ("max_speed", "m/s"), "yaw_rate": ("max_yaw_rate", "rad/s")}

Finding = tuple[str, str | None]  # a warning, and the limit that avoids it, if one does


def judge(results: dict[str, Any], feet: Sequence[str], manifest: Mapping[str, Any]) -> dict[str, Any]:
    outcome, summary = _outcome(results)
    findings = _inputs(manifest)
    if outcome in (WALKS, STRAYS):
        findings += [*_tracking(results), *_speeds(results), *_pushes(results), *_swings(results, feet)]
    limits = list(dict.fromkeys(limit for _, limit in findings if limit))
    if outcome != WALKS or not all(limit for _, limit in findings):
        answer, limits, advice = NO, [], "Do not run it on a robot."
    elif limits:
        answer, advice = WITHIN_LIMITS, f"It may run on a robot within these limits: {'; '.join(limits)}."
    else:
        answer, advice = YES, "It may run on a robot."
    return {
        "answer": answer,
        "advice": advice,
        "limits": limits,
        "outcome": outcome,
        "summary": summary,
        "warnings": [warning for warning, _ in findings],
    }


def _outcome(results: dict[str, Any]) -> tuple[str, str]:
    nominal, speed = results["tracking"]["nominal"], TrialScale(**results["scale"]).speed
    errors = "errors of {planar_error:.3f} m/s and {yaw_error:.3f} rad/s".format(**nominal)
    if nominal["falls"]:
        return FALLS, "Falls on level ground, in {falls} of {trials} trials.".format(**nominal)
    if results["standing"]["falls"]:
        return FALLS, "Falls on level ground, when asked to stand."
    if nominal["planar_error"] <= MAX_PLANAR_ERROR * speed and nominal["yaw_error"] <= MAX_YAW_ERROR:
        return WALKS, f"Walks, and follows its commands with {errors}."
    asked = np.sqrt(np.mean([np.square(row["command"][:2]).sum() for row in results["commands"]]))
    if nominal["planar_error"] > STILL_SHARE * asked and abs(results["gait"]["speed"]) < STILL_SPEED * speed:
        return STANDS_STILL, f"Stands still: whatever reward it earns, it does not follow its commands ({errors})."
    return STRAYS, f"Moves, but does not follow its commands ({errors})."


def _inputs(manifest: Mapping[str, Any]) -> list[Finding]:
    lacking = unsupplied(manifest["inputs"], HARDWARE.get(manifest.get("hardware") or ""))
    return [(f"Reads {', '.join(lacking)}, which no link to this robot supplies.", None)] if lacking else []


def _tracking(results: dict[str, Any]) -> list[Finding]:
    findings: list[Finding] = []
    rows = [(*CHANGES[name], row) for name, row in results["tracking"].items()]
    rows.append(("when asked to stand", None, results["standing"]))
    for key, words in (("gait_commands", "with some gait commands"), ("gait_changes", "when its gait changes")):
        totals = {count: sum(row[count] for row in results.get(key, ())) for count in ("falls", "trips")}
        rows.append((words, "the default gait and gait commands", totals | {"trials": len(results.get(key, ()))}))
    for row in results.get("gait_pushes", ()):
        rows.append(("pushed at {speed:g} m/s in a {gait},".format(**row), f"no pushes in a {row['gait']}", row))
    for words, limit, row in rows:
        if failures := _failures(row, results):
            words = words.format(payload=PAYLOAD * TrialScale(**results["scale"]).payload)
            findings.append((f"{words[0].upper()}{words[1:]} it {failures}.", limit))
    return findings


def _speeds(results: dict[str, Any]) -> list[Finding]:
    findings: list[Finding] = []
    for name, (key, unit) in SPEEDS.items():
        rows = [row for row in results["speed_attempts"] if row["name"] == name]
        safe = list(takewhile(lambda row: not _failures(row, results), rows))
        if len(safe) < len(rows):
            first = rows[len(safe)]
            limit = f"{key}={safe[-1]['asked']:g}" if safe else None
            findings.append((f"Asked for {first['asked']:g} {unit}, it {_failures(first, results)}.", limit))
    return findings


def _pushes(results: dict[str, Any]) -> list[Finding]:
    survived = list(takewhile(lambda speed: results["pushes"][speed] == 1, results["pushes"]))
    if len(survived) == len(results["pushes"]):
        return []
    speed, trials = (
        list(results["pushes"])[len(survived)],
        results["cut_off"]["pushes"]["trials"] // len(results["pushes"]),
    )
    row = {"falls": results["push_falls"][speed], "trips": results["push_trips"][speed], "trials": trials}
    limit = f"no push above {survived[-1]} m/s" if survived else "no pushes"
    return [(f"Pushed at {speed} m/s, it {_failures(row, results)}.", limit)]


def _swings(results: dict[str, Any], feet: Sequence[str]) -> list[Finding]:
    heights, size = zip(feet, results["gait"]["swing_heights"], strict=True), TrialScale(**results["scale"])
    low = [f"{foot} lifts {100 * height:.1f} cm" for foot, height in heights if height < MIN_SWING_HEIGHT * size.length]
    return [(f"Drags a foot: at {GAIT_SPEED * size.speed:g} m/s, {', '.join(low)}.", "smooth ground")] if low else []


def _failures(row: Mapping[str, Any], results: dict[str, Any]) -> str:
    """The row's falls and power trips in words, or an empty string if every trial survived."""
    kinds = {"falls": "falls", "trips": f"would trip the power cut-off of {results['power_limit'] or 0:g} W"}
    return ", and ".join(f"{words} in {row[key]} of {row['trials']} trials" for key, words in kinds.items() if row[key])
