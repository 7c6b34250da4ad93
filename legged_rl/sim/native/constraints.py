"""Joint friction, joint stops and contacts, as rows for the solver.

A row with the Jacobian J has y = L^-T J^T. Its impulse p adds p y to u = L (the change of velocity), and is right when
y . u + bias + compliance p = 0, or lies at its bound.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from itertools import islice
from typing import NamedTuple

from legged_rl.compiler.graph import Buffer, Graph, Value
from legged_rl.compiler.maths import at_least, at_most, clamp, sqrt, where
from legged_rl.sim.native.algebra import TINY, ZERO, Matrix, Scalar, Vector, axes_about, choose, vector
from legged_rl.sim.native.factorisation import Factor
from legged_rl.sim.native.kinematics import Row, velocity
from legged_rl.sim.native.softness import Softness
from legged_rl.sim.native.tree import BASE_DOFS, Hinge


def dot(row: Row, other: Buffer | Row, start: Scalar = 0.0) -> Scalar:
    """A dot product, summed in two halves that a CPU works on at the same time."""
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


class ContactPoint(NamedTuple):
    columns: dict[int, Vector]  # the velocity that each degree of freedom gives to it, in the base's frame
    normal: Vector  # in the world's frame
    softness: Softness


class Site(NamedTuple):
    """A place at which the robot may touch something."""

    gap: Value
    point: Callable[[], ContactPoint]  # the rest, which is worked out only where it is needed
    sole_of: int | None  # the link, if it is a foot's usual contact


def compliances(compliance: Scalar, friction: Scalar) -> tuple[Scalar, Scalar]:
    """The compliances of slip and of the normal, as MuJoCo's friction pyramid gives them: slippery ground is also
    harder.
    """
    of_slip = (1 + friction * friction) * compliance
    return of_slip, of_slip * (friction * friction) * 0.5


@dataclass(frozen=True)
class Contact:
    """A contact's three constraint rows: two tangents and the normal, whose impulses stay within a Coulomb cone."""

    y: tuple[Row, ...]
    bias: tuple[Scalar, ...]
    gains: tuple[Scalar, ...]  # for slip, and for the normal. The second is 0 where it does not touch
    compliance: Scalar
    axes: Matrix  # the rows' directions in the world
    friction: Scalar
    impulses: Buffer  # along them

    @staticmethod
    def of(
        site: Site,
        frame: Matrix,
        speeds: Sequence[Scalar],
        friction: Scalar,
        factor: Factor,
        last_impulse: Vector,
        sharing: int,
        dt: float,
    ) -> "Contact":
        """The rows of `frame` are the world's axes, and `speeds` are those of the degrees of freedom."""
        gap, (columns, normal, soft) = site.gap, site.point()
        axes = axes_about(normal)
        y = tuple(factor.whiten({dof: axis @ column for dof, column in columns.items()}) for axis in axes @ frame)
        bias = axes @ frame @ velocity(columns, speeds) * (dt * soft.damping)
        bias[2] += gap * (dt * soft.stiffness)
        along_x, along_y, along_normal = (_weight(row, sharing) for row in y)
        of_slip, of_normal = compliances(soft.compliance, friction)
        gains = 1 / (at_least(along_x, along_y) + of_slip), where(gap < 0, 1 / (along_normal + of_normal), 0)
        impulses = gap.graph.local(choose(gap < 0, axes @ last_impulse, ZERO))
        return Contact(y, tuple(bias), gains, soft.compliance, axes, friction, impulses)

    def stored(self, graph: Graph) -> Callable[[], "Contact"]:
        """Puts what was worked out for it into working memory. The result loads it again, in another block."""
        scalars = [self.compliance, *self.gains, *self.bias, *self.axes.flat, *(e for y in self.y for e in y.values())]
        memory = graph.local(scalar for scalar in scalars if isinstance(scalar, Value))

        def load() -> Contact:
            loaded = iter(memory.read())
            rest = (next(loaded) if isinstance(scalar, Value) else scalar for scalar in scalars)
            compliance, gains, bias = next(rest), tuple(islice(rest, 2)), tuple(islice(rest, 3))
            axes, y = vector(*islice(rest, 9)).reshape(3, 3), tuple({dof: next(rest) for dof in row} for row in self.y)
            return replace(self, y=y, bias=bias, gains=gains, compliance=compliance, axes=axes)

        return load

    def world_impulse(self) -> Vector:
        return self.impulses.read() @ self.axes

    def warm_start(self) -> list[tuple[Row, Scalar]]:
        return list(zip(self.y, self.impulses.read(), strict=True))

    def relax_normal(self, u: Buffer) -> list[tuple[Row, Scalar]]:
        old, compliance = self.impulses[2], compliances(self.compliance, self.friction)[1]
        new = at_least(old - self.gains[1] * dot(self.y[2], u, self.bias[2] + compliance * old), 0)
        return [(self.y[2], self._keep(2, new) - old)]

    def relax_slip(self, u: Buffer) -> list[tuple[Row, Scalar]]:
        old, compliance = self.impulses.read(), compliances(self.compliance, self.friction)[0]
        x, y = (old[a] - self.gains[0] * dot(self.y[a], u, self.bias[a] + compliance * old[a]) for a in (0, 1))
        share = at_most(self.friction * self.impulses[2] / sqrt(x * x + (y * y + TINY)), 1)
        return [(self.y[a], self._keep(a, wanted * share) - old[a]) for a, wanted in enumerate((x, y))]

    def _keep(self, axis: int, impulse: Scalar) -> Scalar:
        self.impulses[axis] = impulse
        return impulse
