"""Joint friction, joint stops and contacts, as rows for the solver.

A row with the Jacobian J has y = L^-T J^T. Its impulse p adds p y to u = L (the change of velocity), and is right when
y . u + bias + compliance p = 0, or lies at its bound.
"""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import islice

from legged_rl.compiler.graph import Buffer
from legged_rl.compiler.maths import at_least, at_most, clamp, sqrt, where
from legged_rl.sim.native.algebra import Matrix, Scalar, Vector
from legged_rl.sim.native.factorisation import Factor
from legged_rl.sim.native.kinematics import Pose, Row, jacobian, position, velocity
from legged_rl.sim.native.tree import BASE_DOFS, Collider, Hinge, Tree

TINY = 1e-20  # added to a square, so that its root can be divided by


def dot(row: Row, other: Buffer | Row, start: Scalar = 0.0) -> Scalar:
    """In two halves, which a CPU works on at the same time."""
    products = [entry * other[dof] for dof, entry in sorted(row.items(), reverse=True)]
    return sum(products[::2], start) + sum(products[1::2])


def _weight(y: Row, sharing: int) -> Scalar:
    """The row's inverse mass. When `sharing` rows move at once, each may count on only its share of the base."""
    base, limb = ({dof: y[dof] for dof in y if (dof < BASE_DOFS) == on_base} for on_base in (True, False))
    return dot(base, base) * sharing + dot(limb, limb)


@dataclass(frozen=True)
class JointRow:
    """Dry friction bounds the impulse. Past a stop, the bound opens on the side that pushes the joint back."""

    y: Row
    bias: Scalar
    compliance: Scalar
    gain: Scalar
    bounds: tuple[Scalar, Scalar]
    impulses: Buffer
    index: int

    @staticmethod
    def of(
        hinge: Hinge,
        index: int,
        angle: Scalar,
        speed: Scalar,
        friction: Scalar,
        factor: Factor,
        impulses: Buffer,
        sharing: int,
        dt: float,
    ) -> "JointRow":
        y, (low, high), most = factor.whiten({BASE_DOFS + index: 1.0}), hinge.limits, friction * dt
        depth = angle - clamp(angle, low, high)
        stopped, stop, rubbing = abs(depth) > 0, hinge.stop, hinge.friction
        bias = speed * where(stopped, dt * stop.damping, dt * rubbing.damping) + depth * (dt * stop.stiffness)
        compliance = where(stopped, stop.compliance, rubbing.compliance)
        bounds = where(depth > 0, -math.inf, -most), where(depth < 0, math.inf, most)
        return JointRow(y, bias, compliance, 1 / (_weight(y, sharing) + compliance), bounds, impulses, index)

    def warm_start(self) -> list[tuple[Row, Scalar]]:
        """Returns each row with the impulse to add along it, as `relax` does."""
        self.impulses[self.index] = impulse = clamp(self.impulses[self.index], *self.bounds)
        return [(self.y, impulse)]

    def relax(self, u: Buffer) -> list[tuple[Row, Scalar]]:
        old = self.impulses[self.index]
        new = clamp(old - self.gain * dot(self.y, u, self.bias + self.compliance * old), *self.bounds)
        self.impulses[self.index] = new
        return [(self.y, new - old)]


def lowest_point(collider: Collider, poses: Sequence[Pose], up: Vector) -> tuple[Vector, Scalar]:
    """The collider's centre, moved down to its surface unless it is a sphere, and the radius that is still to go."""
    centre = position(poses, collider.centre)
    if isinstance(collider.extent, float):
        return centre, collider.extent
    semi_axes = poses[collider.centre.link].axes @ collider.extent
    heights = up @ semi_axes
    return centre - semi_axes @ heights * (1 / sqrt(heights @ heights + TINY)), 0.0


def compliances(compliance: float, friction: Scalar) -> tuple[Scalar, Scalar]:
    """Of slip and of the normal, as the four edges of MuJoCo's pyramid give them: slippery ground is also harder."""
    of_slip = (1 + friction * friction) * compliance
    return of_slip, of_slip * (friction * friction) * 0.5


@dataclass(frozen=True)
class Contact:
    """Three rows, along the world's x, y and z, whose impulses stay within a Coulomb cone."""

    y: tuple[Row, ...]
    bias: tuple[Scalar, ...]
    gains: tuple[Scalar, ...]  # for slip, and for the normal. The second is 0 where it does not touch
    compliance: float
    friction: Scalar
    impulses: Buffer
    first: int  # of its three places in `impulses`

    @staticmethod
    def of(
        tree: Tree,
        index: int,
        poses: Sequence[Pose],
        frame: Matrix,
        gap: Scalar,
        speeds: Sequence[Scalar],
        friction: Scalar,
        factor: Factor,
        impulses: Buffer,
        sharing: int,
        dt: float,
    ) -> "Contact":
        """The rows of `frame` are the world's axes, and `speeds` are those of the degrees of freedom."""
        collider = tree.colliders[index]
        soft, (centre, radius) = collider.softness, lowest_point(collider, poses, frame[2])
        columns = jacobian(tree, poses, collider.centre.link, centre - frame[2] * (radius + gap * 0.5))
        y = tuple(factor.whiten({dof: axis @ column for dof, column in columns.items()}) for axis in frame)
        bias = frame @ velocity(columns, speeds) * (dt * soft.damping)
        bias[2] += gap * (dt * soft.stiffness)
        along_x, along_y, normal = (_weight(row, sharing) for row in y)
        of_slip, of_normal = compliances(soft.compliance, friction)
        gains = 1 / (at_least(along_x, along_y) + of_slip), where(gap < 0, 1 / (normal + of_normal), 0)
        return Contact(y, tuple(bias), gains, soft.compliance, friction, impulses, 3 * index)

    def scalars(self) -> list[Scalar]:
        """All that was worked out for it."""
        return [*self.gains, *self.bias, *(entry for row in self.y for entry in row.values())]

    def with_scalars(self, scalars: Iterable[Scalar]) -> "Contact":
        """In the order of `scalars`, as they are loaded again in another block."""
        rest = iter(scalars)
        gains, bias = tuple(islice(rest, 2)), tuple(islice(rest, 3))
        return replace(self, gains=gains, bias=bias, y=tuple({dof: next(rest) for dof in row} for row in self.y))

    def warm_start(self) -> list[tuple[Row, Scalar]]:
        return [(self.y[axis], self._keep(axis, where(self.gains[1] > 0, self._kept(axis), 0))) for axis in range(3)]

    def relax_normal(self, u: Buffer) -> list[tuple[Row, Scalar]]:
        old, compliance = self._kept(2), compliances(self.compliance, self.friction)[1]
        new = at_least(old - self.gains[1] * dot(self.y[2], u, self.bias[2] + compliance * old), 0)
        return [(self.y[2], self._keep(2, new) - old)]

    def relax_slip(self, u: Buffer) -> list[tuple[Row, Scalar]]:
        old, compliance = [self._kept(0), self._kept(1)], compliances(self.compliance, self.friction)[0]
        x, y = (old[a] - self.gains[0] * dot(self.y[a], u, self.bias[a] + compliance * old[a]) for a in (0, 1))
        share = at_most(self.friction * self._kept(2) / sqrt(x * x + (y * y + TINY)), 1)
        return [(self.y[a], self._keep(a, wanted * share) - old[a]) for a, wanted in enumerate((x, y))]

    def _kept(self, axis: int) -> Scalar:
        return self.impulses[self.first + axis]

    def _keep(self, axis: int, impulse: Scalar) -> Scalar:
        self.impulses[self.first + axis] = impulse
        return impulse
