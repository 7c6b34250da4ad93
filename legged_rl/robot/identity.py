"""Which real robot a description is of, whatever it is called and whatever it carries."""

from collections.abc import Sequence

import mujoco
import numpy as np

from legged_rl.robot.spec import build_spec
from legged_rl.settings.schema import RobotConfig

# m, and for axes. A Go2's hips lie 5 mm further forward than a Go1's, and its thighs 15 mm further out.
TOLERANCE = 0.003


def identify(robot: RobotConfig, stock: Sequence[RobotConfig]) -> str | None:
    """The name of the one in `stock` whose joints it has: with the same names, at the same places and axes."""
    model = build_spec(robot)[0].compile()
    joint_names = {model.joint(index).name for index in range(model.njnt)}
    for other in stock:
        spec, names, values = build_spec(other)
        pose = dict(zip(names, values["default_joint_pos"], strict=True))
        if joint_names >= set(names) and np.abs(_joints(model, pose) - _joints(spec.compile(), pose)).max() < TOLERANCE:
            return other.name
    return None


def _joints(model: mujoco.MjModel, pose: dict[str, float]) -> np.ndarray:
    """The joints' positions relative to their mean, and their axes."""
    data = mujoco.MjData(model)
    data.qpos[3:7] = 1, 0, 0, 0
    for name, angle in pose.items():
        data.joint(name).qpos = angle
    mujoco.mj_kinematics(model, data)
    places, axes = (np.array([getattr(data.joint(name), field) for name in pose]) for field in ("xanchor", "xaxis"))
    return np.stack([places - places.mean(0), axes])
