"""A robot's MuJoCo description, and its settings for each joint."""

from fnmatch import fnmatchcase

import mujoco
import numpy as np

from legged_rl.config import RobotConfig
from legged_rl.errors import UserError, unknown
from legged_rl.robot.quadruped import build_quadruped


def build_spec(config: RobotConfig) -> tuple[mujoco.MjSpec, tuple[str, ...], dict[str, np.ndarray]]:
    """The robot alone, the names of its joints, and their checked settings."""
    spec = build_quadruped(config.quadruped)
    joints = [joint for joint in spec.joints if joint.type != mujoco.mjtJoint.mjJNT_FREE]
    names = tuple(joint.name for joint in joints)
    values = _joint_values(config, names)
    for joint, limits, armature in zip(joints, values["joint_range"].T, values.pop("armature"), strict=True):
        joint.range, joint.armature = limits, armature
    return spec, names, values


def per_joint(config: RobotConfig, key: str, names: tuple[str, ...]) -> np.ndarray:
    """One setting for every joint, unrounded: [joint], or [2, joint] for a range."""
    setting = getattr(config, key)
    shape, wanted = ((2,), "[low, high]") if key.endswith("_range") else ((), "a number")
    values = np.full((len(names), *shape), np.nan)
    for pattern, value in (setting if isinstance(setting, dict) else {"*": setting}).items():
        matches = [fnmatchcase(name, str(pattern)) for name in names]
        if not any(matches):
            raise unknown(f"joint in robot.{key}:", pattern, names)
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


def _joint_values(config: RobotConfig, names: tuple[str, ...]) -> dict[str, np.ndarray]:
    keys = "default_joint_pos joint_range target_range torque_limit armature joint_friction kp kd".split()  # noqa: SIM905
    keys += [] if config.speed_limit is None else ["speed_limit"]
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
        f"kp must be above 0 and at most {config.max_kp:g}": (values["kp"] > 0) & (values["kp"] <= config.max_kp),
        f"kd must be from 0 to {config.max_kd:g}": (values["kd"] >= 0) & (values["kd"] <= config.max_kd),
    }
    for rule, holds in rules.items():
        if not holds.all():
            raise UserError(f"robot.{rule} (at {names[holds.argmin()]})")
    return values
