"""Our own engine, against MuJoCo on random trees, and against physical laws."""

import math
from dataclasses import replace

import mujoco
import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from legged_rl.robot.model import load_robot
from legged_rl.settings import compose
from legged_rl.settings.schema import RobotConfig
from legged_rl.sim.collisions import Role
from legged_rl.sim.factory import make_simulator
from legged_rl.sim.native.algebra import constant, rotation_matrix
from legged_rl.sim.native.composite_bodies import mass_matrix
from legged_rl.sim.native.factorisation import Factor
from legged_rl.sim.native.kinematics import forward_kinematics, placed_masses
from legged_rl.sim.native.newton_euler import bias_forces
from legged_rl.sim.native.tree import build_tree
from legged_rl.sim.protocol import Dynamics
from legged_rl.terrain import Terrain
from tests.support import close, place

SEEDS = st.integers(0, 10_000)
GO1 = load_robot(compose().robot)


def random_mjcf(seed):
    """Bodies at any angle, with none, one or two hinges off their origin, springs, and a foot that hangs low."""
    random = np.random.default_rng(seed)

    def numbers(count, low=-1.0, high=1.0):
        return " ".join(f"{number:.4f}" for number in random.uniform(low, high, count))

    def body(name, hinges, depth):
        joints = "".join(
            f'<joint name="{name}_{n}" axis="{numbers(3)}" pos="{numbers(3, -0.05, 0.05)}" ref="{numbers(1)}" '
            f'damping="{numbers(1, 0, 0.3)}" stiffness="{numbers(1, 0, 2)}" springref="{numbers(1)}"/>'
            for n in range(hinges)
        )
        children = "".join(body(f"{name}{n}", random.integers(3), depth + 1) for n in range(random.integers(4 - depth)))
        return (
            f'<body name="{name}" pos="{numbers(3, -0.2, 0.2)}" quat="{numbers(4)}">{joints}{mass()}{children}</body>'
        )

    def mass():
        moments = f'diaginertia="{numbers(3, 0.01, 0.02)}" quat="{numbers(4)}"'
        return f'<inertial mass="{numbers(1, 0.3, 2)}" pos="{numbers(3, -0.1, 0.1)}" {moments}/>'

    foot = f'<body name="foot" pos="0 0 -0.3"><joint name="ankle"/>{mass()}<geom size="0.02"/></body>'
    limbs = "".join(body(f"limb{n}", random.integers(3), 1) for n in range(2))
    return wrapped(f"{mass()}{foot}{limbs}")


def wrapped(inside):
    base = f'<body name="base"><freejoint/>{inside}</body>'
    return f'<mujoco><compiler angle="radian"/><worldbody>{base}</worldbody></mujoco>'


def robot_of(mjcf):
    joints = dict(default_joint_pos=0, joint_range=[-9, 9], target_range=[-9, 9], torque_limit=3, armature=0.01)  # noqa: C408
    gains = dict(joint_friction=0, kp=8, kd=0.2, max_kp=99, max_kd=9, action_scale=1)  # noqa: C408
    return load_robot(RobotConfig("own", "base", ["foot"], {}, **joints, **gains, mjcf=mjcf))


def simulator(robot, count, *settings, engine="native", terrain=None, **dynamics):
    config = compose([f"sim={engine}", "sim.collisions=all", "sim.lagged_feet=false", "sim.dt=0.005", *settings]).sim
    sim = make_simulator(config, robot, terrain or Terrain(), count, "cpu")
    sim.set_dynamics(torch.ones(count, dtype=torch.bool), replace(Dynamics.nominal(robot, count), **dynamics))
    return sim


def hold(sim, robot, seconds, target=None):
    limit = robot.torque_limit.repeat(sim.num_envs, 1)
    target = robot.default_joint_pos if target is None else target
    assert not sim.step(target.expand(round(seconds / sim.dt), *limit.shape), -limit, limit).any()
    return sim.read()


def tumbling(count, joints):
    quat = torch.nn.functional.normalize(torch.randn(count, 4), dim=1)
    qpos = torch.cat([torch.tensor([0, 0, 9.0]).repeat(count, 1), quat, 0.3 * torch.randn(count, joints)], 1)
    return torch.ones(count, dtype=torch.bool), qpos, 2 * torch.randn(count, 6 + joints)


