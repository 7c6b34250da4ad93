"""The steps of `legged-rl check`: import a robot's file, stand the robot up in MuJoCo, and report what was found."""

import re
from collections.abc import Sequence
from copy import deepcopy
from dataclasses import dataclass
from pathlib import Path

import mujoco
import numpy as np
import yaml

from legged_rl.errors import UserError
from legged_rl.robot.importer.actuators import read_actuators
from legged_rl.robot.importer.anatomy import Anatomy, wrong_units
from legged_rl.robot.importer.findings import Findings, listing
from legged_rl.robot.importer.frame import base_frame
from legged_rl.robot.importer.motors import HEAVY_LOAD, file_ranges, motor_settings, too_weak
from legged_rl.robot.importer.posed import PosedRobot
from legged_rl.robot.importer.robot_file import Setting, robot_yaml
from legged_rl.robot.importer.simplify import simple_mjcf
from legged_rl.robot.importer.soles import fit_soles
from legged_rl.robot.importer.source import Source, load_source
from legged_rl.robot.importer.stance import mirror_pairs, overlaps, solve_stance, unfit
from legged_rl.robot.model import Robot, load_robot
from legged_rl.robot.scale import GRAVITY
from legged_rl.settings import build, load_robot_file
from legged_rl.settings.files import MAX_YAML_BYTES, data_folder, read_text
from legged_rl.settings.schema import RobotConfig, SimConfig
from legged_rl.sim.engines import REFERENCE_ENGINE
from legged_rl.sim.mujoco import DIVERGENCE_WARNINGS, build_model, silence_warnings
from legged_rl.sim.protocol import MAX_SPEED, Dynamics
from legged_rl.terrain import Terrain

STIFFER = (1, 1.25, 1.6, 2, 3)  # times the first guess of kp: each is tried until the robot stands
MODEL = (
    "The model for every engine, which needs no other file. It has the file's joints, masses and inertias. Its "
    "collision shapes are guesses, fitted to the file's: a box for the base, at most a capsule for each link, and a "
    "ball or a sole for each foot. Limits and motors come from the keys above."
)
SECONDS = 3
# 10 ms is the longest physics step that a preset takes.
PHYSICS = SimConfig(REFERENCE_ENGINE, 0.01, "all", 50, 50, [0, 0, -GRAVITY], lagged_feet=False, self_collisions=False)
MAX_TILT, MIN_HEIGHT, MAX_JOINT_SPEED = np.radians(15), 0.7, 1.0  # rad; of the standing height; rad/s
STEADIED, STEADYING = [0, 1, 3, 4, 5], 1e5  # all the base's freedoms but its height, and their added inertia per kg


@dataclass(frozen=True)
class Examination:
    config: RobotConfig
    robot: Robot
    pose: np.ndarray  # qpos, after trying to stand
    findings: Findings
    report: list[str]  # paragraphs
    text: str  # of robot.yaml


def examine(path: Path, feet: Sequence[str] = (), forward: str | None = None) -> Examination:
    """Imports a robot's file.

    `feet` (names or patterns of links) and `forward` (an axis of the base) replace guesses.
    """
    findings = Findings()
    source = load_source(path, findings)
    anatomy = Anatomy(source, feet, findings)
    findings.problems[:0] = wrong_units(anatomy)
    fit_soles(anatomy, frame := base_frame(anatomy, findings, forward))
    anatomy.report(findings)
    mjcf = simple_mjcf(anatomy, frame, findings)
    posed = PosedRobot(mjcf, anatomy)
    ranges, motors = file_ranges(source, posed, findings), read_actuators(source.model, posed.sources, findings)
    reachable = np.array([np.maximum(ranges[0], motors.target_range[0]), np.minimum(ranges[1], motors.target_range[1])])
    stance = _stance(
        source, posed, np.where(reachable[0] < reachable[1], reachable, ranges), motors.torque_limit, findings
    )
    findings.problems += overlaps(anatomy, dict(zip(posed.names, stance.value, strict=True)))
    if not (pairs := mirror_pairs(posed)):
        findings.repairs.append("Its left side does not mirror its right, so it trains without symmetry, more slowly.")
    legs = "; ".join(f"{', '.join(posed.names[joint] for joint in leg.joints)} to {leg.foot}" for leg in posed.legs)
    settings = {
        "name": Setting(_name(source), ""),
        "base": Setting(
            source.model.body(anatomy.base).name, "Guessed: the link that carries the legs. It floats freely."
        ),
        "feet": Setting(
            [leg.foot for leg in posed.legs], f"{'As named' if feet else 'Guessed'}. The legs run from {legs}."
        ),
        "mirror": Setting(
            pairs, "Guessed from where they are: each joint and foot on the right, and its image on the left."
        ),
        "default_joint_pos": stance,
    }
    if posed.held.any():
        driven = np.array(posed.names)[~posed.held].tolist()
        settings["driven_joints"] = Setting(driven, "The legs'. PD control holds the others at their default angles.")
    heading = f"Written by `legged-rl check` from the robot's {source.kind.upper()}. SI units; x forward, y left, z up."

    def attempt(stiffer: float) -> tuple[bool, Examination]:
        found = deepcopy(findings)
        keys = settings | motor_settings(source, posed, ranges, motors, found, stiffer) | {"mjcf": Setting(mjcf, MODEL)}
        try:
            config = build(RobotConfig, yaml.safe_load(robot_yaml([], keys, posed.names)), "robot.")
            robot = load_robot(config)
        except UserError as error:
            raise UserError(" ".join([f"{path} gives no robot that can stand: {error}.", *found.problems])) from None
        pose, outcome, _ = stand(robot, found)
        report = _report(robot, outcome, found)
        text = robot_yaml([heading, "", *report, ""], keys, posed.names)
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


