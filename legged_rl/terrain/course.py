"""A training ground: its shapes, and where robots start and finish on it."""

import zlib
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from legged_rl.errors import UserError, unknown
from legged_rl.settings.schema import TerrainConfig
from legged_rl.terrain.height_file import read_heights
from legged_rl.terrain.shapes import CLEARANCE, Box, HeightField, Terrain
from legged_rl.terrain.tiles import BOX_KINDS, CELL, FIELD_KINDS, HALF

MARGIN = 0.8  # m. A robot this near the edge of its tile has crossed it
START_SPREAD = 0.25  # m, either way from a tile's centre


@dataclass(frozen=True)
class Course:
    """A tile for each kind and level."""

    terrain: Terrain
    shares: dict[str, float]  # of the robots, for each kind
    centres: np.ndarray  # [kind, level, 2]
    difficulty: np.ndarray  # [kind, level]: 0 on flat ground, and 1 on a kind's hardest tile
    start: tuple[float, float]  # robots start within this of their tile's centre
    finish: tuple[float, float]  # and have crossed the tile when this far from it


def make_course(config: TerrainConfig, scale: float = 1.0) -> Course | None:
    """Builds the training ground for a robot `scale` times as tall as a Go1. None for an endless plane."""
    if config.file:
        return _from_file(config, MARGIN * scale)
    return _from_tiles(config, scale) if config.tiles else None


def _from_tiles(config: TerrainConfig, scale: float) -> Course:
    """Levels run along x, and kinds along y. Those that share the one height field come first."""
    known = FIELD_KINDS | BOX_KINDS
    for name in config.tiles.keys() - known.keys():
        raise unknown("kind in terrain.tiles:", name, known)
    if not (names := [name for name in known if name in config.tiles and config.tiles[name].share]):
        raise UserError("terrain.tiles needs a kind whose share is above 0")
    centres = 2 * HALF * np.stack(np.meshgrid(np.arange(config.levels), np.arange(len(names))), -1)
    boxes: list[Box] = []
    rows = []
    for name, row in zip(names, centres, strict=True):
        random = np.random.default_rng([config.seed, zlib.crc32(name.encode())])  # the other kinds do not matter
        first, last = config.tiles[name].size
        sizes = np.linspace(last, first, config.levels)[::-1].tolist()  # a lone level is the hardest
        if name in FIELD_KINDS:
            rows.append(np.concatenate([FIELD_KINDS[name](size, random)[:-1, :-1] for size in sizes]))
            continue
        for size, (x, y) in zip(sizes, row.tolist(), strict=True):
            tile = BOX_KINDS[name](size, random) if size else []
            boxes += [replace(box, centre=(box.centre[0] + x, box.centre[1] + y, box.centre[2])) for box in tile]
    field = None
    if rows:
        heights = np.concatenate(rows, 1)
        field = HeightField(heights - heights.min() + CLEARANCE, CELL, (-HALF, -HALF))
    difficulty = np.outer([name != "flat" for name in names], np.arange(1, config.levels + 1) / config.levels)
    shares = {name: config.tiles[name].share for name in names}
    terrain, start, finish = Terrain(field, tuple(boxes)).scaled(scale), START_SPREAD * scale, (HALF - MARGIN) * scale
    return Course(terrain, shares, centres * scale, difficulty, (start, start), (finish, finish))


def _from_file(config: TerrainConfig, margin: float) -> Course:
    """Builds a course of one tile from a height file, centred on the origin. Robots start all over it."""
    assert config.file
    heights = read_heights(Path(config.file), config.height)
    x, y = ((np.array(heights.shape) - 1) * config.cell / 2).tolist()
    if min(x, y) < 2 * margin:
        raise UserError(
            f"{config.file} covers {2 * x:g} by {2 * y:g} m at terrain.cell={config.cell:g}, "
            f"and each side must be at least {4 * margin:g} m"
        )
    terrain = Terrain(HeightField(heights, config.cell, (-x, -y)))
    start, finish = (x - 2 * margin, y - 2 * margin), (x - margin, y - margin)
    return Course(terrain, {"file": 1.0}, np.zeros((1, 1, 2)), np.ones((1, 1)), start, finish)
