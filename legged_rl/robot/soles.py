"""Finding the lowest points of a robot's shapes, and the soles of its feet."""

from itertools import product

import mujoco
import numpy as np

from legged_rl.robot.quadruped import Shape

FLAT = 0.15  # the most that a sole's corner may lie above its lowest one, as a share of the sole's length
SHORTEST = 0.03  # of the standing height. A foot that meets the ground over less is a point


def balls(model: mujoco.MjModel, data: mujoco.MjData, geom: int) -> tuple[np.ndarray, float]:
    """Centres [ball, 3] in the world, and their radius. A cylinder or an ellipsoid counts as the box around it."""
    shape, (radius, half_length, _) = Shape(model.geom_type[geom]), model.geom_size[geom].tolist()
    if shape == Shape.mjGEOM_SPHERE:
        centres = np.zeros((1, 3))
    elif shape == Shape.mjGEOM_CAPSULE:
        centres = np.array([[0, 0, -half_length], [0, 0, half_length]])
    else:
        centres, radius = model.geom_aabb[geom, 3:] * np.array(list(product((-1, 1), repeat=3))), 0.0
    return data.geom_xpos[geom] + centres @ data.geom_xmat[geom].reshape(3, 3).T, radius


def depth_below(model: mujoco.MjModel, data: mujoco.MjData, name: str) -> float:
    """The distance from the body's origin down to the lowest point of its shapes."""
    body, depths = model.body(name), []
    for geom in _shapes(model, name):
        size, up = model.geom_size[geom], np.abs(data.geom_xmat[geom, 6:])  # in the shape's own axes
        below_centre = {
            Shape.mjGEOM_CAPSULE: size[0] + up[2] * size[1],
            Shape.mjGEOM_CYLINDER: np.hypot(*up[:2]) * size[0] + up[2] * size[1],
            Shape.mjGEOM_BOX: up @ size,
            Shape.mjGEOM_ELLIPSOID: np.linalg.norm(up * size),
        }.get(Shape(model.geom_type[geom]), size[0])
        depths.append(data.xpos[body.id, 2] - data.geom_xpos[geom, 2] + below_centre)
    return float(max(depths, default=0))


def sole_corners(model: mujoco.MjModel, data: mujoco.MjData, foot: str, height: float) -> np.ndarray | None:
    """The corners [4, 3] of the rectangle on which a foot stands, from its origin in world axes.

    None for a point foot.
    """
    rounded = (Shape.mjGEOM_CYLINDER, Shape.mjGEOM_ELLIPSOID)
    geoms = [geom for geom in _shapes(model, foot) if Shape(model.geom_type[geom]) not in rounded]
    parts = [balls(model, data, geom) for geom in geoms]
    if not parts:
        return None
    points = np.concatenate([centres - [0, 0, radius] for centres, radius in parts]) - data.body(foot).xpos
    bottom = -depth_below(model, data, foot)
    points = points[points[:, 2] <= bottom + FLAT * np.ptp(points[:, 0])]
    if not len(points) or np.ptp(points[:, 0]) < SHORTEST * height:
        return None
    return np.array([[x, y, bottom] for x, y in product(*zip(points[:, :2].min(0), points[:, :2].max(0), strict=True))])


def _shapes(model: mujoco.MjModel, body: str) -> list[int]:
    return np.flatnonzero(model.geom_bodyid == model.body(body).id).tolist()
