"""Resets, the heading command, and commands that users write."""

import math
import re

import mujoco
import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from legged_rl.cli import main
from legged_rl.compiler.stages import kernels
from legged_rl.deploy import Policy
from legged_rl.env import command, sensed
from legged_rl.errors import UserError
from legged_rl.robot.model import load_robot
from legged_rl.robot.outline import Outline
from legged_rl.settings import compose
from legged_rl.sim.mujoco import build_model
from legged_rl.terrain import Terrain
from tests.env.test_compiled_step import assert_kernel_equals_eager
from tests.support import QUIET, TINY, Driver, close, entries_of, random_numbers

entry = entries_of(__name__)
CONFIG = compose(["sim=mujoco", "sim.collisions=all"])
ROBOT = load_robot(CONFIG.robot)
MODEL, OUTLINE = build_model(CONFIG.sim, ROBOT, Terrain()), Outline(ROBOT)


def offset(state, place):
    return place - state.base_pos[:, :2]


@command(east=("m", -5, 5), north=("m", -5, 5, 1), follow=offset)
def beacon(state, random, distance=2.0):
    return state.base_pos[:, :2] + distance + 0 * random.rand(2)


@command(height=("m", 0.2, 0.3))
def crouch(state, random):
    return random.uniform(0.1, 0.4, 1)


@command(level=("", 0, 1))
def by_torch(state, random):
    return torch.rand(len(state.time), 1)


@command(a=("m", 0, 1), b=("m", 0, 1))
def narrow(state, random):
    return random.rand(1)


@command(vx=("m", 0, 1))
def namesake(state, random):
    return random.rand(1)


@command(a=("m", 0, 1), follow=lambda state, drawn: state.time)
def misled(state, random):
    return random.rand(1)


def undeclared(state, random):
    return random.rand(1)


@sensed()
def beacon_seen(state):
    return state.commands["beacon"]


def east(state):
    return state.commands["beacon"][:, 0]


def on_back(start, random, clearance=0.0):
    quat = start.base_quat.new_tensor([0, 2, 0, 0]).expand_as(start.base_quat)
    return {"base_quat": quat, "clearance": 0 * start.clearance + clearance}


def thrown(start, random):
    return {"joint_pos": start.joint_pos + 10, "position": start.position + 3, "joint_vel": random.normal(12)}


def misnamed(start, random):
    return {"base_quats": start.base_quat}


def misshapen(start, random):
    return {"base_quat": start.position}


def silent(start, random):
    pass


def lowest_point(qpos):
    """By MuJoCo's own distances."""
    data = mujoco.MjData(MODEL)
    data.qpos[:] = qpos
    mujoco.mj_kinematics(MODEL, data)
    return min(mujoco.mj_geomDistance(MODEL, data, 0, geom, 10, None) for geom in range(1, MODEL.ngeom))


@given(st.integers(0, 2**32 - 1))
def test_the_outline_reaches_as_low_as_mujocos_shapes_in_any_pose(seed):
    random = np.random.default_rng(seed)
    quat, joints = random.normal(size=4), random.uniform(*ROBOT.joint_range.numpy())
    quat, frame = quat / np.linalg.norm(quat), np.zeros(9)
    mujoco.mju_quat2Mat(frame, quat)
    depth = OUTLINE.depth(*(torch.tensor(own[None], dtype=torch.float32) for own in (frame[6:], joints)))
    assert depth.item() == pytest.approx(1 - lowest_point([0, 0, 1, *quat, *joints]), abs=1e-4)


@pytest.mark.slow
@pytest.mark.parametrize("engine", ["native", "mujoco"])
def test_resets_apply_in_order_and_a_robot_starts_at_its_clearance_within_its_joint_ranges(engine):
    resets = [*entry("resets.back", "on_back", clearance=0.01), *entry("resets.thrown", "thrown")]
    driver = Driver(f"sim={engine}", *QUIET, *resets)
    for _ in range(2):  # the first episode, and one after a fall
        physics = driver.env.sim.read()
        close(physics.base_quat, [0, 1, 0, 0])
        close(physics.joint_pos, ROBOT.joint_range[1])
        close(physics.base_pos[:, :2], 3)
        assert 0.7 < physics.joint_vel.std() < 1.3
        assert lowest_point(physics.pose()[0].numpy()) == pytest.approx(0.01, abs=1e-4)
        driver.step(times=2)
        assert not driver.last("valid").any()


