"""The terms that read the ground, on a step of 0.2 m at x = 0.3 and a kerb of 0.1 m left of y = 0.2."""

import math
from dataclasses import replace

import pytest
import torch

from legged_rl.settings import compose
from legged_rl.sim.factory import make_simulator
from legged_rl.task.observations import DECLARATIONS, foot_scan, height_scan
from legged_rl.task.randomisation import DomainParams
from legged_rl.task.rewards import foot_clearance
from legged_rl.task.state import EpisodeState, State, TaskInfo
from legged_rl.terrain import Box, HeightMap, Terrain
from tests.support import close, place


@pytest.fixture
def read(robot):
    def state(yaw=0.0, side=1, shift=0.0):
        kerb = sorted((0.2 * side, 5 * side))
        terrain = Terrain(boxes=(Box.standing((0.3, 5), (-5, 5), 0.2), Box.standing((-5, 5), kerb, 0.1)))
        sim = make_simulator(compose().sim, robot, terrain, 1, "cpu")
        place(sim, robot, pos=(shift, 0, robot.height), quat=(math.cos(yaw / 2), 0, 0, math.sin(yaw / 2)))
        own = DomainParams.nominal(robot, 1), torch.tensor([[0.6, 0, 0]]), EpisodeState.at_start(torch.zeros(1, 12))
        return State.read(robot, TaskInfo(0.02), sim.read(), HeightMap(terrain), *own)

    return state


@pytest.mark.slow
def test_the_scan_turns_with_the_base(read):
    """Its points are 0.144 m apart: rows from two behind the base to five ahead, columns from right to left."""
    close(height_scan(read()).view(8, 5), [[0, 0, 0, 0, 0.1]] * 5 + [[0.2] * 5] * 3)
    close(height_scan(read(math.pi / 2)).view(8, 5), [[0] * 5] * 4 + [[0.1] * 5] * 4)


def test_rings_around_the_feet(read):
    """Feet stand at (±0.188, ±0.127), and the rings' radii are 0.049, 0.098 and 0.196 m."""
    expected = torch.zeros(4, 3, 4)
    expected[0, 2, :2] = 0.2  # ahead of the front feet
    expected[1, 1:, 1::2] = 0.1  # left of the left feet
    close(foot_scan(read()).view(4, 3, 4), expected, 1e-4)


@pytest.mark.parametrize("term", [height_scan, foot_scan])
def test_a_scans_mirror_image_is_the_scan_of_the_mirrored_world(read, robot, term):
    straight, mirrored = term(read(0.4)), term(read(-0.4, side=-1))
    assert (straight - mirrored).abs().max() > 0.05
    close(DECLARATIONS[term].mirror(straight, robot), mirrored)


def test_heights_are_above_the_ground_under_the_feet(read, robot):
    state = read(shift=0.2)
    close(state.foot_height, [[-0.2, -0.2, 0, 0]])
    close(state.base_height, robot.height - 0.1)


@pytest.mark.parametrize(
    ("shift", "height", "miss"), [(-1, 0.08, 0), (-1, 0.12, 0), (-1, 0.17, 1), (0.05, 0.28, 0), (0.05, 0.23, 1)]
)
def test_a_foot_should_clear_what_lies_in_its_way(read, shift, height, miss):
    """The front right foot is in mid-swing, and looks 0.105 m ahead. The others are where they should be."""
    state = replace(read(shift=shift), phase=torch.tensor([[0.25]]))
    state.foot_height = torch.tensor([[height, 0, 0, 0.08]])
    close(foot_clearance(state, height=0.08, slack=0.04, width=0.05), (3 + math.exp(-miss)) / 4)
