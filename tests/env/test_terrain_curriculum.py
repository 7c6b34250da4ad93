"""The terrain curriculum, and starting and finishing on a course."""

import copy
import math
from dataclasses import replace

import numpy as np
import pytest
import torch

from legged_rl.task.terrain_curriculum import Tile
from scripts.kill_and_resume import same
from tests.support import QUIET, Driver, close, make_learner, place, random_numbers

DT = 0.02


def level_after(command, velocity, seconds=10.0, level=4, fallen=False, count=1, shuffle=0):
    """Of robots that move at the body-frame `velocity`, and turn as commanded, until their episode ends."""
    env = Driver("task=rough", f"num_envs={count}", f"terrain.shuffle={shuffle}").env
    levels, no = env.terrain_curriculum, torch.zeros(count, dtype=torch.bool)
    tile = Tile(torch.full((count,), level), torch.zeros(count, 2))
    position, command, velocity = (
        levels.centre(tile.level),
        torch.tensor([command] * count),
        torch.tensor([velocity] * count),
    )
    for step in range(1, round(seconds / DT) + 1):
        heading = command[0, 2] * step * DT
        position = position + DT * velocity[:, :1] * torch.tensor([math.cos(heading), math.sin(heading)])
        state = replace(env.state, command=command, base_lin_vel=velocity, base_pos=position)
        crossed = levels.crossed(tile, state)
        ended = crossed | (step == round(seconds / DT))
        tile = levels.step(random_numbers(count), tile, state, no, ended & fallen, crossed, ended)
        if ended.all():
            return tile.level.tolist()


@pytest.mark.parametrize("command", [(0.8, 0.0, 2 * math.pi / 5), (0.1, 0.0, 0.0), (0.0, 0.0, 1.0), (0.0, 0.0, 0.0)])
def test_perfect_tracking_that_ends_near_the_start_keeps_its_level(command):
    assert level_after(command, (command[0], 0.0, 0.0)) == [4]


@pytest.mark.parametrize(
    ("asked", "speed", "level"),
    [(0.6, 0.6, 5), (-0.6, -0.6, 5), (1.0, 0.5, 4), (0.6, 0.2, 3), (0.1, 0.0, 3), (0.6, -0.6, 3), (0.0, 0.5, 4)],
)
def test_a_robot_moves_by_how_it_follows_its_command(asked, speed, level):
    assert level_after((asked, 0.0, 0.0), (speed, 0.0, 0.0)) == [level]


@pytest.mark.slow
def test_a_fall_demotes_down_to_the_first_level_and_the_top_leads_to_any():
    walk = (0.6, 0.0, 0.0), (0.6, 0.0, 0.0)
    assert level_after(*walk, fallen=True) == [3]
    assert level_after(*walk, fallen=True, level=0) == [0]
    assert set(level_after(*walk, level=9, count=100)) == set(range(10))


@pytest.mark.slow
def test_a_share_of_the_robots_is_shuffled_to_any_level():
    levels = level_after((0.6, 0.0, 0.0), (0.6, 0.0, 0.0), count=1000, shuffle=0.5)
    assert set(levels) == set(range(10)) and levels.count(5) == pytest.approx(550, abs=50)


def test_kinds_get_their_shares_of_the_robots():
    levels = Driver("task=rough", "num_envs=40").env.terrain_curriculum
    assert levels.kind.bincount().tolist() == [2, 2, 8, 4, 10, 14]
    assert (levels.difficulty(torch.zeros(40, dtype=torch.long)) == 0).sum() == 8


def test_crossing_a_tile_truncates_and_the_next_episode_starts_on_the_new_level():
    driver = Driver("task=rough", *QUIET, "terrain.start_level=0", "num_envs=10")
    env, last = driver.env, torch.arange(10) == 9  # on the stairs that lead up
    env.memory["tile.distances"] += 3.0
    place(env.sim, env.robot, last, (3.3, 40, 0.24 + 0.3))
    driver.step()
    assert torch.equal(driver.last("truncated"), last) and not driver.last("terminated").any()
    driver.step()
    assert env.memory["tile.level"].tolist() == [0] * 9 + [1]
    close(env.state.base_pos[9, :2], [8, 40], 0.25)


@pytest.mark.parametrize("ground", ["pit", "tiles"])
def test_feet_start_within_5_cm_above_the_local_ground(ground, tmp_path):
    np.save(tmp_path / "pit.npy", np.pad(np.full((90, 90), -1.0), 10))
    terrain = f"terrain={tmp_path / 'pit.npy'}" if ground == "pit" else "terrain.start_level=9"
    driver = Driver("task=rough", terrain, "num_envs=200", "task.episode_length=0.02")
    for _ in range(2):
        state = driver.env.state
        assert state.foot_height.min() > 0 and state.foot_height.max() < 0.05
        if ground == "pit":
            close(state.foot_pos[..., 2] - 0.023, -0.975, 0.025)
        else:
            assert state.base_pos[:, 2].max() > 1.5
        driver.step(times=2)


def test_commands_lead_across_rough_tiles_and_pushes_are_weaker_there():
    settings = ("terrain.levels=1", "terrain.crossing.chance=1", "task.pushes.interval=0.02", "num_envs=400")
    driver = Driver("task=rough", *settings)
    env = driver.env
    rough, pushes = env.terrain_curriculum.difficulty(env.memory["tile.level"]) > 0, []
    env.sim.push = pushes.append
    vx, vy, _ = env.state.command.unbind(1)
    driver.step()
    assert vx[rough].min() >= 0.35 and not vy[rough].any() and vx[~rough].min() < 0
    speed = pushes[0].norm(dim=1)
    close(torch.stack([speed[rough].max(), speed[~rough].max()]), [0.2 * 3.3, 3.3], 0.05)


@pytest.mark.slow
@pytest.mark.parametrize("task", ["rough", "vision"])
def test_levels_are_logged_and_a_restored_learner_goes_on_alike(task):
    settings = (f"task={task}", "terrain.start_level=9", "algo.rollout_steps=7", "task.terminations.tilted.angle=0.1")
    first = make_learner(*settings, "num_envs=20")
    start = first.env.memory["tile.level"]
    metrics = first.iterate()
    close(first.env.memory["tile.level"][13:].float().mean(), metrics["terrain_level/stairs_up"], 1e-5)
    assert (first.env.memory["tile.level"] < start).any()
    second = make_learner(*settings, "num_envs=20")
    saved = copy.deepcopy(first.state_dict())
    second.load_state_dict(saved)
    for learner in (first, second):
        torch.set_rng_state(saved["random"]["cpu"])
        learner.iterate()
    assert same(*(learner.state_dict() | {"seconds": 0, "random": 0} for learner in (first, second)))
