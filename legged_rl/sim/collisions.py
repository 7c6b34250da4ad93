"""The choice of collision shapes, made once for MuJoCo and Genesis."""

from typing import Any

import mujoco
import numpy as np

from legged_rl.robot.model import Robot
from legged_rl.terrain import Box


def robot_spec(robot: Robot, collisions: str) -> mujoco.MjSpec:
    """The robot with only its feet, or all its shapes, colliding: with the ground, never with each other."""
    spec = mujoco.MjSpec.from_string(robot.mjcf)
    if collisions != "all":
        _fix_masses(spec)
    for geom in list(spec.geoms):
        if collisions == "all" or geom.parent.name in robot.feet:
            geom.contype, geom.conaffinity = 1, 0
        else:
            spec.delete(geom)
    return spec


def _fix_masses(spec: mujoco.MjSpec) -> None:
    """A body that takes its mass from its shapes must keep it when they are deleted."""
    model, choices = spec.compile(), mujoco.mjtInertiaFromGeom
    for body in spec.bodies[1:]:
        if spec.compiler.inertiafromgeom == choices.mjINERTIAFROMGEOM_TRUE or not body.explicitinertial:
            own = model.body(body.id)
            body.mass, body.ipos, body.iquat, body.inertia = own.mass[0], own.ipos, own.iquat, own.inertia
            body.explicitinertial, body.fullinertia[0] = True, np.nan
    spec.compiler.inertiafromgeom = choices.mjINERTIAFROMGEOM_AUTO


def box_shape(box: Box) -> dict[str, Any]:
    """As the arguments of `add_geom`."""
    return {"type": mujoco.mjtGeom.mjGEOM_BOX, "pos": box.centre, "size": [edge / 2 for edge in box.size]}
