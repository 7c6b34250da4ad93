"""What the ground is made of. Every env stands on the same ground, and robots never meet."""

from dataclasses import dataclass

import numpy as np

CLEARANCE = 0.0625  # m, from the floor to the lowest point of a height field


@dataclass(frozen=True)
class Box:
    """Aligned with the world's axes."""

    centre: tuple[float, float, float]
    size: tuple[float, float, float]  # whole edge lengths

    @staticmethod
    def standing(x: tuple[float, float], y: tuple[float, float], height: float) -> "Box":
        """On z = 0, over the ranges `x` and `y`."""
        return Box((sum(x) / 2, sum(y) / 2, height / 2), (x[1] - x[0], y[1] - y[0], height))


@dataclass(frozen=True)
class HeightField:
    """`heights[i, j]` stands at `corner + (i, j) * cell`. Each cell is cut from (i + 1, j) to (i, j + 1)."""

    heights: np.ndarray
    cell: float
    corner: tuple[float, float] = (0.0, 0.0)


@dataclass(frozen=True)
class Terrain:
    """The ground is the highest of an endless floor, the height field and the boxes."""

    height_field: HeightField | None = None
    boxes: tuple[Box, ...] = ()

    @property
    def floor(self) -> float:
        """0, unless the height field reaches that low. A foot that touched both would meet twice the stiffness."""
        return 0.0 if self.height_field is None else min(float(self.height_field.heights.min()) - CLEARANCE, 0.0)
