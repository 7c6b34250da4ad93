"""Which of a robot's shapes collide, and with what. The choice is made once for every engine."""

from itertools import combinations
from typing import Any, NamedTuple

import mujoco
import numpy as np

from legged_rl.robot.model import Robot
from legged_rl.settings.schema import SimConfig
from legged_rl.terrain import Box, HeightField

GROUND_BIT = 1  # of a shape's contype
LEG_BITS = [1 << bit for bit in range(16, 31)]  # above those that Genesis gives its ground


class Role(NamedTuple):
    meets_ground: bool
    leg: int | None  # the number of its leg's foot, if it collides with the other legs


def roles(model: mujoco.MjModel, robot: Robot, config: SimConfig) -> list[Role]:
    """The role of each shape in the robot's `model`."""
    feet = [model.body(foot).id for foot in robot.feet]
    legs = _legs(model, robot, feet) if config.self_collisions else {}
    return [
        Role(config.collisions == "all" or body in feet, legs.get(geom)) for geom, body in enumerate(model.geom_bodyid)
    ]


def robot_spec(robot: Robot, config: SimConfig) -> mujoco.MjSpec:
    """The robot with those shapes that collide with anything."""
    spec = mujoco.MjSpec.from_string(robot.mjcf)
    model = spec.compile()
    geom_roles = roles(model, robot, config)
    shapes = [(geom, geom_roles[geom.id]) for geom in spec.geoms]
    if config.collisions != "all":
        _fix_masses(spec, model)
    for geom, role in shapes:
        geom.contype, geom.conaffinity = GROUND_BIT * role.meets_ground, 0
        if role.leg is not None:
            bit = LEG_BITS[role.leg % len(LEG_BITS)]
            geom.contype, geom.conaffinity = geom.contype | bit, sum(LEG_BITS) - bit
        if not geom.contype:
            spec.delete(geom)
    return spec


def _legs(model: mujoco.MjModel, robot: Robot, feet: list[int]) -> dict[int, int]:
    """Shape -> leg. A leg is the links that carry one foot and no other.

    Shapes that overlap another leg's in the default pose are left out, or they would push the legs apart for ever.
    """
    carried: dict[int, list[int]] = {}
    for leg, body in enumerate(feet):
        while (link := model.body_weldid[body]) > 1:
            carried.setdefault(link, []).append(leg)
            body = model.body_parentid[link]
    links = enumerate(model.body_weldid[model.geom_bodyid])
    legs = {geom: carried[link][0] for geom, link in links if len(carried.get(link, ())) == 1}
    data = mujoco.MjData(model)
    data.qpos[7:] = robot.whole.default_joint_pos.numpy(force=True)
    mujoco.mj_kinematics(model, data)
    pairs = [(a, b) for a, b in combinations(legs, 2) if legs[a] != legs[b]]
    overlapping = {geom for pair in pairs if mujoco.mj_geomDistance(model, data, *pair, 1, None) < 0 for geom in pair}
    return {geom: leg for geom, leg in legs.items() if geom not in overlapping}


def _fix_masses(spec: mujoco.MjSpec, model: mujoco.MjModel) -> None:
    """Writes the bodies' masses out, since a body that takes its mass from its shapes would lose it with them."""
    choices = mujoco.mjtInertiaFromGeom
    for body in spec.bodies[1:]:
        if spec.compiler.inertiafromgeom == choices.mjINERTIAFROMGEOM_TRUE or not body.explicitinertial:
            compiled = model.body(body.id)
            body.mass, body.ipos, body.iquat, body.inertia = (
                compiled.mass[0],
                compiled.ipos,
                compiled.iquat,
                compiled.inertia,
            )
            body.explicitinertial, body.fullinertia[0] = True, np.nan
    spec.compiler.inertiafromgeom = choices.mjINERTIAFROMGEOM_AUTO


def box_shape(box: Box) -> dict[str, Any]:
    """The box as the arguments of `add_geom`."""
    return {"type": mujoco.mjtGeom.mjGEOM_BOX, "pos": box.centre, "size": [edge / 2 for edge in box.size]}


def height_field_shape(spec: mujoco.MjSpec, field: HeightField) -> dict[str, Any]:
    """MuJoCo cuts cells along the other diagonal. Flipping the grid and turning it by 90 degrees undoes that."""
    heights = field.heights
    half_x, half_y = (np.array(heights.shape) - 1) * field.cell / 2
    spec.add_hfield(
        name="ground",
        nrow=heights.shape[0],
        ncol=heights.shape[1],
        size=[half_y, half_x, max(float(np.ptp(heights)), 1e-6), 1.0],
        userdata=(heights[::-1] - heights.min()).ravel(),
    )
    return {
        "type": mujoco.mjtGeom.mjGEOM_HFIELD,
        "hfieldname": "ground",
        "pos": [field.corner[0] + half_x, field.corner[1] + half_y, heights.min()],
        "quat": [1, 0, 0, 1],
    }
