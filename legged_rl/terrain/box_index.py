"""The boxes that a shape could touch, for each place on the ground."""

from itertools import product
from math import hypot

import numpy as np
import torch

from legged_rl.terrain.shapes import NO_BOX, Grid, Terrain

NEAREST = 3  # on stairs: the tread below, and those before and after it
MAX_REACH = 8  # cells


class BoxIndex:
    """Two look-up tables of the terrain's boxes.

    A row of `cells` has the numbers of the nearest boxes within `reach`, and the highest of their tops. A row of
    `boxes` has the centre and the half sizes along x and y, and the top.

    A box is as near as its bare top is, so one that lies buried under the next step takes no place.
    """

    def __init__(self, terrain: Terrain, reach: float, device: torch.device) -> None:
        boxes = [NO_BOX, *sorted(terrain.boxes, key=lambda box: box.top)]
        radius = min(int(np.ceil(reach / terrain.box_cell + 0.5)), MAX_REACH)
        self.grid = grid = Grid.around([box.span for box in terrain.boxes], terrain.box_cell, border=radius + 1)
        highest = np.zeros(grid.shape, np.int32)
        for number, box in enumerate(boxes[1:], 1):
            highest[grid.under(box.span)] = number

        nearest = np.zeros((NEAREST, *grid.shape), np.int32)
        for shift in sorted(product(range(-radius, radius + 1), repeat=2), key=lambda shift: hypot(*shift)):
            other = np.roll(highest, shift, (0, 1))
            x, y = np.nonzero((nearest != other).all(0) & (nearest[-1] == 0))
            nearest[np.count_nonzero(nearest[:, x, y], 0), x, y] = other[x, y]

        tops = np.array([box.top for box in boxes], np.float32)
        cells = np.stack([*nearest, tops[nearest.max(0)]], -1, dtype=np.float32)
        self.cells = torch.from_numpy(cells).flatten(0, 1).to(device)
        rows = [(*box.centre[:2], box.size[0] / 2, box.size[1] / 2, box.top, 0, 0, 0) for box in boxes]
        self.boxes = self.cells.new_tensor(rows)  # with zeros, so that each row begins a quad
