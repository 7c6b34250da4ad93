"""From a file to a model: the same robot, however the file arranges it."""

import math
import re

import mujoco
import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from legged_rl.errors import UserError
from legged_rl.evaluate.examine import examine
from legged_rl.robot.importer.inertia import possible
from tests.robots import CAMERA_INERTIA, DOG_LEGS, DOG_MASS, dog, hexapod, joint, link, mjcf_scene, saved
from tests.support import close


def placed(mjcf, angles):
    model = mujoco.MjModel.from_xml_string(mjcf)
    data = mujoco.MjData(model)
    for name, angle in angles.items():
        data.joint(name).qpos = angle
    mujoco.mj_forward(model, data)
    return model, data


def soles(robot, pose):
    data = placed(robot.mjcf, dict(zip(robot.joint_names, pose.tolist(), strict=True)))[1]
    return np.array([data.body(foot).xpos for foot in robot.feet])


def test_fixed_feet_a_massless_root_and_an_impossible_inertia(tmp_path):
    found = examine(saved(tmp_path, dog()))
    robot, model = found.robot, mujoco.MjModel.from_xml_string(found.robot.mjcf)
    assert robot.feet == ("FR_foot", "FL_foot", "RR_foot", "RL_foot")
    assert (robot.base, model.jnt_type[0]) == ("trunk", mujoco.mjtJoint.mjJNT_FREE)
    assert robot.mass == pytest.approx(DOG_MASS, rel=1e-5)  # the bumper has a shape and no mass
    assert robot.base_mass == pytest.approx(6.1)
    assert not found.findings.problems
    assert any("Impossible inertia" in line and "caméra" in line for line in found.findings.repairs)
    close(robot.foot_radius, 0.02)
    close(robot.torque_limit, 25)
    close(robot.speed_limit, 21)
    # Two equal links, with the foot 0.66 of their length below the hip.
    close(robot.default_joint_pos[2::3], -2 * math.acos(0.66), 0.02)
    assert robot.height == pytest.approx(0.66 * 0.4 + 0.02, abs=0.002)


def test_a_foot_pattern_that_matches_nothing_is_an_error(tmp_path):
    path = saved(tmp_path, dog())
    assert examine(path, ["?L_foot", "?R_foot"]).robot.feet == ("FL_foot", "RL_foot", "FR_foot", "RR_foot")
    with pytest.raises(UserError, match=r"unknown foot link '\*_FOOT'"):
        examine(path, ["*_FOOT"])


@pytest.mark.slow
@settings(max_examples=5)
@given(st.permutations(list(DOG_LEGS)), st.sets(st.sampled_from(list(DOG_LEGS))), st.integers(0, 99))
def test_in_any_order_and_with_any_signs_the_dynamics_are_the_files_and_the_mirror_is_true(
    tmp_path_factory, legs, flipped, seed
):
    text = dog(legs, flipped).replace(f'izz="{CAMERA_INERTIA[2]}"', 'izz="0.001"')
    robot = examine(saved(tmp_path_factory.mktemp("dog"), text)).robot
    offset = torch.tensor(np.random.default_rng(seed).uniform(-0.4, 0.4, 12), dtype=torch.float32)
    angles = dict(zip(robot.joint_names, (robot.default_joint_pos + offset).tolist(), strict=True))
    (model, data), (own_model, own_data) = placed(robot.mjcf, angles), placed(text, angles)
    matrices = np.zeros((18, 18)), np.zeros((12, 12))
    for column in range(18):
        mujoco.mj_mulM(model, data, matrices[0][column], np.eye(18)[column])
    for column in range(12):
        mujoco.mj_mulM(own_model, own_data, matrices[1][column], np.eye(12)[column])
    np.testing.assert_allclose(matrices[0][6:, 6:] - np.diag(model.dof_armature[6:]), matrices[1], atol=1e-5)
    np.testing.assert_allclose(data.qfrc_bias[6:], own_data.qfrc_bias, atol=1e-4)

    mirrored = soles(robot, robot.default_joint_pos + offset @ robot.joint_mirror)
    expected = robot.foot_mirror.numpy() @ soles(robot, robot.default_joint_pos + offset) * [1, -1, 1]
    np.testing.assert_allclose(mirrored, expected, atol=1e-3)


