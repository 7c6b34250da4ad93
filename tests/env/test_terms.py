import math
from dataclasses import replace

import pytest
import torch

from legged_rl.errors import UserError
from legged_rl.task.recovery import standing
from legged_rl.task.rewards import REWARDS
from legged_rl.task.terminations import base_contact, collapsed, contact, tilted
from tests.support import QUIET, Driver, close


def feet(places, heights=(0.07, 0.0, 0.03, 0.04)):
    """With their soles at those heights."""
    return [[x, y, 0.023 + height] for (x, y), height in zip(places, heights, strict=True)]


@pytest.fixture(scope="module")
def state():
    rest = Driver(*QUIET, "num_envs=1", "sim.collisions=all").env.state
    values = {
        "command": [1.0, 0.0, 0.5],
        "base_lin_vel": [0.7, 0.4, 0.2],
        "base_ang_vel": [1.0, 2.0, 0.25],
        "projected_gravity": [0.27**0.5, 0.3, -0.8],
        "base_height": rest.robot.height - 0.1,
        "joint_pos": [0.8, 0.9, -1.8] + [0, 0.9, -1.8] * 2 + [0, 1.0, -2.8],
        "joint_vel": [2.0] * 12,
        "joint_torque": [1.0, -3.0] * 6,
        "action": [0.5] * 12,
        "previous_action": [0.25] * 12,
        "phase": [0.25],
        "base_pos": [0.0, 0, 0],
        "base_frame": torch.eye(3).tolist(),
        "foot_pos": feet([(0, -0.1), (0, 0.1), (0, 0.05), (0, 0.05)]),
        "foot_vel": [[3.0, 0, 0], [0.3, 0.4, 9], [0, 0, -2], [0, 0, 0]],
        "foot_contact": [0.0, 1.0, 1.0, 0.0],
        "joint_acc": [10.0] * 12,
        "foot_force": [[0.0, 0, 0], [30, 40, 9], [0, 0, 150], [0, 0, 0]],
        "_body_force": [[0.0, 0, 2], [0, 0, 0], [3, 0, 4], [0, 0, 0.05]] + [[0, 0, 0]] * 13,  # trunk, hip, thigh, calf
        "terminated": True,
    }
    return replace(rest, **{name: torch.tensor([value]) for name, value in values.items()})


BY_HAND = {
    "track_velocity": ({"width": 0.5}, math.exp(-1)),
    "track_yaw_rate": ({"width": 0.5}, math.exp(-0.25)),
    "velocity_error": ({}, 0.5),
    "shortfall": ({}, 0.3),
    "foot_swing": ({"height": 0.07, "width": 0.03}, (2 + 2 * math.exp(-1)) / 4),
    "foot_clearance": ({"height": 0.05, "slack": 0.02, "width": 0.01}, (2 + math.exp(-9) + math.exp(-1)) / 4),
    "yaw_rate_error": ({}, 0.25),
    "foot_drag": ({}, 0),
    "track_contacts": ({}, 1),
    "roll": ({}, 0.09),
    "excess_power": ({"share": 0.02}, 30 / 900),
    "power_surge": ({"share": 0.02}, (48 + 12 * 2 * 35 * 0.35 * 0.25 - 18) / 900),
    "alive": ({}, 1),
    "tilt": ({}, 0.36),
    "base_height": ({}, 0.01),
    "excess_height": ({"share": 0.5}, 0.2878 / 2 - 0.1),
    "leg_spread": ({}, 0.64),
    "joint_limits": ({"margin": 0.1}, 0.037 + 0.082),
    "vertical_speed": ({}, 0.04),
    "roll_pitch_rate": ({}, 5),
    "action_rate": ({}, 0.75),
    "power": ({}, 48),
    "foot_slip": ({}, 0.25),
    "hard_landing": ({"height": 0.03}, 4 * math.exp(-1) / 4),
    "feet_crossing": ({"share": 0.5}, 0.5 - (0.1 + 0.1 - 0.05 + 0.05) / (4 * 0.12675)),
    "sole_tilt": ({}, 0),  # this and the next are for bipeds, whose tests have other values
    "upper_body_pose": ({}, 0),
    "stand_pose": ({}, 0),
    "stand_motion": ({}, 0),
    "collision": ({"bodies": ["*_thigh", "*_calf", "FR_thigh"]}, 1),
    "impact": ({"bodies": ["*"], "force": 1.5}, 0.5 + 3.5),
    "stumble": ({}, 1),
    "torques": ({}, 60),
    "torque_limits": ({"share": 0.1}, 4 * (3 - 2.37)),  # two of the calves have 3 N m too, but a higher limit
    "joint_vel": ({}, 48),
    "joint_vel_limits": ({"share": 0.04}, 8 * (2 - 0.04 * 30.1) + 4 * 1),
    "joint_acc": ({}, 1200),
    "termination": ({}, 1),
    "upright": ({}, 1 - math.acos(0.8) / math.pi),
    "rise": ({}, 0.1878 / 0.2878 * math.exp(-4 * math.acos(0.8) ** 2)),
    "feet_down": ({}, 0.5 * math.exp(-4 * math.acos(0.8) ** 2)),
    "regain_pose": ({"width": 1.9 / 12}, math.exp(-1 - 4 * math.acos(0.8) ** 2)),
}
IN_A_PACE = {
    "track_swing": ({"width": 0.04}, (math.exp(-1 / 16) + 1 + math.exp(-25 / 16) + math.exp(-1)) / 4),
    "track_contacts": ({}, 0.5),
    "swing_error": ({}, (0.01 + 0.05) / 4),
    "stance_emphasis": ({}, 0.1 * (1 - 1) / 4),
    "height_error": ({}, 0.25 - 0.1878),
    "pitch_error": ({}, 0.27**0.5 - 0.5),
    # The right feet are where they belong. The left ones are in mid-stance, and 0.1 m ahead and 0.2 m to the right.
    "foot_placement": ({}, (0.1 + 0.2) / 2),
    "stance_error": ({}, 0.2 / 2),  # the stance is as long as it should be
}


