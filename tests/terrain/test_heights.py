import math

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from legged_rl.settings import compose
from legged_rl.terrain import Box, HeightField, HeightMap, Terrain, make_course
from legged_rl.terrain.box_index import BoxIndex
from tests.support import Rays, close


def course(*overrides):
    return make_course(compose(["terrain=rough", *overrides]).terrain)


def look_up(terrain, points):
    return HeightMap(terrain)(*torch.as_tensor(points, dtype=torch.float32).unbind(-1))


def test_triangles_vertical_faces_and_the_floor_by_hand():
    field = HeightField(np.array([[1.0, 2.0], [3.0, 8.0]]), 1.0, corner=(10, 20))
    terrain = Terrain(field, (Box.standing((0, 1), (0, 2), 0.5), Box.standing((0.5, 3), (0, 1), 0.2)))
    # The cell's centre lies on the cut from 3 to 2. Beyond the cut, the ground rises to 8.
    expected = {(10.5, 20.5): 2.5, (10.25, 20.25): 1.75, (10.75, 20.75): 5.25}
    expected |= {(-0.001, 0.5): 0, (0.001, 0.5): 0.5, (0.999, 0.5): 0.5, (1.001, 0.5): 0.2, (1.001, 1.001): 0}
    expected |= {(-1e9, 5): 0, (11.01, 20.5): 0, (math.nan, math.inf): 0}
    close(look_up(terrain, list(expected)), list(expected.values()), 1e-4)


@given(st.integers(0, 2**32 - 1), st.integers(2, 9), st.integers(2, 9), st.floats(0.02, 2))
def test_any_height_field_is_where_mujocos_rays_find_it(seed, rows, columns, cell):
    random = np.random.default_rng(seed)
    terrain = Terrain(HeightField(random.uniform(-1, 1, (rows, columns)) * cell, cell, corner=(-1.3, 0.7)))
    points = random.uniform(-1, (rows, columns), (30, 2)) * cell + (-1.3, 0.7)
    close(look_up(terrain, points), Rays(terrain).heights(points), 1e-4)


def test_the_whole_course_is_where_mujocos_rays_find_it():
    terrain = course().terrain
    points = np.random.default_rng(0).uniform(-6, (78, 46), (2000, 2))
    heights = look_up(terrain, points)
    assert len(heights.unique()) > 500
    close(heights, Rays(terrain).heights(points), 1e-4)


@pytest.mark.parametrize(("kind", "sign"), [("stairs_up", 1), ("stairs_down", -1)])
@pytest.mark.parametrize(("level", "riser"), [(0, 0.04), (3, 0.12), (9, 0.28)])
def test_every_way_off_a_stair_tile_takes_six_steps_of_its_level(kind, sign, level, riser):
    made = course()
    centre = made.centres[list(made.shares).index(kind), level]
    for direction in ([1, 0], [-1, 0], [0, 1], [0, -1]):
        rises = look_up(made.terrain, centre + np.outer(np.arange(0.005, made.finish[0], 0.01), direction)).diff()
        close(rises[rises != 0], [sign * riser] * 6)
        assert set(rises.nonzero()[:, 0].diff().tolist()) <= {25, 30, 35}


def test_every_kind_grows_with_the_level_and_is_level_where_robots_start():
    made = course()
    grid = np.stack(np.meshgrid(*[np.linspace(-1, 1, 41)] * 2), -1).reshape(-1, 2)
    middle, whole = (look_up(made.terrain, made.centres[:, :, None] + grid * half) for half in (0.75, 3.2))
    close(middle, middle[..., :1].expand_as(middle))
    reliefs = dict(zip(made.shares, (whole.amax(-1) - whole.amin(-1))[:, [0, -1]].tolist(), strict=True))
    sizes = {"flat": [0, 0], "noise": [0.02, 0.1], "blocks": [0.04, 0.2], "slopes": [0.1 * 4.8, 0.5 * 4.8]}
    for kind, size in sizes.items():
        assert reliefs[kind] == pytest.approx(size, rel=0.1), kind


def test_the_terrains_own_seed_decides_it():
    first, again, other = (course(key).terrain for key in ("seed=0", "seed=1", "terrain.seed=1"))
    assert first.boxes == again.boxes != other.boxes
    assert np.array_equal(first.height_field.heights, again.height_field.heights)
    assert not np.array_equal(first.height_field.heights, other.height_field.heights)


def test_each_place_on_stairs_knows_its_own_step_first_and_then_the_nearest_bare_ones():
    """Each step runs on beneath the later ones. They are numbered from 1, by height."""
    steps = tuple(Box.standing((0.3 * step, 9), (-1, 1), 0.1 * (step + 1)) for step in range(5))
    index = BoxIndex(Terrain(boxes=steps[::-1]), 0.2, torch.device("cpu"))
    cells = index.cells.view(*index.grid.shape, 4)
    for x, row in {
        -0.27: [0, 0, 0, -9999.5],
        -0.02: [1, 0, 0, 0.1],
        0.72: [3, 2, 4, 0.4],
        5.02: [5, 0, 0, 0.5],
    }.items():
        i, j = ((np.array([x, 0.02]) - index.grid.origin) // index.grid.cell).astype(int)
        close(cells[i, j], row)
    close(index.boxes[2, :5], [4.65, 0, 4.35, 1, 0.2])
