"""The step as one kernel, against the same function in eager torch over the same physics."""

import math

import pytest
import torch

from legged_rl.compiler.stages import kernels
from legged_rl.env import make_env
from legged_rl.rollout import Rollout
from legged_rl.settings import compose
from legged_rl.task.observations import OBSERVATIONS
from legged_rl.task.random import Random, draw_seeds
from legged_rl.task.rewards import REWARDS
from scripts.kill_and_resume import same
from tests.env.test_user_terms import entry
from tests.support import Driver, close, make_learner, on_threads, place

EVENTFUL = ("task.episode_length=0.5", "task.commands.duration=[0.1,0.3]", "task.pushes.interval=0.2")
PARAMETERS = {
    "width": 0.3,
    "height": 0.07,
    "slack": 0.02,
    "margin": 0.1,
    "share": 0.05,
    "force": 1,
    "bodies": "FR_foot",
}


def assert_kernel_equals_eager(*overrides, steps=40):
    """Step by step from one state, with a NaN in an action and then in the physics. Returns the env."""
    env = make_env(compose(["sim=native", "num_envs=13", *EVENTFUL, *overrides]))
    rollout = Rollout(env.schema, steps, env.num_envs, env.device)
    env.reset(rollout.start())
    for step, action in enumerate(torch.randn(steps, env.num_envs, env.action_size, device=env.device)):
        action[2, 0] = math.nan if step == 5 else action[2, 0]
        before = env.state_dict()
        before["sim"]["qvel"][7, 8] = math.nan if step == 9 else before["sim"]["qvel"][7, 8]
        env.load_state_dict(before)
        expected, after = env.program.function(action), env.state_dict()
        env.load_state_dict(before)
        slot = rollout.slot()
        env.step(action, slot)
        torch.testing.assert_close({name: slot[name] for name in expected}, expected, rtol=1e-3, atol=1e-3)
        torch.testing.assert_close(env.state_dict(), after, rtol=1e-3, atol=1e-3, equal_nan=True)
        rollout.advance()
    assert (rollout["fault"] > 0).nonzero().tolist() == [[5, 2], [9, 7]]
    assert all(rollout[name].any() for name in ("truncated", "disturbed", "reward"))
    return env


def every_term():
    def parameters(function):
        return "".join(f",{key}:{value}" for key, value in PARAMETERS.items() if key in function.__annotations__)

    rewards = [
        f"task.rewards.x_{name}={{fn:{name},weight:0.1{parameters(f)}}}" for name, f in REWARDS.functions.items()
    ]
    return ["task=gaits", *rewards, *(f"task.observations.critic.{name}={{}}" for name in OBSERVATIONS.functions)]


@pytest.mark.slow
@pytest.mark.parametrize(
    "settings",
    [
        [],
        every_term(),
        ["task=sprint", "sim.collisions=all", "task.control_dt=0.035"],
        ["task=rough", "terrain.levels=3"],
    ],
    ids=["flat", "gaits with every term", "sprint with every shape and 7 physics steps", "rough"],
)
def test_the_whole_step_is_one_kernel_and_equals_eager_torch(settings):
    assert len(list(kernels(assert_kernel_equals_eager(*settings).program.stages))) == 1


@pytest.mark.slow
def test_users_terms_and_actuator_network_are_compiled_into_the_one_kernel(caplog):
    terms = [*entry("observations.actor.lean", "lean", power=3), *entry("rewards.x", "constant", value=1, weight=1)]
    env = assert_kernel_equals_eager(*terms, *entry("actuator", "network", history=3))
    assert (len(list(kernels(env.program.stages))), caplog.messages) == (1, [])


def sorting_motor(drive):
    return drive.kp * drive.errors.sort(2).values[..., 1] - drive.kd * drive.joint_vel


def above_average(state):
    return (state.base_height > state.base_height.median()) & (state.phase[:, 0] > 0.8)


