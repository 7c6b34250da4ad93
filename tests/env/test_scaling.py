"""Tasks are written for a Go1, and fit any robot."""

from dataclasses import asdict, replace

import numpy as np
import pytest
import torch

from legged_rl.evaluate.report.history import read_history
from legged_rl.robot.model import load_robot
from legged_rl.robot.scale import Scale
from legged_rl.run.folder import RunFolder
from legged_rl.settings import compose
from legged_rl.task.rewards import REWARDS
from tests.support import Driver, close

ANGULAR = ("track_yaw_rate", "yaw_rate_error", "excess_power", "power_surge")  # measured against what does not scale
FOR_BIPEDS = ("sole_tilt", "upper_body_pose")  # which are zero for a Go1


def giant():
    """Overrides for a Go1 with four times the lengths and ten times the masses, so half the rates."""
    overrides = []
    for key, value in asdict(compose().robot.quadruped).items():
        parts = {f"{key}.{name}": own for name, own in value.items()} if isinstance(value, dict) else {key: value}
        for name, own in parts.items():
            factor = {"mass": 10, "inertia": 160}.get(name.partition(".")[2], 4)
            overrides.append(f"robot.quadruped.{name}={(torch.tensor(own) * factor).tolist()}")
    return overrides


def test_a_go1_takes_a_task_as_it_stands():
    env = Driver("task=vision").env
    assert (env.robot.scale, env.task.config) == (Scale(), compose(["task=vision"]).task)


@pytest.mark.slow
def test_a_tasks_figures_follow_the_robot_unless_it_says_otherwise():
    env = Driver(*giant(), "task=vision").env
    task = env.task.config
    assert (env.robot.scale, env.robot.contact_force) == (Scale(4, 10, 10), 10)
    written = compose(["task=vision"]).task  # four times the size makes speeds twice as high, and rates half
    close(torch.tensor(task.commands.vx.range), 2 * torch.tensor(written.commands.vx.range))
    assert task.commands.yaw_rate.range == written.commands.yaw_rate.range
    assert (task.gait_frequency, task.pushes.speed) == (written.gait_frequency / 2, 2 * written.pushes.speed)
    close(torch.tensor(task.randomisation.payload), 10 * torch.tensor(written.randomisation.payload))
    close(torch.tensor(task.camera.position), 4 * torch.tensor(written.camera.position))
    plain = Driver(*giant(), "task.scale_to_robot=false").env
    assert (plain.task.config.gait_frequency, plain.robot.scale) == (compose().task.gait_frequency, Scale())


def test_tiles_grow_with_the_robot_and_keep_their_gradients_but_a_users_ground_keeps_its_size(tmp_path):
    small, large = (Driver(*robot, "task=rough", "terrain.levels=2").env for robot in ([], giant()))
    x, y = (0.05 * torch.randint(-80, 880, (5000,)) + 0.013 for _ in range(2))
    assert len(small.ground(x / 4, y).unique()) > 100
    close(large.ground(x, 4 * y), 4 * small.ground(x / 4, y), 1e-3)
    close(
        large.terrain_curriculum.centre(torch.ones(8).long()), 4 * small.terrain_curriculum.centre(torch.ones(8).long())
    )
    assert large.task.terrain.crossing.vx == [0.7, 2.0]
    np.save(tmp_path / "ramp.npy", np.outer([0, 1, 2], np.ones(3)))
    own = Driver(*giant(), "task=rough", f"terrain={tmp_path / 'ramp.npy'}", "terrain.cell=8").env
    close(own.ground(torch.tensor([-4.0, 4.0]), torch.zeros(2)), [0.5, 1.5])


def test_the_report_labels_bins_with_the_commands_that_were_given(tmp_path):
    run = RunFolder(tmp_path)
    run.save_config(compose(giant()))
    run.metrics.append({"iteration": 1, "reward": 1.0, "bins/weight": [1.0]})
    assert read_history(run, 1).commands.vx.range == [-2.8, 2.8]


@pytest.mark.parametrize("name", sorted(set(REWARDS.functions).difference(ANGULAR, FOR_BIPEDS)))
def test_a_similar_motion_earns_a_larger_robot_the_same(name, similar):
    known = {"width": 0.1, "height": 0.07, "slack": 0.02, "margin": 0.8, "share": 0.05, "force": 1, "bodies": "*"}
    settings = {key: value for key, value in known.items() if key in REWARDS.functions[name].__annotations__}
    settings |= {"share": 2} if name == "feet_crossing" else {}
    term = REWARDS.term(name, settings, similar[0])[0]
    # The one term that remembers is given feet that have been in the air for a similar time.
    memories = ({term.key: torch.tensor([[seconds], [0]]).expand(64, 2, 4)} for seconds in (0.1, 0.2))
    small, large = map(term, similar, memories)
    torch.testing.assert_close(large, small, rtol=1e-3, atol=1e-5)
    assert small.any()


@pytest.fixture(scope="module")
def similar():
    driver = Driver("task=gaits", "num_envs=64", "sim.collisions=all")
    for _ in range(10):
        driver.step(torch.randn(64, 12))
    state = driver.env.state
    factors = {
        **dict.fromkeys(("base_pos", "base_height", "foot_pos"), 4),
        **dict.fromkeys(("base_lin_vel", "foot_vel"), 2),
        **dict.fromkeys(("base_ang_vel", "foot_ang_vel", "joint_vel"), 0.5),
        **dict.fromkeys(("foot_force", "_body_force"), 10),
        "joint_acc": 0.25,
        "joint_torque": 40,
        "command": torch.tensor([2, 2, 0.5, 0.5, 1, 4, 4, 1, 4, 4, 1, 1, 1]),
    }
    state.command[:, :3] = torch.tensor([[0.5, 0.2, 0.4], [0, 0, 0]]).repeat(32, 1)
    state.terminated[0], state.foot_force[0, 0] = True, torch.tensor([9, 0, 1])
    robot = load_robot(compose(giant()).robot)
    robot = replace(robot, torque_limit=40 * robot.torque_limit, speed_limit=robot.speed_limit / 2)
    scaled = {key: getattr(state, key) * factor for key, factor in factors.items()}
    return replace(state), replace(state, robot=robot, setup=replace(state.setup, dt=0.04), **scaled)


def test_the_go2_has_its_published_figures():
    robot = load_robot(compose(["robot=go2"]).robot)
    assert robot.mass == pytest.approx(15.02, abs=0.005)
    close(robot.joint_range[:, [1, 7]], [[-1.571, -0.524], [3.491, 4.538]])
    close(robot.default_joint_pos @ robot.joint_mirror, robot.default_joint_pos)
