"""What the ground is made of. Every env stands on the same ground, and robots never meet."""

from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class Box:
    """Aligned with the world's axes."""

    centre: tuple[float, float, float]
    size: tuple[float, float, float]  # whole edge lengths


@dataclass(frozen=True)
class HeightField:
    """`heights[i, j]` stands at `corner + (i, j) * cell`. Each cell is cut from (i + 1, j) to (i, j + 1)."""

    heights: np.ndarray
    cell: float
    corner: tuple[float, float] = (0.0, 0.0)


@dataclass(frozen=True)
class Terrain:
    height_field: HeightField | None = None  # without one, the ground is the plane z = 0
    boxes: tuple[Box, ...] = ()
