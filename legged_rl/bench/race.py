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
from legged_rl.settings.schema import Config, EvalConfig
from legged_rl.task.description import Task

GOAL = {"planar_error": 0.10, "yaw_error": 0.12}
RACE_SEEDS = 3
CHECK_SECONDS = 5.0  # of training between two scorings, at least
PATIENCE = 5  # rsl_rl is stopped at this many times our time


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
    """How long each trainer trains until the suite's nominal errors meet `GOAL`. Both have the same networks."""
    from legged_rl.bench.rsl_rl import Recipe, RslLearner

    learner = seeded_learner(config)

    def our_actor() -> nn.Module:
        return load_controller(config, learner.state_dict()).actor

    ours = _train_to_goal(config, learner.iterate, our_actor, config.iterations, math.inf, CHECK_SECONDS)
    rival, limit = RslLearner(config, Recipe.with_our_networks(config)), PATIENCE * ours["seconds"]
    theirs = _train_to_goal(config, rival, lambda: rival.actor, math.inf, limit, max(CHECK_SECONDS, limit / 10))
    return {
        "legged_rl": ours | {"seed": config.seed, "steps": learner.steps},
        "rsl_rl": theirs | {"seed": config.seed, "steps": theirs["iterations"] * rival.steps},
    }


def _train_to_goal(
    config: Config,
    iterate: Callable[[], object],
    actor: Callable[[], nn.Module],
    max_iterations: float,
    max_seconds: float,
    check_seconds: float,
) -> dict[str, Any]:
    """The clock stops while a policy is scored."""
    iterations, seconds, next_check = 0, 0.0, check_seconds
    while True:
        started = now()
        iterate()
        iterations, seconds = iterations + 1, seconds + now() - started
        spent = iterations >= max_iterations or seconds >= max_seconds
        if spent or seconds >= next_check:
            errors, next_check = _score(config, actor), seconds + check_seconds
            reached = all(errors[name] <= goal for name, goal in GOAL.items())
            if reached or spent:
                return {"reached": reached, "seconds": seconds, "iterations": iterations} | errors


def _score(config: Config, actor: Callable[[], nn.Module]) -> dict[str, float]:
    with torch.random.fork_rng(devices=[]), TemporaryDirectory() as folder:
        task = Task(config)
        controller = RobotController(config, task, copy.deepcopy(actor()).cpu(), task.commands.grid.weights_at_start)
        write_policy(controller, config.task.name, {}, Path(folder))
        return nominal_tracking(Policy(folder), EvalConfig())