def test_an_mjcf_scene_gives_its_robot_alone_with_its_keyframe_and_its_motors(tmp_path):
    found = examine(mjcf_scene(tmp_path))
    robot = found.robot
    assert (robot.base, robot.mass, found.findings.problems) == ("torso", pytest.approx(5 + 4 * 1.25), [])
    close(robot.default_joint_pos, [0, 0.7, -1.4] * 4)
    assert robot.height == pytest.approx(0.4 * math.cos(0.7) + 0.02, abs=1e-5)
    close(robot.torque_limit, 24)
    close(robot.joint_friction, 0.2)
    close(robot.joint_range[:, 0], [-math.pi / 4, math.pi / 4])
    assert "not attached to the robot: body_14" in " ".join(found.findings.repairs)
    assert (found.config.armature, robot.feet[0]) == (0.01, "FR_shin_foot")


@pytest.mark.parametrize(("key", "reason"), [("0 0 0", "knees are straight"), ("0 1.4 -2.79", "does not stand")])
def test_a_keyframe_that_is_no_stance_is_left_out(tmp_path, key, reason):
    path = mjcf_scene(tmp_path, key)
    part = tmp_path / "parts/pup.xml"
    part.write_text(part.read_text().replace("-160 -20", "-160 0"))
    found = examine(path)
    assert any(reason in line for line in found.findings.repairs)
    assert not found.findings.problems


def test_six_sprawling_legs_stand_knees_up_and_walk_on_tripods(tmp_path):
    found = examine(saved(tmp_path, hexapod()))
    robot = found.robot
    assert (len(robot.feet), len(robot.joint_names), found.findings.problems) == (6, 18, [])
    assert robot.gait_phases[0].tolist() == [0, 0.5, 0.5, 0, 0, 0.5]
    assert found.config.mirror["j4"] == "j1"
    assert robot.joint_mirror.abs().argmax(1).tolist() == [index + 3 - 6 * (index // 3 % 2) for index in range(18)]
    assert (robot.default_joint_pos[2::3] > 1).all()
    assert np.ptp(soles(robot, robot.default_joint_pos)[:, 2]) < 1e-3


def test_a_robot_drawn_with_y_up_is_turned_upright(tmp_path):
    text = re.sub(
        r'xyz="(-?0.2) (-?0.05) 0" rpy="0 0 0"',
        lambda hip: f'xyz="{hip[1]} 0 {-float(hip[2])}" rpy="{-math.pi / 2} 0 0"',
        dog(),
    )
    found, upright = examine(saved(tmp_path, text)), examine(saved(tmp_path, dog()))
    assert any("+x is taken as forward and its +y as up" in line for line in found.findings.repairs)
    assert found.robot.height == pytest.approx(upright.robot.height, abs=1e-3)
    close(found.robot.foot_place, upright.robot.foot_place, 0.02)


def test_an_arm_is_held_and_a_spinning_sensor_is_welded_and_they_keep_their_mass(tmp_path):
    extra = [
        *(link("arm", 0.3, at="0 0 0.1"), joint("shoulder", "trunk", "arm", "0 0 0.06", "0 1 0", (-1, 1))),
        *(link("hand", 0.2, at="0 0 0.1"), joint("elbow", "arm", "hand", "0 0 0.2", "0 1 0", (-1, 1))),
        link("lidar", 0.1, shape='<cylinder radius="0.03" length="0.02"/>'),
        joint("spin", "trunk", "lidar", "0.1 0 0.08", "0 0 1"),
    ]
    found = examine(saved(tmp_path, dog(extra="".join(extra)).replace("_foot", "_tip")))
    assert (len(found.robot.joint_names), found.robot.feet[0]) == (12, "FR_tip")
    assert found.robot.mass == pytest.approx(DOG_MASS + 0.6, rel=1e-5)
    assert found.robot.held.names == ("shoulder", "elbow")
    assert any("carry little: spin" in line for line in found.findings.repairs)


def test_a_file_named_as_a_shipped_robot_is_not_taken_for_it(tmp_path):
    assert examine(saved(tmp_path, dog().replace("dög", "go1_description"))).robot.name == "go1_urdf"


@given(st.lists(st.floats(-1, 1), min_size=9, max_size=9))
def test_a_repaired_inertia_is_possible_and_a_possible_one_stays(numbers):
    matrix = np.reshape(numbers, (3, 3))
    mended = possible(matrix + matrix.T)
    small, middle, large = np.linalg.eigvalsh(mended)
    assert small > 0 and small + middle >= large
    np.testing.assert_allclose(possible(mended), mended, atol=1e-9)
