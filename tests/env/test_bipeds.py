"""A task on a robot with soles and held joints."""

import math
from dataclasses import replace

import pytest
import torch

from legged_rl.compiler.stages import kernels
from legged_rl.errors import UserError
from legged_rl.settings import compose, load_robot_file
from legged_rl.task.description import Task
from legged_rl.task.observations import OBSERVATIONS
from legged_rl.task.rewards import REWARDS
from tests.env.test_compiled_step import assert_kernel_equals_eager
from tests.support import QUIET, Driver, close, random_numbers

STANDING = Task(compose(["robot=g1"])).example
COS, SIN = math.cos(0.3), math.sin(0.3)


def left_foot(axes, height, vel, spin):
    """The state of a robot whose left ankle is at that height, with that foot on the ground."""
    changes = {"_foot_axes": axes, "foot_pos": [0, 0.1, height], "foot_vel": vel, "foot_ang_vel": spin}
    fields = {name: getattr(STANDING, name).clone() for name in changes}
    for name, value in changes.items():
        fields[name][:, 0] = torch.tensor(value)
    return replace(STANDING, foot_contact=torch.ones(4, 2), **fields)


def test_a_sole_that_rolls_over_its_toes_is_on_the_ground_and_does_not_slip():
    """Its toes are 0.12 m ahead of the ankle and 0.035 m below it, and it is 0.17 m long."""
    ahead, below = 0.12 * COS - 0.035 * SIN, 0.12 * SIN + 0.035 * COS
    state = left_foot([[COS, 0, SIN], [0, 1, 0], [-SIN, 0, COS]], below, [2 * below, 0, 2 * ahead], [0, 2.0, 0])
    close(state.sole_heights[:, 0], [0.17 * SIN] * 2 + [0] * 2)
    close(state.foot_height, 0)
    close(REWARDS.functions["foot_slip"](state), 0)
    close(REWARDS.functions["sole_tilt"](state), SIN**2 / 2)


def test_a_sole_that_twists_on_the_spot_slips():
    state = left_foot(torch.eye(3).tolist(), 0.035, [0.0, 0, 0], [0, 0, 2.0])
    close(state.squared_slip, [4 * ((0.05**2 + 0.12**2) / 2 + 0.03**2), 0])


def test_only_driven_joints_outside_the_legs_count_for_the_upper_body():
    state = Task(compose(["robot=g1", "robot.driven_joints=['*_hip_*','*_elbow_*']"])).example
    moved = replace(state, joint_pos=state.joint_pos + 0.1)
    close(REWARDS.functions["upper_body_pose"](moved), 2 * 0.01 * 12 / 8)
    close(REWARDS.functions["leg_spread"](moved), 4 * 0.01 * 12 / 8)


def test_a_biped_on_points_goes_on_stepping_when_it_is_asked_to_stand():
    config = compose(["robot=g1"])
    balls = config.robot.mjcf.replace('type="box" size="0.085 0.03 0.012"', 'size="0.012"')
    points = Task(replace(config, robot=replace(config.robot, mjcf=balls))).example
    assert not STANDING.command.any()
    assert (STANDING.moving.sum(), points.moving.sum()) == (0, 4)


def test_asked_to_stand_it_reads_its_clock_and_should_step_only_while_it_staggers():
    speeds = torch.tensor([[0, 0.15, 0], [0, 0.17, 0], [-1, 0, 0], [0, 0, 1]])
    state = replace(STANDING, base_lin_vel=speeds, phase=STANDING.phase + 0.25, joint_pos=STANDING.joint_pos + 0.1)
    close(state.foot_lift, [[0, 0], [1, 0], [1, 0], [0, 0]])
    close(REWARDS.functions["stand_pose"](state), [1.2, 0, 0, 1.2])
    close(OBSERVATIONS.functions["gait_clock"](state, standing=0.5), [0.5, -0.5, 0, 0])


@pytest.mark.parametrize("pd_control", [True, False], ids=["PD", "actuator model"])
def test_the_held_joints_have_their_own_factors_on_their_gains(pd_control):
    ranges = [
        f"task.randomisation.{key}" for key in ("held_stiffness=[0.5,0.5]", "held_damping=[3,3]", "damping=[2,2]")
    ]
    variation = Task(compose(["robot=g1", *QUIET, *ranges])).randomisation.draw(random_numbers(4))
    dynamics = variation.dynamics(STANDING.robot, pd_control)
    close(dynamics.kp[:, 11:13], [40 * pd_control, 150])
    close(dynamics.kd[:, 11:13], [4 * pd_control, 9])


def test_a_reset_puts_the_soles_at_its_clearance_with_the_arms_in_their_pose():
    state = Driver("robot=g1", *QUIET, "task.resets={still:{fn:tests.env.test_bipeds.just_above}}").env.state
    close(state.foot_height, 0.01, 1e-4)


def just_above(start, random):
    return {"clearance": start.clearance * 0 + 0.01}


def test_the_whole_step_is_one_kernel_and_equals_eager_torch():
    assert len(list(kernels(assert_kernel_equals_eager("robot=g1").program.stages))) == 1


def test_a_tasks_section_for_bipeds_lies_under_a_file_that_extends_it_and_under_overrides(tmp_path):
    (tmp_path / "own.yaml").write_text(
        "extends: flat\nrewards: {tilt: {weight: -1}, alive: {weight: 1}}\n"
        "biped: {rewards: {alive: {weight: 2}}, recipe: {all: {iterations: 7}}}"
    )

    def figures(*overrides):
        config = compose([f"task={tmp_path / 'own.yaml'}", *overrides])
        rewards = config.task.rewards
        return "sole_tilt" in rewards, rewards["tilt"]["weight"], rewards["alive"]["weight"], config.iterations

    assert figures() == (False, -1, 1, 700)
    assert figures("robot=g1") == figures("robot=g1", "robot.feet=['*_ankle_roll_link']") == (True, -1, 2, 7)
    assert figures("robot=g1", "~task.rewards.sole_tilt", "iterations=9") == (False, -1, 2, 9)
    assert not figures("robot=g1", f"robot.feet=['*_wrist_yaw_link',{','.join(load_robot_file('g1').feet)}]")[0]
    (tmp_path / "own.yaml").write_text("extends: flat\nbiped: yes please")
    with pytest.raises(UserError, match=r"task\.biped must be a mapping"):
        figures()
