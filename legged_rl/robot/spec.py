"""A robot's MuJoCo description, and its settings for each joint."""

import re
from collections.abc import Sequence
from fnmatch import fnmatchcase

import mujoco
import numpy as np

from legged_rl.errors import UserError, one_line, unknown
from legged_rl.robot.quadruped import build_quadruped
from legged_rl.settings.schema import RobotConfig

MJCF_TAGS = ("mujoco", "compiler", "worldbody", "body", "inertial", "freejoint", "joint", "geom")
Joint = mujoco.mjtJoint


def build_spec(config: RobotConfig) -> tuple[mujoco.MjSpec, tuple[str, ...], dict[str, np.ndarray]]:
    """The robot alone, the names of its joints, and their checked settings."""
    if (config.quadruped is None) == (config.mjcf is None):
        raise UserError("a robot needs either robot.quadruped or robot.mjcf, which `legged-rl check FILE` writes")
    spec = build_quadruped(config.quadruped) if config.quadruped else _read_mjcf(config.mjcf or "")
    for number, body in enumerate(spec.bodies):  # engines report forces by name
        body.name = body.name or f"body_{number}"
    joints = [joint for joint in spec.joints if joint.type != Joint.mjJNT_FREE]
    names = tuple(joint.name for joint in joints)
    values = _joint_values(config, names)
    for joint, limits, armature in zip(joints, values["joint_range"].T, values.pop("armature"), strict=True):
        joint.range, joint.armature = limits, armature
    for joint, damping in zip(joints, values.pop("joint_damping", ()), strict=False):
        joint.damping[0] = damping
    return spec, names, values


def matching(pattern: str, names: Sequence[str], kind: str) -> list[str]:
    """The names that match a pattern, of which there must be at least one.

    A name stands for itself, even if it has a pattern's signs in it.
    """
    if not (found := [pattern] if pattern in names else [name for name in names if fnmatchcase(name, pattern)]):
        raise unknown(kind, pattern, names)
    return found


def driven_joints(config: RobotConfig, names: Sequence[str]) -> tuple[str, ...]:
    """The joints among `names` that the policy drives, in the same order."""
    if not config.driven_joints:
        raise UserError("robot.driven_joints must name at least one joint")
    found = {
        name for pattern in config.driven_joints for name in matching(pattern, names, "joint in robot.driven_joints:")
    }
    return tuple(name for name in names if name in found)


def per_joint(config: RobotConfig, key: str, names: tuple[str, ...]) -> np.ndarray:
    """Expands one setting to a value for every joint: [joint], or [2, joint] for a range."""
    setting = getattr(config, key)
    shape, wanted = ((2,), "[low, high]") if key.endswith("_range") else ((), "a number")
    values = np.full((len(names), *shape), np.nan)
    for pattern, value in (setting if isinstance(setting, dict) else {"*": setting}).items():
        matches = [names.index(name) for name in matching(str(pattern), names, f"joint in robot.{key}:")]
        try:
            number = np.array(value, dtype=float)
        except (TypeError, ValueError):
            number = np.array(np.nan)
        if number.shape != shape or not np.isfinite(number).all():
            raise UserError(f"robot.{key} must be {wanted}, not {value!r}")
        values[matches] = number
    for name, value in zip(names, values, strict=True):
        if np.isnan(value).any():
            raise UserError(f"robot.{key} has no value for {name}")
    return values.T


def _read_mjcf(text: str) -> mujoco.MjSpec:
    """Parses `robot.mjcf`. It accepts only what means the same in every engine, and reads no other file."""
    for tag in set(re.findall(r"<([^\s/>]+)", text)).difference(MJCF_TAGS):
        raise UserError(
            f"robot.mjcf may hold only {', '.join(MJCF_TAGS)}: not <{tag}>. `legged-rl check` converts files"
        )
    try:
        spec = mujoco.MjSpec.from_string(text)
    except ValueError as error:
        raise UserError(f"robot.mjcf cannot be read: {one_line(error)}") from None
    kinds, (free, hinge) = [joint.type for joint in spec.joints], (Joint.mjJNT_FREE, Joint.mjJNT_HINGE)
    if len(spec.worldbody.bodies) != 1 or kinds[:1] != [free] or set(kinds[1:]) != {hinge}:
        raise UserError("robot.mjcf must hold one body with a free joint, and below it only hinges")
    if spec.compiler.degree or spec.worldbody.geoms or not all(joint.name for joint in spec.joints[1:]):
        raise UserError('robot.mjcf needs angle="radian", a name for each hinge, and no ground')
    return spec


def _joint_values(config: RobotConfig, names: tuple[str, ...]) -> dict[str, np.ndarray]:
    keys = "default_joint_pos joint_range target_range torque_limit armature joint_friction kp kd".split()  # noqa: SIM905
    keys += ["action_scale", "motor_strength"]
    keys += [key for key in ("speed_limit", "joint_damping") if getattr(config, key) is not None]
    values = {key: per_joint(config, key, names) for key in keys}
    pose, limits, clamp = values["default_joint_pos"], values["joint_range"], values["target_range"]
    rules = {
        "joint_range must go from low to high": limits[0] < limits[1],
        "target_range must go from low to high": clamp[0] < clamp[1],
        "default_joint_pos must lie within joint_range": (limits[0] <= pose) & (pose <= limits[1]),
        "torque_limit must be above 0": values["torque_limit"] > 0,
        "speed_limit must be above 0": values.get("speed_limit", np.ones(1)) > 0,
        "armature must not be negative": values["armature"] >= 0,
        "joint_friction must not be negative": values["joint_friction"] >= 0,
        "joint_damping must not be negative": values.get("joint_damping", np.ones(1)) >= 0,
        "action_scale must be above 0 and at most 10": (values["action_scale"] > 0) & (values["action_scale"] <= 10),
        "motor_strength must be above 0": values["motor_strength"] > 0,
        f"kp must be above 0 and at most {config.max_kp:g}": (values["kp"] > 0) & (values["kp"] <= config.max_kp),
        f"kd must be from 0 to {config.max_kd:g}": (values["kd"] >= 0) & (values["kd"] <= config.max_kd),
    }
    for rule, holds in rules.items():
        if not holds.all():
            raise UserError(f"robot.{rule} (at {names[holds.argmin()]})")
    return values
