"""The height of the ground under any point, as plain tensor operations."""

import numpy as np
import torch
from torch import Tensor

from legged_rl.terrain.shapes import Grid, HeightField, Terrain


class HeightMap:
    """A table of cells. Each has four corners of its own, so that a box keeps its vertical faces."""

    def __init__(self, terrain: Terrain, device: torch.device | str = "cpu") -> None:
        self.flat = terrain.height_field is None and not terrain.boxes
        corners, self.grid = _tabulate(terrain)
        low, across, along, high = torch.from_numpy(corners).flatten(0, 1).unbind(1)
        # The first triangle's plane, and the fold by which the second leaves it.
        self.table = torch.stack([low, along - low, across - low, high - along - across + low], 1).to(device)

    def __call__(self, x: Tensor, y: Tensor) -> Tensor:
        """The ground's height at the world coordinates `x` and `y`, in their shape."""
        if self.flat:
            return torch.zeros_like(x)
        grid = self.grid
        u, v = (
            _in_cells(value, start, grid.cell, cells)
            for value, start, cells in zip((x, y), grid.origin, grid.shape, strict=True)
        )
        index = u.int().mul_(grid.shape[1]).add_(v.int())
        low, along, across, fold = self.table.index_select(0, index.flatten()).view(*x.shape, 4).unbind(-1)
        u, v = u.frac_(), v.frac_()
        return torch.addcmul(low, u, along).addcmul_(v, across).addcmul_(u.add_(v).sub_(1).clamp_(min=0), fold)

    def highest(self, points: Tensor, reach: float) -> Tensor:
        """[point]: the highest of 5 by 5 samples within `reach` of `points` [point, 2], along x and along y."""
        offsets = torch.linspace(-reach, reach, 5, device=points.device)
        return self(*(points[:, None] + torch.cartesian_prod(offsets, offsets)).unbind(-1)).amax(1)


def _in_cells(value: Tensor, start: float, cell: float, cells: int) -> Tensor:
    """Converts a coordinate to cells. The result lies within the grid, even for NaN."""
    place = (value - start) * (1 / cell)
    place = place.where(place > 0, 0)
    return place.where(place < cells - 0.5, cells - 0.5)


def _tabulate(terrain: Terrain) -> tuple[np.ndarray, Grid]:
    """Corners [x, y, 4]. The outermost cells are bare floor."""
    field = terrain.height_field
    spans = [shape.span for shape in (*terrain.boxes, field) if shape]
    grid = Grid.around(spans, field.cell if field and not terrain.boxes else terrain.box_cell, border=1)
    corners = np.full((*grid.shape, 4), terrain.floor, np.float32)
    if field:
        cells = corners[grid.under(field.span)]
        points = _resample(field, cells.shape[0] + 1, cells.shape[1] + 1)
        cells[:] = np.stack([points[:-1, :-1], points[:-1, 1:], points[1:, :-1], points[1:, 1:]], -1)
    for box in terrain.boxes:
        cells = corners[grid.under(box.span)]
        np.maximum(cells, box.top, out=cells)
    return corners, grid


def _resample(field: HeightField, rows: int, columns: int) -> np.ndarray:
    """The field's triangles, at this many evenly spaced points."""
    heights = field.heights
    if heights.shape == (rows, columns):
        return heights
    x, y = np.linspace(0, heights.shape[0] - 1, rows)[:, None], np.linspace(0, heights.shape[1] - 1, columns)
    i, j = np.minimum(x.astype(int), heights.shape[0] - 2), np.minimum(y.astype(int), heights.shape[1] - 2)
    u, v = x - i, y - j
    fold = np.maximum(u + v - 1, 0)
    near = (1 - u - v + fold) * heights[i, j] + (u - fold) * heights[i + 1, j] + (v - fold) * heights[i, j + 1]
    return near + fold * heights[i + 1, j + 1]
