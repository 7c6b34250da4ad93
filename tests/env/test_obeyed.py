"""Settings and inputs that an env must obey or refuse."""

import numpy as np
import pytest
import torch

from legged_rl.cli import main
from legged_rl.errors import UserError
from legged_rl.learn.divergence import DivergenceGuard
from tests.support import QUIET, TINY, Driver, close


def upside_down(state):
    return (state.projected_gravity[:, 2] > 0).float()


@pytest.mark.parametrize(
    "ranges", [{"vx": [-0.3, 0.3], "yaw_rate": [-0.1, 0.1]}, {"vx": [-1.0, 0.5], "vy": [0.1, 0.2]}], ids=str
)
def test_commands_on_rough_ground_keep_to_their_ranges(ranges):
    words = [f"task.commands.{name}={{range:{own},zero_chance:0}}" for name, own in ranges.items()]
    driver = Driver("task=rough", "terrain.levels=2", "num_envs=100", "task.commands.stand_chance=0", *words, steps=1)
    commands = dict(zip(("vx", "vy", "yaw_rate"), driver.env.state.command.T, strict=True))
    for name, (low, high) in ranges.items():
        assert low - 1e-6 <= commands[name].min() < commands[name].max() <= high + 1e-6


@pytest.mark.slow
@pytest.mark.parametrize("engine", ["native", "mujoco"])
def test_the_costs_of_a_fall_are_not_floored(engine):
    terms = f"task.rewards={{alive:{{weight:-100}},fall:{{fn:{__name__}.upside_down,weight:-20000}}}}"
    driver = Driver(f"sim={engine}", *QUIET, "~task.rewards", terms)
    driver.place(0, quat=(0, 1, 0, 0))
    driver.step()
    assert driver.last("reward")[0] == -20100
    close(driver.last("reward")[1:], driver.env.task.config.reward_floor)
    close(driver.env.report(driver.rollout)["floored"], 7 / 8)


def test_the_floor_can_be_turned_off():
    driver = Driver("task.reward_floor=null", "~task.rewards", "task.rewards.alive.weight=-1e7")
    driver.step()
    close(driver.last("reward"), -1e7)


@pytest.mark.slow
def test_a_run_whose_reward_stays_at_the_floor_stops_and_names_the_cost(tmp_path, capsys):
    words = ["train", *TINY, "sim=mujoco", "iterations=8", "task.rewards.power.weight=-1000"]
    assert main([*words, f"out={tmp_path / 'floored'}"]) == 2
    assert "The largest cost is 'power'" in capsys.readouterr().err
    assert main(["train", f"resume={tmp_path / 'floored'}", "task.reward_floor=null"]) == 0


@pytest.mark.parametrize(
    ("shares", "stops"),
    [([0.95] * 5, True), ([0.6] * 25, True), ([0.6] * 24 + [0.4, 0.6], False), (np.linspace(1, 0.5, 60), False)],
)
def test_a_run_that_is_climbing_off_the_floor_goes_on(shares, stops):
    watchdog = DivergenceGuard()
    *earlier, last = ({"floored": share, "skipped_updates": 0, "reward/a": 1, "reward/b": -2} for share in shares)
    for row in earlier:
        watchdog.watch(row, 1, 1)
    if stops:
        with pytest.raises(UserError, match="'b', at -2 a step"):
            watchdog.watch(last, 1, 1)
    else:
        watchdog.watch(last, 1, 1)


@pytest.mark.parametrize(
    "action",
    [torch.zeros(12), torch.zeros(8, 1), torch.zeros(12, 8), torch.zeros(8, 12, dtype=torch.long), np.zeros((8, 12))],
    ids=lambda action: f"{action.dtype}{list(action.shape)}",
)
def test_an_action_of_the_wrong_shape_or_type_is_refused(action):
    driver = Driver()
    with pytest.raises(UserError, match=r"the action must be a tensor \[8, 12\]"):
        driver.env.step(action, driver.rollout.slot())
