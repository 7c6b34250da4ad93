"""Visual models for pictures and the viewer. They have the robot's bodies and joints, and are never stepped."""

import os
from itertools import product
from pathlib import Path

import mujoco
import numpy as np

from legged_rl.errors import UserError, one_line
from legged_rl.robot.quadruped import LEGS, Shape
from legged_rl.robot.spec import build_spec
from legged_rl.settings.schema import RobotConfig

SHELL, METAL, RUBBER, LENS = (0.78, 0.8, 0.83, 1), (0.3, 0.32, 0.36, 1), (0.08, 0.08, 0.09, 1), (0.1, 0.45, 0.85, 1)
ALONG_X, ALONG_Y = (1, 0, 1, 0), (1, 1, 0, 0)  # quaternions that turn a cylinder's axis


def visual_spec(config: RobotConfig) -> mujoco.MjSpec:
    """The robot with a shell, a head, motors and tapering legs in place of its collision shapes."""
    spec, dimensions = build_spec(config)[0], config.quadruped
    if dimensions is None:
        return _with_bones(spec)
    for geom in list(spec.geoms):
        spec.delete(geom)
    trunk, (x, y, z) = spec.body(config.base), np.array(dimensions.trunk_size) / 2
    motor, reach = dimensions.hip_radius, dimensions.hip_offset[1] + dimensions.hip_radius
    waist, nose = x - 2.2 * motor, x + 2.1 * motor
    _add_hull(spec, trunk, SHELL, 0, [(-waist, reach, z), (waist, reach, z)])
    _add_hull(spec, trunk, SHELL, 0, [(-x - motor, y, 0.75 * z), (-x, 1.2 * y, z), (x, 1.2 * y, z), (nose, y, 0.8 * z)])
    trunk.add_geom(type=Shape.mjGEOM_BOX, size=[0.002, 0.65 * y, 0.5 * z], pos=[nose, 0, 0], rgba=RUBBER)
    trunk.add_geom(type=Shape.mjGEOM_BOX, size=[0.8 * waist, 0.55 * reach, 0.003], pos=[0, 0, z], rgba=METAL)
    for side in (-1, 1):
        trunk.add_geom(type=Shape.mjGEOM_SPHERE, size=[0.17 * y] * 3, pos=[nose, 0.33 * side * y, 0], rgba=LENS)
    for leg, (end, side) in LEGS.items():
        hip, thigh, calf, foot = (spec.body(f"{leg}_{part}") for part in ("hip", "thigh", "calf", "foot"))
        out, wide, thin = dimensions.thigh_offset[1], dimensions.thigh_radius, dimensions.calf_radius
        _add_disc(trunk, METAL, motor, 0.6 * motor, hip.pos - [1.6 * end * motor, 0, 0], ALONG_X)
        _add_disc(hip, METAL, motor, 0.4 * out, [0, 0.35 * side * out, 0], ALONG_Y)
        _add_disc(thigh, SHELL, motor, 1.2 * wide, [0, 0, 0], ALONG_Y)
        _add_hull(spec, thigh, SHELL, 2, [(0, 0.75 * motor, wide), (-dimensions.thigh_length, 1.1 * wide, wide)])
        _add_disc(calf, METAL, 1.3 * wide, 1.1 * wide, [0, 0, 0], ALONG_Y)
        _add_hull(spec, calf, METAL, 2, [(0, 1.5 * thin, thin), (-dimensions.calf_length, 0.8 * thin, 0.8 * thin)])
        foot.add_geom(type=Shape.mjGEOM_SPHERE, size=[dimensions.foot_radius] * 3, rgba=RUBBER)
    return spec


def find_menagerie(robot: str, folder: Path | None) -> Path | None:
    """The robot's file in `folder`, or else wherever Menagerie's own tools and robot_descriptions keep it."""
    if folder:
        places = [folder]
    else:
        cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
        places = [Path(os.environ[name]) for name in ("MENAGERIE_ROOT", "MENAGERIE_CACHE_DIR") if os.environ.get(name)]
        places += [cache / "mujoco_menagerie", cache / "robot_descriptions/mujoco_menagerie"]
    patterns = (f"{robot}.xml", f"*_{robot}/{robot}.xml", f"models/*_{robot}-*/{robot}.xml")
    found = (path for place, pattern in product(places, patterns) for path in sorted(place.glob(pattern)))
    if not (path := next(found, None)) and folder:
        raise UserError(f"meshes={folder} must be a copy of MuJoCo Menagerie, or its folder that holds {robot}.xml")
    return path


def load_menagerie(path: Path, joint_names: tuple[str, ...]) -> mujoco.MjModel:
    try:
        model = mujoco.MjModel.from_xml_path(str(path))
    except ValueError as error:
        raise UserError(f"cannot load {path}: {one_line(error)}") from None
    names = [model.joint(index).name for index in range(model.njnt)]
    if not set(joint_names) <= set(names) or model.jnt_type[0] != mujoco.mjtJoint.mjJNT_FREE:
        raise UserError(f"{path} does not have a free base and the joints of the policy's robot")
    return model


def _with_bones(spec: mujoco.MjSpec) -> mujoco.MjSpec:
    """The collision shapes, and rods from joint to joint, since a link may have no shape."""
    base, *links = spec.bodies[1:]
    radius = 0.04 * max(np.linalg.norm(body.pos) for body in links)
    for body in (base, *links):
        for geom in body.geoms:
            geom.rgba = SHELL if body.joints else LENS
    for body in links:
        if np.linalg.norm(body.pos) > radius:
            body.parent.add_geom(
                type=Shape.mjGEOM_CAPSULE, size=[radius, 0, 0], fromto=[0, 0, 0, *body.pos], rgba=METAL
            )
        if body.joints:
            body.add_geom(type=Shape.mjGEOM_SPHERE, size=[1.8 * radius, 0, 0], rgba=METAL)
    return spec


def _add_disc(body: mujoco.MjsBody, colour: tuple, radius: float, half_depth: float, pos: object, quat: tuple) -> None:
    body.add_geom(type=Shape.mjGEOM_CYLINDER, size=[radius, half_depth, 0], pos=pos, quat=quat, rgba=colour)


def _add_hull(spec: mujoco.MjSpec, body: mujoco.MjsBody, colour: tuple, axis: int, sections: list[tuple]) -> None:
    """Adds a convex hull around rectangles with cut corners.

    A section is its place along the axis, and its two half-widths.
    """
    corners = [(a * u, b * v) for a, b in product((-1, 1), repeat=2) for u, v in ((1, 0.6), (0.6, 1))]
    points = [np.roll([place, first * u, second * v], axis) for place, first, second in sections for u, v in corners]
    mesh = spec.add_mesh(name=f"hull_{len(spec.meshes)}", uservert=np.ravel(points))
    body.add_geom(type=Shape.mjGEOM_MESH, meshname=mesh.name, rgba=colour)
