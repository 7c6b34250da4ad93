import math
from dataclasses import replace

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from legged_rl.env.actuators import DelayLine
from legged_rl.env.randomisation import Variation
from legged_rl.settings import compose
from tests.support import ENGINES, NOMINAL, QUIET, Driver, close

CHANGED = {
    **{"friction": 0.25, "payload": 3, "com_shift": 0.03, "stiffness": 1.1, "damping": 2, "motor_strength": 0.9},
    **{"joint_friction": 0, "encoder_offset": 0.02, "latency": 0.005},
}


def test_e6_a_thousand_redraws_stay_in_range(robot):
    driver = Driver("task.randomisation.payload=[-0.52,0.52]", "task.episode_length=0.02", "num_envs=2", steps=2)
    masses = []
    for _ in range(1000):
        driver.env._restarted[:] = True
        driver.env.prepare(0)
        masses.append(driver.env.sim._batch.body("trunk").mass[0].item())
    assert 5.204 - 0.52 <= min(masses) < 5.204 - 0.5
    assert 5.204 + 0.5 < max(masses) <= 5.204 + 0.52


def test_every_quantity_spans_its_range_and_damping_is_0_4_to_1(robot):
    config = compose().task.randomisation
    drawn = Variation.draw(config, robot, 4000)
    for name, (low, high) in vars(config).items():
        close(torch.stack(getattr(drawn, name).aminmax()), [low, high], 0.01 * (high - low))
    kd = replace(drawn, motor_strength=torch.ones(4000, 12)).dynamics(robot).kd
    close(torch.stack(kd.aminmax()), [0.4, 1.0], 0.01)


def test_half_of_the_latencies_fall_in_the_first_quarter_of_their_range(robot):
    drawn = Variation.draw(compose(["task.randomisation.latency=[0.01,0.05]"]).task.randomisation, robot, 4000)
    close(drawn.latency.median(), 0.02, 0.002)


def test_only_robots_that_restarted_are_redrawn():
    driver = Driver("task.episode_length=1e5")
    driver.env.prepare(0)
    before = driver.env.variation.payload
    driver.place(2, quat=(0, 1, 0, 0))
    driver.step(times=2)
    driver.env.prepare(0)
    assert (driver.env.variation.payload != before).flatten().nonzero().tolist() == [[2]]


@pytest.mark.parametrize("engine", ENGINES)
def test_e6_each_quantity_changes_the_motion(engine):
    """Envs 0 and 1 are nominal, and each later one differs in one quantity."""
    driver = Driver(f"sim={engine}", *QUIET, "task.randomisation.latency=[0,0.03]", f"num_envs={len(CHANGED) + 2}")
    state = driver.env.state_dict()
    state["variation"]["latency"].zero_()
    for env, (name, value) in enumerate(CHANGED.items(), 2):
        state["variation"][name][env] = value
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


def test_sensor_errors_reach_the_actor_and_not_the_critic():
    errors = ["imu_tilt=[0.03,0.03]", "gyro_bias=[0.1,0.1]", "encoder_offset=[0.02,0.02]"]
    driver = Driver(*QUIET, *(f"task.randomisation.{error}" for error in errors))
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


def test_e7_each_env_has_its_own_delay():
    delay = DelayLine(torch.zeros(5, 1), 0.02, 0.01, 0.03)
    latency = torch.tensor([[0], [0.005], [0.01], [0.02], [0.03]])
    received = torch.cat([delay(torch.full((5, 1), value), latency) for value in (1.0, 3.0, 3.0)])
    expected = [[1, 1, 3, 3, 3, 3], [0.5, 1, 2, 3, 3, 3], [0, 1, 1, 3, 3, 3], [0, 0, 1, 1, 3, 3], [0, 0, 0, 1, 1, 3]]
    close(received[..., 0].T, expected)


@given(st.floats(0, 0.1), st.sampled_from([0.02, 0.01, 0.005, 0.002]))
def test_a_step_arrives_late_by_exactly_its_latency(latency, dt):
    delay = DelayLine(torch.zeros(1, 1), 0.02, dt, latency)
    received = torch.cat([delay(torch.ones(1, 1), torch.tensor([[latency]])) for _ in range(6)])
    close((1 - received).sum() * dt, latency)


def test_e7_after_a_reset_the_motors_hold_the_starting_pose(robot):
    driver = Driver(*QUIET, "task.randomisation.latency=[0.02,0.02]", "task.episode_length=0.02")
    step, targets = driver.env.sim.step, []
    driver.env.sim.step = lambda target, *bounds: targets.append(target) or step(target, *bounds)
    driver.step(1.0, times=3)  # an episode of one step, its reset, and the first step of the next
    close(targets[0], robot.default_joint_pos)
    close(targets[1], robot.default_joint_pos + 0.35)
    close(targets[2], robot.default_joint_pos)