@pytest.mark.slow
def test_terms_that_cannot_be_compiled_give_the_same_step_and_one_line_each(caplog):
    motor = f"task.actuator={{fn:{__name__}.sorting_motor,history:3}}"
    ending = f"task.terminations.high.fn={__name__}.above_average"
    assert_kernel_equals_eager(*entry("observations.critic.x", "sorted_out"), motor, ending, "sim.dt=0.005")
    assert [(note.split(" (")[0], note.split()[-1]) for note in caplog.messages] == [
        ("Note: actuator 'model'", "sort"),
        ("Note: termination 'high'", "median"),
        ("Note: observation 'x'", "cummax"),
    ]


def rolled_out(count, threads=1, spoil=None):
    """Every env gets the same seeds and actions, whatever the count."""
    with on_threads(threads):
        driver = Driver("sim=native", f"num_envs={count}", *EVENTFUL, steps=40)
        torch.manual_seed(0)
        driver.env.reset(driver.rollout.start())
        if spoil:
            driver.place(spoil, height=0.3, qvel=(math.nan,))
        for action in torch.randn(40, 200, 12, generator=torch.Generator().manual_seed(0)):
            driver.step(action[:count])
    return driver.rollout


@pytest.mark.slow
@pytest.mark.parametrize(("count", "threads"), [(200, 2), (200, 5), (13, 1), (1, 2)])
def test_a_seed_gives_an_env_the_same_numbers_on_any_threads_and_among_any_others(count, threads):
    usual, other = rolled_out(200), rolled_out(count, threads)
    assert all(torch.equal(usual[name][:, :count], other[name]) for name in usual.schema)


@pytest.mark.slow
def test_a_robot_that_diverges_costs_its_vector_nothing():
    calm, broken, others = rolled_out(13), rolled_out(13, spoil=3), torch.arange(13) != 3
    assert (broken["fault"] > 0).nonzero().tolist() == [[0, 3]]
    assert all(torch.equal(calm[name][:, others], broken[name][:, others]) for name in calm.schema)
    assert broken["valid"][1, 3] and broken["observation"].isfinite().all()


@pytest.mark.parametrize("engine", ["native", "mujoco"])
def test_no_tensor_of_the_envs_state_moves(engine):
    learner = make_learner(f"sim={engine}")

    def addresses():
        return [own.data_ptr() for own in (*learner.env.memory._data.values(), *vars(learner.env.schedules).values())]

    before, state = addresses(), learner.env.state_dict()
    learner.iterate()
    assert not same(learner.env.state_dict(), state)
    learner.env.load_state_dict(state)
    learner.env.reset(learner.rollout.start())
    assert addresses() == before


@pytest.mark.slow
def test_a_state_that_was_read_stays_as_it_was_and_the_next_is_new():
    driver = Driver("sim=native")
    first = driver.env.state
    height = first.base_pos[:, 2].clone()
    place(driver.env.sim, driver.env.robot)
    driver.step(0.5)
    assert torch.equal(first.base_pos[:, 2], height) and not first.action.any()
    close(driver.env.state.action, 0.5)
    close(driver.env.state.base_pos[:, 2], 2, 0.05)


def test_random_numbers_are_even_and_unrelated_across_envs_steps_and_places():
    seeds = torch.stack([torch.arange(20_000), torch.zeros(20_000)], 1).int()  # as alike as seeds can be
    first = Random(seeds)
    shares = torch.cat([first.rand(3), first.rand(2), Random(first.next_seeds).rand(5)], 1)
    assert shares.min() >= 0 and shares.max() < 1
    close(shares.histc(10, 0, 1) / shares.numel(), 0.1, 0.003)
    close(torch.cat([shares, shares.roll(1, 0)], 1).T.corrcoef(), torch.eye(20), 0.03)
    assert not torch.equal(draw_seeds(4, "cpu"), draw_seeds(4, "cpu"))
