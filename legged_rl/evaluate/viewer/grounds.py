"""The suite's obstacles as pyramids, which a robot can climb and leave on every side."""

import math
from typing import NamedTuple

import numpy as np

from legged_rl.evaluate.headings import lane_title
from legged_rl.evaluate.obstacles import CASES, LENGTH, SQUARE, STEPS, TREAD, obstacle_course
from legged_rl.terrain import Box, HeightField, Terrain
from legged_rl.terrain.shapes import CLEARANCE

TOP = 1.5  # m from a pyramid's middle to the edge of its top
RUN_UP = 1.5  # m from the start to the first step up


class Ground(NamedTuple):
    terrain: Terrain
    start: float  # the robot's x


def grounds(scale: float) -> dict[str, Ground]:
    """The grounds that the viewer offers, by names that give each obstacle's true size."""
    found = {"Flat": Ground(Terrain(), 0)}
    for case, lane in zip(CASES, obstacle_course(CASES, scale)[1], strict=True):
        terrain, start = _for_a_go1(*case)
        found[lane_title(lane)] = Ground(terrain.scaled(scale), start * scale)
    return found


def _for_a_go1(scenario: str, size: float) -> Ground:
    if scenario == "blocks":
        return Ground(obstacle_course([(scenario, size)])[0], -RUN_UP)
    if scenario.startswith("stairs"):
        halves = [TOP + TREAD * step for step in reversed(range(STEPS))]
        boxes = [Box.standing((-half, half), (-half, half), step * size / 100) for step, half in enumerate(halves, 1)]
        terrain, foot = Terrain(None, tuple(boxes)), halves[0]
    else:
        foot = TOP + LENGTH
        run = (foot - np.abs(np.arange(-foot, foot + SQUARE / 2, SQUARE))).clip(0, LENGTH)
        heights = CLEARANCE + math.tan(math.radians(size)) * np.minimum.outer(run, run)
        terrain = Terrain(HeightField(heights, SQUARE, (-foot, -foot)))
    return Ground(terrain, 0 if scenario.endswith("down") else -foot - RUN_UP)
