from dataclasses import replace

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from legged_rl.config import CommandConfig
from legged_rl.env.commands import Commands
from legged_rl.env.curriculum import BinGrid
from legged_rl.robot.model import load_robot
from legged_rl.settings import compose
from tests.support import close

CPU = torch.device("cpu")


def grid(*bins, start=(-0.1, 0.1)):
    return BinGrid([CommandConfig([-1, 1], list(start), count, 0) for count in bins], CPU)


def test_success_opens_a_bin_and_its_neighbours_up_to_a_weight_of_one():
    bins = grid(5, 5)
    assert bins.weights.nonzero().tolist() == [[12]]
    assert bins.reach() == [(-0.2, 0.2)] * 2
    bins.widen(torch.arange(25) == 9, 0.6)  # at an edge, which must not wrap round
    bins.widen(torch.arange(25) == 12, 0.6)
    expected = [[0, 0, 0, 0.6, 0.6], [0, 0.6, 0.6, 1, 0.6], [0, 0.6, 1, 1, 0.6], [0, 0.6, 0.6, 0.6, 0], [0] * 5]
    close(bins.weights.reshape(5, 5), expected)
    assert bins.reach() == [(-1, 0.6), (-0.6, 1)]


@given(st.lists(st.integers(1, 4), min_size=1, max_size=3))
def test_bins_are_drawn_by_weight(shape):
    bins = grid(*shape)
    bins.weights = torch.rand(bins.size) * (torch.rand(bins.size) < 0.6)
    bins.weights[-1] = 1
    shares = bins.locate(*bins.sample(5000)).bincount(minlength=bins.size) / 5000
    close(shares, bins.weights / bins.weights.sum(), 0.04)
    assert shares[bins.weights == 0].sum() < 0.001


def test_layers_widen_apart_and_are_drawn_equally_often():
    bins = BinGrid([CommandConfig([-1, 1], [0, 0], 5, 0)], CPU, layers=3)
    bins.widen(torch.arange(15) == 9, 1)  # the middle layer's last bin, whose id is next to the last layer's first
    assert bins.weights.view(3, 5).tolist() == [[0, 0, 1, 0, 0], [0, 0, 1, 1, 1], [0, 0, 1, 0, 0]]
    assert bins.reach() == [(-0.2, 1)]
    shares = bins.locate(*bins.sample(9000)).bincount(minlength=15) / 9000
    close(shares, [0, 0, 1 / 3, 0, 0, 0, 0, 1 / 9, 1 / 9, 1 / 9, 0, 0, 1 / 3, 0, 0], 0.02)


def test_a_start_of_one_point_and_a_range_of_one_point_work():
    assert grid(4, start=(0, 0)).weights.tolist() == [0, 1, 1, 0]
    fixed = BinGrid([CommandConfig([0.5, 0.5], [0.5, 0.5], 1, 0)], CPU)
    assert fixed.sample(3)[0].flatten().tolist() == [0.5] * 3
    assert fixed.locate(torch.tensor([[0.0], [0.5]]), torch.zeros(2)).tolist() == [0, 0]


@pytest.mark.parametrize(
    ("errors", "ended", "widens"),
    [([0.1, 0.1], False, True), ([0.5, 0.1], False, False), ([0.1, 0.5], False, False), ([0.1, 0.1], True, False)],
)
def test_only_a_command_followed_to_its_end_widens_the_grid(errors, ended, widens):
    commands = Commands(replace(compose().task.commands, duration=[0.05, 0.05]), load_robot(compose().robot), 50, 0.02)
    no = torch.zeros(50, dtype=torch.bool)
    commands.draw_next()
    commands.replace(~no)
    commands.draw_next()
    first, weights = commands.value, commands.grid.weights
    for step in range(3):
        assert torch.equal(commands.value, first)
        commands.step(torch.tensor(errors).repeat(50, 1), no, no | (ended and step == 2))
    commands.widen()
    assert torch.equal(commands.value, first) == ended
    assert (commands.grid.weights.sum() > weights.sum()) == widens
