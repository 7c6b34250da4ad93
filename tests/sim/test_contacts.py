"""Contacts with boxes, height fields and other legs: against MuJoCo, and against figures worked out by hand."""

import math
from dataclasses import replace
from functools import cache

import mujoco
import numpy as np
import pytest
import torch

from legged_rl.compiler import Program, target_for
from legged_rl.compiler.trace import active_tracer
from legged_rl.robot.model import load_robot
from legged_rl.settings import compose
from legged_rl.sim.collisions import roles
from legged_rl.sim.native.distances import Column, deeper, point_to_column, rod_to_column, rod_to_rod
from legged_rl.sim.native.solids import Rod
from legged_rl.terrain import Box, HeightField, HeightMap, Terrain, make_course
from tests.sim.test_native import GO1, hold, robot_of, simulator, wrapped
from tests.support import ENGINES, close, place

RADIUS, DROP, MASS, G = 0.023, 0.1, 3.0, 9.81
STEADY = 'diaginertia="1e3 1e3 1e3"'  # so that nothing rolls
FOOT = robot_of(
    wrapped(
        f'<inertial pos="0 0 -{DROP}" mass="2" {STEADY}/><body name="foot" pos="0 0 -{DROP}"><joint name="ankle"/>'
        f'<inertial pos="0 0 0" mass="1" {STEADY}/><geom size="{RADIUS}"/></body>'
    )
)
# Along x: treads at 0.1 and 0.3 m with a riser at x = 1. At y = 5, a slope of 0.4 up to x = 1, and a valley at x = 2.
STAIRS = (Box.standing((0, 3), (-1, 1), 0.1), Box.standing((1, 3), (-1, 1), 0.3))
HILLS = HeightField(np.outer([0.1, 0.5, 0.1, 0.5], [1, 1, 1]), 1.0, (0, 4))
GROUND = Terrain(HILLS, STAIRS)


def foot_in(engine, places, velocity=(), gravity=(0, 0, -G), friction=1.0, terrain=GROUND):
    settings = f"sim.gravity={list(gravity)}", "sim.solver_iterations=20"
    friction = torch.zeros(len(places), 1) + torch.tensor(friction)[..., None]
    sim = simulator(FOOT, len(places), *settings, engine=engine, terrain=terrain, friction=friction)
    place(sim, FOOT, pos=torch.tensor(places) + torch.tensor([0, 0, DROP]), qvel=velocity)
    return sim


def in_both(seconds, *args, **kwargs):
    sims = [foot_in(engine, *args, **kwargs) for engine in ("native", "mujoco")]
    return [[hold(sim, FOOT, sim.dt) for _ in range(round(seconds / sim.dt))][-1] for sim in sims]


def test_a_foot_rests_on_a_tread_and_carries_the_weight():
    ours, theirs = in_both(0.5, [(0.5, 0, 0.15), (0.97, 0, 0.15), (1.01, 0, 0.35), (-0.5, 0, 0.05)])
    close(ours.foot_pos[:, 0, 2], torch.tensor([0.1, 0.1, 0.3, 0]) + RADIUS, 5e-4)
    close(ours.foot_force, [0, 0, MASS * G], 0.01)
    close(ours.foot_pos, theirs.foot_pos, 3e-4)


def test_a_foot_presses_against_a_riser_while_it_stands_on_the_tread():
    ours, theirs = in_both(1.0, [(0.9, 0, 0.13)], gravity=(6, 0, -G), friction=0.2)
    close(ours.foot_pos, [1 - RADIUS, 0, 0.1 + RADIUS], 5e-4)
    close(ours.foot_force, [-6 * MASS, 0, G * MASS], 0.05)
    close(ours.foot_pos, theirs.foot_pos, 3e-4)


