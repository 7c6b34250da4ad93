"""Forward kinematics: each link's pose, and the velocity of a point on it."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from legged_rl.compiler.maths import sin_cos
from legged_rl.sim.native.algebra import (
    IDENTITY,
    ZERO,
    Matrix,
    Scalar,
    Vector,
    constant,
    cross,
    skew,
    symmetric_product,
)
from legged_rl.sim.native.tree import BASE_DOFS, Mass, Mount, Tree

Row = dict[int, Scalar]  # of a matrix with a column for each degree of freedom, without the entries that are always 0


@dataclass(frozen=True)
class Pose:
    """A link, in the base's frame."""

    origin: Vector
    axes: Matrix
    hinge_axis: Vector


def forward_kinematics(tree: Tree, joint_pos: Vector) -> list[Pose]:
    poses = [Pose(ZERO, IDENTITY, ZERO)]
    for hinge, angle in zip(tree.hinges, joint_pos, strict=True):
        parent, (sin, cos) = poses[hinge.parent], sin_cos(angle - hinge.reference)
        along = constant(np.outer(hinge.axis, hinge.axis))
        turn = along + constant(IDENTITY - along) * cos + skew(hinge.axis) * sin  # Rodrigues' formula
        rest = parent.axes @ hinge.rest
        poses.append(Pose(parent.origin + parent.axes @ hinge.offset, rest @ turn, rest @ hinge.axis))
    return poses


def position(poses: Sequence[Pose], mount: Mount) -> Vector:
    return poses[mount.link].origin + poses[mount.link].axes @ mount.offset


def jacobian(tree: Tree, poses: Sequence[Pose], link: int, place: Vector) -> dict[int, Vector]:
    """The velocity that each degree of freedom gives to the link's point at `place`."""
    columns = dict(enumerate([*IDENTITY, *skew(place)]))
    for hinge in tree.chain(link):
        pose = poses[hinge + 1]
        columns[BASE_DOFS + hinge] = cross(pose.hinge_axis, place - pose.origin)
    return columns


def velocity(columns: dict[int, Vector], speeds: Sequence[Scalar]) -> Vector:
    return sum((column * speeds[dof] for dof, column in columns.items()), ZERO)


def placed_masses(tree: Tree, poses: Sequence[Pose]) -> list[list[Mass]]:
    """Each link's mass and inertia, in the base's frame."""
    return [[_placed(part, pose) for part in parts] for parts, pose in zip(tree.masses, poses, strict=True)]


def _placed(part: Mass, pose: Pose) -> Mass:
    # What the inertia has in common with a ball's needs no turning, and taking it out leaves a zero.
    ball = IDENTITY * part.inertia.diagonal().min()
    inertia = symmetric_product(pose.axes @ constant(part.inertia - ball), pose.axes, ball)
    return Mass(part.mass, pose.origin + pose.axes @ part.centre, inertia)
