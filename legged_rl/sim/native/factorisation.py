"""The LTL factorisation: M = L^T L from the leaves inwards, which keeps the zeros that the tree's branches give M."""

from collections.abc import Sequence

from legged_rl.compiler.maths import sqrt
from legged_rl.sim.native.algebra import Scalar, Vector
from legged_rl.sim.native.kinematics import Row


class Factor:
    """L. With u = L v for a velocity and y = L^-T f for an impulse, M v = f becomes u = y."""

    def __init__(self, matrix: Sequence[Row]) -> None:
        """Factorises a `matrix` that holds each row up to its diagonal."""
        self._below = [dict(row) for row in matrix]  # the entries before the diagonal
        self._inverse: dict[int, Scalar] = {}  # of the diagonal
        for dof, row in reversed(list(enumerate(self._below))):
            self._inverse[dof] = inverse = 1 / sqrt(row.pop(dof))
            row |= {ancestor: entry * inverse for ancestor, entry in row.items()}
            for ancestor, entry in row.items():
                above = self._below[ancestor]
                above |= {column: value - entry * row[column] for column, value in above.items()}

    def whiten(self, impulse: Row) -> Row:
        """L^-T f, which has entries only for the ancestors of those of f."""
        result = dict(impulse)
        for dof in reversed(range(len(self._below))):
            if dof in result:
                result[dof] = result[dof] * self._inverse[dof]
                for ancestor, entry in self._below[dof].items():
                    result[ancestor] = result.get(ancestor, 0.0) - entry * result[dof]
        return result

    def velocity(self, whitened: Vector) -> list[Scalar]:
        """L^-1 u."""
        result: list[Scalar] = []
        for dof, (row, rest) in enumerate(zip(self._below, whitened, strict=True)):
            for ancestor, entry in row.items():
                rest = rest - entry * result[ancestor]
            result.append(rest * self._inverse[dof])
        return result