def test_a_foot_on_an_edge_holds_within_its_friction_cone_and_slips_off_outside_it():
    angles = torch.tensor([0.1, 0.3, 0.7, 1.0])  # a friction of 0.6 holds to 0.54 rad, and in MuJoCo's pyramid to 0.4
    places = torch.stack([1 - RADIUS * angles.sin(), 0 * angles, 0.3 + RADIUS * angles.cos()], 1)
    ours, theirs = in_both(0.4, places.tolist(), friction=0.6)
    close(ours.foot_pos[:2, 0], places[:2], 1.5e-3)
    close(ours.foot_pos[2:, 0, 2], 0.1 + RADIUS, 2e-3)
    close(ours.foot_pos[:2], theirs.foot_pos[:2], 2e-3)
    close(ours.foot_pos[2:], theirs.foot_pos[2:], 0.015)


def test_a_foot_on_a_slope_holds_or_slides_by_coulombs_law():
    angle, friction = math.atan(0.4), torch.tensor([0.1, 0.25, 0.6])
    start = (0.9, 4.3, 0.1 + 0.4 * 0.9 + RADIUS / math.cos(angle))
    ours, theirs = in_both(0.3, [start] * 3, friction=friction.tolist())
    speeds = 0.3 * G * (math.sin(angle) - friction * math.cos(angle)).clamp(min=0)
    close(ours.base_world_vel, speeds[:, None] * torch.tensor([-math.cos(angle), 0, -math.sin(angle)]), 0.02)
    close(ours.foot_pos, theirs.foot_pos, 5e-3)


def test_a_foot_in_a_valley_meets_both_sides_and_one_on_a_ridge_meets_its_edge():
    sim = foot_in("native", [(1.98, 4.3, 0.14), (1.002, 4.3, 0.5 + RADIUS)], friction=[0.05, 1.0])
    now = hold(sim, FOOT, 0.6)
    close(now.foot_pos[:, 0, ::2], [[2, 0.1 + RADIUS * math.hypot(1, 0.4)], [1.002, 0.5 + RADIUS]], 7e-4)
    close(now.base_world_vel, 0, 2e-3)


@pytest.mark.parametrize("speed", [2.0, 5.0, 10.0])
def test_a_fast_foot_neither_passes_through_a_riser_nor_jumps_onto_the_step(speed):
    """At 10 m/s it moves two radii in a step."""
    starts = [(0.9 - 0.007 * index, 0, 0.125 + 0.01 * index) for index in range(8)]
    ours, theirs = in_both(0.15, starts, (speed,), gravity=(0, 0, 0))
    assert (ours.foot_pos[..., 0] < 1 - RADIUS + 1e-3).all()
    close(ours.foot_pos[:, 0, 1:], torch.tensor(starts)[:, 1:], 1e-3)
    close(ours.foot_pos, theirs.foot_pos, 0.002 * speed)


def test_a_steep_wall_of_a_height_field_stops_a_foot_at_its_radius():
    heights = np.outer(np.arange(9) > 4, np.ones(3)) * 0.2  # from x = 0.2 to 0.25 m
    wall = Terrain(HeightField(heights, 0.05))
    now = hold(foot_in("native", [(0.1, 0.03, RADIUS)], gravity=(5, 0, -G), friction=0.1, terrain=wall), FOOT, 1.0)
    close(now.foot_pos[0, 0, ::2], [0.2 - RADIUS * math.tan(math.atan(4) / 2), RADIUS], 5e-4)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("shape", "height"),
    [('type="capsule" size="0.015" fromto="-0.15 0 0 0.15 0 0"', 0.015), ('type="box" size="0.19 0.05 0.06"', 0.06)],
)
def test_a_shin_or_a_trunk_lies_across_an_edge_between_its_ends(shape, height):
    """It leans at 0.5 rad, so both ends are in the air. It also balances on the height field's ridge."""
    foot = '<body name="foot" pos="0 0 -0.001"><joint name="ankle"/><geom size="0.002"/></body>'
    robot = robot_of(wrapped(f'<inertial pos="0 0 0" mass="3" {STEADY}/><geom {shape}/>{foot}'))
    rest = torch.tensor([[1 - height * math.sin(0.5), 0, 0.3 + height * math.cos(0.5)], [1, 5, 0.5 + height]])
    quats = [(math.cos(0.25), 0, -math.sin(0.25), 0), (1, 0, 0, 0)]
    for engine in ("native", "mujoco"):
        sim = simulator(robot, 2, engine=engine, terrain=GROUND)
        place(sim, robot, pos=rest + torch.tensor([0, 0, 0.002]), quat=quats)
        close(hold(sim, robot, 0.3).base_pos, rest, 3e-3)