def test_recover_starts_on_every_side_and_never_in_the_ground():
    physics = Driver("task=recover", "num_envs=200").env.sim.read()
    up = 1 - 2 * physics.base_quat[:, 1:3].square().sum(1)
    assert torch.histc(up, 4, -1.001, 1.001).min() >= 20 and (up < -0.95).sum() >= 40
    gaps = [lowest_point(pose) for pose in physics.pose().numpy()]
    assert gaps == pytest.approx([0.1 * ROBOT.height] * 200, abs=1e-4)


def test_recover_runs_the_same_when_its_parts_are_named_as_a_users_own():
    own = ["resets.fallen", "rewards.upright", "rewards.rise", "rewards.regain_pose", "rewards.feet_down"]
    own = [f"task.{key}.fn=legged_rl.task.recovery.{key.partition('.')[2]}" for key in own]
    drivers = [
        Driver("task=recover", *names) for names in ([], [*own, "task.success.fn=legged_rl.task.recovery.standing"])
    ]
    for driver in drivers:
        driver.step(0.5, times=5)
    assert torch.equal(*(driver.rollout["reward_terms"] for driver in drivers))


def test_a_relative_action_moves_the_target_from_the_encoders_reading():
    driver = Driver(*QUIET, "task.relative_actions=true", "task.randomisation.encoder_offset=[0.1,0.1]")
    driver.step(0.5, times=3)
    before = driver.env.state.joint_pos
    driver.step(-0.2)
    close(driver.env.memory["episode.sent_targets"][:, 0], before - 0.2 * 0.35)


def test_normal_numbers_have_a_normal_distribution():
    drawn = random_numbers(20_000).normal(2)
    close(drawn.mean(0), 0, 0.03)
    close((drawn.abs() < 1).float().mean(0), 0.6827, 0.01)
    close(drawn.T.cov(), torch.eye(2), 0.04)


@pytest.mark.slow
@pytest.mark.parametrize("engine", ["native", "mujoco"])
@pytest.mark.parametrize(("yaw", "target", "rate"), [(0.2, 0.6, 0.2), (3.0, -3.0, math.pi - 3), (0, -3.0, -1)])
def test_a_heading_command_turns_the_short_way_within_the_yaw_rates_range(engine, yaw, target, rate):
    driver = Driver("task=legged_gym", f"sim={engine}", *QUIET)
    driver.env.memory["command.heading"] = torch.tensor([[math.cos(target), math.sin(target)]] * 7 + [[0, 0]])
    drawn = driver.env.memory["command.value"]
    driver.place(0, (math.cos(yaw / 2), 0, 0, math.sin(yaw / 2)))
    driver.step()
    close(driver.seen("command")[0], [*drawn[0, :2], rate], 0.01)
    close(driver.seen("command")[7], drawn[7])  # it has no heading
    close(driver.env.state.command, driver.seen("command"))


def test_a_robot_that_is_asked_to_stand_gets_no_heading_and_the_others_get_any():
    chances = "task.commands.stand_chance=0.5", "task.commands.vx.zero_chance=0"
    heading = Driver("task=legged_gym", "num_envs=400", *chances).env.memory.read().command
    standing = (heading.value[:, :2] == 0).all(1)
    assert torch.equal(standing, (heading.heading == 0).all(1)) and not heading.value[standing].any()
    assert torch.histc(torch.atan2(*heading.heading[~standing].T), 4, -math.pi, math.pi).min() > 30


@pytest.mark.slow
@pytest.mark.parametrize("engine", ["native", "mujoco"])
def test_an_own_command_is_drawn_with_the_episode_followed_every_step_and_held_in_its_range(engine):
    terms = [*entry("commands.own.beacon", "beacon"), *entry("commands.own.crouch", "crouch")]
    terms += [*entry("observations.actor.beacon", "beacon_seen"), *entry("rewards.east", "east", weight=1)]
    driver = Driver(f"sim={engine}", "task=gaits", "num_envs=40", *QUIET, *terms)
    close(driver.seen("beacon"), 2)
    heights = driver.env.state.commands["crouch"]
    assert (heights.min(), heights.max()) == pytest.approx((0.2, 0.3)) and len(heights.unique()) > 5
    driver.env.sim.push(torch.tensor([[3.0, 0, 0]]).expand(40, 3))
    driver.place(1, quat=(0, 1, 0, 0))
    driver.step()
    moved = driver.env.state.base_pos[0, :2]
    assert moved[0] > 0.05
    close(driver.seen("beacon")[0], 2 - moved)
    close(driver.last("reward_terms")[0, -1], 2 - moved[0])
    assert driver.env.state.gait.phases.shape == (40, 4)
    driver.step()
    close(driver.seen("beacon")[1], 2)  # it fell, and has a new one


