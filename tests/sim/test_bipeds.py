"""Soles and held joints, in every engine."""

import math
from dataclasses import replace

import pytest
import torch

from legged_rl.robot.model import load_robot
from legged_rl.settings import compose, load_robot_file
from legged_rl.sim.factory import make_simulator
from legged_rl.terrain import Terrain
from tests.sim.test_native import hold
from tests.support import ENGINES, close, place

CONFIG = load_robot_file("g1")
G1 = load_robot(CONFIG)
EVERYONE = torch.ones(1, dtype=torch.bool)


def simulator(engine, *settings, robot=G1):
    config = compose([f"sim={engine}", "sim.dt=0.005", "sim.lagged_feet=false", *settings]).sim
    return make_simulator(config, robot, Terrain(), 1, "cpu")


@pytest.mark.slow
@pytest.mark.parametrize("engine", ENGINES)
def test_on_stiff_ankles_it_stands_on_its_soles_and_its_arms_sag_on_their_motors(engine):
    """On a point for each foot it would topple. A forearm and hand weigh 1.42 kg, about 0.124 m from the elbow."""
    stiff = load_robot(replace(CONFIG, kp={"*": 900, "*_elbow_*": 20}, max_kp=900))
    now = hold(simulator(engine, "sim.solver_iterations=20", robot=stiff), stiff, 3)
    assert now.base_pos[0, 2] == pytest.approx(G1.height, abs=0.006)
    close(now.foot_force[..., 2].sum(), 33.34 * 9.81, 10)
    close(now.foot_axes, torch.eye(3), 0.02)
    elbow = now.every_joint_pos[0, G1.whole.joint_names.index("left_elbow_joint")].item()
    lever = 0.124 * math.cos(0.3 + elbow) * math.cos(0.25)
    assert 0 < 20 * (elbow - 0.9) == pytest.approx(1.42 * 9.81 * lever, abs=0.25)
    assert now.joint_pos.shape == now.joint_torque.shape == (1, 12)


@pytest.mark.parametrize("engine", ENGINES)
def test_a_foots_axes_and_spin_are_in_the_worlds_frame(engine):
    """The robot faces along y and spins about z, and its left ankle is pitched by 0.5 rad and turns on at 2 rad/s."""
    sim, joints, qvel = simulator(engine), G1.default_joint_pos.clone(), torch.zeros(1, 18)
    joints[4] += 0.5
    qvel[0, 5], qvel[0, 6 + 4] = 1, 2
    sim.reset(EVERYONE, torch.tensor([[0, 0, 2, 0.5**0.5, 0, 0, 0.5**0.5, *joints]]), qvel)
    now, cos, sin = sim.read(), math.cos(0.5), math.sin(0.5)
    close(now.foot_axes[0], [[[0, -1, 0], [cos, 0, sin], [-sin, 0, cos]], [[0, -1, 0], [1, 0, 0], [0, 0, 1]]], 1e-4)
    close(now.foot_ang_vel[0], [[-2, 0, 1], [0, 0, 1]], 1e-4)
    close(now.every_joint_pos[:, 12:], G1.whole.default_joint_pos[12:])


@pytest.mark.slow
@pytest.mark.parametrize("engine", ENGINES)
def test_the_feet_stop_each_other_edge_on(engine):
    """Its legs are bare, and its hips roll inwards. The soles are 6 cm wide, and their toes turn in by 4 mm."""
    config = replace(CONFIG, mjcf="\n".join(line for line in CONFIG.mjcf.splitlines() if 'type="capsule"' not in line))
    sim = simulator(engine, "sim.gravity=[0,0,0]", robot=(bare := load_robot(config)))
    place(sim, bare)
    inwards = G1.default_joint_pos + torch.tensor([0, -0.2, 0, 0, 0, 0.13, 0, 0.2, 0, 0, 0, -0.13])
    left, right = hold(sim, bare, 1, inwards).foot_pos[0]
    assert left[1] - right[1] == pytest.approx(0.068, abs=0.005)


@pytest.mark.slow
def test_a_falling_g1_moves_alike_in_the_native_engine_and_in_mujoco():
    """It lands, and then tips over its toes on soft ankles."""
    ends = []
    for engine in ("native", "mujoco"):
        place(sim := simulator(engine), G1, pos=(0, 0, 0.8), qvel=(0.3, 0.05))
        ends.append(hold(sim, G1, 0.6))
    assert ends[1].base_pos[0, 0] > 0.15
    close(ends[0].pose(), ends[1].pose(), 0.02)
