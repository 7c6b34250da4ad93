"""The choice of collision shapes, made once for MuJoCo and Genesis."""

from typing import Any

import mujoco

from legged_rl.robot.model import Robot
from legged_rl.terrain import Box


def robot_spec(robot: Robot, collisions: str) -> mujoco.MjSpec:
    """The robot with only its feet, or all its shapes, colliding: with the ground, never with each other."""
    spec = mujoco.MjSpec.from_string(robot.mjcf)
    for geom in list(spec.geoms):
        if collisions == "all" or geom.parent.name in robot.feet:
            geom.contype, geom.conaffinity = 1, 0
        else:
            spec.delete(geom)
    return spec


def box_shape(box: Box) -> dict[str, Any]:
    """As the arguments of `add_geom`."""
    return {"type": mujoco.mjtGeom.mjGEOM_BOX, "pos": box.centre, "size": [edge / 2 for edge in box.size]}
