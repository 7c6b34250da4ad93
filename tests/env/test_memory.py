"""Terms that remember, and terms that read the whole body."""

import re

import pytest
import torch

from legged_rl.cli import main
from legged_rl.compiler.stages import kernels
from legged_rl.deploy import Policy
from legged_rl.env import extra_sensor, remembers, sensed, unchanged
from legged_rl.errors import UserError
from legged_rl.evaluate.runner import Trial, TrialRunner
from legged_rl.evaluate.suite import suite_robot
from legged_rl.settings.schema import EvalConfig
from legged_rl.terrain import Terrain
from scripts.kill_and_resume import same
from tests.env.test_compiled_step import assert_kernel_equals_eager
from tests.support import ENGINES, QUIET, TINY, Driver, close, entries_of, make_learner

entry = entries_of(__name__)
UPSIDE_DOWN = (0, 1, 0, 0)


@remembers()
def calls(state, memory):
    return memory + 1, memory + 1


@sensed(unchanged)
@remembers(1)
def clock(state, memory):
    return memory, memory + state.dt


@remembers("joint", 2)
def smoothed(state, memory, rate=0.3):
    memory = memory + rate * (torch.stack([state.joint_pos, state.joint_vel], 2) - memory)
    return memory.flatten(1), memory


@extra_sensor(unchanged)
@remembers(1)
def odometer(state, memory):
    return memory + 1, memory + 1


@remembers()
def third_call(state, memory):
    return memory == 2, memory + 1


@remembers(2)
def untraceable(state, memory):
    memory = (memory + torch.arange(1, 3)).sort(1).values
    return memory[:, 1], memory


@remembers(2)
def forgetful(state, memory):
    return state.time


@remembers(2)
def shrinking(state, memory):
    return state.time, memory[:, :1]


@remembers(1)
def no_argument(state):
    return state.time


@remembers(100, 100)
def greedy(state, memory):
    return state.time, memory


@remembers(1)
def motor(drive, memory):
    return drive.target, memory


@pytest.mark.slow
@pytest.mark.parametrize("engine", ["native", "mujoco"])
def test_a_memory_moves_once_a_step_and_begins_anew_with_the_episode(engine):
    terms = [*entry("rewards.n", "calls", weight=1), *entry("terminations.third", "third_call")]
    terms += [*entry("observations.actor.clock", "clock"), *entry("observations.critic.clock", "clock")]
    driver = Driver(f"sim={engine}", *QUIET, *terms)
    driver.step(times=8)
    rollout = driver.rollout
    assert rollout["reward_terms"][:, 0, -1].tolist() == [1, 2, 3, 0] * 2
    assert rollout["terminated"][:, 0].tolist() == [False, False, True, False] * 2
    for group in ("observation", "privileged"):  # before each step
        close(rollout[group][:, 0, -1], [0, 0.02, 0.04, 0.06] * 2)


@pytest.mark.slow
def test_memories_are_compiled_into_the_one_kernel(caplog):
    terms = [*entry("rewards.n", "calls", weight=1), *entry("observations.critic.smooth", "smoothed")]
    env = assert_kernel_equals_eager(*terms, *entry("observations.actor.clock", "clock"))
    assert (len(list(kernels(env.program.stages))), caplog.messages) == (1, [])
    assert env.memory["episode.term_memory.critic.smooth"].shape == (13, 12, 2)


@pytest.mark.slow
def test_a_term_that_runs_beside_the_kernel_remembers_too(caplog):
    driver = Driver("sim=native", *QUIET, *entry("rewards.n", "untraceable", weight=1))
    driver.step(times=3)
    assert driver.rollout["reward_terms"][:, 0, -1].tolist() == [2, 4, 6]
    assert "runs in torch beside the kernel" in caplog.text


def test_a_run_with_memories_resumes_exactly():
    terms = [*entry("rewards.n", "calls", weight=1), *entry("observations.actor.clock", "clock")]
    first, second = make_learner(*terms), make_learner(*terms)
    first.iterate()
    saved = first.state_dict()
    assert saved["env"]["memory"]["episode.term_memory.reward.n"].any()
    second.load_state_dict(saved)
    second.iterate()
    first.load_state_dict(saved)
    assert same(first.env.state_dict(), saved["env"])
    first.iterate()
    assert same(first.env.state_dict(), second.env.state_dict())


