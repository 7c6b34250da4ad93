"""The env behind Gymnasium's interface and rsl_rl's, and a run loaded from Python."""

import math
import re
from pathlib import Path

import gymnasium
import numpy as np
import pytest
import torch

from legged_rl.cli import main
from legged_rl.deploy import Policy
from legged_rl.env import as_gymnasium, as_rsl_rl, make_env
from legged_rl.errors import UserError
from legged_rl.export.trained import load_run
from legged_rl.settings import compose
from tests.env.test_memory import entry
from tests.support import ENGINES, QUIET, TINY, close, place

EXAMPLES = re.findall(r"```python\n(.*?)```", (Path(__file__).parents[2] / "docs/algorithms.md").read_text(), re.DOTALL)
STILL = torch.zeros(4, 12)
# The last value of a frame is then the episode's time.
CLOCK = [*entry("observations.actor.clock", "clock"), *entry("observations.critic.clock", "clock")]


def env_of(*overrides):
    return make_env(compose(["num_envs=4", "sim=mujoco", *QUIET, "task.episode_length=0.06", *CLOCK, *overrides]))


def topple(env, index):
    place(env.sim, env.robot, torch.arange(4) == index, quat=(0, 1, 0, 0))


@pytest.mark.slow
@pytest.mark.parametrize("engine", ENGINES)
def test_gymnasium_gets_each_episodes_last_observation_and_a_reset_on_the_next_step(engine):
    envs = as_gymnasium(env_of(f"sim={engine}"))
    assert isinstance(envs, gymnasium.vector.VectorEnv)
    assert envs.metadata["autoreset_mode"] is gymnasium.vector.AutoresetMode.NEXT_STEP
    observation, info = envs.reset(seed=0)
    assert observation.numpy() in envs.observation_space and info["_critic"].all()
    topple(envs.env, 0)
    observations, rewards, terminated, truncated, infos = zip(*(envs.step(STILL) for _ in range(5)), strict=True)
    times = torch.stack(observations)[..., -1].T  # kept from each step, so none was written over
    close(times[:2], [[0.02, 0, 0.02, 0.04, 0.06], [0.02, 0.04, 0.06, 0, 0.02]])
    close(torch.stack([info["critic"][:, -1] for info in infos], 1), times)
    assert torch.stack(terminated).nonzero().tolist() == [[0, 0]]
    assert torch.stack(truncated).nonzero().tolist() == [[2, 1], [2, 2], [2, 3], [4, 0]]
    assert torch.equal(torch.stack(rewards).T == 0, times == 0)


def test_a_seed_repeats_a_run_with_its_ramp_and_leaves_torchs_generator_alone():
    envs = as_gymnasium(make_env(compose([*TINY, "iterations=4"])))

    def run(seed):
        steps = [envs.reset(seed=seed)[0], *(own for _ in range(20) for own in envs.step(np.ones((8, 12)))[:2])]
        return torch.cat([own.flatten() for own in (*steps, envs.reset()[0])])

    before = torch.get_rng_state()
    assert torch.equal(run(1), run(1)) and not torch.equal(run(1), run(2))
    assert torch.equal(torch.get_rng_state(), before)


@pytest.mark.parametrize(("run_steps", "ramp"), [(None, 0.5), (64, 0.25), (0, 1)])
def test_the_ramp_follows_the_steps_taken(run_steps, ramp):
    envs = as_gymnasium(env_of("algo.rollout_steps=8", "iterations=4", "task.ramp=0.5"), run_steps=run_steps)
    for _ in range(9):
        envs.step(STILL)
    assert envs.env.schedules.ramp.item() == ramp


