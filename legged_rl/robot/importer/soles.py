"""A biped's soles: flat boxes under its ankles, in place of balls."""

import numpy as np

from legged_rl.robot.importer.anatomy import Anatomy, Leg, Sole
from legged_rl.robot.importer.frame import Frame
from legged_rl.robot.importer.shapes import Shape, middle, surface
from legged_rl.robot.soles import balls

# Shares of the leg's length: the most that an ankle lies above its sole, the least that a sole is long, and its height.
ANKLE_HEIGHT, SHORTEST, THICKNESS = 0.25, 0.08, 0.03
FLAT = 0.03  # of the foot's length, by which a point of its sole may lie above the lowest one


def fit_soles(anatomy: Anatomy, frame: Frame) -> None:
    """Gives soles to both legs of a biped whose feet are flat and level with its joints at zero, or else to neither."""
    soles = [_sole(anatomy, frame, leg) for leg in anatomy.legs]
    if len(soles) == 2 and all(soles):
        for leg, sole in zip(anatomy.legs, soles, strict=True):
            leg.sole = sole
            if leg.foot not in anatomy.names:
                leg.foot = anatomy.names[anatomy.model.jnt_bodyid[leg.joints[-1]]]


def _sole(anatomy: Anatomy, frame: Frame, leg: Leg) -> Sole | None:
    model, data, parts = anatomy.model, anatomy.data, []
    for geom in anatomy.shapes(anatomy.parts(int(model.jnt_bodyid[leg.joints[-1]]))):
        rounded = Shape(model.geom_type[geom]) in (Shape.mjGEOM_SPHERE, Shape.mjGEOM_CAPSULE)
        centres, radius = balls(model, data, geom) if rounded else (surface(model, data, [geom]), 0)
        parts.append(frame.place(centres) - [0, 0, radius])
    if not parts:
        return None
    points = np.concatenate(parts)
    bottom, ankle = points[:, 2].min(), frame.place(data.xanchor[leg.joints[-1]])
    points = points[points[:, 2] <= bottom + FLAT * np.ptp(points[:, 0])]
    if ankle[2] - bottom > ANKLE_HEIGHT * leg.length or np.ptp(points[:, 0]) < SHORTEST * leg.length:
        return None
    half = THICKNESS * leg.length / 2
    return Sole(
        np.array([*middle(points)[:2], bottom + half]), np.array([*np.ptp(points[:, :2], axis=0) / 2, 0]).clip(half)
    )
