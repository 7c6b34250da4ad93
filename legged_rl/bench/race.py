"""The race against rsl_rl: both train on the same env, and the suite's errors are recorded against training time."""

import copy
import math
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import torch
from torch import nn

from legged_rl.bench.timing import now
from legged_rl.bench.training import seeded_learner
from legged_rl.deploy import Policy
from legged_rl.evaluate.suite import nominal_tracking
from legged_rl.export.controller import RobotController
from legged_rl.export.write import load_controller, write_policy
from legged_rl.settings import compose
from legged_rl.settings.schema import Config, EvalConfig
from legged_rl.task.description import Task

GOAL = {"planar_error": 0.10, "yaw_error": 0.12}  # m/s and rad/s
RACE_SEEDS = 3
CHECKS = (0.05, 0.1, 0.15, 0.2, 0.3, 0.4, 0.5, 0.6, 0.8, 1.0)  # the shares of a run after which it is scored
# On `task=flat`, with its hard pushes, rsl_rl misses the goal in this many iterations. So it gets an easier task.
RIVAL_TASK, RIVAL_ITERATIONS = ("task=velocity", "task.pushes.speed=1"), 300


def race(config: Config) -> dict[str, dict[str, Any]]:
    """Returns the results of each trainer's median seed, with those of every seed under `seeds`."""
    heats = [_heat(replace(config, seed=(config.seed + number) % 2**32)) for number in range(RACE_SEEDS)]
    results = {}
    for name in heats[0]:
        runs = [heat[name] for heat in heats]
        middle = sorted(runs, key=lambda run: (not run["reached"], run["seconds"]))[len(runs) // 2]
        results[name] = middle | {"seeds": runs}
    return results


def _heat(config: Config) -> dict[str, dict[str, Any]]:
    """Trains one seed with each trainer, on the same robot and engine."""
    from legged_rl.bench.rsl_rl import Recipe, RslLearner

    learner = seeded_learner(config)

    def our_actor() -> nn.Module:
        return load_controller(config, learner.state_dict()).actor

    ours = _learning_curve(
        config, learner.iterate, our_actor, config.iterations, config.num_envs * config.algo.rollout_steps
    )
    easier, recipe = compose(RIVAL_TASK).require_robot("the race"), Recipe.tuned()
    iterations = min(RIVAL_ITERATIONS, config.iterations)
    algo = replace(config.algo, reward_scale=easier.task.control_dt)
    rivals = replace(config, task=easier.task, algo=algo, sim=replace(config.sim, dt=easier.sim.dt))
    rival = RslLearner(rivals, recipe, run_steps=iterations * recipe.rollout_steps)
    theirs = _learning_curve(rivals, rival, lambda: rival.actor, iterations, rival.steps)
    return {"legged_rl": ours | {"seed": config.seed}, "rsl_rl": theirs | {"seed": config.seed}}


def _learning_curve(
    config: Config, iterate: Callable[[], object], actor: Callable[[], nn.Module], iterations: int, steps_each: int
) -> dict[str, Any]:
    """Returns the first check that meets `GOAL`, or else the last, and every check under `curve`.

    The clock stops while a policy is scored.
    """
    curve: list[dict[str, Any]] = []
    checks, seconds = {math.ceil(share * iterations) for share in CHECKS}, 0.0
    for done in range(1, iterations + 1):
        started = now()
        iterate()
        seconds += now() - started
        if done in checks:
            curve.append({"seconds": seconds, "iterations": done, "steps": done * steps_each} | _score(config, actor))
    met = [point for point in curve if all(point[name] <= goal for name, goal in GOAL.items())]
    return {"reached": bool(met), **(met[0] if met else curve[-1]), "curve": curve}


def _score(config: Config, actor: Callable[[], nn.Module]) -> dict[str, float]:
    with torch.random.fork_rng(devices=[]), TemporaryDirectory() as folder:
        task = Task(config)
        controller = RobotController(config, task, copy.deepcopy(actor()).cpu(), task.commands.grid.weights_at_start)
        write_policy(controller, config.task.name, {}, Path(folder))
        return nominal_tracking(Policy(folder), EvalConfig())