@pytest.mark.slow
@pytest.mark.parametrize("engine", ["native", "mujoco"])
@pytest.mark.parametrize("cause", ["action", "physics"])
def test_an_episode_that_diverges_is_truncated_and_never_joined_to_the_next(engine, cause):
    envs = as_gymnasium(env_of(f"sim={engine}", "task.episode_length=1"))
    envs.step(STILL)
    action = STILL.clone()
    if cause == "action":
        action[0, 0] = math.nan
    else:
        envs.env.sim.push(torch.tensor([[1e9, 0, 0]] + [[0, 0, 0]] * 3))
    observation, reward, terminated, truncated, _ = envs.step(action)
    assert (truncated.tolist(), terminated.any(), reward[0]) == ([True, False, False, False], False, 0)
    close(observation[:2, -1], [0.02, 0.04])
    observation, reward, _, truncated, _ = envs.step(action)  # a reset ignores its action
    assert (truncated.any(), reward[0]) == (False, 0)
    close(observation[:2, -1], [0, 0.06])


class ToNumpy(gymnasium.vector.VectorWrapper):
    def step(self, actions):
        *tensors, info = self.env.step(actions)
        return *(own.numpy() for own in tensors), info


def test_gymnasiums_own_wrappers_count_its_episodes():
    envs = gymnasium.wrappers.vector.RecordEpisodeStatistics(ToNumpy(as_gymnasium(env_of())))
    envs.reset(seed=0)
    steps = [envs.step(envs.action_space.sample() / 10) for _ in range(7)]
    assert steps[-1][4]["episode"]["l"].tolist() == [3] * 4
    assert steps[-1][4]["episode"]["r"] == pytest.approx(sum(step[1] for step in steps[4:]), rel=1e-5)


def test_a_history_is_oldest_first_and_holds_no_frame_of_an_earlier_episode():
    envs = as_gymnasium(env_of(), history=3)
    times = [envs.step(STILL)[0][0].view(3, -1)[:, -1] for _ in range(5)]
    close(torch.stack(times), 0.02 * torch.tensor([[0, 0, 1], [0, 1, 2], [1, 2, 3], [0, 0, 0], [0, 0, 1]]))


def test_mistakes_are_named():
    env = env_of()
    for cause, call in {
        "from 1 to 200": lambda: as_gymnasium(env, history=0),
        "a robot's env": lambda: as_gymnasium("flat"),
        r"must be a tensor \[4, 12\]": lambda: as_gymnasium(env).step(np.zeros(12)),
        "unknown run folder": lambda: load_run("nowhere"),
        "one frame": lambda: load_run("go1_flat")[1](torch.zeros(2, 3)),
    }.items():
        with pytest.raises(UserError, match=cause):
            call()


@pytest.mark.slow
@pytest.mark.parametrize("engine", ENGINES)
def test_rsl_rl_gets_the_next_episodes_first_observation_with_each_end(engine):
    from rsl_rl.env import VecEnv

    env = as_rsl_rl(
        env_of(f"sim={engine}", *entry("rewards.n", "calls", weight=1), "task.reward_floor=null"), history=2
    )
    assert isinstance(env, VecEnv) and (env.num_envs, env.num_actions, env.max_episode_length) == (4, 12, 3)
    env.episode_length_buf = torch.tensor([0, 0, 1, 0])
    topple(env.env, 0)
    with torch.inference_mode():
        observations, rewards, dones, extras = zip(*(env.step(STILL) for _ in range(4)), strict=True)
    times = torch.stack([own["critic"][:, -1] for own in observations], 1)
    close(times[:3], 0.02 * torch.tensor([[0, 1, 2, 0], [1, 2, 0, 1], [1, 0, 1, 2]]))
    assert torch.equal(torch.stack(dones, 1), times == 0)
    assert torch.stack([own["time_outs"] for own in extras]).nonzero().tolist() == [[1, 2], [2, 1], [2, 3], [3, 0]]
    close(extras[2]["final_obs"]["critic"][1, -1], 0.06)
    close(observations[2]["actor"][1].view(2, -1)[:, -1], 0)
    assert env.episode_length_buf.tolist() == [0, 1, 2, 1]
    assert [own["log"]["/reward/n"].item() for own in extras] == [1, 1.75, 2.25, 1.75]
    close(rewards[3].mean(), 0.02 * sum(extras[3]["log"].values()))