@pytest.mark.slow
def test_the_export_keeps_an_actors_memory_and_the_suite_keeps_that_of_its_inputs(tmp_path, monkeypatch):
    terms = [*entry("observations.actor.smooth", "smoothed"), *entry("observations.actor.clock", "clock")]
    terms += entry("observations.actor.odometer", "odometer")
    assert main(["train", *TINY, *terms, "iterations=1", f"out={tmp_path}"]) == 0  # which checks it against the trainer
    policy, given, call = Policy(tmp_path / "export"), [], Policy.__call__
    assert policy.manifest["deployable"] and {"smooth", "clock"}.isdisjoint(policy.manifest["inputs"])
    monkeypatch.setattr(
        Policy, "__call__", lambda self, **own: [given.append(own["odometer"].item()), call(self, **own)][1]
    )
    runner = TrialRunner(policy, suite_robot(policy), EvalConfig(), [Trial()], Terrain())
    for _ in range(2):
        runner.run(0.06)
    assert given == [1, 2, 3] * 2
    assert policy.state[0, 1 + 2 * 12 + 24] == pytest.approx(0.06)  # after the phase, two actions and `smooth`


MISTAKES = {
    "remembers, so it must return its value and its next memory": entry("rewards.x", "forgetful", weight=1),
    r"as its memory, must return a tensor \[env, 2\]": entry("rewards.x", "shrinking", weight=1),
    "first takes the state and its memory": entry("rewards.x", "no_argument", weight=1),
    "at most 4,096 numbers": entry("rewards.x", "greedy", weight=1),
    "cannot have @remembers": entry("actuator", "motor"),
    "reward 'collision': it reads the force on FR_thigh, which needs sim.collisions=all": [
        "task.rewards.collision={weight:-1,bodies:['*_thigh']}"
    ],
    "termination 'contact': unknown body 'trnk'. Did you mean 'trunk'": ["task.terminations.contact={bodies:trnk}"],
    "must be a list of names or patterns, not 3": ["task.terminations.contact={bodies:3}"],
    "observation 'gait_clock': it reads the gait clock": ["task.gait_frequency=null"],
}


@pytest.mark.parametrize("cause", MISTAKES)
def test_a_mistake_is_named_before_anything_is_written(cause, tmp_path, capsys):
    assert main(["train", *TINY, *MISTAKES[cause], f"out={tmp_path / 'run'}"]) == 2
    assert re.search(cause, capsys.readouterr().err)
    assert not (tmp_path / "run").exists()


def test_a_decorator_without_its_brackets_is_refused():
    with pytest.raises(UserError, match="takes the memory's axes"):
        remembers(calls)


@pytest.mark.slow
@pytest.mark.parametrize("engine", ENGINES)
def test_the_trunk_carries_a_robot_that_lies_on_its_back_and_the_feet_one_that_stands(engine):
    driver = Driver(f"sim={engine}", *QUIET, "num_envs=2", "sim.collisions=all", "sim.dt=0.005", "task.terminations={}")
    driver.place(0, UPSIDE_DOWN, height=0.06)
    driver.step(times=60)
    state, weight = driver.env.state, 9.81 * driver.env.robot.mass
    close(state.contact_force("trunk")[:, 0], [[0, 0, weight], [0, 0, 0]], 1.5)
    close(state.contact_force().sum(1), [0, 0, weight], 2)
    assert torch.equal(state.contact_force(["FR_foot", "FL_foot", "R?_foot"]), state.foot_force)
    close(state.foot_force[..., 2].sum(1), [0, weight], 2)


@pytest.mark.slow
@pytest.mark.parametrize("engine", ["native", "mujoco"])
def test_time_and_acceleration_follow_the_episode_and_only_a_fall_has_its_cost(engine):
    terms = ["task.rewards.termination={weight:-100}", "task.terminations={}", "task.terminations.base_contact={}"]
    driver = Driver(f"sim={engine}", *QUIET, "num_envs=2", "sim.collisions=all", *terms)
    driver.step(times=2)
    before = driver.env.state.joint_vel
    driver.env.time_left = torch.tensor([9, 1])
    driver.place(0, UPSIDE_DOWN, height=0.05)
    driver.step(1.0)
    state = driver.env.state
    close(state.joint_acc[1], (state.joint_vel[1] - before[1]) / 0.02, 1e-3)
    assert state.joint_acc[1].abs().max() > 50
    close(state.time, 0.06)
    assert state.terminated.tolist() == driver.last("terminated").tolist() == [True, False]
    assert driver.last("truncated").tolist() == [False, True]
    assert driver.last("reward_terms")[:, -1].tolist() == [-100, 0]
    driver.step(1.0)
    close(driver.env.state.time, 0, 0)
    close(driver.env.state.joint_acc, 0, 0)
    assert not driver.env.state.terminated.any()