def test_an_own_command_is_drawn_again_when_its_time_is_up():
    driver = Driver(*QUIET, "task.commands.duration=[0.05,0.05]", *entry("commands.own.crouch", "crouch"))
    drawn = []
    for _ in range(4):
        drawn.append(driver.env.memory["command.own"])
        driver.step()
    assert [torch.equal(drawn[0], own) for own in drawn] == [True, True, True, False]


@pytest.mark.slow
@pytest.mark.parametrize(
    "settings",
    [
        ["task=legged_gym"],
        ["task=recover"],
        [
            *entry("commands.own.beacon", "beacon"),
            *entry("rewards.east", "east", weight=1),
            *entry("resets.a", "thrown"),
            "task.terminations={}",
        ],
    ],
    ids=["legged_gym", "recover", "own"],
)
def test_the_step_is_compiled_whole(settings, caplog):
    env = assert_kernel_equals_eager(*settings)
    assert (len(list(kernels(env.program.stages))), env.replayable, caplog.messages) == (1, True, [])


@pytest.mark.slow
def test_a_command_that_draws_from_torch_runs_beside_the_kernel(caplog):
    driver = Driver("sim=native", *QUIET, *entry("commands.own.level", "by_torch"))
    first = driver.env.memory["command.own"]
    driver.place(0, quat=(0, 1, 0, 0))
    driver.step(times=2)
    assert (driver.env.memory["command.own"] != first)[:, 0].tolist() == [True] + [False] * 7
    assert "command 'level'" in caplog.text


@pytest.mark.slow
def test_the_manifest_describes_an_own_command(tmp_path):
    terms = [*entry("commands.own.beacon", "beacon"), *entry("observations.actor.beacon", "beacon_seen")]
    assert main(["train", *TINY, *terms, "iterations=1", f"out={tmp_path}"]) == 0
    policy = Policy(tmp_path / "export")
    assert policy.manifest["commands"][3:] == [
        {"name": name, "unit": "m", "low": -5, "high": 5, "default": default, "of": "beacon"}
        for name, default in (("east", 0), ("north", 1))
    ]
    assert policy.command(vx=0.5, east=2).tolist() == [0.5, 0, 0, 2, 1]
    assert policy.manifest["inputs"]["command"] == [5] and policy.manifest["deployable"]


MISTAKES = {
    "must declare its columns": entry("commands.own.x", "undeclared"),
    r"command 'x' .* must return a tensor \[env, 2\]": entry("commands.own.x", "narrow"),
    "column vx needs a name of its own": entry("commands.own.x", "namesake"),
    r"follow= of command 'x' .* must return a tensor \[env, 1\]": entry("commands.own.x", "misled"),
    "KeyError: 'beacon'": entry("rewards.x", "east", weight=1),
    "'base_quats'. Did you mean 'base_quat'": entry("resets.x", "misnamed"),
    r"as base_quat, must return a tensor \[env, 4\]": entry("resets.x", "misshapen"),
    "must return a dict with some of position, clearance": entry("resets.x", "silent"),
    "first takes the state and a Random": entry("resets.x", "east"),
    "success 'measure' .* must return a bool tensor": [
        *entry("commands.own.beacon", "beacon"),
        *entry("success", "east", within=1),
    ],
    "needs a value for 'within'": ["task.success={fn:standing,angle:0.2,fraction:0.8}"],
    "at most 120 s": ["task=recover", "task.success.hold=1e6"],
}


@pytest.mark.parametrize("cause", MISTAKES)
def test_a_mistake_is_named_before_anything_is_written(cause, tmp_path, capsys):
    assert main(["train", *TINY, *MISTAKES[cause], f"out={tmp_path / 'run'}"]) == 2
    assert re.search(cause, capsys.readouterr().err)
    assert not (tmp_path / "run").exists()


@pytest.mark.parametrize("column", [(0, 1), ("m", 1, 0), ("m", 0, 1, 2), ("m", 0, math.inf), "m", 3])
def test_a_column_needs_a_unit_and_a_range(column):
    with pytest.raises(UserError, match=r"must be \(unit, low, high\)"):
        command(x=column)
