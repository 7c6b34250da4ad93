"""A robot's collision shapes, taken apart into balls and rods."""

from dataclasses import dataclass
from itertools import product
from typing import NamedTuple

import mujoco
import numpy as np

from legged_rl.compiler.maths import sqrt
from legged_rl.errors import UserError
from legged_rl.sim.collisions import Role
from legged_rl.sim.native.algebra import TINY, Matrix, Scalar, Vector, constant
from legged_rl.sim.native.softness import Surface

Shape = mujoco.mjtGeom
LEVEL = 0.02  # of its size. A ball that is further above the middle of a foot's shape seldom touches the ground


class Ball(NamedTuple):
    """The unit ball about `centre`, stretched by `extent`: a sphere, a disc, an ellipsoid, or a bare corner."""

    centre: Vector
    extent: float | Matrix  # a radius, or the semi-axes as columns

    def moved(self, origin: Vector, axes: Matrix) -> "Ball":
        return Ball(origin + axes @ self.centre, self.extent if isinstance(self.extent, float) else axes @ self.extent)

    def reach(self, direction: Vector) -> Scalar:
        """How far it extends from its centre along a unit vector."""
        if isinstance(self.extent, float):
            return self.extent
        lengths = direction @ self.extent
        return sqrt(lengths @ lengths + TINY)

    def farthest(self, direction: Vector) -> Vector:
        """The point of the shape that lies farthest along a unit vector."""
        if isinstance(self.extent, float):
            return self.centre + direction * self.extent
        return self.centre + self.extent @ (direction @ self.extent) * (1 / self.reach(direction))


class Rod(NamedTuple):
    """The points within `radius` of a straight line: a capsule, or a bare edge."""

    start: Vector
    span: Vector  # from the start to the end
    radius: float

    def moved(self, origin: Vector, axes: Matrix) -> "Rod":
        return Rod(origin + axes @ self.start, axes @ self.span, self.radius)

    @property
    def has_length(self) -> bool:
        return any(entry != 0 for entry in self.span)

    def at(self, share: Scalar) -> Vector:
        return self.start + self.span * share


@dataclass(frozen=True)
class Solid:
    """One shape, in its link's frame."""

    link: int
    body: int  # its place in the robot's `body_names`
    centre: Vector
    radius: float  # of a sphere around it
    balls: tuple[Ball, ...]  # where it can meet a plane
    rods: tuple[Rod, ...]  # where it can also lie across an edge
    capsule: Rod  # that stands for it when legs collide
    surface: Surface
    bearing: tuple[bool, ...]  # for each of the parts, whether a robot usually stands on it
    role: Role

    @property
    def parts(self) -> list[Ball | Rod]:
        return [*self.balls, *self.rods]

    @staticmethod
    def of(
        model: mujoco.MjModel,
        geom: int,
        link: int,
        centre: np.ndarray,
        axes: np.ndarray,
        up: np.ndarray | None,
        role: Role,
    ) -> "Solid":
        """Builds a solid from a shape with this `centre` and these `axes` in its link.

        A foot's has `up` there, as it is when the robot stands.
        """

        def ball(offset: np.ndarray, extent: float | np.ndarray) -> Ball:
            stretched = isinstance(extent, np.ndarray)
            return Ball(constant(centre + axes @ offset), constant(axes @ extent) if stretched else float(extent))

        def rod(middle: np.ndarray, half: np.ndarray, radius: float) -> Rod:
            return Rod(constant(centre + axes @ (middle - half)), constant(axes @ half * 2), float(radius))

        shape, size = Shape(model.geom_type[geom]), model.geom_size[geom]
        balls, halves = tuple(ball(*point) for point in _outline(shape, size)), model.geom_aabb[geom, 3:]
        along, (least, middle, most) = np.eye(3)[halves.argmax()], np.sort(halves)
        radius = middle if up is not None and shape == Shape.mjGEOM_BOX else (least + middle) / 2  # soles meet edge on
        capsule = rod(np.zeros(3), along * (most - radius), radius)
        rods = [capsule] if most > radius else []
        if shape == Shape.mjGEOM_BOX:  # its four longest edges
            corners = (size * signs for signs in product((-1, 1), repeat=3))
            rods = [rod(corner * (1 - along), along * most, 0) for corner in corners if corner @ along > 0]
        bound, surface = float(model.geom_rbound[geom]), Surface.of(model, geom)
        body = int(model.geom_bodyid[geom]) - 1
        low = [up is not None and (axes @ offset) @ up < LEVEL * bound for offset, _ in _outline(shape, size)]
        bearing = (*low, *[False] * len(rods))
        return Solid(link, body, constant(centre), bound, balls, tuple(rods), capsule, surface, bearing, role)


def _outline(shape: mujoco.mjtGeom, size: np.ndarray) -> list[tuple[np.ndarray, float | np.ndarray]]:
    """The centres and extents of balls whose lowest points are those at which the shape can meet a plane."""
    ends = [np.array([0, 0, sign * size[1]]) for sign in (-1, 1)]
    match shape:
        case Shape.mjGEOM_SPHERE:
            return [(np.zeros(3), size[0])]
        case Shape.mjGEOM_CAPSULE:
            return [(end, size[0]) for end in ends]
        case Shape.mjGEOM_BOX:
            return [(size * signs, 0.0) for signs in product((-1, 1), repeat=3)]
        case Shape.mjGEOM_ELLIPSOID:
            return [(np.zeros(3), np.diag(size))]
        case Shape.mjGEOM_CYLINDER:  # each rim rolls, and three points on it let the cylinder stand on its end
            rim = [size[0] * np.array([np.cos(angle), np.sin(angle), 0]) for angle in np.radians([0, 120, 240])]
            discs = [(end, np.diag([size[0], size[0], 0])) for end in ends]
            return [*discs, *((end + point, 0.0) for end, point in product(ends, rim))]
    raise UserError(f"robot.mjcf has a shape of the type {shape.name}, and sim=native takes only primitive ones")
