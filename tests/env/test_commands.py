import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from legged_rl.settings.schema import CommandConfig
from legged_rl.task.command_curriculum import CommandGrid, running_totals
from tests.support import QUIET, Driver, close, random_numbers

CPU = torch.device("cpu")


def grid(*bins, start=(-0.1, 0.1)):
    return CommandGrid([CommandConfig([-1, 1], list(start), count, 0) for count in bins], CPU)


def shares_drawn(bins, weights, count):
    return (
        bins.locate(*bins.sample(random_numbers(count), running_totals(weights))).bincount(minlength=bins.size) / count
    )


def test_success_opens_a_bin_and_its_neighbours_up_to_a_weight_of_one():
    bins = grid(5, 5)
    weights = bins.weights_at_start
    assert weights.nonzero().tolist() == [[12]]
    assert bins.reach(weights) == [(-0.2, 0.2)] * 2
    weights = bins.widened(weights, torch.arange(25) == 9, 0.6)  # at an edge, which must not wrap round
    weights = bins.widened(weights, torch.arange(25) == 12, 0.6)
    expected = [[0, 0, 0, 0.6, 0.6], [0, 0.6, 0.6, 1, 0.6], [0, 0.6, 1, 1, 0.6], [0, 0.6, 0.6, 0.6, 0], [0] * 5]
    close(weights.reshape(5, 5), expected)
    assert bins.reach(weights) == [(-1, 0.6), (-0.6, 1)]


@given(st.lists(st.integers(1, 4), min_size=1, max_size=3))
def test_bins_are_drawn_by_weight(shape):
    bins = grid(*shape)
    weights = torch.rand(bins.size) * (torch.rand(bins.size) < 0.6)
    weights[-1] = 1
    shares = shares_drawn(bins, weights, 5000)
    close(shares, weights / weights.sum(), 0.04)
    assert shares[weights == 0].sum() < 0.001


def test_layers_widen_apart_and_are_drawn_equally_often():
    bins = CommandGrid([CommandConfig([-1, 1], [0, 0], 5, 0)], CPU, layers=3)
    # The middle layer's last bin, whose id is next to the last layer's first.
    weights = bins.widened(bins.weights_at_start, torch.arange(15) == 9, 1)
    assert weights.view(3, 5).tolist() == [[0, 0, 1, 0, 0], [0, 0, 1, 1, 1], [0, 0, 1, 0, 0]]
    assert bins.reach(weights) == [(-0.2, 1)]
    close(shares_drawn(bins, weights, 9000), [0, 0, 1 / 3, 0, 0, 0, 0, 1 / 9, 1 / 9, 1 / 9, 0, 0, 1 / 3, 0, 0], 0.02)


def test_a_start_of_one_point_and_a_range_of_one_point_work():
    assert grid(4, start=(0, 0)).weights_at_start.tolist() == [0, 1, 1, 0]
    fixed = CommandGrid([CommandConfig([0.5, 0.5], [0.5, 0.5], 1, 0)], CPU)
    assert fixed.sample(random_numbers(3), running_totals(fixed.weights_at_start))[0].flatten().tolist() == [0.5] * 3
    assert fixed.locate(torch.tensor([[0.0], [0.5]]), torch.zeros(2)).tolist() == [0, 0]


@pytest.mark.parametrize("engine", ["native", "mujoco"])
@pytest.mark.parametrize(
    ("command", "ends", "widens"),
    [
        ([0.1, 0, 0.1], False, True),
        ([0.5, 0, 0.1], False, False),
        ([0.1, 0, 0.5], False, False),
        ([0.1, 0, 0.1], True, False),
    ],
)
def test_only_a_command_followed_to_its_end_widens_the_grid(command, ends, widens, engine):
    """The robots stand, so their errors are their commands. There are five, which leaves spare lanes in a vector."""
    driver = Driver(f"sim={engine}", *QUIET, "num_envs=5")
    driver.step(times=30)
    env, command = driver.env, torch.tensor([command] * 5)
    env.memory["command.value"], env.memory["command.bin"] = command, torch.zeros(5)
    env.memory["command.time_left"], env.memory["command.margin"] = torch.full((5,), 0.05), torch.zeros(5, 2)
    env.memory["episode.steps_left"] = torch.full((5,), 3 if ends else 99)
    driver.step(times=2)
    assert torch.equal(env.state.command, command)
    driver.step()
    assert torch.equal(env.state.command, command) == ends
    env.prepare(0)
    opened = (env.schedules.bin_weights - env.task.commands.grid.weights_at_start).nonzero().flatten().tolist()
    assert opened == [0, 1, 7, 8] * widens
