"""What the ground is made of. Every env stands on the same ground, and robots never meet."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

CLEARANCE = 0.0625  # m, from the floor to the lowest point of a height field
BOX_CELL = 0.05  # m, for a Go1


@dataclass(frozen=True)
class Box:
    """Aligned with the world's axes."""

    centre: tuple[float, float, float]
    size: tuple[float, float, float]  # whole edge lengths

    @staticmethod
    def standing(x: tuple[float, float], y: tuple[float, float], height: float) -> "Box":
        """A box that stands on z = 0, over the ranges `x` and `y`."""
        return Box((sum(x) / 2, sum(y) / 2, height / 2), (x[1] - x[0], y[1] - y[0], height))

    @property
    def top(self) -> float:
        return self.centre[2] + self.size[2] / 2

    @property
    def span(self) -> np.ndarray:
        """[2, 2]: its least x and y, and its greatest."""
        return np.array(self.centre[:2]) + np.outer([-0.5, 0.5], self.size[:2])

    def scaled(self, factor: float) -> "Box":
        return Box(*((x * factor, y * factor, z * factor) for x, y, z in (self.centre, self.size)))


NO_BOX = Box((0.0, 0.0, -1e4), (1.0, 1.0, 1.0))  # fills the spare places of a table, and lies too deep to be touched


@dataclass(frozen=True)
class HeightField:
    """`heights[i, j]` stands at `corner + (i, j) * cell`. Each cell is cut from (i + 1, j) to (i, j + 1)."""

    heights: np.ndarray
    cell: float
    corner: tuple[float, float] = (0.0, 0.0)

    @property
    def span(self) -> np.ndarray:
        """The field's least x and y, and its greatest, as [2, 2]."""
        return np.array(self.corner) + np.outer([0, self.cell], np.array(self.heights.shape) - 1)


@dataclass(frozen=True)
class Terrain:
    """The ground is the highest of an endless floor, the height field and the boxes."""

    height_field: HeightField | None = None
    boxes: tuple[Box, ...] = ()
    box_cell: float = BOX_CELL  # where there are boxes, their edges and the field's points lie on multiples of this

    def scaled(self, factor: float) -> "Terrain":
        """Scales the terrain about the origin, so that slopes keep their gradients."""
        if field := self.height_field:
            corner = (field.corner[0] * factor, field.corner[1] * factor)
            field = HeightField(field.heights * factor, field.cell * factor, corner)
        boxes = tuple(box.scaled(factor) for box in self.boxes)
        return Terrain(field, boxes, self.box_cell * factor)

    @property
    def floor(self) -> float:
        """0, unless the height field reaches that low. A foot that touched both would meet twice the stiffness."""
        return 0.0 if self.height_field is None else min(float(self.height_field.heights.min()) - CLEARANCE, 0.0)


@dataclass(frozen=True)
class Grid:
    """Cell (i, j) begins at `origin + (i, j) * cell`, and is row `i * shape[1] + j` of a table."""

    origin: tuple[float, float]
    cell: float
    shape: tuple[int, int]

    @staticmethod
    def around(spans: Sequence[np.ndarray], cell: float, border: int) -> "Grid":
        """A grid that covers every span, with `border` more cells on each side."""
        ends = np.concatenate(spans or [np.zeros((1, 2))])
        origin = ends.min(0) - border * cell
        counts = np.rint((ends.max(0) - origin) / cell).astype(int) + border
        return Grid(tuple(origin.tolist()), cell, tuple(counts.tolist()))

    def under(self, span: np.ndarray) -> tuple[slice, slice]:
        (x0, y0), (x1, y1) = np.rint((span - self.origin) / self.cell).astype(int)
        return slice(x0, x1), slice(y0, y1)
