"""One contract, held against every engine."""

import math
from dataclasses import replace
from functools import cache

import mujoco
import numpy as np
import pytest
import torch

from legged_rl.robot.model import load_robot
from legged_rl.settings import compose
from legged_rl.sim.factory import make_simulator
from legged_rl.sim.protocol import Dynamics
from legged_rl.terrain import Box, HeightField, Terrain
from tests.support import ENGINES, close, place

COUNT, DT = 4, 0.005
ALL, FIRST = torch.ones(COUNT, dtype=torch.bool), torch.arange(COUNT) == 0
ROBOT = load_robot(compose().robot)
NOMINAL = Dynamics.nominal(ROBOT, COUNT)
STANDING = (0, 0, ROBOT.height)
# A ramp that rises 0.1 m a metre along x and 0.05 along y, with one raised node at (0, 3).
RAMP = np.add.outer(np.arange(9) * 0.1, np.arange(7) * 0.05) - 0.2
RAMP[2, 5] += 0.2
WORLDS = {
    "flat": ([], Terrain()),
    "feet only": (["sim.collisions=feet"], Terrain()),
    "lagged feet": (["sim.lagged_feet=true"], Terrain()),
    "tilted": (
        [f"sim.gravity=[{9.81 * math.sin(math.radians(20))},0,{-9.81 * math.cos(math.radians(20))}]"],
        Terrain(),
    ),
    "rough": ([], Terrain(HeightField(RAMP, 1.0, corner=(-2, -2)), (Box((4, -1, 0.5), (1, 1, 1)),))),
}


@cache
def _built(engine, world):
    overrides, terrain = WORLDS[world]
    config = compose([f"sim={engine}", "preset=gpu", f"sim.dt={DT}", "sim.solver_iterations=25", *overrides])
    return make_simulator(config.sim, ROBOT, terrain, COUNT, "cpu")


def fresh(engine, world="flat", pos=STANDING, **dynamics):
    sim = _built(engine, world)
    sim.set_dynamics(ALL, replace(NOMINAL, **dynamics))
    place(sim, ROBOT, pos=pos)
    return sim


def hold(sim, seconds, offset=0.0, low=-ROBOT.torque_limit, high=ROBOT.torque_limit):
    targets = (ROBOT.default_joint_pos + offset).expand(round(seconds / DT), COUNT, 12)
    assert not sim.step(targets, (torch.zeros(COUNT, 12) + low), (torch.zeros(COUNT, 12) + high)).any()
    return sim.read()


@pytest.fixture(params=ENGINES)
def engine(request):
    return request.param


@pytest.mark.slow
def test_a_reset_reads_back_with_no_forces(engine):
    sim = fresh(engine)
    hold(sim, 0.1)
    half = math.sqrt(0.5)
    place(sim, ROBOT, pos=(1, 2, 3), quat=(half, 0, 0, half), qvel=(1, 0, 0, 0, 0, 2))
    now = sim.read()
    close(now.base_pos, [1, 2, 3])
    close(now.base_quat, [half, 0, 0, half])
    close(now.base_world_vel, [1, 0, 0])
    close(now.joint_pos, ROBOT.default_joint_pos)
    # The front right foot is at (0.1881, -0.12675) in the body, so at (0.12675, 0.1881) once turned.
    close(now.foot_pos[:, 0], [1.12675, 2.1881, 3 - 0.2648], 1e-4)
    close(now.foot_vel[:, 0], [1 - 2 * 0.1881, 2 * 0.12675, 0], 1e-4)
    close(now.foot_force, 0)
    close(now.joint_torque, 0)


def test_free_fall_with_feet_as_current_as_the_base(engine):
    now = hold(fresh(engine, pos=(0, 0, 2)), 0.2)
    close(now.base_world_vel, [0, 0, -9.81 * 0.2], 2e-3)
    close(now.foot_vel, [0, 0, -9.81 * 0.2], 2e-3)
    close(now.base_pos[:, 2:] - now.foot_pos[..., 2], 0.2648, 1e-3)