@pytest.fixture(scope="module")
def pacing(state):
    """At (1, 2), facing along y. The right feet are in mid-swing."""
    return replace(
        state,
        command=torch.tensor([[1, 0, 0.5, 2, 0.6, 0.08, 0.25, math.pi / 6, 0.4, 0.2, 0.5, 0, 0.5]]),
        phase=torch.tensor([[0.2]]),
        base_pos=torch.tensor([[1.0, 2, 0]]),
        base_frame=torch.tensor([[[0.0, -1, 0], [1, 0, 0], [0, 0, 1]]]),
        foot_pos=torch.tensor([feet([(1.1, 2.2), (1.1, 2.3), (1.1, 1.8), (1.1, 1.9)])]),
    )


@pytest.mark.parametrize("name", sorted(REWARDS.functions.keys() - {"feet_air_time"}))
def test_each_reward_against_a_value_worked_out_by_hand(state, pacing, name):
    cases = [(own, *table[name]) for own, table in ((state, BY_HAND), (pacing, IN_A_PACE)) if name in table]
    assert cases
    for own, parameters, expected in cases:
        close(REWARDS.functions[name](own, **parameters), [expected], 1e-4 if name == "rise" else 1e-5)


@pytest.mark.parametrize(("speed", "paid"), [(1.0, 1), (0.09, 0)])
def test_air_time_is_paid_once_at_touchdown_and_not_for_a_bounce(state, speed, paid):
    """The foot leaves the ground for one step, and later for four. The step after it leaves still counts as contact."""
    memory, earned = torch.zeros(1, 2, 4), []
    for touch in (1, 0, 1, 0, 0, 0, 0, 1, 1):
        now = replace(state, command=torch.tensor([[speed, 0, 0]]), foot_contact=torch.tensor([[touch, 1.0, 1, 1]]))
        value, memory = REWARDS.functions["feet_air_time"](now, memory, threshold=0.5)
        earned.append(value)
    close(torch.cat(earned), [0] * 7 + [paid * (4 * 0.02 - 0.5), 0])


@pytest.mark.parametrize(("contact", "reward"), [(1.0, 0.1 * 2 / 4), (0.0, -0.1 * 2 / 4)])
def test_with_a_long_stance_a_contact_too_many_is_better_than_one_too_few(pacing, contact, reward):
    close(REWARDS.functions["stance_emphasis"](replace(pacing, foot_contact=torch.full((1, 4), contact))), reward)


def test_a_foot_should_land_half_a_stance_ahead_of_its_place(pacing):
    """A stance takes 0.3 s. Turning at 0.5 rad/s, the right feet's places move at (1.05, ±0.1) m/s."""
    command = pacing.command.clone()
    command[:, -3:] = 0
    feet = [[1.085, 2.3575, 0], [0.885, 2.3425, 0], [1.115, 1.9575, 0], [0.915, 1.9425, 0]]
    landing = replace(pacing, command=command, phase=torch.tensor([[0.4]]), foot_pos=torch.tensor([feet]))
    close(REWARDS.functions["foot_placement"](landing), 0)


def test_a_zero_command_asks_for_the_default_pose_with_feet_down(state):
    standing = replace(state, command=torch.zeros(1, 3), foot_pos=torch.tensor([feet([(0, 0)] * 4, [0] * 4)]))
    close(REWARDS.functions["stand_pose"](standing), 0.8 + 0.1 + 1.0)
    close(REWARDS.functions["stand_motion"](standing), 24)
    close(REWARDS.functions["foot_swing"](standing, height=0.07, width=0.03), 1)


