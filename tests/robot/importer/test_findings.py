"""What `check` says of a robot that would not learn. Each still gets a config that loads."""

import re

import pytest

from legged_rl.evaluate.examine import examine
from tests.robots import TRUNK_BOX, dog, saved

BROKEN = {
    "Motors too weak.*It does not stand": dog(effort=1),
    "Missing torque limits.*FR_roll": dog().replace('effort="25"', ""),
    "Missing torque limits.*FR_pitch": dog(effort=0),
    "Missing torque limits.*FR_knee": dog(effort=-1),
    "look like placeholders": dog(effort=1000),
    "Wrong units: a leg is 480 m": dog(unit=1000),
    "Wrong units: it weighs 1.23e.04 kg": re.sub(r'(mass value="[\d.]+)', r"\1e3", dog()),
    "Wrong units: shapes dwarf the robot: trunk": dog().replace(TRUNK_BOX, '<box size="400 120 100"/>'),
    "limits look like degrees.*FR_knee": dog().replace('"-2.7"', '"-155"').replace('"-0.6"', '"-35"'),
    "hardly move: FR_roll": dog().replace('0.8" upper="0.8', '0.01" upper="0.01'),
    "Links overlap.*trunk with FR_shin": dog().replace(TRUNK_BOX, '<box size="0.5 0.3 0.35"/>'),
    "rests on more than its feet: trunk": dog().replace(TRUNK_BOX, '<box size="0.2 0.1 0.56"/>'),
    "No feet to stand on.*FR_foot": re.sub("<collision>.*</collision>", "", dog()),
    "No feet: .*feet=": dog(legs=["FR"]),
    "Impossible inertia, so large.*trunk": dog().replace('"0.02" iyy="0.08" izz="0.09"', '"2e4" iyy="8e4" izz="9e4"'),
    "Impossible inertia, as if.*FR_hip": dog().replace('"0.001"', '"0"'),
    "move but have no mass.*FR_hip": dog().replace('mass value="0.5"', 'mass value="0"'),
    "No link has a mass": re.sub("<inertial>.*</inertial>", "", dog()),
    "couples joints": dog().replace("<axis", '<mimic joint="FL_roll"/><axis', 1),
    "Welded.*FR_ankle": dog().replace('FR_ankle" type="fixed">', 'FR_ankle" type="prismatic"><axis xyz="0 0 1"/>'),
}


@pytest.mark.parametrize("expected", BROKEN)
def test_a_problem_is_named_in_the_report_and_in_the_file(expected, tmp_path):
    found = examine(saved(tmp_path, BROKEN[expected]))
    assert re.search(expected, " ".join(found.findings.problems))
    assert "# Problems:" in found.text


def test_missing_limits_are_guessed_and_flagged_where_they_stand(tmp_path):
    found = examine(saved(tmp_path, dog(effort=0)))
    assert re.search(r"# N m\. Guessed, since the file has none: .*\ntorque_limit: 2\d\.0\n", found.text)
    assert "Guessed, since the file has none for FR_pitch, FL_pitch, RR_pitch, RL_pitch" in found.text
    assert found.config.joint_range["FR_knee"] == [-2.7, -0.6]
    assert "It stands" in found.report[1]


def test_gains_grow_with_the_robot(tmp_path):
    heavy = re.sub(r'((mass value|i[xyz]{2}|effort)="[\d.]+)"', r'\1e1"', dog().replace("1e-05", "0.00001"))
    light, heavy = (examine(saved(tmp_path, text)).config for text in (dog(), heavy))
    assert (heavy.kp / light.kp, heavy.kd / light.kd) == pytest.approx((10, 10), rel=0.05)
    assert heavy.action_scale == light.action_scale
