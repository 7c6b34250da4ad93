"""The level grid on which the ground is tabulated."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class Grid:
    """Cell (i, j) begins at `origin + (i, j) * cell`, and is row `i * shape[1] + j` of a table."""

    origin: tuple[float, float]
    cell: float
    shape: tuple[int, int]

    @staticmethod
    def around(spans: Sequence[np.ndarray], cell: float, border: int) -> "Grid":
        """Over every span, with `border` more cells on each side."""
        ends = np.concatenate(spans or [np.zeros((1, 2))])
        origin = ends.min(0) - border * cell
        counts = np.rint((ends.max(0) - origin) / cell).astype(int) + border
        return Grid(tuple(origin.tolist()), cell, tuple(counts.tolist()))

    def under(self, span: np.ndarray) -> tuple[slice, slice]:
        (x0, y0), (x1, y1) = np.rint((span - self.origin) / self.cell).astype(int)
        return slice(x0, x1), slice(y0, y1)
