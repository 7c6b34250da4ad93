"""Collision detection between a robot and the ground.

Each ball and each rod has one contact, with what it has sunk into deepest. A foot's ball has a second one, so that it
can press against a riser while it stands on a tread.
"""

from collections.abc import Callable, Iterator, Sequence
from functools import partial, reduce

from legged_rl.compiler.graph import Branch, Graph, Value
from legged_rl.compiler.maths import at_least, at_most
from legged_rl.sim.native.algebra import IDENTITY, UP, Matrix, Vector, vector
from legged_rl.sim.native.constraints import ContactPoint, Site
from legged_rl.sim.native.distances import Column, Touch, deeper, point_to_column, rod_to_column
from legged_rl.sim.native.ground import Ground
from legged_rl.sim.native.kinematics import Pose, jacobian
from legged_rl.sim.native.softness import Surface
from legged_rl.sim.native.solids import Ball, Rod, Solid
from legged_rl.sim.native.tree import Tree

APART = Touch(0.0, UP)
SAME_WAY = 0.98  # the cosine between two normals that count as one contact
ROD_SAMPLES = (0.25, 0.5, 0.75)  # shares of its length at which a rod meets the height field


def contact_counts(solid: Solid, ground: Ground) -> list[int]:
    """The number of contacts of each part that can touch this ground. A rod cannot meet a plane before a ball does."""
    if not solid.role.meets_ground:
        return []
    if ground.flat:
        return [1] * len(solid.balls)
    return [1 + any(solid.bearing)] * len(solid.balls) + [1] * len(solid.rods)


def ground_sites(
    graph: Graph, tree: Tree, poses: Sequence[Pose], base_pos: Vector, frame: Matrix, ground: Ground, dt: float
) -> Iterator[Site]:
    """The ground contacts, in the order of `contact_counts`.

    The rows of `frame` are the world's axes in the base's frame.
    """

    def point(solid: Solid, part: Ball | Rod, touch: Touch) -> ContactPoint:
        down = -touch.normal @ frame
        ball = part if isinstance(part, Ball) else Ball(part.at(touch.along), part.radius)
        columns = jacobian(tree, poses, solid.link, ball.farthest(down) + down * (touch.gap * 0.5))
        return ContactPoint(columns, touch.normal, solid.surface.against(Surface(), dt))

    for solid in (solid for solid in tree.solids if solid.role.meets_ground):
        pose, counts = poses[solid.link], contact_counts(solid, ground)
        parts = [part.moved(pose.origin, pose.axes) for part in solid.parts[: len(counts)]]
        centre = base_pos + frame @ (pose.origin + pose.axes @ solid.centre)
        found = _touches(graph, ground, [part.moved(base_pos, frame) for part in parts], counts, centre, solid.radius)
        for part, touches, bearing in zip(parts, found, solid.bearing, strict=False):
            for rank, touch in enumerate(touches):
                yield Site(touch.gap, partial(point, solid, part, touch), solid.link if bearing and not rank else None)


class _Deepest:
    """One or two touches of a part, kept in working memory so that branches can change them."""

    def __init__(self, graph: Graph, start: Touch, count: int) -> None:
        self._kept = [graph.local(_numbers(touch)) for touch in (start, APART)[:count]]

    def read(self) -> list[Touch]:
        return [Touch(previous[0], previous[1:4], previous[4]) for previous in (kept.read() for kept in self._kept)]

    def offer(self, touch: Touch) -> None:
        first, *second = self.read()
        wins = touch.gap < at_most(first.gap, 0)
        self._kept[0].write(_numbers(best := touch.instead_of(first, wins)))
        if second:
            others = (
                other.only_if(other.normal @ best.normal < SAME_WAY)
                for other in (*second, first.instead_of(touch, wins))
            )
            self._kept[1].write(_numbers(deeper(*others)))


def _numbers(touch: Touch) -> list[Value]:
    return [touch.gap, *touch.normal, touch.along]


def _touches(
    graph: Graph, ground: Ground, parts: Sequence[Ball | Rod], counts: Sequence[int], centre: Vector, radius: float
) -> list[list[Touch]]:
    """The touches of one shape's parts, in the world's frame.

    `centre` and `radius` are those of a sphere around them all.
    """
    on_floor = [
        Touch(part.centre[2] - ground.floor, UP).of_ball(part) if isinstance(part, Ball) else APART for part in parts
    ]
    if ground.flat:
        return [[touch] for touch in on_floor]
    kept = [_Deepest(graph, touch, count) for touch, count in zip(on_floor, counts, strict=True)]

    def offer_where(needed: Value, find: Callable[[Ball | Rod, int], list[Touch]]) -> None:
        with graph.inside(Branch(needed)):
            for part, count, deepest in zip(parts, counts, kept, strict=True):
                for touch in find(part, count):
                    deepest.offer(touch.only_if(needed))

    if ground.has_field:
        offer_where(ground.over_field(centre, radius), partial(_on_field, ground))
    if ground.has_boxes:
        half = _half_sizes([part for part in parts if isinstance(part, Ball)], centre)
        numbers, highest = ground.boxes_near(centre)
        with graph.inside(Branch(centre[2] - half[2] < highest)):
            for column in map(ground.box, numbers):
                offer_where(column.overlaps(centre, half), partial(_on_box, column))
    return [deepest.read() for deepest in kept]


def _half_sizes(balls: Sequence[Ball], centre: Vector) -> Vector:
    """The half sizes of the box along the world's axes that holds the balls."""
    reaches = ([abs((ball.centre - centre) @ axis) + ball.reach(axis) for ball in balls] for axis in IDENTITY)
    return vector(*(reduce(at_least, reach) for reach in reaches))


def _on_box(column: Column, part: Ball | Rod, count: int) -> list[Touch]:
    if isinstance(part, Rod):
        return [rod_to_column(part, column)]
    return [point_to_column(part.centre, column).of_ball(part)]


def _on_field(ground: Ground, part: Ball | Rod, count: int) -> list[Touch]:
    def under(ball: Ball) -> Touch:
        return ground.triangle_under(ball.centre).plane_to(ball.centre).of_ball(ball)

    if isinstance(part, Rod):  # only where the ground bulges between its ends
        start, end, *inner = (
            under(Ball(part.at(share), part.radius))._replace(along=share) for share in (0.0, 1.0, *ROD_SAMPLES)
        )
        deepest = reduce(deeper, inner)
        return [deepest.only_if((deepest.gap < start.gap) & (deepest.gap < end.gap))]
    if count == 1 or not isinstance(part.extent, float) or not part.extent:
        return [under(part)]
    return _round_foot_on_field(ground, part.centre, part.extent)


def _round_foot_on_field(ground: Ground, centre: Vector, radius: float) -> list[Touch]:
    """A round foot's touches with the triangle under its centre, that triangle's edges, and the triangles under four
    points of its rim.
    """
    foot, below = Ball(centre, radius), ground.triangle_under(centre)
    plane = below.plane_to(centre)
    buried = plane.gap < 0
    faces = [plane.of_ball(foot).only_if(buried | below.faces(centre))]
    for way in (*IDENTITY[:2], *-IDENTITY[:2]):
        triangle = ground.triangle_under(centre + way * radius)
        plane = triangle.plane_to(centre)
        faces.append(plane.of_ball(foot).only_if((plane.gap > 0) & triangle.faces(centre)))
    # An edge that is no nearer than a face only borders on that face's contact.
    edge = below.edges_to(centre, radius)
    return [*faces, edge.only_if(~buried & (edge.gap < reduce(deeper, faces).gap))]
