import math
from dataclasses import replace

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from legged_rl.robot.model import load_robot
from legged_rl.settings import compose
from legged_rl.task.actuators import DelayLine
from legged_rl.task.randomisation import Randomisation
from tests.support import ENGINES, NOMINAL, QUIET, Driver, close, random_numbers

CHANGED = {
    **{"friction": 0.25, "payload": 3, "com_shift": 0.03, "stiffness": 1.1, "damping": 2, "motor_strength": 0.9},
    **{"joint_friction": 0, "encoder_offset": 0.02, "latency": 0.005},
}


@pytest.mark.slow
def test_a_thousand_redraws_stay_in_range(robot):
    driver = Driver("task.randomisation.payload=[-0.52,0.52]", "task.episode_length=0.02", "num_envs=20", steps=100)
    masses = []
    for _ in range(50):
        driver.step(times=2)
        masses += driver.env.sim._batch.body("trunk").mass.ravel().tolist()
    assert 5.204 - 0.52 <= min(masses) < 5.204 - 0.5
    assert 5.204 + 0.5 < max(masses) <= 5.204 + 0.52


def test_every_quantity_spans_its_range_and_damping_is_0_4_to_1(robot):
    config = compose(["task=velocity"]).task.randomisation
    with_held = load_robot(compose(["robot=g1"]).robot)
    drawn, of_g1 = (Randomisation(config, own).draw(random_numbers(4000)) for own in (robot, with_held))
    for name, (low, high) in vars(config).items():
        values = getattr(of_g1 if name.startswith("held_") else drawn, name)
        close(torch.stack(values.aminmax()), [low, high], 0.01 * (high - low))
    kd = replace(drawn, motor_strength=torch.ones(4000, 12)).dynamics(robot).kd
    close(torch.stack(kd.aminmax()), [0.4, 1.0], 0.01)


def test_half_of_the_latencies_fall_in_the_first_quarter_of_their_range(robot):
    config = compose(["task.randomisation.latency=[0.01,0.05]"]).task.randomisation
    close(Randomisation(config, robot).draw(random_numbers(4000)).latency.median(), 0.02, 0.002)


@pytest.mark.slow
@pytest.mark.parametrize("engine", ENGINES)
def test_only_robots_that_restarted_are_redrawn(engine):
    driver = Driver(f"sim={engine}", "task.episode_length=1e5", "task.pushes.speed=0")
    before = driver.env.state.variation.payload
    driver.place(2, quat=(0, 1, 0, 0))
    driver.step(times=12 if engine == "genesis" else 2)  # which takes new masses every 0.24 s
    assert (driver.env.state.variation.payload != before).flatten().nonzero().tolist() == [[2]]


@pytest.mark.slow
@pytest.mark.parametrize("engine", ["native", "mujoco"])
def test_reset_and_step_alone_give_every_episode_its_own_robot_start_and_command(engine):
    drawn = ("task.commands.stand_chance=0", "task.commands.vx.zero_chance=0")
    driver, seen = Driver(f"sim={engine}", "task.episode_length=0.02", *drawn), []
    for _ in range(20):
        state = driver.env.state
        seen.append(torch.stack([state.variation.friction[:, 0], state.joint_pos[:, 0], state.command[:, 0]]))
        driver.step(times=2)
    assert [len(values.unique()) for values in torch.cat(seen, 1)] == [20 * 8] * 3


@pytest.mark.slow
@pytest.mark.parametrize("engine", ENGINES)
def test_each_quantity_changes_the_motion(engine):
    """Envs 0 and 1 are nominal, and each later one differs in one quantity."""
    driver = Driver(f"sim={engine}", *QUIET, "task.randomisation.latency=[0,0.03]", f"num_envs={len(CHANGED) + 2}")
    state = driver.env.state_dict()
    state["memory"]["variation.latency"].zero_()
    state["memory"]["episode.sent_targets"][:] = driver.env.robot.default_joint_pos
    for env, (name, value) in enumerate(CHANGED.items(), 2):
        state["memory"][f"variation.{name}"][env] = value
    driver.env.load_state_dict(state)
    for env in range(driver.env.num_envs):
        driver.place(env, height=0.29, qvel=(0.5,))
    joints = []
    for step in range(20):
        driver.step(0.5 * math.sin(step / 2))
        joints.append(driver.env.state.joint_pos)
    gaps = (torch.stack(joints, 1) - torch.stack(joints)[:, 0]).abs().amax((1, 2))
    assert gaps[1] < 1e-5
    assert [name for name, gap in zip(CHANGED, gaps[2:], strict=True) if gap < 0.005] == []
    assert NOMINAL.keys() - CHANGED.keys() == {"imu_tilt", "gyro_bias"}  # these only change readings