@cache
def distance_kernel():
    def function(numbers):
        tracer = active_tracer()
        own = tracer.scalars(numbers)
        rod, other, column = Rod(own[:3], own[3:6], 0.03), Rod(own[6:9], own[9:12], 0.02), Column(0, 0, 0.2, 0.3, 0.1)
        start, end = (point_to_column(rod.at(share), column) for share in (0.0, 1.0))
        start, end = (touch._replace(gap=touch.gap - rod.radius) for touch in (start, end))
        touches = deeper(deeper(start, end), rod_to_column(rod, column)), rod_to_rod(rod, other)
        return {"touches": tracer.tensor(np.array([[[touch.gap, *touch.normal] for touch in touches]], object))}

    return Program(function, None, target_for(torch.device("cpu")))


@pytest.mark.slow
def test_overlaps_of_random_capsules_with_a_box_and_with_each_other_are_mujocos():
    random = np.random.default_rng(0)
    numbers = random.uniform(-1, 1, (3000, 12)) * ([0.3, 0.4, 0.2, *[0.2] * 3] + [0.05] * 3 + [0.2] * 3)
    numbers[:, 6:9] += numbers[:, :3]
    found = distance_kernel()(torch.tensor(numbers, dtype=torch.float32))["touches"].numpy()
    checked = [0, 0]
    for own, touches in zip(numbers, found, strict=True):
        spec = mujoco.MjSpec()
        for start, radius in ((0, 0.03), (6, 0.02)):
            ends = [*own[start : start + 3], *(own[start : start + 3] + own[start + 3 : start + 6])]
            spec.worldbody.add_geom(type=mujoco.mjtGeom.mjGEOM_CAPSULE, size=[radius, 0, 0], fromto=ends)
        spec.worldbody.add_geom(type=mujoco.mjtGeom.mjGEOM_BOX, size=[0.2, 0.3, 1.1], pos=[0, 0, -1])
        model = spec.compile()
        data, ends = mujoco.MjData(model), np.zeros(6)
        mujoco.mj_kinematics(model, data)
        for kind, geom in enumerate((2, 1)):
            gap = mujoco.mj_geomDistance(model, data, 0, geom, 1, ends)
            if gap > 1e-3:
                assert touches[kind, 0] >= 0
            elif -0.02 < gap < -1e-3:
                checked[kind] += 1
                assert touches[kind, 0] == pytest.approx(gap, abs=1e-3)
                assert touches[kind, 1:] @ (ends[:3] - ends[3:]) / gap > 0.95
    assert min(checked) > 150


def crossed_legs(engine, *settings):
    """In free fall, the front hips swing their legs inwards, and the feet meet."""
    sim = simulator(GO1, 2, "sim.gravity=[0,0,0]", *settings, engine=engine)
    place(sim, GO1, pos=(0, 0, 9))
    for share in torch.linspace(0, 1, 20):
        now = hold(sim, GO1, 0.04, GO1.default_joint_pos + share * 0.7 * torch.tensor([1, 0, 0, -1] + [0] * 8))
    return now


