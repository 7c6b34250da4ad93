"""The G1's model against Unitree's figures, and what is read off a biped's model."""

from dataclasses import replace

import pytest
import torch

from legged_rl.errors import UserError
from legged_rl.evaluate.scenarios import TrialScale
from legged_rl.robot.model import load_robot
from legged_rl.settings import compose, load_robot_file
from legged_rl.task.control import Control
from legged_rl.task.description import Task
from tests.support import close

CONFIG = load_robot_file("g1")
G1 = load_robot(CONFIG)
LEG = ("hip_pitch", "hip_roll", "hip_yaw", "knee", "ankle_pitch", "ankle_roll")
SOLE = '<geom type="box" size="0.085 0.03 0.012" pos="0.035 0 -0.023"/>'


def test_it_has_its_published_figures():
    assert (G1.mass, G1.height, G1.stance_size[1]) == pytest.approx((33.34, 0.786, 0.237), abs=0.005)
    assert G1.joint_names == tuple(f"{side}_{part}_joint" for side in ("left", "right") for part in LEG)
    assert (len(G1.whole.joint_names), G1.held.names[:2]) == (29, ("waist_yaw_joint", "waist_roll_joint"))
    close(G1.torque_limit, [88, 139, 88, 139, 35, 35] * 2)
    close(G1.joint_range[:, [1, 7]], [[-0.523, -2.967], [2.967, 0.523]])


def test_its_pose_and_ranges_are_their_own_mirror_images():
    whole = G1.whole
    close(whole.default_joint_pos @ whole.joint_mirror, whole.default_joint_pos)
    close((whole.joint_range @ whole.joint_mirror).sort(0).values, whole.joint_range)
    close(torch.arange(1.0, 13) @ G1.joint_mirror, [7, -8, -9, 10, 11, -12, 1, -2, -3, 4, 5, -6])


def test_its_feet_alternate_and_only_its_hips_spread_its_legs():
    close(G1.gait_phases[0], [0, 0.5])
    close(G1.foot_place, [[0, 0.5], [0, -0.5]])
    close(G1.whole.sideways, [0, 1, 1, 0, 0, 0] * 2 + [0] * 17)
    close(G1.whole.in_leg, [1] * 12 + [0] * 17)


BALLS = "".join(f'<geom size="0.005" pos="{x} {y} -0.03"/>' for x in (-0.05, 0.12) for y in (-0.03, 0.03))


@pytest.mark.parametrize(
    ("shapes", "half_width"),
    [
        (SOLE, 0.03),
        (f'{BALLS}<geom size="0.04" pos="0.2 0 0.05"/>', 0.03),
        ('<geom type="capsule" size="0.01" fromto="-0.05 0 -0.025 0.12 0 -0.025"/>', 0),
        ('<geom size="0.035"/>', None),
        ('<geom type="cylinder" size="0.035 0.02" euler="1.5708 0 0"/>', None),
    ],
    ids=["box", "four balls below another", "line", "ball", "wheel"],
)
def test_a_sole_is_the_rectangle_on_which_a_foot_stands(shapes, half_width):
    corners = load_robot(replace(CONFIG, mjcf=CONFIG.mjcf.replace(SOLE, shapes))).sole_corners
    if half_width is None:
        assert corners is None
    else:
        close(corners, [[x, y, -0.035] for x in (-0.05, 0.12) for y in (-half_width, half_width)])


def test_driven_joints_keep_the_models_order_and_the_others_fill_in_around_them():
    robot = load_robot(replace(CONFIG, driven_joints=["waist_yaw_joint", "*_knee_joint"]))
    assert robot.joint_names == ("left_knee_joint", "right_knee_joint", "waist_yaw_joint")
    close(robot.kp, [150, 150, 300])
    every = robot.with_held(torch.tensor([[-1.0, -2, -3]]), torch.arange(29.0))
    assert every[0, :14].tolist() == [0, 1, 2, -1, 4, 5, 6, 7, 8, -2, 10, 11, -3, 13]
    close(robot.driven_of(every), [-1, -2, -3])


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"driven_joints": []}, "at least one joint"),
        ({"driven_joints": ["left_kne_joint"]}, "Did you mean 'left_knee_joint'"),
        ({"driven_joints": ["left_*"]}, "left_hip_pitch_joint without its mirror image"),
        ({"action_scale": {"*": 0.3, "*_knee_*": 0}}, r"action_scale must be above 0.*left_knee_joint"),
    ],
)
def test_mistakes_are_named(change, message):
    with pytest.raises(UserError, match=message):
        load_robot(replace(CONFIG, **change))


def test_each_joint_has_its_own_action_scale():
    control = Control(compose().task, load_robot(replace(CONFIG, action_scale={"*": 0.1, "*_knee_*": 0.5})))
    close(control.target(torch.ones(1, 12), torch.zeros(1, 12)), [0, 0.1, 0.1, 0.8, -0.1, 0.1] * 2)


def test_a_biped_is_asked_for_less_than_a_quadruped_of_its_height():
    assert TrialScale.of(G1.scale) == TrialScale(length=1, speed=0.8, payload=0.75, turn=0.8, push=0.5)
    task = Task(compose(["robot=g1", "task=velocity"])).config
    figures = task.commands.vx.range[1], task.commands.yaw_rate.range[1], task.pushes.speed, task.gait_frequency
    assert figures == pytest.approx((1.063, 1.12, 1.805, 1.521), abs=0.001)
