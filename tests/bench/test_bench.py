"""What the benchmark counts and reports. How fast anything is, no test asks."""

import itertools
import json
import operator
from pathlib import Path

import pytest
import torch

from legged_rl.bench import batches, engines, race, timing
from legged_rl.bench.bare import BareBatch, bare_scene
from legged_rl.bench.training import count_operations, measure_training
from legged_rl.cli import bench, main
from legged_rl.env import LocomotionEnv
from legged_rl.learn import Learner
from legged_rl.learn.ppo import PPO
from legged_rl.rollout import trajectory_batches
from legged_rl.settings import compose
from legged_rl.sim.mujoco import MujocoSimulator
from tests.support import TINY, make_learner


@pytest.fixture
def clock(monkeypatch):
    """A list that holds the time, which moves only when a test moves it."""
    time = [0.0]
    for module in (timing, race):
        monkeypatch.setattr(module, "now", lambda: time[0])
    return time


def taking(clock, durations):
    durations = itertools.cycle(durations)

    def call():
        clock[0] += next(durations)

    return call


def test_the_median_leaves_out_the_warm_up_and_a_busy_spell(clock):
    contenders = {"a": taking(clock, [100, 1, 50, 2]), "b": taking(clock, [7])}
    assert timing.median_seconds(contenders, 0) == {"a": 2, "b": 7}


@pytest.mark.slow
def test_operations_are_counted_without_views():
    x = torch.ones(4, 4)
    assert count_operations(lambda: (x[:, :2].T + 1).sin().unsqueeze(0).sum()) == 3


@pytest.mark.slow
def test_the_bare_reference_is_as_stated():
    bare = BareBatch()
    bare()
    model = bare.batch.model
    assert (bare.batch.nsim, model.opt.timestep, model.opt.iterations) == (1024, 0.005, 4)
    assert model.geom_contype.sum() == 1 + 4 * 4  # the trunk; a hip, a thigh, a calf and a foot for each leg
    assert bare.batch.bind("time").sum() == pytest.approx(bare.steps * 0.02)
    assert 0.2 < bare.batch.bind("qpos")[:, 2].mean() < 0.3  # the motors hold the robots up


@pytest.mark.slow
def test_the_like_for_like_row_steps_what_the_bare_reference_steps():
    config, (model, _, targets) = engines.go1_config("native", engines.EVERY_SHAPE, "cpu"), bare_scene()
    stepped = engines.SteppedEnv(config)
    stepped()
    assert (config.sim.dt, config.sim.collisions, config.task.control_dt) == (model.opt.timestep, "all", 0.02)
    assert stepped.rollout["reward"].shape == targets.shape[:2]


@pytest.mark.slow
def test_mujoco_warp_steps_the_bare_references_robots_for_as_long():
    pytest.importorskip("mujoco_warp")
    from legged_rl.bench.warp import BareWarp

    warp, bare = BareWarp("cpu"), BareBatch()
    warp()
    bare()
    assert warp.data.time.numpy().sum() == pytest.approx(bare.steps * 0.02, rel=1e-4)
    assert abs(warp.data.qpos.numpy() - bare.batch.bind("qpos")).mean() < 0.01


def test_the_race_reports_each_trainers_middle_seed_and_counts_a_stopped_run_as_the_slowest(monkeypatch):
    outcomes = {7: (False, 1.0), 8: (True, 9.0), 9: (True, 5.0)}

    def heat(config):
        return {"ours": dict(zip(("seed", "reached", "seconds"), (config.seed, *outcomes[config.seed]), strict=True))}

    monkeypatch.setattr(race, "_heat", heat)
    assert race.race(compose(["seed=7"]))["ours"]["seed"] == 8


@pytest.mark.slow
def test_a_compiled_step_is_timed_as_its_kernel_and_launches_next_to_nothing_else():
    figures = measure_training(compose(TINY), 0, 0)
    assert figures["ops_per_env_step"] == 1
    assert figures["steps_per_second"].keys() == {"physics", "env", "update", "training"}


@pytest.mark.parametrize(("good_after", "expected"), [(28, (True, 30, 6, 60)), (101, (False, 100, 20, 200))])
def test_the_race_gives_the_first_check_that_meets_the_goal_and_does_not_time_the_scoring(
    clock, monkeypatch, good_after, expected
):
    def score(config, actor):
        clock[0] += 1000
        return {"planar_error": 0.05, "yaw_error": 0.12 if clock[0] % 1000 >= good_after else 0.13}

    monkeypatch.setattr(race, "_score", score)
    result = race._learning_curve(None, taking(clock, [5]), None, 20, 10)
    assert (result["reached"], result["seconds"], result["iterations"], result["steps"]) == expected
    assert [point["seconds"] for point in result["curve"]] == [5, 10, 15, 20, 30, 40, 50, 60, 80, 100]


