import math

import mujoco
import numpy as np
import pytest
import torch

from legged_rl.robot.model import load_robot
from legged_rl.settings import compose
from tests.support import close


def feet_at(robot, joints):
    model = mujoco.MjModel.from_xml_string(robot.mjcf)
    data = mujoco.MjData(model)
    data.qpos[7:] = joints
    mujoco.mj_kinematics(model, data)
    return np.array([data.body(foot).xpos for foot in robot.feet])


def test_mass_height_and_stance_are_the_published_ones(robot):
    drop = 2 * 0.213 * math.cos(0.9)
    assert robot.mass == pytest.approx(5.204 + 4 * (0.680 + 1.009 + 0.196))
    assert robot.height == pytest.approx(drop + 0.023)
    expected = [[x * 0.1881, y * 0.12675, -drop] for x, y in [(1, -1), (1, 1), (-1, -1), (-1, 1)]]
    np.testing.assert_allclose(feet_at(robot, robot.default_joint_pos), expected, atol=1e-6)


def test_joints_have_unitrees_names_and_limits(robot):
    assert robot.joint_names == tuple(
        f"{leg}_{part}_joint" for leg in ("FR", "FL", "RR", "RL") for part in ("hip", "thigh", "calf")
    )
    close(robot.torque_limit, [23.7, 23.7, 35.55] * 4)
    close(robot.target_range, [[-1.047, -0.663, -2.721] * 4, [1.047, 2.966, -0.837] * 4])
    close(robot.sideways, [1, 0, 0] * 4)
    close(robot.foot_place, [[0.5, -0.5], [0.5, 0.5], [-0.5, -0.5], [-0.5, 0.5]])
    assert robot.stance_size == pytest.approx((0.3762, 0.2535))


def test_mirrored_joints_put_the_feet_at_their_reflections(robot):
    joints = robot.default_joint_pos + 0.3 * torch.randn(12)
    reflected = robot.foot_mirror.numpy() @ feet_at(robot, joints) * [1, -1, 1]
    np.testing.assert_allclose(feet_at(robot, joints @ robot.joint_mirror), reflected, atol=1e-6)


def test_gains_go_to_joints_by_name():
    robot = load_robot(compose(["robot.kp={*:20,RR_thigh_joint:44}"]).robot)
    assert robot.kp.tolist() == [20] * 7 + [44] + [20] * 4
