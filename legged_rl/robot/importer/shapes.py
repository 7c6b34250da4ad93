"""Cheap shapes in place of a file's own: a ball for a foot, a capsule for a leg's link, and a box for the base."""

from itertools import product
from typing import NamedTuple

import mujoco
import numpy as np

Shape = mujoco.mjtGeom
CORNERS = np.array(list(product((-1, 1), repeat=3)))
_LATTICE = np.array([point for point in product(range(-2, 3), repeat=3) if any(point)])
DIRECTIONS = _LATTICE / np.linalg.norm(_LATTICE, axis=1, keepdims=True)
LEAST_DENSITY = 700.0  # kg/m^3, of a link
FOOT_RADII = (0.025, 0.045, 0.12)  # of a leg's length: the least, the guess, and the most for a ball that is fitted


class Ball(NamedTuple):
    centre: np.ndarray
    radius: float


def surface(model: mujoco.MjModel, data: mujoco.MjData, geoms: list[int]) -> np.ndarray:
    """Points [point, 3] on the shapes, in the world."""
    parts = [_outline(model, geom) @ data.geom_xmat[geom].reshape(3, 3).T + data.geom_xpos[geom] for geom in geoms]
    return np.concatenate([np.zeros((0, 3)), *parts])


def foot_ball(model: mujoco.MjModel, data: mujoco.MjData, geoms: list[int], knee: np.ndarray, length: float) -> Ball:
    """Fits a ball to the end of the shapes that is farthest from `knee`.

    A ball or a capsule's cap there is kept as it is.
    """
    ends = {geom: np.linalg.norm(surface(model, data, [geom]) - knee, axis=1).max() for geom in geoms}
    outer = [geom for geom in geoms if ends[geom] > 0.95 * max(ends.values())]
    geom = max(outer, key=lambda geom: (model.geom_type[geom] == Shape.mjGEOM_SPHERE, ends[geom]))
    (radius, half, _), centre = model.geom_size[geom], data.geom_xpos[geom].copy()
    if model.geom_type[geom] == Shape.mjGEOM_SPHERE:
        return Ball(centre, radius)
    axis = data.geom_xmat[geom].reshape(3, 3)[:, 2]
    if model.geom_type[geom] == Shape.mjGEOM_CAPSULE:
        return Ball(centre + np.copysign(half, axis @ (centre - knee)) * axis, radius)
    if model.geom_type[geom] == Shape.mjGEOM_CYLINDER and radius > half and abs(axis @ _unit(centre - knee)) < 0.5:
        return Ball(centre, radius)  # a disc that stands on its rim
    points = surface(model, data, [geom])
    outwards = _unit(middle(points) - knee)
    for share in (0.25, 0.1):  # a bent shin's end lies off the line to its middle
        along = points @ outwards
        tip = points[along >= along.max() - share * length - 1e-9] if np.ptp(along) > 0.25 * length else points
        outwards = _unit(middle(tip) - knee)
    width = np.linalg.norm(np.cross(tip - middle(tip), outwards), axis=1).max()
    radius = float(np.clip(0.8 * width, FOOT_RADII[0] * length, FOOT_RADII[2] * length))
    return Ball(knee + outwards * (((tip - knee) @ outwards).max() - radius), radius)


def wheel_ball(points: np.ndarray, anchor: np.ndarray, axis: np.ndarray) -> Ball:
    """A ball on the wheel's axle, with the rim's radius."""
    along, radius = (points - anchor) @ axis, np.linalg.norm(np.cross(points - anchor, axis), axis=1).max()
    return Ball(anchor + axis * (along.min() + along.max()) / 2, float(radius))


def corners_of_mass(mass: float, inertia: np.ndarray) -> np.ndarray:
    """The corners, relative to its centre, of the uniform box that has this mass and inertia.

    It is smaller if the inertia was padded.
    """
    moments, axes = np.linalg.eigh(inertia)
    half = np.sqrt(1.5 * (moments.sum() - 2 * moments).clip(min=0) / mass)
    return CORNERS * half / max(np.cbrt(LEAST_DENSITY * 8 * half.prod() / mass), 1) @ axes.T


def box(points: np.ndarray, least: float) -> dict[str, object]:
    return {"type": "box", "pos": middle(points), "size": (np.ptp(points, axis=0) / 2).clip(min=least)}


def capsule(points: np.ndarray, foot: Ball | None) -> dict[str, object] | None:
    """Fits a capsule to a link.

    It stops short of the foot, so that a foot pressed into the ground carries the load alone.
    """
    axes = np.linalg.eigh(np.cov(points.T))[1]
    local = points @ axes
    thin, thick, half = np.ptp(local, axis=0) / 2
    radius = max((thin + thick) / 2, 0.02 * half)
    if foot:
        radius = min(radius, foot.radius)
    line = axes @ middle(local) + np.linspace(-1, 1, 41)[:, None] * max(half - radius, 0) * axes[:, 2]
    if foot:
        distances = np.linalg.norm(line - foot.centre, axis=1)
        inner = np.arange(len(line)) <= distances.argmin()
        inner = inner if distances[0] > distances[-1] else ~inner
        line = line[inner & (distances > foot.radius + 1.5 * radius)]
    if not len(line):
        return None
    if np.linalg.norm(line[-1] - line[0]) < 0.5 * radius:
        return {"type": "sphere", "pos": line.mean(0), "size": radius}
    return {"type": "capsule", "fromto": [*line[0], *line[-1]], "size": radius}


def _outline(model: mujoco.MjModel, geom: int) -> np.ndarray:
    size, ends = model.geom_size[geom], np.array([[[0, 0, -1]], [[0, 0, 1]]])
    match Shape(model.geom_type[geom]):
        case Shape.mjGEOM_MESH:
            mesh = model.geom_dataid[geom]
            return model.mesh_vert[model.mesh_vertadr[mesh] :][: model.mesh_vertnum[mesh]].astype(float)
        case Shape.mjGEOM_BOX:
            return CORNERS * size
        case Shape.mjGEOM_CAPSULE:
            return (size[0] * DIRECTIONS + size[1] * ends).reshape(-1, 3)
        case Shape.mjGEOM_CYLINDER:
            return (size[0] * DIRECTIONS[DIRECTIONS[:, 2] == 0] + size[1] * ends).reshape(-1, 3)
        case kind:
            return DIRECTIONS * (size if kind == Shape.mjGEOM_ELLIPSOID else size[0])


def middle(points: np.ndarray) -> np.ndarray:
    return (points.min(0) + points.max(0)) / 2


def _unit(vector: np.ndarray) -> np.ndarray:
    return vector / length if (length := np.linalg.norm(vector)) > 1e-9 else np.array([0, 0, -1.0])