@pytest.mark.slow
@pytest.mark.parametrize("collisions", ["feet", "all"])
@pytest.mark.parametrize("engine", ENGINES)
def test_legs_stop_each_other_unless_that_is_turned_off(engine, collisions):
    now = crossed_legs(engine, f"sim.collisions={collisions}")
    assert ((now.foot_pos[:, 1] - now.foot_pos[:, 0])[:, 1] > 0.03).all()  # two radii, less what they sink
    close(now.foot_pos, crossed_legs("mujoco").foot_pos, 3e-3)
    close(now.joint_pos[:, 0], 0.42, 0.03)  # by hand: 0.04675 + 0.08 cos q - 0.2648 sin q = 0.023, at q = 0.38
    if engine != "genesis":
        close(now.foot_force, 0)
        close(crossed_legs(engine, "sim.self_collisions=false").joint_pos[:, 0], 0.7, 0.02)


@pytest.mark.slow
def test_thrashing_legs_sink_into_each_other_as_little_as_in_mujoco():
    targets, model = GO1.default_joint_pos + 0.6 * torch.randn(24, 48, 12), mujoco.MjModel.from_xml_string(GO1.mjcf)
    legs = [role.leg for role in roles(model, GO1, compose().sim)]
    pairs = [(a, b) for a, leg in enumerate(legs) for b in range(a) if None not in (leg, legs[b]) and leg != legs[b]]
    data, counts = mujoco.MjData(model), []
    for engine, setting in (("native", "true"), ("mujoco", "true"), ("native", "false")):
        sim, gaps = simulator(GO1, 48, "sim.gravity=[0,0,0]", f"sim.self_collisions={setting}", engine=engine), []
        place(sim, GO1, pos=(0, 0, 9))
        for target in targets:
            for data.qpos[:] in hold(sim, GO1, 0.3, target).pose().numpy():
                mujoco.mj_kinematics(model, data)
                gaps.append(min(mujoco.mj_geomDistance(model, data, *pair, 0.01, None) for pair in pairs))
        counts.append((np.array(gaps) < -0.012).sum())
    assert counts[2] > 20 and counts[0] <= counts[1] + 2 < counts[2] / 3


def test_shapes_that_overlap_another_leg_when_standing_are_left_out():
    config = compose()
    wide = load_robot(replace(config.robot, quadruped=replace(config.robot.quadruped, hip_radius=0.09)))
    legs = [role.leg for role in roles(mujoco.MjModel.from_xml_string(wide.mjcf), wide, config.sim)]
    assert legs == [None] + [own for leg in range(4) for own in (None, leg, leg, leg)]


@pytest.mark.slow
def test_robots_that_thrash_on_every_tile_sink_no_more_than_in_mujoco_and_do_not_depend_on_their_neighbours():
    course = make_course(compose(["terrain=rough", "terrain.levels=1"]).terrain)
    ground, count = HeightMap(course.terrain), 96
    places = torch.tensor(course.centres[:, 0], dtype=torch.float32).repeat(16, 1) + 4 * torch.rand(count, 2) - 2
    start = torch.cat([places, ground.highest(places, 0.3)[:, None] + 0.35], 1)
    targets = GO1.default_joint_pos + 0.5 * torch.randn(40, count, 12)

    def thrash(sim, envs):
        place(sim, GO1, pos=start[envs])
        buried = 0
        for target in targets:
            now = hold(sim, GO1, 0.04, target[envs])
            buried += (now.foot_pos[..., 2] < ground(*now.foot_pos[..., :2].unbind(-1))).sum()
            assert (now.base_pos[:, 2] > ground(*now.base_pos[:, :2].T)).all()
            assert now.base_world_vel.norm(dim=1).max() < 6
        return now.pose(), buried

    ours, theirs = (simulator(GO1, count, engine=engine, terrain=course.terrain) for engine in ("native", "mujoco"))
    (pose, buried), order = thrash(ours, slice(None)), torch.randperm(count)
    assert buried < 1.2 * thrash(theirs, slice(None))[1]
    assert torch.equal(pose[order], thrash(ours, order)[0])
