"""`check` on robots with two legs."""

import math

import pytest

from legged_rl.cli import main
from legged_rl.deploy import Policy
from legged_rl.errors import UserError
from legged_rl.evaluate.examine import examine, examine_edited
from tests.robots import humanoid, saved, strider
from tests.support import close

BALLS = "</geometry></collision>".join(  # the first is at the link's own origin for shapes
    ['<sphere radius="0.01"/>']
    + [
        f'<collision><origin xyz="{x} {y} -0.04"/><geometry><sphere radius="0.01"/>'
        for x in (-0.06, 0.14)
        for y in (-0.04, 0.04)
    ]
)


@pytest.mark.parametrize("text", [humanoid(), humanoid(BALLS)], ids=["box", "balls"])
def test_a_humanoid_gets_level_soles_forward_knees_and_a_held_upper_body(text, tmp_path):
    found = examine(saved(tmp_path, text))
    robot = found.robot
    assert (found.findings.problems, robot.feet) == ([], ("left_ankle_roll_link", "right_ankle_roll_link"))
    assert robot.held.names == ("waist", "left_shoulder", "left_elbow", "right_shoulder", "right_elbow")
    assert (robot.mass, found.config.mirror["right_elbow"]) == (pytest.approx(22.4), "left_elbow")
    close(robot.sole_corners, [[x, y, -0.05] for x in (-0.06, 0.14) for y in (-0.04, 0.04)], 1e-3)
    yaw, roll, hip, knee, ankle, _ = robot.default_joint_pos[:6].tolist()
    assert (yaw, roll, hip + knee + ankle, knee) == pytest.approx((0, 0, 0, 2 * math.acos(0.975)), abs=0.04)
    assert "kept upright" in found.report[1] and "guessed from the inertias: pelvis, torso" in " ".join(found.report)
    assert examine_edited(saved(tmp_path, found.text, "robot.yaml")).report[:2] == found.report[:2]


def test_a_foot_with_its_ankle_in_its_middle_is_no_wheel(tmp_path):
    robot = examine(saved(tmp_path, humanoid().replace("0.04 0 -0.04", "0 0 0"))).robot
    assert len(robot.joint_names) == 12
    close(robot.sole_corners[..., 2], -0.01, 1e-3)


def test_a_biped_on_points_keeps_its_balls(tmp_path):
    found = examine(saved(tmp_path, strider()))
    assert (found.findings.problems, found.robot.sole_corners, found.robot.biped) == ([], None, True)
    close(found.robot.default_joint_pos[2::3], -2 * math.acos(0.85), 0.02)
    assert "steps on the spot" in " ".join(found.report)


def test_a_biped_must_be_able_to_stand_on_one_leg(tmp_path):
    """On both, its hips' roll takes no torque. On one, it takes about 20 N m."""
    found = examine(saved(tmp_path, humanoid().replace('0.7" effort="90"', '0.7" effort="12"')))
    assert [problem.partition(":")[0] for problem in found.findings.problems] == ["Motors too weak"]
    assert "left_hip_roll, right_hip_roll" in found.findings.problems[0]


def test_a_foots_missing_mesh_is_still_an_error(tmp_path):
    with pytest.raises(UserError, match=r"the collision mesh 'sole\.stl' is missing"):
        examine(saved(tmp_path, humanoid('<mesh filename="sole.stl"/>')))


def test_a_waist_above_the_files_root_is_reported_as_welded(tmp_path):
    text = humanoid().replace(
        '<parent link="pelvis"/><child link="torso"/>', '<parent link="torso"/><child link="pelvis"/>'
    )
    found = examine(saved(tmp_path, text.replace('xyz="0 0 0.05"', 'xyz="0 0 -0.05"')))
    assert "carries the legs: waist" in " ".join(found.findings.problems)
    assert (found.robot.base, len(found.robot.held.names)) == ("pelvis", 4)


@pytest.mark.slow
@pytest.mark.parametrize("text", [strider(), humanoid()], ids=["strider", "humanoid"])
def test_it_trains_unedited_and_its_export_names_what_is_held(text, tmp_path):
    assert main(["check", str(saved(tmp_path, text)), f"out={tmp_path}/robot"]) == 0
    settings = ["num_envs=32", "iterations=2", "evaluate=false", f"out={tmp_path}/run"]
    assert main(["train", f"robot={tmp_path}/robot/robot.yaml", *settings]) == 0
    manifest = Policy(tmp_path / "run/export").manifest
    assert len(manifest.get("held_joint_pos", ())) == 5 * ("waist" in text)