@given(SEEDS)
def test_mass_matrix_bias_forces_and_their_solution_equal_mujocos_on_random_trees(seed):
    """The algorithms run here on plain numbers, in float64."""
    model, random = mujoco.MjModel.from_xml_string(random_mjcf(seed)), np.random.default_rng(seed)
    model.dof_armature[6:] = random.uniform(0, 0.02, model.nv - 6)
    data, tree = mujoco.MjData(model), build_tree(model, {"foot": np.eye(3)[2]}, [Role(True, None)], 0.005)
    data.qpos[:], data.qvel[:] = random.normal(size=model.nq), 3 * random.normal(size=model.nv)
    data.qpos[3:7] /= np.linalg.norm(data.qpos[3:7])
    mujoco.mj_forward(model, data)
    expected = np.zeros((model.nv, model.nv))
    for row, unit in zip(expected, np.eye(model.nv), strict=True):
        mujoco.mj_mulM(model, data, row, unit)
    # MuJoCo takes the base's linear velocity along the world's axes, and we take it along the base's.
    frame, to_world = rotation_matrix(constant(data.qpos[3:7])), np.eye(model.nv)
    to_world[:3, :3] = frame
    expected = to_world.T @ expected @ to_world

    poses = forward_kinematics(tree, data.qpos[7:].tolist())
    masses = placed_masses(tree, poses)
    rows = mass_matrix(tree, poses, masses)
    found = [[row.get(dof, 0) for dof in range(model.nv)] for row in rows]
    np.testing.assert_allclose(np.array(found, float), np.tril(expected), atol=1e-10)
    bias = bias_forces(tree, poses, masses, constant(data.qvel[3:6]), data.qvel[6:], constant([0, 0, -9.81]) @ frame)
    np.testing.assert_allclose(bias, to_world.T @ data.qfrc_bias, atol=1e-9)
    factor = Factor(rows)
    whitened = factor.whiten(dict(enumerate(bias)))
    solved = factor.velocity([whitened[dof] for dof in range(model.nv)])
    np.testing.assert_allclose(solved, np.linalg.solve(expected, bias), atol=1e-8)


@pytest.mark.parametrize("seed", range(4))
def test_free_flight_under_bounded_motors_follows_mujoco_on_random_trees(seed):
    robot = robot_of(random_mjcf(seed))
    joints, changes = len(robot.kp), {"payload": torch.rand(5, 1), "com_shift": 0.05 * torch.randn(5, 3)}
    start, target, ends = tumbling(5, joints), 0.5 * torch.randn(5, joints), []
    for engine in ("native", "mujoco"):
        sim = simulator(robot, 5, engine=engine, **changes)
        sim.reset(*start)
        ends.append(vars(hold(sim, robot, 0.3, target)))
    torch.testing.assert_close(*ends, rtol=0, atol=1e-3)


def momenta(physics):
    """Linear, and angular about the centre of mass, as MuJoCo works them out."""
    model = mujoco.MjModel.from_xml_string(GO1.mjcf)
    data, found = mujoco.MjData(model), []
    velocity = torch.cat([physics.base_world_vel, physics.base_ang_vel, physics.joint_vel], 1)
    for data.qpos[:], data.qvel[:] in zip(physics.pose().numpy(), velocity.numpy(), strict=True):
        mujoco.mj_forward(model, data)
        mujoco.mj_subtreeVel(model, data)
        found.append([*(GO1.mass * data.subtree_linvel[1]), *data.subtree_angmom[1]])
    return torch.tensor(found)


@pytest.mark.slow
def test_motors_joint_friction_and_stops_leave_the_momentum_alone_and_gravity_adds_its_impulse():
    sim, (everyone, qpos, qvel) = simulator(GO1, 6, "sim.dt=0.0002"), tumbling(6, 12)
    qpos[:, 7:] += GO1.default_joint_pos
    sim.reset(everyone, qpos, qvel)
    before = momenta(sim.read())
    now = hold(sim, GO1, 0.4, GO1.default_joint_pos + torch.tensor([1.0, 0.5, 1.0] * 4))
    assert (now.joint_pos[:, ::3] > 0.86).all() and before[:, 3:].norm(dim=1).min() > 0.2
    change = momenta(now) - before
    close(change[:, :3], [0, 0, -GO1.mass * 9.81 * 0.4], 0.05)  # of 50 N s. The error is in proportion to the step
    close(change[:, 3:], 0, 0.01)


@pytest.mark.slow
@pytest.mark.parametrize("heading", [0, 0.8])
def test_feet_slide_once_the_slopes_tangent_passes_their_friction_and_then_by_coulombs_law(heading):
    slope, friction = math.atan(0.4), torch.tensor([0.1, 0.3, 0.38, 0.42, 0.5, 1.0])
    downhill = torch.tensor([math.cos(heading), math.sin(heading)])
    gravity = [*(9.81 * math.sin(slope) * downhill).tolist(), -9.81 * math.cos(slope)]
    stiff = {"kp": GO1.kp.repeat(6, 1) * 8, "kd": GO1.kd.repeat(6, 1) * 8}
    sim = simulator(GO1, 6, f"sim.gravity={gravity}", friction=friction[:, None], **stiff)
    first, second = (hold(sim, GO1, 1.0).base_world_vel[:, :2] for _ in range(2))
    close(second - first, 9.81 * math.cos(slope) * (0.4 - friction[:, None]).clamp(min=0) * downhill, 0.02)
    assert second[3:].norm(dim=1).max() < 0.1  # soft contacts creep, as MuJoCo's do


