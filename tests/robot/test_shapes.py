"""A robot's own MJCF, with masses and feet that come from its shapes."""

from dataclasses import replace

import pytest
import torch

from legged_rl.robot.model import load_robot
from legged_rl.settings import compose
from legged_rl.sim.factory import make_simulator
from legged_rl.terrain import Terrain
from tests.support import ENGINES

LEG = """<body pos="{x} {y} 0"><joint name="j{x}{y}" axis="0 1 0"/>
<geom type="capsule" fromto="0 0 0 0 0 -0.1" size="0.01" mass="0.2"/>
<body name="foot{x}{y}" pos="0 0 -0.2">{foot}</body></body>"""


def table(foot='<geom size="0.02" mass="0.05"/>', compiler=""):
    """2 kg, a battery of 3 kg, and four legs of 0.25 kg."""
    legs = "".join(LEG.format(x=x, y=y, foot=foot) for x in (-0.2, 0.2) for y in (-0.1, 0.1))
    mjcf = f"""<mujoco><compiler angle="radian" {compiler}/><worldbody><body name="top"><freejoint/>
    <inertial pos="0 0 0" mass="2" fullinertia="0.02 0.03 0.04 0.001 0 0"/>
    <geom type="box" size="0.2 0.1 0.02" mass="2"/>
    <body name="battery" pos="0 0 0.05"><geom type="box" size="0.05 0.05 0.02" mass="3"/></body>
    {legs}</body></worldbody></mujoco>"""
    joints = {"default_joint_pos": 0, "joint_range": [-1, 1], "target_range": [-1, 1], "joint_friction": 0}
    own = {"base": "top", "feet": ["foot*"], "mirror": {}, "torque_limit": 20, "speed_limit": None}
    return load_robot(replace(compose().robot, quadruped=None, mjcf=mjcf, **joints, **own))


@pytest.mark.parametrize("engine", ENGINES)
@pytest.mark.parametrize("compiler", ["", 'inertiafromgeom="true"'])
def test_with_only_the_feet_colliding_they_carry_the_whole_weight(engine, compiler):
    robot = table(compiler=compiler)
    sim = make_simulator(compose([f"sim={engine}", "sim.collisions=feet"]).sim, robot, Terrain(), 1, "cpu")
    limit = robot.torque_limit[None]
    sim.step(torch.zeros(200, 1, 4), -limit, limit)
    assert sim.read().foot_force[0, :, 2].sum().item() == pytest.approx(6 * 9.81, rel=0.02)


@pytest.mark.parametrize(
    ("foot", "depth"),
    [
        ('<geom type="box" size="0.1 0.04 0.01"/>', 0.01),
        ('<geom type="box" size="0.1 0.04 0.01" quat="1 1 0 0"/>', 0.04),
        ('<geom type="capsule" fromto="-0.1 0 0 0.1 0 0" size="0.02"/>', 0.02),
        ('<geom type="cylinder" size="0.05 0.01" quat="1 1 0 0"/>', 0.05),
        ('<geom type="ellipsoid" size="0.1 0.05 0.03"/>', 0.03),
        ('<geom size="0.01"/><geom size="0.02" pos="0 0 -0.03"/>', 0.05),
    ],
)
def test_a_foot_is_measured_down_to_its_sole(foot, depth):
    robot = table(foot)
    assert [robot.height, *robot.foot_radius.tolist()] == pytest.approx([0.2 + depth] + [depth] * 4)
