from dataclasses import replace

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from legged_rl.errors import UserError
from legged_rl.task.gaits import Gait
from tests.support import QUIET, Driver, close

TOGETHER = {
    "trot": {("FR", "RL"), ("FL", "RR")},
    "pace": {("FR", "RR"), ("FL", "RL")},
    "bound": {("FR", "FL"), ("RR", "RL")},
    "pronk": {("FR", "FL", "RR", "RL")},
}
WALKING = ["task=gaits", *QUIET, "task.commands.stand_chance=0", "task.commands.vx.zero_chance=0"]
WALKING += ["task.commands.vx.range=[0.5,0.5]"]


@pytest.mark.parametrize("feet", ["[FR_foot,FL_foot,RR_foot,RL_foot]", "[RL_foot,FR_foot,FL_foot,RR_foot]"])
@pytest.mark.parametrize("gait", TOGETHER)
def test_a_pace_pairs_the_legs_of_one_side_and_a_bound_the_front_legs(gait, feet):
    driver, swinging = Driver(*WALKING, f"task.commands.gaits.names=[{gait}]", f"robot.feet={feet}"), set()
    for _ in range(25):
        driver.step()
        lifts = dict(zip(driver.env.robot.feet, driver.env.state.foot_lift[0], strict=True))
        swinging.add(tuple(leg for leg in ("FR", "FL", "RR", "RL") if lifts[f"{leg}_foot"] > 0.5))
    assert swinging - {()} == TOGETHER[gait]


@given(st.floats(0.05, 0.95), st.floats(0, 1), st.floats(-2, 2))
def test_a_foot_stands_for_the_stance_fraction_and_its_clock_never_jumps(stance, phase, offset):
    command = torch.tensor([[0, 0, 0, 3, stance, 0, 0, 0, 0, 0, offset]])
    cycle = Gait.of(command).foot_cycle(phase + torch.arange(1000)[:, None] / 1000)
    close((cycle >= 0.5).float().mean(0), stance, 0.003)
    assert (cycle.diff(dim=0) % 1).max() < 0.0101


@pytest.mark.parametrize("stance", [-1, 0, 1])
def test_a_stance_fraction_out_of_range_leaves_the_clock_finite(stance):
    gait = Gait.of(torch.zeros(3, 13))._replace(stance_fraction=torch.tensor(stance))
    assert gait.foot_cycle(torch.tensor([[0], [0.5], [0.99]])).isfinite().all()


def test_each_robots_clock_runs_at_its_commanded_frequency():
    driver = Driver(*WALKING)
    driver.step(times=5)
    frequency = driver.env.state.gait.frequency
    assert frequency.std() > 0.2
    close(driver.env.state.phase, 0.1 * frequency)


def test_commands_fill_their_ranges_and_count_in_the_bins_of_their_gait():
    env = Driver("task=gaits", "num_envs=400").env
    described, commands = env.task.commands.describe(env.schedules.bin_weights), env.state.command
    for entry, column in list(zip(described["commands"], commands.T, strict=True))[3:]:
        close(torch.stack(column.aminmax()), [entry["low"], entry["high"]], 0.03 * (entry["high"] - entry["low"]))
    phases = torch.tensor([list(own.values()) for own in described["gaits"].values()])
    assert env.num_bins == 4 * 49
    assert torch.equal(commands[:, -3:], phases[env.memory["command.bin"] // 49])
    assert described["gaits"]["trot"] == {"phase_FL": 0.5, "phase_RR": 0.5, "phase_RL": 0}


def test_postures_scale_with_the_robot():
    env = Driver("task=gaits", "robot.quadruped.hip_offset=[0.5,0.12,0]").env
    ranges = {entry["name"]: [entry["low"], entry["high"]] for entry in env.task.commands.gaits.describe()}
    config = env.task.config.commands.gaits
    assert ranges["stance_length"] == pytest.approx(config.stance_length)
    assert ranges["stance_width"] == pytest.approx([0.4 * end for end in config.stance_width])


def test_a_zero_velocity_means_standing_in_any_gait():
    state = Driver(*WALKING).env.state
    standing = replace(state, command=state.command * (torch.arange(13) > 2), phase=state.phase + 0.2)
    assert not standing.foot_lift.any()


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        (["task=gaits", "task.commands.gaits.names=[trot,pase]"], "Did you mean 'pace'"),
        (["task=gaits", "task.commands.gaits.names=[]"], "at least one gait"),
        (["task=gaits", "task.commands.gaits.names=[trot,trot]"], "only once"),
        (["task=gaits", "task.gait_frequency=2"], "needs task.gait_frequency=null"),
        (["task.gait_frequency=null"], "needs task.gait_frequency or task.commands.gaits"),
        (["task.rewards.pitch_error.weight=-1"], "needs task.commands.gaits"),
        (["task.observations.actor.gait_command={}"], "needs task.commands.gaits"),
    ],
)
def test_mistakes(overrides, message):
    with pytest.raises(UserError, match=message):
        Driver(*overrides)