def test_a_gentle_swing_follows_the_square_of_the_sine(state):
    """Two feet are a sixth of the way through their swing, where the sine is a half."""
    now = replace(
        state, phase=torch.tensor([[1 / 12]]), foot_pos=torch.tensor([feet([(0, 0)] * 4, [0.02, 0, 0, 0.02])])
    )
    close(REWARDS.functions["foot_swing"](now, height=0.08, width=0.02, gentleness=1), 1)
    close(REWARDS.functions["foot_swing"](now, height=0.08, width=0.02), (2 + 2 * math.exp(-1)) / 4)


def test_only_feet_that_should_swing_can_drag(state):
    close(
        REWARDS.functions["foot_drag"](replace(state, foot_contact=torch.ones(1, 4), phase=torch.tensor([[1 / 12]]))), 1
    )


def test_terminations(state):
    assert (tilted(state, angle=0.63), tilted(state, angle=0.65)) == (True, False)  # acos(0.8) is 0.6435
    assert (collapsed(state, fraction=0.7), collapsed(state, fraction=0.6)) == (True, False)
    assert (base_contact(state), base_contact(state, force=2.1)) == (True, False)
    assert (contact(state, ["*_thigh"]), contact(state, ["*_calf"])) == (True, False)


def test_standing_needs_height_a_level_base_and_every_foot(state):
    down = replace(state, foot_contact=torch.ones(1, 4))
    cases = (down, 0.65, 0.6), (down, 0.63, 0.6), (down, 0.65, 0.7), (state, 0.65, 0.6)
    assert [standing(*case).item() for case in cases] == [True, False, False, False]


@pytest.mark.parametrize("engine", ["native", "mujoco"])
@pytest.mark.parametrize(("progress", "share"), [(0, -0.2), (0.2, -0.6), (1, -1)])
@pytest.mark.parametrize("floor", [0, -0.1])
def test_weights_ramp_and_the_sum_is_floored(progress, share, floor, engine):
    terms = ["task.rewards={alive:{weight:0.7},cost:{fn:alive,weight:-1,ramp_from:0.2}}", "task.ramp=0.4"]
    driver = Driver(f"sim={engine}", "~task.rewards", *terms, f"task.reward_floor={floor}")
    driver.env.prepare(progress)
    driver.step()
    close(driver.last("reward_terms"), [0.7, share])
    close(driver.last("reward"), max(0.7 + share, floor))


@pytest.mark.parametrize(
    ("task", "phases", "mirrored_phases"),
    [("flat", [], []), ("gaits", [0.5, 0.75, 0.125], [0.5, 0.625, 0.25])],
)
def test_the_mirror_matrix_gives_the_observation_of_the_mirrored_robot(task, phases, mirrored_phases):
    """Real physics: one robot gets the mirrored actions and command of the other, half a stride later."""
    symmetric = ("robot.quadruped.trunk.com=[0.02,0,0]", "sim.solver_iterations=50")
    driver, gait = (
        Driver(f"task={task}", *QUIET, "num_envs=2", *symmetric),
        [3, 0.4, 0.1, 0.3, 0.2, 0.4, 0.2] * any(phases),
    )
    env = driver.env
    for index in range(2):
        driver.place(index, height=0.29)
    commands = [[0.5, 0.3, 0.7, *gait, *phases], [0.5, -0.3, -0.7, *gait, *mirrored_phases]]
    env.memory["command.value"], env.memory["episode.phase"] = torch.tensor(commands), torch.tensor([[0.0], [0.5]])
    for action in torch.randn(8, 12):
        driver.step(torch.stack([action, action @ env.mirrors["action"]]))
    straight, mirrored = driver.rollout.latest("observation")
    assert straight.abs().min() > 1e-4
    close(straight @ env.mirrors["observation"], mirrored, 1e-3)
    straight, mirrored = driver.rollout.latest("privileged")
    close(straight @ env.mirrors["privileged"], mirrored, 1e-3)


@pytest.mark.parametrize(
    ("override", "message"),
    [
        ("task.rewards.foot_slipp.weight=-1", "unknown reward term 'foot_slipp'. Did you mean 'foot_slip'"),
        ("task.rewards.power.wieght=-1", "'wieght'. Did you mean 'weight'"),
        ("task.rewards.extra.fn=power", "needs a value for 'weight'"),
        ("task.rewards.track_velocity.width=0", "'width' of reward 'track_velocity' must be a number above 0"),
        ("task.rewards.power.weight=nan", "must be a number"),
        ("task.terminations.tilt.angle=1", "Did you mean 'tilted'"),
        ("task.observations.critic.joint_poss={}", "Did you mean 'joint_pos'"),
        ("task.observations.critic.joint_pos.noise=1", "unknown setting"),
    ],
)
def test_a_wrong_term_is_an_error(override, message):
    with pytest.raises(UserError, match=message):
        Driver(override)