def test_lagged_feet_are_one_physics_step_old_and_change_nothing_else():
    exact, lagged = (hold(fresh("mujoco", world, pos=(0, 0, 2)), 0.2) for world in ("flat", "lagged feet"))
    close(lagged.foot_vel, [0, 0, -9.81 * (0.2 - DT)], 2e-3)
    assert torch.equal(lagged.base_pos, exact.base_pos)
    assert torch.equal(lagged.joint_torque, exact.joint_torque)


def test_the_feet_carry_the_weight_and_the_payload(engine):
    payload = torch.tensor([[0.0], [4.0], [-1.0], [0.0]])
    now = hold(fresh(engine, payload=payload), 2.0)
    close(now.foot_force[..., 2].sum(1), (12.744 + payload[:, 0]) * 9.81, 1.0)
    assert (now.foot_force[..., 2] > 10).all()


def test_torque_follows_the_pd_law_within_each_steps_bounds(engine):
    kp = torch.linspace(10, 57, COUNT * 12).reshape(COUNT, 12)
    close(hold(fresh(engine, pos=(0, 0, 2), kp=kp), DT, 0.1).joint_torque, kp * 0.1, 1e-3)
    close(hold(fresh(engine, pos=(0, 0, 2), kp=kp), DT, 0.5, -1, kp / 10).joint_torque, kp / 10, 1e-3)
    close(hold(fresh(engine, pos=(0, 0, 2), kp=kp), DT, -0.5, -1, 20).joint_torque, -1, 1e-3)


def test_each_physics_step_takes_its_own_target(engine):
    sim = fresh(engine, pos=(0, 0, 2))
    targets = ROBOT.default_joint_pos + torch.tensor([0, 0, 0.1])[:, None, None].expand(3, COUNT, 12)
    limit = ROBOT.torque_limit.repeat(COUNT, 1)
    sim.step(targets, -limit, limit)
    close(sim.read().joint_torque, 3.5, 0.01)  # nothing had moved before the last step


def test_a_torque_step_accelerates_the_knee_by_its_inertia_and_armature(engine):
    """The reference is the inverse of MuJoCo's mass matrix without armature, plus 0.005 added by hand."""
    model = mujoco.MjModel.from_xml_string(ROBOT.mjcf)
    model.dof_armature[:] = 0
    data = mujoco.MjData(model)
    data.qpos[7:] = ROBOT.default_joint_pos
    mujoco.mj_forward(model, data)
    inertia = np.zeros((18, 18))
    for row, unit in zip(inertia, np.eye(18), strict=True):
        mujoco.mj_mulM(model, data, row, unit)
    expected = np.linalg.inv(inertia + np.diag([0] * 6 + [0.005] * 12))[6:, 8] * 3.5 * DT

    zeros = torch.zeros(COUNT, 12)
    now = hold(fresh(engine, pos=(0, 0, 2), kd=zeros, joint_friction=zeros), DT, 0.1 * (torch.arange(12) == 2))
    assert expected[2] > 1
    close(now.joint_vel, expected, 0.01)


@pytest.mark.slow
def test_friction_decides_between_sliding_and_holding(engine):
    friction = torch.tensor([[0.2], [0.8], [0.2], [0.8]])
    now = hold(fresh(engine, "tilted", friction=friction, kp=NOMINAL.kp * 4, kd=NOMINAL.kd * 4), 1.0)
    slide = 0.5 * 9.81 * (math.sin(math.radians(20)) - 0.2 * math.cos(math.radians(20)))
    close(now.base_pos[::2, 0], slide, 0.1)
    close(now.base_pos[1::2, 0], 0, 0.06)