def _stance(source: Source, posed: PosedRobot, ranges: np.ndarray, torques: np.ndarray, findings: Findings) -> Setting:
    """Chooses the default joint angles, from a keyframe or by solving for a stance, and leaves `posed` in them."""
    pose = source.rest[source.model.jnt_qposadr[posed.sources]].clip(*ranges)
    how = f"From the keyframe '{source.keyframe}'"
    if (fault := source.keyframe and unfit(posed, pose)) or not source.keyframe:
        pose, how = (
            solve_stance(posed, ranges, torques, pose),
            "Guessed: bent legs, with level feet around the centre of mass",
        )
    if fault:
        findings.repairs.append(f"The keyframe '{source.keyframe}' is left out, since {fault}.")
    return Setting(pose, f"rad. {how}. The standing height follows from it: {-posed.soles()[:, 2].min():.3f} m.")


def _name(source: Source) -> str:
    """The robot's name. It is never that of a shipped robot, which `deploy` would take it for."""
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


def stand(robot: Robot, findings: Findings) -> tuple[np.ndarray, str, np.ndarray]:
    """Simulates the robot with its motors aiming at the default pose.

    No fixed targets balance a biped, so its base is kept upright.

    Returns the last pose, a sentence if it stands, and the share of its torque limit that each joint then takes.
    """
    model, whole = build_model(PHYSICS, robot, Terrain()), robot.whole
    nominal = Dynamics.nominal(robot, 1)
    model.geom_friction[:, 0], model.dof_frictionloss[6:] = nominal.friction.item(), nominal.joint_friction[0]
    model.actuator_gainprm[:, 0], model.actuator_biasprm[:, 1:3] = nominal.kp[0], -np.vstack([nominal.kp, nominal.kd]).T
    model.dof_armature[STEADIED] = STEADYING * robot.mass * robot.biped
    data = mujoco.MjData(model)
    data.qpos[:] = start = np.array([0, 0, robot.height, 1, 0, 0, 0, *whole.default_joint_pos])
    data.ctrl[:] = whole.default_joint_pos.clamp(*whole.target_range)
    silence_warnings()
    mujoco.mj_step(model, data, round(SECONDS / PHYSICS.dt))
    diverged = data.warning.number[DIVERGENCE_WARNINGS].any() or not np.abs(data.qvel).max() < MAX_SPEED
    pose = start if diverged else data.qpos.copy()
    load = np.abs(data.actuator_force * (not diverged)) / whole.torque_limit.numpy()
    tilt, height = np.arccos(np.clip(1 - 2 * np.square(pose[4:6]).sum(), -1, 1)), pose[2]
    state = f"after {SECONDS} s the base has sunk to {height:.3f} m"
    state += " while it is kept upright" if robot.biped else f" and tilts {np.degrees(tilt):.0f} degrees"
    if diverged:
        trouble = "The simulation blows up. Look at the masses and inertias, or raise armature."
    elif tilt > MAX_TILT or height < MIN_HEIGHT * robot.height:
        trouble = f"It does not stand: {state}. Look at default_joint_pos, torque_limit and kp."
    elif touching := _touching(model, data, robot):
        trouble = f"It rests on more than its feet: {listing(touching)}. Look at default_joint_pos, or raise kp."
    elif np.abs(data.qvel[6:]).max() > MAX_JOINT_SPEED:
        trouble = "It shakes as it stands. Raise armature, or lower kp."
    else:
        return pose, f"It stands: {state}, with at most {load.max():.0%} of a motor's torque.", load
    findings.problems.append(trouble)
    return pose, "", load


def _touching(model: mujoco.MjModel, data: mujoco.MjData, robot: Robot) -> list[str]:
    mujoco.mj_fwdPosition(model, data)
    names = [model.body(body).name for body in model.geom_bodyid[data.contact.geom].ravel() if body]
    return [name for name in names if name not in robot.feet]
