"""The boxes within a robot's reach. MuJoCo's step visits every box of a model, so each env gets only these."""

import numpy as np

from legged_rl.terrain.shapes import NO_BOX, Box

CELL = 1.0  # m


class NearbyBoxes:
    """For each cell of a level grid, equally many boxes, which include all within `reach` of it."""

    def __init__(self, boxes: tuple[Box, ...], reach: float) -> None:
        self.centres, sizes = (np.array([getattr(box, key) for box in (*boxes, NO_BOX)]) for key in ("centre", "size"))
        self.halves = sizes / 2
        low, high = np.stack([box.span + np.array([[-reach], [reach]]) for box in boxes], 1)
        self._origin = low.min(0)
        first, last = (((ends - self._origin) // CELL).astype(int) for ends in (low, high))
        self._shape = last.max(0) + 1
        members = np.full((*self._shape, len(boxes)), len(boxes), np.int16)
        for index, ((x0, y0), (x1, y1)) in enumerate(zip(first, last + 1, strict=True)):
            members[x0:x1, y0:y1, index] = index
        self.count = int((members < len(boxes)).sum(-1).max())
        self.members = np.sort(members.reshape(-1, len(boxes)))[:, : self.count].copy()  # [cell, count]

    def locate(self, points: np.ndarray) -> np.ndarray:
        """The cell of each of `points` [point, 2], or the nearest one."""
        x, y = np.nan_to_num((points - self._origin) / CELL).clip(0, self._shape - 1).astype(int).T
        return x * self._shape[1] + y