@pytest.mark.slow
@pytest.mark.parametrize("dt", [0.002, 0.01, 0.02])
def test_joint_stops_hold_against_full_torque_as_mujocos_do(dt):
    ends = []
    for engine in ("native", "mujoco"):
        sim = simulator(GO1, 2, f"sim.dt={dt}", "sim.gravity=[0,0,0]", "sim.self_collisions=false", engine=engine)
        place(sim, GO1, pos=(0, 0, 9))
        ends.append(hold(sim, GO1, 1.0, torch.tensor([[-9.0], [9.0]])))
    close(ends[0].joint_torque.abs(), GO1.torque_limit)
    close(ends[0].joint_vel, 0, 0.02)
    close(ends[0].joint_pos, GO1.joint_range, 0.12 * max(1, dt / 0.01) ** 2)  # a stop is two steps soft at least
    close(ends[0].joint_pos, ends[1].joint_pos, 0.005)


def test_joint_friction_holds_below_its_torque_and_gives_way_above_it():
    zeros = torch.zeros(2, 12)
    sim = simulator(GO1, 2, "sim.gravity=[0,0,0]", kp=zeros, kd=zeros)
    place(sim, GO1)
    torque = torch.tensor([[0.5], [1.5]]) * GO1.joint_friction * (torch.arange(12) == 2)
    sim.step(zeros.expand(10, -1, -1), torque, torque)
    held, free = sim.read().joint_vel[:, 2]
    assert 0 < held < 0.1 and free > 2  # what is held creeps


@pytest.mark.parametrize(
    ("shape", "quat", "height"),
    [
        ('type="box" size="0.2 0.1 0.05"', (1, 0, 0, 0), 0.05),
        ('type="box" size="0.2 0.1 0.05"', (1, 1, 0, 0), 0.1),
        ('type="capsule" size="0.06 0.2"', (1, 1, 0, 0), 0.06),
        ('type="cylinder" size="0.15 0.04"', (1, 0, 0, 0), 0.04),
        ('type="cylinder" size="0.07 0.2"', (1, 1, 0, 0), 0.07),
        ('type="ellipsoid" size="0.2 0.15 0.05"', (1, 0, 0, 0), 0.05),
    ],
)
def test_each_kind_of_shape_comes_to_rest_on_its_surface_and_carries_the_weight(shape, quat, height):
    inertial = '<inertial pos="0 0 0" mass="4" diaginertia="0.05 0.05 0.05"/>'
    tip = '<inertial pos="0 0 0" mass="0.01" diaginertia="1e-4 1e-4 1e-4"/><geom size="0.01"/>'
    robot = robot_of(wrapped(f'{inertial}<geom {shape}/><body name="foot"><joint name="ankle"/>{tip}</body>'))
    sim = simulator(robot, 1)
    place(sim, robot, pos=(0, 0, height + 0.05), quat=quat)
    now = hold(sim, robot, 1.0)
    close(now.base_pos, [0, 0, height], 1e-3)
    impulse = 0
    for _ in range(
        20
    ):  # a flat cylinder's lowest point wanders round its rim, and its force by 0.1 N from step to step
        close(hold(sim, robot, sim.dt).base_pos, now.base_pos, 1e-4)
        impulse += sim.state_dict()["contact_impulse"].sum(1)
    close(impulse / (20 * sim.dt), [0, 0, 4.01 * 9.81], 0.05)
    close(now.foot_force, 0)


@pytest.mark.slow
def test_a_robot_that_is_lifted_off_its_trunk_keeps_no_force():
    sim = simulator(GO1, 1)
    place(sim, GO1, pos=(0, 0, 0.06), quat=(0, 1, 0, 0))
    hold(sim, GO1, 0.3)
    assert sim.state_dict()["contact_impulse"].any()
    sim.push(torch.tensor([[0, 0, 5.0]]))
    hold(sim, GO1, 0.05)
    assert not sim.state_dict()["contact_impulse"].any()


@pytest.mark.slow
@pytest.mark.parametrize("dt", [0.002, 0.01])
def test_robots_that_thrash_and_fall_never_diverge_or_sink(dt):
    sim = simulator(GO1, 64, f"sim.dt={dt}", friction=torch.linspace(0.05, 3, 64)[:, None])
    for target in GO1.default_joint_pos + 0.7 * torch.randn(60, 64, 12):
        now = hold(sim, GO1, 0.04, target)
        assert now.base_pos[:, 2].min() > 0 and now.base_world_vel.norm(dim=1).max() < 6
