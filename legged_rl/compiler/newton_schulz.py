"""Muon's orthogonalising rounds as one CPU kernel. torch's products are slow on matrices this small."""

from collections.abc import Sequence
from functools import partial

import torch
from torch import Tensor

from legged_rl.compiler.matrices import Cell, Matrix, splat
from legged_rl.compiler.routine import Routine

WIDEST_VECTOR = 16  # floats
Quintic = tuple[float, float, float]


def newton_schulz(matrices: Tensor, rounds: Sequence[Quintic]) -> Tensor:
    """Applies each round (a, b, c) to each X of [batch, rows, columns], as X (a + b G + c G G) with G = X.T X."""
    batch, rows, columns = matrices.shape
    if matrices.dtype is not torch.float32 or not matrices.is_cpu or columns % WIDEST_VECTOR or not matrices.numel():
        for a, b, c in rounds:
            gram = matrices.mT.bmm(matrices)
            matrices = torch.baddbmm(matrices, matrices, torch.baddbmm(gram, gram, gram, beta=b, alpha=c), beta=a)
        return matrices
    results = matrices.new_empty(matrices.shape)
    _Rounds.of(rows, columns, tuple(rounds))(batch * rows, [matrices, results])
    return results


class _Rounds(Routine):
    def _write(self, rows: int, columns: int, rounds: Sequence[Quintic]) -> None:
        ir, inputs, results = self._ir, self._tensor(columns), self._tensor(columns)
        gram, polynomial = (self._working(columns, columns) for _ in range(2))
        between = [self._working(rows, columns) for _ in range(2)]

        def blend(target: Matrix, factor: float, other: Matrix, other_factor: float, total: str, cell: Cell) -> None:
            added = ir.emit(f"fmul {ir.vector} {ir.load(cell(other))}, {splat(other_factor)}")
            ir.store(ir.fma(total, splat(factor), added), cell(target))

        def matrix(first: str) -> None:
            source = ir.at(inputs, first)
            for number, (a, b, c) in enumerate(rounds):
                target = between[number % 2] if number + 1 < len(rounds) else ir.at(results, first)
                ir.product(source.T, source, (columns, rows, columns), None, partial(ir.keep, gram))
                ir.product(gram, gram, (columns, columns, columns), None, partial(blend, polynomial, c, gram, b))
                ir.product(source, polynomial, (rows, columns, columns), None, partial(blend, target, 1, source, a))
                source = target

        ir.loop("%count", rows, matrix)