@pytest.mark.slow
@pytest.mark.parametrize("task", ["legged_gym", "vision"])
def test_an_env_goes_on_untouched_while_rsl_rl_restarts_another(task):
    settings = [f"task={task}", "num_envs=4", "task.pushes.speed=0", "task.sensor_noise=0", "task.camera=null"]
    runs = []
    for falls in (False, True):
        torch.manual_seed(0)
        env = as_rsl_rl(make_env(compose([*settings, "terrain.levels=2"])))
        env.episode_length_buf = torch.tensor([(env.max_episode_length - 2) * falls, 0, 0, 0])
        runs.append(torch.stack([env.step(STILL)[0]["actor"] for _ in range(5)]))
    assert torch.equal(runs[0][:, 1:], runs[1][:, 1:]) and not torch.equal(runs[0][:, 0], runs[1][:, 0])


@pytest.mark.parametrize("name", ["go1_flat", "go1_vision"])
def test_a_loaded_actor_acts_as_its_export_does(name):
    config, actor = load_run(name)
    config.num_envs, config.task.sensor_noise, config.task.episode_length = 2, 0, 0.14
    config.sim.name, config.sim.line_search_iterations, config.terrain.levels = "mujoco", 8, 2
    envs, policy = as_gymnasium(make_env(config)), Policy(f"{Path(__file__).parents[2]}/policies/{name}")
    (observation, info), ended = envs.reset(seed=0), torch.zeros(2, dtype=torch.bool)
    for _ in range(12):
        action, readings, task = actor(observation, info.get("depth")), envs.env.sensors.readings(), envs.env.task
        readings |= {name: term.function(envs.env.sensors) for name, term in task.actor_group.given.items()}
        readings |= {"depth": task.camera.depth(255 * info["depth"][:, 0])} if task.camera else {}
        close(task.control.target(task.control.limit(action), None), policy(**readings), 1e-4)
        observation, _, terminated, truncated, info = envs.step(action)
        actor.reset(ended)
        policy.reset(ended.numpy())
        ended = terminated | truncated


@pytest.mark.slow
def test_loading_a_run_imports_no_strangers_code(tmp_path, monkeypatch):
    assert main(["train", *TINY, *CLOCK, "iterations=2", "checkpoint_every=1", f"out={tmp_path / 'run'}"]) == 0
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "someone else"))
    with pytest.raises(UserError, match="names Python code that would run"):
        load_run(tmp_path / "run")
    (config, first), (_, last) = (load_run(tmp_path / "run", which, trust=True) for which in (1, "latest"))
    assert config.iterations == 2 and not torch.equal(first.network.log_std, last.network.log_std)


@pytest.mark.slow
def test_the_manuals_gymnasium_examples_run():
    for example in EXAMPLES:
        if "rsl_rl" not in example:
            exec(example, {})


@pytest.mark.long
def test_the_manuals_rsl_rl_runner_trains_a_go1_that_walks_in_mujoco(tmp_path, monkeypatch):
    """In half of the manual's iterations. Standing still scores 0.69 m/s and 0.56 rad/s."""
    from legged_rl.bench.race import _score
    from legged_rl.bench.rsl_rl import _Actor

    monkeypatch.chdir(tmp_path)
    (example,) = (own for own in EXAMPLES if "rsl_rl" in own)
    names = {}
    exec(example.replace("ITERATIONS = 300", "ITERATIONS = 150"), names)
    errors = _score(names["config"], lambda: _Actor(names["runner"].alg.get_policy(), history=3))
    assert max(errors.values()) < 0.2
    assert list((tmp_path / "runs/rsl_rl").glob("model_*.pt"))
