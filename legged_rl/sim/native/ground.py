"""The terrain as a kernel reads it: the floor, the height field's triangles, and the boxes near a place."""

from typing import NamedTuple

import numpy as np
import torch

from legged_rl.compiler.control import look_up
from legged_rl.compiler.graph import INT, Value
from legged_rl.compiler.maths import clamp, sqrt, where
from legged_rl.sim.native.algebra import ZERO, Scalar, Vector, vector
from legged_rl.sim.native.distances import Column, Touch, deeper, rod_to_rod
from legged_rl.sim.native.solids import Rod
from legged_rl.terrain import HeightMap, Terrain
from legged_rl.terrain.box_index import BoxIndex
from legged_rl.terrain.shapes import Grid


class Triangle(NamedTuple):
    """Half of a cell of the height field."""

    corner: Vector  # its right angle
    side: Scalar  # from there to the other two corners, along x and along y. It is negative in the cell's far half
    slopes: Vector  # along x and y

    def plane_to(self, point: Vector) -> Touch:
        normal = vector(*-self.slopes, 1.0) * (1 / sqrt(self.slopes @ self.slopes + 1))
        return Touch((point - self.corner) @ normal, normal)

    def faces(self, point: Vector) -> Value:
        """Whether the point of its plane that is nearest to `point` lies within it."""
        gap, normal, _ = self.plane_to(point)
        u, v, _ = (point - normal * gap - self.corner) * (1 / self.side)
        return ~((u < 0) | (v < 0) | (u + v > 1))

    def edges_to(self, point: Vector, radius: float) -> Touch:
        x, y = vector(1.0, 0.0, self.slopes[0]) * self.side, vector(0.0, 1.0, self.slopes[1]) * self.side
        edges = Rod(self.corner, x, 0), Rod(self.corner, y, 0), Rod(self.corner + x, y - x, 0)
        first, second, third = (rod_to_rod(Rod(point, ZERO, radius), edge) for edge in edges)
        return deeper(deeper(first, second), third)


class Ground:
    """The terrain as a kernel sees it. `reach` is the radius of the largest shape that it is to meet."""

    def __init__(self, terrain: Terrain, reach: float, device: torch.device) -> None:
        self.floor, self._field = terrain.floor, terrain.height_field
        self.has_field, self.has_boxes = bool(self._field), bool(terrain.boxes)
        self.flat = not (self.has_field or self.has_boxes)
        if self.has_field:
            self._triangles = HeightMap(Terrain(self._field), device)
        if self.has_boxes:
            self._boxes = BoxIndex(terrain, reach, device)

    def over_field(self, point: Vector, reach: float) -> Value:
        assert self._field
        (x0, y0), (x1, y1) = (self._field.span + np.array([[-reach], [reach]])).tolist()
        return (point[0] > x0) & (point[0] < x1) & (point[1] > y0) & (point[1] < y1)

    def triangle_under(self, point: Vector) -> Triangle:
        grid = self._triangles.grid
        row, (i, j), (u, v) = _locate(grid, point)
        low, along, across, fold = look_up(self._triangles.table, row)
        far = where(u + v > 1, 1, 0)
        corner = vector((i + far) * grid.cell + grid.origin[0], (j + far) * grid.cell + grid.origin[1], low)
        corner[2] += far * (along + across + fold)
        slopes = vector(along + far * fold, across + far * fold) * (1 / grid.cell)
        return Triangle(corner, grid.cell - far * (2 * grid.cell), slopes)

    def boxes_near(self, point: Vector) -> tuple[list[Value], Value]:
        """The numbers of the boxes near a point, and the highest of their tops."""
        *numbers, top = look_up(self._boxes.cells, _locate(self._boxes.grid, point)[0])
        return numbers, top

    def box(self, number: Value) -> Column:
        return Column(*look_up(self._boxes.boxes, number)[: len(Column._fields)])


def _locate(grid: Grid, point: Vector) -> tuple[Value, list[Value], list[Value]]:
    """The row of the point's cell, the cell's two indices, and how far across it the point lies along x and y."""
    graph, ends = point[0].graph, zip(point, grid.origin, grid.shape, strict=False)
    places = [clamp((value - start) * (1 / grid.cell), 0, count - 0.5) for value, start, count in ends]
    i, j = indices = [graph.apply("floor", place) for place in places]
    row = graph.apply("add", graph.apply("mul", graph.cast(i, INT), grid.shape[1]), graph.cast(j, INT))
    return row, indices, [place - index for place, index in zip(places, indices, strict=True)]
