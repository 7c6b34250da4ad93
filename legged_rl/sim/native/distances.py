"""Signed distances between simple shapes. Each is negative where the two overlap."""

from typing import NamedTuple

from legged_rl.compiler.graph import Value
from legged_rl.compiler.maths import at_least, at_most, clamp, sqrt, where
from legged_rl.sim.native.algebra import TINY, Scalar, Vector, choose, vector
from legged_rl.sim.native.solids import Ball, Rod

ON_FACE = 1e-6  # m. Nearer than this, the way to a box has no direction
REFINEMENTS = 2  # of the place at which a rod comes nearest to a box


class Touch(NamedTuple):
    gap: Scalar
    normal: Vector  # the way in which the first shape is pushed
    along: Scalar = 0.0  # the share of a rod's length at which it is touched

    def of_ball(self, ball: Ball) -> "Touch":
        """A ball's gap, from that of its centre."""
        return self._replace(gap=self.gap - ball.reach(self.normal))

    def only_if(self, condition: Value) -> "Touch":
        return self._replace(gap=where(condition, self.gap, 0))

    def instead_of(self, other: "Touch", condition: Value) -> "Touch":
        along = where(condition, self.along, other.along)
        return Touch(where(condition, self.gap, other.gap), choose(condition, self.normal, other.normal), along)


class Column(NamedTuple):
    """A box of the ground, which has no underside."""

    x: Scalar
    y: Scalar
    half_x: Scalar
    half_y: Scalar
    top: Scalar

    def overlaps(self, centre: Vector, half: Vector) -> Value:
        """Whether it overlaps a box along the world's axes."""
        beside = (abs(centre[0] - self.x) < self.half_x + half[0]) & (abs(centre[1] - self.y) < self.half_y + half[1])
        return beside & (centre[2] - half[2] < self.top)


def point_to_column(point: Vector, column: Column) -> Touch:
    """The gap between a point and a column.

    A point that has sunk in leaves by the nearest face. So a fast foot goes back out of a riser, and not up.
    """
    dx, dy = point[0] - column.x, point[1] - column.y
    beyond = vector(abs(dx) - column.half_x, abs(dy) - column.half_y, point[2] - column.top)
    most = at_least(at_least(beyond[0], beyond[1]), beyond[2])
    inside, outside = most < ON_FACE, vector(*(at_least(excess, 0) for excess in beyond))
    on_top, on_x = ~(beyond[2] < most), beyond[0] > beyond[1]
    face = vector(where(~on_top & on_x, 1, 0), where(~on_top & ~on_x, 1, 0), where(on_top, 1, 0))
    distance = sqrt(outside @ outside + TINY)
    x, y, z = choose(inside, face, outside * (1 / distance))
    return Touch(where(inside, most, distance), vector(where(dx < 0, -x, x), where(dy < 0, -y, y), z))


def rod_to_column(rod: Rod, column: Column) -> Touch:
    """The gap between a column and the part of a rod between its ends. The gap is 0 where an end is the nearest point.

    Along the rod the distance is convex, so its least value lies near where the tangents on either side of it cross.
    The normal is the blend of their two normals that is square to the rod.
    """

    def crossing(low: Touch, high: Touch) -> Scalar:
        falling, rising = low.normal @ rod.span, high.normal @ rod.span
        return (high.gap - low.gap + falling * low.along - rising * high.along) / (falling - rising)

    def at(share: Scalar) -> Touch:
        return point_to_column(rod.at(share), column)._replace(along=share)

    low, high = at(0.0), at(1.0)
    between = (low.normal @ rod.span < 0) & (high.normal @ rod.span > 0)
    for _ in range(REFINEMENTS):
        middle = at(crossing(low, high))
        falls = middle.normal @ rod.span < 0
        low, high = middle.instead_of(low, falls), middle.instead_of(high, ~falls)
    share, falling, rising = crossing(low, high), low.normal @ rod.span, high.normal @ rod.span
    blend = high.normal + (low.normal - high.normal) * (rising / (rising - falling))
    inverse = 1 / sqrt(blend @ blend + TINY)
    gap = (low.gap + falling * (share - low.along)) * inverse - rod.radius
    return Touch(gap, blend * inverse, share).only_if(between)


def rod_to_rod(first: Rod, second: Rod) -> Touch:
    """The gap between two rods, either of which may have no length.

    The method is that of Ericson's Real-Time Collision Detection, section 5.1.9.
    """
    offset = first.start - second.start
    a, b, e = first.span @ first.span, first.span @ second.span, second.span @ second.span
    c, f = first.span @ offset, second.span @ offset
    s: Scalar = 0.0
    t: Scalar = 0.0
    if first.has_length and second.has_length:
        s = _share((b * f - c * e) / at_least(a * e - b * b, TINY))
    if second.has_length:
        t = _share((b * s + f) / e)
    if first.has_length:
        s = _share((b * t - c) / a)
    way = first.at(s) - second.at(t)
    distance = sqrt(way @ way + TINY)
    return Touch(distance - (first.radius + second.radius), way * (1 / distance), s)


def deeper(first: Touch, second: Touch) -> Touch:
    """The first, unless the second overlaps and does so more."""
    return second.instead_of(first, second.gap < at_most(first.gap, 0))


def _share(value: Scalar) -> Scalar:
    return clamp(value, 0, 1)
