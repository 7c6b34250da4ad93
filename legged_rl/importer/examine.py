"""The steps of `legged-rl check`, in order."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import yaml

from legged_rl.config import RobotConfig
from legged_rl.errors import UserError
from legged_rl.files import data_folder
from legged_rl.importer.anatomy import Anatomy
from legged_rl.importer.figure import Figure
from legged_rl.importer.findings import Findings
from legged_rl.importer.frame import base_frame
from legged_rl.importer.motors import Setting, file_ranges, file_torques, motor_settings
from legged_rl.importer.robot_file import robot_yaml
from legged_rl.importer.simplify import simple_mjcf
from legged_rl.importer.source import Source, load_source
from legged_rl.importer.stance import mirror_pairs, solve_stance, unfit
from legged_rl.importer.trial import overlaps, stand
from legged_rl.importer.units import wrong_units
from legged_rl.robot.model import Robot, load_robot
from legged_rl.settings import build

MODEL = (
    "The model for every engine, which needs no other file. It has the file's joints, masses and inertias. Its "
    "collision shapes are guesses, fitted to the file's: a box for the base, at most a capsule for each link, and a "
    "ball for each foot. Limits and motors come from the keys above."
)


@dataclass(frozen=True)
class Examination:
    config: RobotConfig
    robot: Robot
    pose: np.ndarray  # qpos, after trying to stand
    findings: Findings
    report: list[str]  # paragraphs
    text: str  # of robot.yaml


def examine(path: Path, feet: Sequence[str] = ()) -> Examination:
    """`feet` are names or patterns of links, in place of a guess."""
    findings = Findings()
    source = load_source(path, findings)
    anatomy = Anatomy(source, feet, findings)
    findings.problems[:0] = wrong_units(anatomy)
    mjcf = simple_mjcf(anatomy, base_frame(anatomy, findings), findings)
    figure = Figure(mjcf, anatomy)
    ranges, torques = file_ranges(source, figure, findings), file_torques(source, figure)
    stance = _stance(source, figure, ranges, torques, findings)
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
        **motor_settings(source, figure, ranges, torques, findings),
        "mjcf": Setting(mjcf, MODEL),
    }
    config = build(RobotConfig, yaml.safe_load(robot_yaml([], settings, figure.names)), "robot.")
    try:
        robot = load_robot(config)
    except UserError as error:
        raise UserError(" ".join([f"{path} gives no robot that can stand: {error}.", *findings.problems])) from None
    pose, outcome = stand(robot, findings)
    report = _report(robot, outcome, findings)
    heading = [
        f"Written by `legged-rl check` from the robot's {source.kind.upper()}. SI units; x forward, y left, z up.",
        "",
        *report,
        "",
    ]
    return Examination(config, robot, pose, findings, report, robot_yaml(heading, settings, figure.names))


def _stance(source: Source, figure: Figure, ranges: np.ndarray, torques: np.ndarray, findings: Findings) -> Setting:
    """Leaves the figure in it."""
    pose = source.rest[source.model.jnt_qposadr[figure.sources]].clip(*ranges)
    how = f"From the keyframe '{source.keyframe}'"
    if (fault := source.keyframe and unfit(figure, pose)) or not source.keyframe:
        pose, how = (
            solve_stance(figure, ranges, torques),
            "Guessed: bent legs, with level feet around the centre of mass",
        )
    if fault:
        findings.repairs.append(f"The keyframe '{source.keyframe}' is left out, since {fault}.")
    return Setting(pose, f"rad. {how}. The standing height follows from it: {-figure.soles()[:, 2].min():.3f} m.")


def _name(source: Source) -> str:
    """Not that of a shipped robot, whose own model the suite would use."""
    name = re.sub(r"\W+", "_", source.name.removesuffix("_description")).strip("_")[:60] or "robot"
    return f"{name}_{source.kind}" if (data_folder("configs") / "robot" / f"{name}.yaml").exists() else name


def _report(robot: Robot, outcome: str, findings: Findings) -> list[str]:
    lines = [
        f"{robot.name}: {robot.mass:.4g} kg, {len(robot.feet)} feet, {len(robot.joint_names)} joints, "
        f"a standing height of {robot.height:.3f} m.",
        *[outcome] * bool(outcome),
        "Problems:" if findings.problems else "Nothing was found that would stop it from learning.",
        *(f"- {problem}" for problem in findings.problems),
    ]
    return lines + ["Repairs and guesses:"] * bool(findings.repairs) + [f"- {repair}" for repair in findings.repairs]
