"""Fit latency, damping, friction, armature and motor strength to a log.

arguments:
  RECORD                 a record.csv from deploy, or a table with time, pos_* and target_*
  robot=go1|go2|g1|FILE  the robot that made the log. Required
  base=fixed|free        whether it hung or walked. A record.csv says so itself
  kp= kd=                the gains, unless the log has them; by default the robot's
  out=DIR                for robot.yaml, fit.json and fit.html

example:
  legged-rl fit runs/hung/record.csv robot=go2 out=fitted
"""

import time
from collections.abc import Sequence
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import numpy as np

from legged_rl.cli.arguments import Arguments, plain_console
from legged_rl.deploy.fitting.estimate import Fit, fit_robot
from legged_rl.deploy.fitting.log import Log, read_log
from legged_rl.deploy.safety import EXCITING, HANGING, RUNNING
from legged_rl.errors import UserError
from legged_rl.evaluate.report.fit_page import JOINT_PARAMETERS, fit_table, fit_warnings, write_fit_page
from legged_rl.robot.importer.robot_file import robot_yaml
from legged_rl.robot.model import Robot, load_robot
from legged_rl.robot.spec import per_joint
from legged_rl.run.atomic import replacing_folder, write_json
from legged_rl.run.paths import refuse_if_taken, unused_path
from legged_rl.settings import load_robot_file, parse_overrides
from legged_rl.settings.schema import RobotConfig

FORMAT_VERSION = 1
MODES = {True: (HANGING, EXCITING), False: (RUNNING,)}  # of a record's rows, for a base that is fixed or not
MEANINGS = {
    "latency": "s from reading the joints to the motors' getting the new targets",
    "joint_damping": "N m s/rad, on top of kd",
    "joint_friction": "N m of dry friction",
    "armature": "kg m^2",
    "motor_strength": "times the torque that is asked for",
}


def run(arguments: Arguments, path: str) -> None:
    console, started = plain_console(), time.perf_counter()
    out, fixed, name = arguments.take_path("out") or unused_path("fit"), arguments.take_base(), arguments.take("robot")
    refuse_if_taken(out)
    if not name:
        raise UserError("fit needs the robot that made the log: robot=go1, robot=go2, robot=g1 or robot=FILE")
    driven = load_robot(config := load_robot_file(name))
    robot, held = driven.whole, driven.held.names if driven.held else ()
    file = Path(path).expanduser()
    log = read_log(file / "record.csv" if file.is_dir() else file, robot.joint_names)
    log, gains = _with_gains(log, config, robot, parse_overrides(arguments.rest))
    rows = {hanging: 0 if log.mode is None else np.isin(log.mode, modes).sum() for hanging, modes in MODES.items()}
    fixed = bool(rows[True] > rows[False]) if fixed is None else fixed
    stretches = log.stretches(MODES[fixed] if rows[fixed] else ())
    console.print(f"Fitting {config.name} to {log.path}, {'hanging' if fixed else 'on the ground'}, with {gains}")
    result = fit_robot(log, stretches, robot, fixed)

    summary = _summary(result, log, robot)
    if held:
        _keep_given(summary, held)
        console.print("Held joints hardly move, so they keep the figures of the robot's file")
    summary |= {"robot": config.name, "base": "fixed" if fixed else "free"}
    summary["warnings"] = fit_warnings(summary)
    with replacing_folder(out, ()) as draft:
        (draft / "robot.yaml").write_text(_robot_file(config, summary, log, robot), encoding="utf-8")
        write_json(draft / "fit.json", summary)
        write_fit_page(summary, result, log, draft / "fit.html")
    console.print(fit_table(summary), soft_wrap=False)
    console.print(f"Latency {1000 * summary['latency']:.1f} ± {1000 * summary['errors']['latency']:.1f} ms")
    console.print("Error on unseen rows: {rms_before:.4f} rad before, {rms_after:.4f} rad after".format(**summary))
    for warning in summary["warnings"]:
        console.print(warning)
    console.print(f"Took {time.perf_counter() - started:.0f} s. Robot: {out / 'robot.yaml'}. Page: {out / 'fit.html'}")


def _with_gains(log: Log, config: RobotConfig, robot: Robot, given: dict[str, Any]) -> tuple[Log, str]:
    """Returns the log with its gains filled in, and words for where they came from.

    Gains that the log itself records were really sent, so they cannot be overruled.
    """
    sources, gains = [], dict[str, Any]()
    for key in ("kp", "kd"):
        values, logged = per_joint(replace(config, **given), key, robot.joint_names), getattr(log, key)
        if (values < 0).any() or (key == "kp" and not values.all()) or (values > 1e5).any():
            raise UserError(f"{key} must be {'above 0' if key == 'kp' else 'from 0'}, and at most 100,000")
        if logged is None:
            gains[key], shown = np.broadcast_to(values, log.pos.shape), ", ".join(f"{x:g}" for x in np.unique(values))
            sources.append(f"{key} {shown}" + " from the robot's file" * (key not in given))
        elif key in given and not np.isclose(logged, values, 0.01).all(1).any():
            raise UserError(f"{log.path} has its own {key}_ columns, which disagree with {key}=. Leave that out")
        else:
            sources.append(f"the log's {key}")
    return replace(log, **gains), " and ".join(sources)


def _summary(result: Fit, log: Log, robot: Robot) -> dict[str, Any]:
    def figures(candidates: Any) -> dict[str, Any]:
        joints = {
            key: dict(zip(robot.joint_names, getattr(candidates, key)[0].tolist(), strict=True))
            for key in JOINT_PARAMETERS
        }
        return {"latency": float(candidates.latency[0, 0]), **joints}

    return {
        "format_version": FORMAT_VERSION,
        "rms_before": float(result.rms(result.before, log)),
        "rms_after": float(result.rms(result.after, log)),
        "rows": {"fitted": int(result.fitted_rows), "unseen": len(result.unseen)},
        **figures(result.found),
        "errors": figures(result.errors),
        "given": figures(result.given),
    }


def _keep_given(summary: dict[str, Any], joints: Sequence[str]) -> None:
    for key in JOINT_PARAMETERS:
        summary[key] |= {name: summary["given"][key][name] for name in joints}
        summary["errors"][key] |= dict.fromkeys(joints, 0.0)


def _robot_file(config: RobotConfig, summary: dict[str, Any], log: Log, robot: Robot) -> str:
    settings: dict[str, Any] = {key: (value, "") for key, value in asdict(config).items() if value is not None}
    for key, meaning in MEANINGS.items():
        settings.pop(key, None)
        value = summary[key]
        value = (
            np.array([float(f"{number:.3g}") for number in value.values()])
            if key in JOINT_PARAMETERS
            else round(value, 4)
        )
        settings[key] = (value, f"Fitted: {meaning}.")
    heading = (
        f"{config.name}, fitted by legged-rl fit to {log.path.name}. fit.json says how far each figure could be off."
    )
    return robot_yaml([heading], settings, list(robot.joint_names))