@pytest.mark.parametrize("engine", ["native", "mujoco"])
def test_sensor_errors_reach_the_actor_and_not_the_critic(engine):
    errors = ["imu_tilt=[0.03,0.03]", "gyro_bias=[0.1,0.1]", "encoder_offset=[0.02,0.02]"]
    driver = Driver(f"sim={engine}", *QUIET, *(f"task.randomisation.{error}" for error in errors))
    close(driver.seen("projected_gravity"), [0.03, -0.03, -0.9991], 1e-4)
    close(driver.seen("base_ang_vel"), 0.1)
    close(driver.seen("joint_pos"), 0.02)
    close(driver.rollout.latest("privileged")[:, :18], [0, 0, 0, 0, 0, -1] + [0] * 12)


def test_noise_has_each_terms_own_size():
    driver = Driver(*QUIET, "task.sensor_noise=1", "task.observations.actor.joint_pos.noise=0.5", "num_envs=200")
    for term, size in {"joint_pos": 0.5, "joint_vel": 1.0, "base_ang_vel": 0.2, "last_action": 0.0}.items():
        close(torch.stack(driver.seen(term).aminmax()), [-size, size], 0.02 * size + 1e-6)


def test_pushes_come_at_their_rate_and_grow_with_the_ramp():
    driver = Driver(*QUIET, "task.pushes={interval:0.1,speed:2,ramp_from:0.25}", "task.ramp=0.5", "num_envs=400")
    for progress, limit in [(0, 0.5), (0.25, 1.25), (0.9, 2)]:
        pushes = []
        driver.env.sim.push = pushes.append
        driver.env.prepare(progress)
        driver.step(times=5)
        speeds = torch.cat(pushes).norm(dim=1)
        close(speeds.max(), limit, 0.01 * limit)
        close(speeds[speeds > 0].mean(), 2 / 3 * limit, 0.03 * limit)  # the mean radius of a disc
        close(torch.cat(pushes).abs().amax(0), [limit, limit, 0], 0.1 * limit)
        close(torch.cat(pushes).any(1).float().mean(), 0.2, 0.03)
        assert torch.equal(driver.rollout["disturbed"][-5:], torch.stack(pushes).any(2))


def through_delay(values, latency, dt):
    """What the motors get in each physics step, [step, env], when `values` are sent one after another, after zeros."""
    delay, received = DelayLine(0.02, dt, latency.max().item(), "cpu"), []
    queue = delay.holding(torch.zeros_like(latency))
    for value in values:
        queue = delay.send(queue, torch.full_like(latency, value))
        received.append(delay.received(queue, latency, torch.tensor(delay.steps)[:, None, None]))
    return torch.cat(received)[..., 0]


def test_each_env_has_its_own_delay():
    received = through_delay([1, 3, 3], torch.tensor([[0], [0.005], [0.01], [0.02], [0.03]]), 0.01)
    expected = [[1, 1, 3, 3, 3, 3], [0.5, 1, 2, 3, 3, 3], [0, 1, 1, 3, 3, 3], [0, 0, 1, 1, 3, 3], [0, 0, 0, 1, 1, 3]]
    close(received.T, expected)


@given(st.floats(0, 0.1), st.sampled_from([0.02, 0.01, 0.005, 0.002]))
def test_a_step_arrives_late_by_exactly_its_latency(latency, dt):
    close((1 - through_delay([1] * 6, torch.tensor([[latency]]), dt)).sum() * dt, latency)


@pytest.mark.slow
@pytest.mark.parametrize("engine", ENGINES)
def test_after_a_reset_the_motors_hold_the_starting_pose(engine):
    """A robot starts in the air, where holding its pose takes no torque."""
    driver = Driver(f"sim={engine}", *QUIET, "task.randomisation.latency=[0.02,0.02]", "task.episode_length=0.02")
    for _ in range(2):
        driver.step(1.0)  # an episode of one step, in which this action has not yet arrived
        close(driver.env.state.joint_torque, 0, 0.01)
        driver.step(1.0)
