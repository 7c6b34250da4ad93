"""The steps of `legged-rl check`, in order."""

import re
from collections.abc import Sequence
from copy import deepcopy
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import yaml

from legged_rl.config import RobotConfig
from legged_rl.errors import UserError
from legged_rl.files import MAX_YAML_BYTES, data_folder, read_text
from legged_rl.importer.actuators import read_actuators
from legged_rl.importer.anatomy import Anatomy
from legged_rl.importer.figure import Figure
from legged_rl.importer.findings import Findings
from legged_rl.importer.frame import base_frame
from legged_rl.importer.motors import HEAVY_LOAD, Setting, file_ranges, motor_settings, too_weak
from legged_rl.importer.robot_file import robot_yaml
from legged_rl.importer.simplify import simple_mjcf
from legged_rl.importer.soles import fit_soles
from legged_rl.importer.source import Source, load_source
from legged_rl.importer.stance import mirror_pairs, solve_stance, unfit
from legged_rl.importer.trial import overlaps, stand
from legged_rl.importer.units import wrong_units
from legged_rl.robot.model import Robot, load_robot
from legged_rl.settings import build, load_robot_file

STIFFER = (1, 1.25, 1.6, 2, 3)  # times the first guess of kp: each is tried until the robot stands
MODEL = (
    "The model for every engine, which needs no other file. It has the file's joints, masses and inertias. Its "
    "collision shapes are guesses, fitted to the file's: a box for the base, at most a capsule for each link, and a "
    "ball or a sole for each foot. Limits and motors come from the keys above."
)


@dataclass(frozen=True)
class Examination:
    config: RobotConfig
    robot: Robot
    pose: np.ndarray  # qpos, after trying to stand
    findings: Findings
    report: list[str]  # paragraphs
    text: str  # of robot.yaml


def examine(path: Path, feet: Sequence[str] = (), forward: str | None = None) -> Examination:
    """`feet` are names or patterns of links, and `forward` is an axis of the base link, in place of guesses."""
    findings = Findings()
    source = load_source(path, findings)
    anatomy = Anatomy(source, feet, findings)
    findings.problems[:0] = wrong_units(anatomy)
    fit_soles(anatomy, frame := base_frame(anatomy, findings, forward))
    anatomy.report(findings)
    mjcf = simple_mjcf(anatomy, frame, findings)
    figure = Figure(mjcf, anatomy)
    ranges, motors = file_ranges(source, figure, findings), read_actuators(source.model, figure.sources, findings)
    reachable = np.array([np.maximum(ranges[0], motors.target_range[0]), np.minimum(ranges[1], motors.target_range[1])])
    stance = _stance(
        source, figure, np.where(reachable[0] < reachable[1], reachable, ranges), motors.torque_limit, findings
    )
    findings.problems += overlaps(anatomy, dict(zip(figure.names, stance.value, strict=True)))
    if not (pairs := mirror_pairs(figure)):
        findings.repairs.append("Its left side does not mirror its right, so it trains without symmetry, more slowly.")
    legs = "; ".join(f"{', '.join(figure.names[joint] for joint in leg.joints)} to {leg.foot}" for leg in figure.legs)
    settings = {
        "name": Setting(_name(source), ""),
        "base": Setting(
            source.model.body(anatomy.base).name, "Guessed: the link that carries the legs. It floats freely."
        ),
        "feet": Setting(
            [leg.foot for leg in figure.legs], f"{'As named' if feet else 'Guessed'}. The legs run from {legs}."
        ),
        "mirror": Setting(
            pairs, "Guessed from where they are: each joint and foot on the right, and its image on the left."
        ),
        "default_joint_pos": stance,
    }
    if figure.held.any():
        driven = np.array(figure.names)[~figure.held].tolist()
        settings["driven_joints"] = Setting(driven, "The legs'. PD control holds the others at their default angles.")
    heading = f"Written by `legged-rl check` from the robot's {source.kind.upper()}. SI units; x forward, y left, z up."

    def attempt(stiffer: float) -> tuple[bool, Examination]:
        found = deepcopy(findings)
        own = settings | motor_settings(source, figure, ranges, motors, found, stiffer) | {"mjcf": Setting(mjcf, MODEL)}
        try:
            config = build(RobotConfig, yaml.safe_load(robot_yaml([], own, figure.names)), "robot.")
            robot = load_robot(config)
        except UserError as error:
            raise UserError(" ".join([f"{path} gives no robot that can stand: {error}.", *found.problems])) from None
        pose, outcome, _ = stand(robot, found)
        report = _report(robot, outcome, found)
        text = robot_yaml([heading, "", *report, ""], own, figure.names)
        return bool(outcome), Examination(config, robot, pose, found, report, text)

    attempts = map(attempt, STIFFER if (motors.kp <= 0).any() else STIFFER[:1])
    stands, first = next(attempts)
    return first if stands else next((found for stands, found in attempts if stands), first)


def examine_edited(path: Path) -> Examination:
    """A `robot.yaml` as it stands: nothing is guessed or changed."""
    config, findings = load_robot_file(path), Findings()
    robot = load_robot(config)
    pose, outcome, load = stand(robot, findings)
    if (weak := load > HEAVY_LOAD).any():
        findings.problems.append(too_weak(load.max(), np.array(robot.whole.joint_names)[weak]))
    return Examination(
        config, robot, pose, findings, _report(robot, outcome, findings), read_text(path, MAX_YAML_BYTES)
    )


def _stance(source: Source, figure: Figure, ranges: np.ndarray, torques: np.ndarray, findings: Findings) -> Setting:
    """Leaves the figure in it."""
    pose = source.rest[source.model.jnt_qposadr[figure.sources]].clip(*ranges)
    how = f"From the keyframe '{source.keyframe}'"
    if (fault := source.keyframe and unfit(figure, pose)) or not source.keyframe:
        pose, how = (
            solve_stance(figure, ranges, torques, pose),
            "Guessed: bent legs, with level feet around the centre of mass",
        )
    if fault:
        findings.repairs.append(f"The keyframe '{source.keyframe}' is left out, since {fault}.")
    return Setting(pose, f"rad. {how}. The standing height follows from it: {-figure.soles()[:, 2].min():.3f} m.")


def _name(source: Source) -> str:
    """Not that of a shipped robot, which `deploy` would take it for."""
    name = re.sub(r"\W+", "_", source.name.removesuffix("_description")).strip("_")[:60] or "robot"
    return f"{name}_{source.kind}" if (data_folder("configs") / "robot" / f"{name}.yaml").exists() else name


def _report(robot: Robot, outcome: str, findings: Findings) -> list[str]:
    held = f" to drive and {len(robot.held.names)} to hold" if robot.held else ""
    lines = [
        f"{robot.name}: {robot.mass:.4g} kg, {len(robot.feet)} feet, {len(robot.joint_names)} joints{held}, "
        f"a standing height of {robot.height:.3f} m.",
        *[outcome] * bool(outcome),
        "Problems:" if findings.problems else "Nothing was found that would stop it from learning.",
        *(f"- {problem}" for problem in findings.problems),
    ]
    return lines + ["Repairs and guesses:"] * bool(findings.repairs) + [f"- {repair}" for repair in findings.repairs]