def test_a_share_of_the_time_leaves_out_the_parts_within_it(clock, monkeypatch):
    def costing(owner, name, seconds):
        method = getattr(owner, name)

        def call(*arguments):
            clock[0] += seconds
            return method(*arguments)

        monkeypatch.setattr(owner, name, call)

    # Of an iteration's 100 s, eight env steps take 4 s of physics and 1 s more each, and the update takes 50 s.
    for cost in (
        (MujocoSimulator, "step", 4),
        (LocomotionEnv, "step", 1),
        (PPO, "update", 50),
        (Learner, "iterate", 10),
    ):
        costing(*cost)
    figures = measure_training(compose([*TINY, "sim=mujoco"]), 0, 0)
    assert figures["share"] == pytest.approx({"physics": 0.32, "env": 0.08, "update": 0.5, "other": 0.1})
    assert figures["steps_per_second"]["training"] == pytest.approx(64 / 100)


@pytest.mark.slow
def test_rsl_rls_policy_is_scored_as_rsl_rl_would_run_it():
    from legged_rl.bench.rsl_rl import Recipe, RslLearner

    config = compose(TINY)
    rival = RslLearner(config, Recipe.like(config))
    rival()
    observations = rival.adapter.get_observations()
    policy, _, _ = rival.actor(observations["actor"].unflatten(1, (config.model.history, -1)))
    assert [type(layer) for layer in rival.actor.mlp] == [type(layer) for layer in make_learner().agent.actor.policy]
    assert torch.equal(policy.mean, rival._runner.get_inference_policy()(observations))


@pytest.mark.slow
def test_rsl_rl_pads_the_same_trajectories_with_the_same_starting_states():
    from legged_rl.bench.rsl_rl import storage_like

    def rows(observations, masks, states):
        return sorted(
            (steps[mask].tolist(), state.tolist())
            for steps, mask, state in zip(observations, masks, states, strict=True)
        )

    rollout = batches.random_rollout(10, 0.2, "cpu")
    (ours,), (theirs,) = trajectory_batches(rollout), storage_like(rollout).recurrent_mini_batch_generator(1, 1)
    expected = rows(theirs.observations["observation"].transpose(0, 1), theirs.masks.T, theirs.hidden_states[0][0])
    assert len(expected) > 30
    assert rows(ours["observation"], ours["mask"], ours["actor_state"]) == expected


@pytest.mark.slow
def test_bench_prints_and_writes_every_figure(tmp_path, capsys, monkeypatch):
    """With few robots, and with all but the first case in this process, where those sizes hold."""
    sizes = {"runtime.STEPS": 200, "bare.ROBOTS": 8, "engines.ROBOTS": 8, "batches.ENVS": 64, "race.RACE_SEEDS": 1}
    for name, size in (sizes | {"references.TURNS": 1}).items():
        monkeypatch.setattr(f"legged_rl.bench.{name}", size)
    for module in (bench, engines):
        monkeypatch.setattr(module, "NATIVE_CASES", {"native_feet": engines.FEET})
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))  # so that the benchmark's own value is undone
    runners = iter([bench._in_new_process])
    monkeypatch.setattr(bench, "_in_new_process", lambda *call: next(runners, operator.call)(*call))
    settings = [*TINY, "sim=mujoco", "num_envs=[4,8]", "seconds=0", "iterations=1", "race=true"]
    assert main(["bench", *settings, f"out={tmp_path / 'out'}"]) == 0
    results = json.loads((tmp_path / "out/bench.json").read_text())
    small, large = results["cases"]
    assert (small["num_envs"], large["num_envs"]) == (4, 8)
    assert small["ops_per_env_step"] == large["ops_per_env_step"] > 100
    assert 100 < small["peak_memory_mb"] < 4000
    assert min(*results["engines"].values(), *results["references"].values(), *results["sharing"].values()) > 0
    assert all(0 < times["median_ms"] <= times["p99_ms"] for times in results["runtime"].values())
    for run in results["race"].values():  # after one iteration both stand still, which scores 0.69 m/s
        assert (run["reached"], run["curve"][0]["planar_error"]) == (False, pytest.approx(0.69, abs=0.05))
    manual = (Path(__file__).parents[2] / "docs/performance.md").read_text(encoding="utf-8")
    for key in (*results, *results["engines"], *results["references"], *results["sharing"]):
        assert f"`{key.replace('native_feet_one', '_one')}`" in manual
    assert f"{large['steps_per_second']['training']:,.0f}" in capsys.readouterr().out
