import pytest
import torch

from legged_rl.errors import UserError
from legged_rl.settings import compose
from legged_rl.task.actuators import Motors
from legged_rl.task.description import Task
from tests.support import ENGINES, QUIET, Driver, close


def test_driving_torque_falls_to_zero_at_the_speed_limit_and_braking_torque_stays():
    low, high = Motors(torch.tensor(20.0), torch.tensor(30.0)).bounds(torch.tensor([-45, -7.5, 0, 15, 30, 45]))
    close(low, [0, -15, -20, -20, -20, -20])
    close(high, [20, 20, 20, 10, 0, 0])


def thigh_speed(*overrides):
    """After 40 ms at full torque in the air."""
    driver = Driver(*QUIET, "num_envs=2", "sim.dt=0.002", "robot.speed_limit=8", "robot.kd=0", *overrides)
    driver.place(0)
    driver.step(torch.tensor([0, 5.0, 0] * 4), times=2)
    return driver.env.state.joint_vel[0, 1].item()


@pytest.mark.slow
@pytest.mark.parametrize("engine", ENGINES)
def test_a_free_leg_settles_just_under_its_speed_limit(engine):
    assert 7.5 < thigh_speed(f"sim={engine}", "task.torque_speed_curve=true") < 8


def test_without_the_curve_it_goes_faster():
    assert thigh_speed() > 16


def test_a_robot_that_diverges_within_a_control_step_is_reset_alone():
    driver = Driver("task=sprint")
    driver.place(3, qvel=[float("nan")] * 18)
    driver.step()
    assert (~driver.last("valid")).nonzero().tolist() == [[3]]
    assert driver.rollout.latest("observation").isfinite().all()


@pytest.mark.parametrize(("limit", "message"), [("null", "needs robot.speed_limit"), ("0", "must be above 0")])
def test_the_curve_needs_a_speed_limit(limit, message):
    with pytest.raises(UserError, match=message):
        Driver("task=sprint", f"robot.speed_limit={limit}")


@pytest.mark.slow
@pytest.mark.parametrize("engine", ENGINES)
def test_a_robots_own_latency_strength_and_damping_are_obeyed(engine):
    """The target is 1.75 rad away, so the motor gives its whole limit of 23.7 N m, of which friction takes 0.3."""
    assert abs(thigh_speed(f"sim={engine}", "robot.latency=0.04")) < 0.01
    speed = thigh_speed(f"sim={engine}", "robot.motor_strength=0.5", "robot.joint_damping=10")
    assert speed == pytest.approx((23.7 / 2 - 0.3) / 10, rel=0.05)


@pytest.mark.parametrize(("known", "widest"), [(0, 0.04), (0.01, 0.03), (0.04, 0.02)])
def test_a_known_latency_takes_the_place_of_up_to_half_of_the_tasks_range(known, widest):
    assert Task(compose([f"robot.latency={known}"])).config.randomisation.latency == pytest.approx([0, widest])