@pytest.mark.parametrize("disturb", ["push", "reset", "dynamics"])
def test_disturbing_one_env_leaves_the_others_alone(engine, disturb):
    def run(disturbed):
        sim = fresh(engine)
        hold(sim, 0.1)
        mask = FIRST & disturbed
        if disturb == "push":
            sim.push(mask[:, None] * torch.tensor([1.0, 0, 0]))
        elif disturb == "reset":
            place(sim, ROBOT, mask)
        else:
            sim.set_dynamics(mask, replace(NOMINAL, payload=NOMINAL.payload + 5, kp=NOMINAL.kp / 2))
        return hold(sim, 0.2).base_pos

    calm, disturbed = run(False), run(True)
    assert (calm[0] - disturbed[0]).norm() > 0.01
    assert torch.equal(calm[1:], disturbed[1:])


def test_a_push_adds_to_the_world_velocity(engine):
    sim = fresh(engine)
    place(sim, ROBOT, quat=(0, 0, 0, 1), qvel=(1, 0, 0))
    sim.push(torch.tensor([0.5, 2, 0]).repeat(COUNT, 1))
    close(hold(sim, DT).base_world_vel[:, :2], [1.5, 2], 1e-3)


def test_dynamics_outlast_a_reset(engine):
    sim = fresh(engine, friction=torch.tensor([[0.1], [1.0], [0.1], [1.0]]))
    place(sim, ROBOT, pos=STANDING, qvel=(1, 0, 0))
    close(hold(sim, 0.5).base_world_vel[::2, 0], 1 - 0.1 * 9.81 * 0.5, 0.1)


@pytest.mark.parametrize("cause", ["velocity", "target"])
def test_a_diverged_env_is_named_and_recovers(engine, cause):
    sim, limit = fresh(engine), ROBOT.torque_limit.repeat(COUNT, 1)
    targets = ROBOT.default_joint_pos.repeat(25, COUNT, 1)  # more steps than lie between Genesis's own checks
    if cause == "velocity":
        place(sim, ROBOT, FIRST, qvel=(math.nan,))
    else:
        targets[3, 0] = math.nan
    assert torch.equal(sim.step(targets, -limit, limit), FIRST)
    place(sim, ROBOT, FIRST, pos=STANDING)
    now = hold(sim, 1.0)
    assert all(value.isfinite().all() for value in vars(now).values())
    close(now.base_pos[0, 2], now.base_pos[1, 2], 0.005)


@pytest.mark.parametrize(("world", "lands"), [("flat", True), ("feet only", False)])
def test_the_trunk_collides_only_when_asked_to(engine, world, lands):
    sim = fresh(engine, world)
    place(sim, ROBOT, pos=(0, 0, 0.1), quat=(0, 1, 0, 0))
    now = hold(sim, 0.25)
    assert ((now.base_pos[:, 2] - 0.057).abs() < 0.01).tolist() == [lands] * COUNT


@pytest.mark.slow
def test_feet_rest_on_boxes_and_on_the_height_fields_triangles(engine):
    # The last two are in cells beside the raised node, where the other diagonal would be centimetres off.
    pos = torch.tensor([[4, -1, 1.32], [2, 0, 0.65], [0.5, 3.5, 0.7], [-0.5, 3.5, 0.75]])
    now = hold(fresh(engine, "rough", pos=pos), 1.5)
    x, y, z = now.foot_pos.unbind(-1)
    bump = (1 - torch.stack([x, y - 3, x + y - 3]).abs().amax(0)).clamp(min=0) * 0.2
    ground = -0.2 + 0.1 * (x + 2) + 0.05 * (y + 2) + bump
    ground[0] = 1.0
    loaded = now.foot_force[..., 2] > 1
    assert (loaded.sum(1) >= 3).all()
    close((z - ground)[loaded], 0.019, 0.008)  # the foot's radius, less what it sinks


def test_readings_are_not_overwritten_and_a_saved_state_goes_on_alike(engine):
    sim = fresh(engine)
    before = hold(sim, 0.1, 0.2)
    copies, saved = {name: value.clone() for name, value in vars(before).items()}, sim.state_dict()
    expected = hold(sim, 0.1)
    assert all(torch.equal(getattr(before, name), copy) for name, copy in copies.items())
    sim.load_state_dict(saved)
    close(hold(sim, 0.1).joint_pos, expected.joint_pos, 1e-3 if engine == "genesis" else 0)
