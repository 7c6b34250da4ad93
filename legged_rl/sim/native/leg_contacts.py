"""Collision detection between a robot's legs.

Each pair of legs has one contact, between the shapes that overlap most.
"""

from collections.abc import Iterator, Sequence
from functools import partial, reduce
from itertools import combinations, product
from operator import and_
from typing import NamedTuple

from legged_rl.compiler.graph import FLOAT, Branch, Buffer, Graph, Value
from legged_rl.compiler.maths import at_least, at_most, where
from legged_rl.sim.native.algebra import UP, ZERO, Matrix, Vector, choose, vector
from legged_rl.sim.native.constraints import ContactPoint, Site
from legged_rl.sim.native.distances import rod_to_rod
from legged_rl.sim.native.kinematics import Pose, jacobian
from legged_rl.sim.native.softness import Softness
from legged_rl.sim.native.solids import Rod, Solid
from legged_rl.sim.native.tree import BASE_DOFS, Tree

Leg = list[Solid]


class Bounds(NamedTuple):
    """A box along the base's axes."""

    low: Vector
    high: Vector

    @staticmethod
    def of(rod: Rod) -> "Bounds":
        ends = Bounds(rod.start, rod.start).joined(Bounds(rod.at(1.0), rod.at(1.0)))
        return Bounds(ends.low - rod.radius, ends.high + rod.radius)

    def joined(self, other: "Bounds") -> "Bounds":
        return Bounds(vector(*map(at_most, self.low, other.low)), vector(*map(at_least, self.high, other.high)))

    def overlaps(self, other: "Bounds") -> Value:
        pairs = zip((*self.low, *other.low), (*other.high, *self.high), strict=True)
        return reduce(and_, (low < high for low, high in pairs))


def leg_pairs(tree: Tree) -> list[tuple[Leg, Leg]]:
    legs: dict[int, Leg] = {}
    for solid in tree.solids:
        if solid.role.leg is not None:
            legs.setdefault(solid.role.leg, []).append(solid)
    return list(combinations(legs.values(), 2))


def leg_sites(graph: Graph, tree: Tree, poses: Sequence[Pose], frame: Matrix, dt: float) -> Iterator[Site]:
    """The contacts between legs, in the order of `leg_pairs`.

    The rows of `frame` are the world's axes in the base's frame.
    """

    def point(legs: tuple[Leg, Leg], found: Buffer) -> ContactPoint:
        _, *numbers = found.read()
        normal, place, links, softness = vector(*numbers[:3]), vector(*numbers[3:6]), numbers[6:8], numbers[8:]
        columns: dict[int, Vector] = {}
        for leg, link, sign in zip(legs, links, (1, -1), strict=True):
            for dof, column in jacobian(tree, poses, max(solid.link for solid in leg), place).items():
                if dof >= BASE_DOFS:  # the base moves both legs alike, and a hinge only the links from its own on
                    columns[dof] = columns.get(dof, ZERO) + column * where(link > dof - BASE_DOFS, sign, 0)
        return ContactPoint(columns, frame @ normal, Softness(*softness))

    for legs in leg_pairs(tree):
        rods = [[_placed(graph, solid, poses[solid.link]) for solid in leg] for leg in legs]
        bounds = [[Bounds.of(rod) for rod in leg_rods] for leg_rods in rods]
        found = graph.local([0.0, *UP, *ZERO, 0, 0, 0, 0, 1])
        with graph.inside(Branch(Bounds.overlaps(*(reduce(Bounds.joined, bound) for bound in bounds)))):
            for (a, rod, box), (b, other_rod, other_box) in product(*map(zip, legs, rods, bounds)):
                with graph.inside(Branch(near := box.overlaps(other_box))):
                    gap, normal, along = rod_to_rod(rod, other_rod)
                    place, soft = rod.at(along) - normal * (rod.radius + gap * 0.5), a.surface.against(b.surface, dt)
                    new = vector(gap, *normal, *place, a.link, b.link, *vars(soft).values())
                    found.write(choose(near & (gap < found[0]), new, found.read()))
        yield Site(found[0], partial(point, legs, found), None)


def _placed(graph: Graph, solid: Solid, pose: Pose) -> Rod:
    """The rod in the base's frame. Its start is never a plain number, so that it can be compared."""
    rod = solid.capsule.moved(pose.origin, pose.axes)
    return rod._replace(start=vector(*(graph.cast(entry, FLOAT) for entry in rod.start)))
