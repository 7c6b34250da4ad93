"""The height of the ground under any point, as plain tensor operations."""

import numpy as np
import torch
from torch import Tensor

from legged_rl.terrain.shapes import HeightField, Terrain

BOX_CELL = 0.05  # m. The look-up is exact for boxes and height fields whose edges lie on multiples of this


class HeightMap:
    """A table of cells. Each has four corners of its own, so that a box keeps its vertical faces."""

    def __init__(self, terrain: Terrain, device: torch.device | str = "cpu") -> None:
        self.flat = terrain.height_field is None and not terrain.boxes
        corners, self._cell, self._origin = _tabulate(terrain)
        self._shape = corners.shape[:2]
        low, across, along, high = torch.from_numpy(corners).flatten(0, 1).unbind(1)
        # The first triangle's plane, and the fold by which the second leaves it.
        self._table = torch.stack([low, along - low, across - low, high - along - across + low], 1).to(device)

    def __call__(self, x: Tensor, y: Tensor) -> Tensor:
        """Of the same shape as `x` and `y`, which are in the world's frame."""
        if self.flat:
            return torch.zeros_like(x)
        u, v = (
            ((value - start) / self._cell).nan_to_num_(0).clamp_(0, cells - 0.5)
            for value, start, cells in zip((x, y), self._origin, self._shape, strict=True)
        )
        index = u.int().mul_(self._shape[1]).add_(v.int())
        low, along, across, fold = self._table.index_select(0, index.flatten()).view(*x.shape, 4).unbind(-1)
        u, v = u.frac_(), v.frac_()
        return torch.addcmul(low, u, along).addcmul_(v, across).addcmul_(u.add_(v).sub_(1).clamp_(min=0), fold)

    def highest(self, points: Tensor, reach: float) -> Tensor:
        """[point]: the highest of 5 by 5 samples within `reach` of `points` [point, 2], along x and along y."""
        offsets = torch.linspace(-reach, reach, 5, device=points.device)
        return self(*(points[:, None] + torch.cartesian_prod(offsets, offsets)).unbind(-1)).amax(1)


def _tabulate(terrain: Terrain) -> tuple[np.ndarray, float, tuple[float, float]]:
    """Corners [x, y, 4], the cell's size, and the table's origin. The outermost cells are bare floor."""
    field = terrain.height_field
    cell = field.cell if field and not terrain.boxes else BOX_CELL
    spans = [np.array(box.centre[:2]) + np.outer([-0.5, 0.5], box.size[:2]) for box in terrain.boxes]
    if field:
        spans.append(np.array(field.corner) + np.outer([0, field.cell], np.array(field.heights.shape) - 1))
    ends = np.concatenate(spans or [np.zeros((1, 2))])
    origin = ends.min(0) - cell
    counts = np.rint((ends.max(0) - origin) / cell).astype(int) + 1
    corners = np.full((*counts, 4), terrain.floor, np.float32)

    def cells_under(span: np.ndarray) -> np.ndarray:
        (x0, y0), (x1, y1) = np.rint((span - origin) / cell).astype(int)
        return corners[x0:x1, y0:y1]

    if field:
        cells = cells_under(spans.pop())
        grid = _resample(field, cells.shape[0] + 1, cells.shape[1] + 1)
        cells[:] = np.stack([grid[:-1, :-1], grid[:-1, 1:], grid[1:, :-1], grid[1:, 1:]], -1)
    for box, span in zip(terrain.boxes, spans, strict=True):
        cells = cells_under(span)
        np.maximum(cells, box.centre[2] + box.size[2] / 2, out=cells)
    return corners, cell, (float(origin[0]), float(origin[1]))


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
