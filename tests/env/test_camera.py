import math
from dataclasses import replace

import numpy as np
import pytest
import torch

from legged_rl.robot.rotations import from_rotation_vector, to_matrix
from legged_rl.settings import compose
from legged_rl.sim.protocol import Physics
from legged_rl.task.camera import Camera
from legged_rl.task.depth import DepthRenderer
from legged_rl.terrain import Box, HeightMap, Terrain, make_course
from tests.support import QUIET, Driver, Rays, close, make_student

CONFIG = compose(["task=vision"])
LENS = CONFIG.task.camera
WALL = Terrain(boxes=(Box.standing((1, 2), (0, 9), 9),))  # ahead, on the left


def posed(position, rotation=((0.0, 0, 0),)):
    return Physics(torch.as_tensor(position).float(), from_rotation_vector(torch.as_tensor(rotation)), *[None] * 12)


def seen(lens, terrain, physics):
    camera, count = Camera(lens, 0.02, "cpu"), len(physics.base_pos)
    return DepthRenderer(camera, HeightMap(terrain), count, 0).frame(camera.holding(physics), torch.zeros(count))


def test_a_floor_and_a_wall_by_hand():
    """A right angle of view, in four rows and columns: their rays slope by 1/4 and 3/4."""
    lens = replace(LENS, position=[0.1, 0, 0.1], pitch=0, field_of_view=[math.pi / 2] * 2, width=4, height=4)
    frame = seen(lens, WALL, posed([[0, 0, 0.2]]))[0]
    close(frame, [[0.9, 0.9, 0, 0], [0.9, 0.9, 0, 0], [0.9, 0.9, 1.2, 1.2], [0.4] * 4], 0.007)


@pytest.mark.parametrize(("distance", "depth"), [(0.14, 0), (0.16, 0.16), (1.95, 1.95), (2.05, 0)])
def test_nothing_outside_the_range_is_read(distance, depth):
    lens = replace(LENS, position=[0, 0, 0], pitch=0, width=1, height=1)
    close(seen(lens, WALL, posed([[1 - distance, 1, 1]])), depth, 0.01)


@pytest.mark.slow
def test_images_of_the_hardest_tiles_are_those_of_mujocos_rays():
    course, count = make_course(CONFIG.terrain), 60
    ground = HeightMap(course.terrain)
    places = torch.tensor(course.centres[:, -1]).float().repeat(10, 1) + 4 * torch.rand(count, 2) - 2
    position = torch.cat([places, ground.highest(places, 0.3)[:, None] + 0.3], 1)
    physics = posed(position, (2 * torch.rand(count, 3) - 1) * torch.tensor([0.2, 0.2, 3]))
    camera, rays = Camera(LENS, 0.02, "cpu"), Rays(course.terrain)
    expected = []
    for base, frame in zip(position.double().numpy(), to_matrix(physics.base_quat).double().numpy(), strict=True):
        expected.append([rays.cast(base + frame @ LENS.position, ray) for ray in camera.rays.numpy() @ frame.T])
    expected = np.where((np.array(expected) > 0.15) & (np.array(expected) < 2), expected, 0)
    misses = np.abs(seen(LENS, course.terrain, physics).flatten(1).numpy() - expected)
    assert (misses <= 0.006 * expected).mean() > 0.96  # the others graze an edge, and pass between two samples


def test_latency_shows_an_earlier_pose_but_never_an_earlier_episode():
    lens = replace(LENS, position=[0, 0, 0], pitch=0, width=1, height=1)
    camera = Camera(lens, 0.02, "cpu")
    poses = camera.holding(posed([[0, 1, 1]] * 4, [[0.0, 0, 0]] * 4))
    for step in range(1, 6):
        poses = camera.follow(
            poses, posed([[0.1 * step, 1, 1]] * 4, [[0.0, 0, 0]] * 4), torch.tensor([False] * 3 + [step == 4])
        )
    frames = DepthRenderer(camera, HeightMap(WALL), 4, 0).frame(poses, torch.tensor([0, 0.04, 0.08, 0.08]))
    close(frames.flatten(), [0.5, 0.7, 0.9, 0.6], 0.006)


def test_noise_grows_with_depth_and_some_pixels_drop_out():
    camera = Camera(replace(LENS, position=[0, 0, 0], pitch=0, width=1, height=1, noise=0.2), 0.02, "cpu")
    poses = camera.holding(posed([[0.5, 1, 1], [-0.5, 1, 1]] * 20_000, [[0.0, 0, 0]] * 40_000))
    renderer = DepthRenderer(camera, HeightMap(WALL), len(poses), 1.0)
    noisy, following = (camera.depth(renderer.expose(poses)).view(-1, 2) for _ in range(2))
    close(torch.cat([noisy, following], 1).T.corrcoef(), torch.eye(4), 0.03)
    close((noisy == 0).float().mean(), 0.01, 0.002)
    read = noisy[(noisy > 0).all(1)]
    close(torch.stack([read.amin(0), read.amax(0)]), [[0.4, 1.2], [0.6, 1.8]], 0.012)  # a byte's rounding at 1.8 m


@pytest.mark.slow
@pytest.mark.parametrize("engine", ["native", "mujoco"])
def test_a_frame_is_one_byte_a_pixel_stored_once_and_held_until_the_next(engine):
    driver = Driver(f"sim={engine}", "task=vision", *QUIET, "terrain=flat", "task.camera.latency=[0,0]", steps=12)
    driver.step(times=12)
    frames = driver.rollout["depth"]
    assert driver.rollout._data["depth"].nbytes == 8 * (1 + 3) * 12 * 16
    assert (frames[1:] != frames[:-1]).flatten(1).any(1).nonzero()[:, 0].tolist() == [3, 7]
    camera = driver.env.task.camera
    true, stored = (
        seen(camera.config, Terrain(), driver.env.sim.read()),
        camera.depth(driver.rollout.latest("depth")[..., 0]),
    )
    assert true.min() > 0.15
    close(stored, true, 0.004)


def test_the_student_reads_the_image_and_its_mirror_image_but_the_critic_and_the_teacher_do_not():
    learner = make_student(["task=rough"], "task=vision")
    agent, mirrors = learner.agent, learner.env.mirrors
    assert not agent.critic.trunk.encoders and not agent.teacher.actor.trunk.encoders
    history, image = torch.randn(5, agent.actor.history, len(mirrors["observation"])), torch.randn(5, 12, 16, 1)
    state = torch.zeros(5, agent.actor.state_size) if agent.actor.state_size else None
    straight, mirrored, unflipped = (
        agent.actor(frames, [picture], state).policy.mean
        for frames, picture in (
            (history, image),
            *((history @ mirrors["observation"], i) for i in (image.flip(2), image)),
        )
    )
    close(straight @ mirrors["action"], mirrored, 1e-6)
    assert (unflipped - mirrored).abs().max() > 1e-4
