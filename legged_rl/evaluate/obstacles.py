"""The suite's rough ground: a lane along x for each obstacle, which begins at x = 0."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from legged_rl.terrain import Box, HeightField, Terrain
from legged_rl.terrain.shapes import CLEARANCE

RISERS_CM, STEPS, TREAD = (4, 8, 12, 16, 20, 25), 6, 0.3
SLOPES_DEG, BLOCKS_CM = (10, 20, 25), (5, 10, 15)
LENGTH, SQUARE = 3.0, 0.5  # m: of a slope or a field of blocks; of a block's side and the height field's cell
SPACING, WIDTH, BEGIN, END = 4.0, 3.0, -3.0, 9.5  # m, of the lanes
RUN_OUT = 0.7  # m beyond a descent, so that tumbling down does not pass
GOALS = {"stairs": STEPS * TREAD, "stairs_down": STEPS * TREAD + RUN_OUT, "blocks": LENGTH + TREAD}
GOALS |= {"slopes": LENGTH + TREAD, "slopes_down": LENGTH + RUN_OUT}
SIZES = (RISERS_CM, RISERS_CM, BLOCKS_CM, SLOPES_DEG, SLOPES_DEG)
CASES = tuple((scenario, size) for scenario, sizes in zip(GOALS, SIZES, strict=True) for size in sizes)


@dataclass(frozen=True)
class Lane:
    scenario: str
    size: float  # cm or degrees
    y: float
    goal: float  # the x that the base must pass
    width: float = WIDTH

    def scaled(self, factor: float) -> "Lane":
        size = self.size if self.scenario.startswith("slopes") else self.size * factor
        return Lane(self.scenario, size, self.y * factor, self.goal * factor, self.width * factor)


def obstacle_course(cases: Sequence[tuple[str, float]] = CASES, scale: float = 1.0) -> tuple[Terrain, list[Lane]]:
    """Builds one lane for each case.

    `cases` are a Go1's sizes, with slopes last, and all lengths are multiplied by `scale`. The first lane is at y = 0.
    """
    lanes = [Lane(scenario, size, index * SPACING, GOALS[scenario]) for index, (scenario, size) in enumerate(cases)]
    slopes = [lane for lane in lanes if lane.scenario.startswith("slopes")]
    boxes = tuple(box for lane in lanes if lane not in slopes for box in _boxes(lane))
    field = None
    if slopes:
        heights = np.stack([_profile(lane) for lane in slopes], 1).repeat(round(SPACING / SQUARE), 1)
        field = HeightField(heights, SQUARE, (BEGIN, slopes[0].y - SPACING / 2))
    return Terrain(field, boxes).scaled(scale), [lane.scaled(scale) for lane in lanes]


def _boxes(lane: Lane) -> list[Box]:
    across, height = (lane.y - WIDTH / 2, lane.y + WIDTH / 2), lane.size / 100
    if lane.scenario == "stairs":
        return [Box.standing((step * TREAD, END), across, (step + 1) * height) for step in range(STEPS)]
    if lane.scenario == "stairs_down":
        return [Box.standing((BEGIN, step * TREAD), across, (STEPS - step) * height) for step in range(STEPS)]
    # A third of the squares, in diagonal rows, so that every line ahead meets some.
    squares = [(i, j) for i in range(round(LENGTH / SQUARE)) for j in range(round(WIDTH / SQUARE)) if (i + j) % 3 == 0]
    corners = [(i * SQUARE, across[0] + j * SQUARE) for i, j in squares]
    return [Box.standing((x, x + SQUARE), (y, y + SQUARE), height) for x, y in corners]


def _profile(lane: Lane) -> np.ndarray:
    run = np.arange(BEGIN, END + SQUARE / 2, SQUARE).clip(0, LENGTH)
    return CLEARANCE + math.tan(math.radians(lane.size)) * (run if lane.scenario == "slopes" else LENGTH - run)
