"""Every engine, the height look-up and the camera have the same ground."""

from functools import cache

import pytest
import torch

from legged_rl.env import make_env
from legged_rl.settings import compose
from tests.support import ENGINES, QUIET, close, place

COUNT = 48


@cache
def built(engine):
    """Only the last level of every kind, with slopes, stairs and gains at which a robot stands without balancing."""
    stiff = ["task.randomisation.stiffness=[4,4]", "task.randomisation.damping=[4,4]"]
    settings = ["task=vision", f"sim={engine}", "preset=gpu", "terrain.levels=1", f"num_envs={COUNT}", *QUIET]
    sizes = {"slopes": 0.08, "stairs_up": 0.18, "stairs_down": 0.18}
    gentle = [f"terrain.tiles.{kind}.size=[{size},{size}]" for kind, size in sizes.items()]
    return make_env(compose([*settings, *stiff, *gentle]))


def scatter(env, seed):
    """All over every tile, just above the ground."""
    random = torch.Generator().manual_seed(seed)
    places = 6 * torch.rand(COUNT, 2, generator=random) - 3
    places[:, 1] += 8 * (torch.arange(COUNT) % 6)
    position = torch.cat([places, env.ground.highest(places, 0.26)[:, None] + 0.3], 1)
    place(env.sim, env.robot, pos=position)


@pytest.mark.slow
@pytest.mark.parametrize("engine", ENGINES)
def test_feet_come_to_rest_on_the_ground_of_the_look_up(engine):
    env = built(engine)
    robot, limit = env.robot, env.robot.torque_limit.repeat(COUNT, 1)
    for seed in range(2):  # the second time, each robot is far from the boxes that it had
        scatter(env, seed)
        assert not env.sim.step(robot.default_joint_pos.expand(200, COUNT, 12), -limit, limit).any()
        now = env.sim.read()
        resting = (now.foot_force[..., 2] > 10) & (now.foot_vel.norm(dim=-1) < 0.1)
        assert resting.view(-1, 6, 4).sum((0, 2)).min() >= 10
        # The distance from each foot's centre to the ground around it, which may be an edge, is its radius.
        offsets = torch.cartesian_prod(*[torch.linspace(-0.03, 0.03, 61)] * 2)
        feet = now.foot_pos[resting][:, None]
        above = feet[..., 2] - env.ground(*(feet[..., :2] + offsets).unbind(-1))
        close((above.clamp(min=0).square() + offsets.square().sum(1)).amin(1).sqrt(), 0.019, 0.005)


@pytest.mark.parametrize("engine", ENGINES[::2])
def test_the_camera_gives_the_same_image_in_every_engine(engine):
    images = []
    for env in map(built, ("mujoco", engine)):
        scatter(env, 0)
        images.append(env.renderer.frame(env.task.camera.holding(env.sim.read()), torch.zeros(COUNT)))
    assert images[0].std(0).min() > 0.02
    close(*images)
