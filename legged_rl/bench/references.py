"""Training speed beside the references and beside a busy core, with the contenders taking turns in one process."""

import subprocess
import sys
import time
from collections.abc import Callable
from dataclasses import replace
from importlib.util import find_spec

import torch

from legged_rl.bench.bare import BareBatch
from legged_rl.bench.timing import steps_per_second
from legged_rl.bench.training import seeded_learner, warmed_up
from legged_rl.settings.schema import Config

TURNS = 4
# It ends by itself if its parent does.
SPIN = "import os\nparent = os.getppid()\nwhile os.getppid() == parent:\n    sum(range(100_000))"


def has_rsl_rl() -> bool:
    return find_spec("rsl_rl") is not None


def compare_speeds(config: Config, rough: Config, seconds: float) -> dict[str, float]:
    """Steps a second. rsl_rl has no mirrored pass, so ours is also timed without one."""
    bare, steps = BareBatch(), config.num_envs * config.algo.rollout_steps
    contenders: dict[str, tuple[Callable[[], object], int]] = {
        "bare": (bare, bare.steps),
        "training": (warmed_up(seeded_learner(config)).iterate, steps),
        "training_rough": (warmed_up(seeded_learner(rough)).iterate, rough.num_envs * rough.algo.rollout_steps),
    }
    if has_rsl_rl():
        from legged_rl.bench.rsl_rl import Recipe, RslLearner

        plain = replace(config, algo=replace(config.algo, symmetry=False))
        contenders["training_without_symmetry"] = (warmed_up(seeded_learner(plain)).iterate, steps)
        contenders["rsl_rl"] = (RslLearner(config, Recipe.like(config)), steps)
    return steps_per_second(contenders, seconds)


def compare_sharing(config: Config, seconds: float) -> dict[str, float]:
    """Steps a second, as means, so that the trials of other numbers of threads count. The cases take turns."""
    threads = torch.get_num_threads()
    free = warmed_up(seeded_learner(config))
    torch.set_num_threads(1)
    alone = warmed_up(seeded_learner(config))
    torch.set_num_threads(threads)
    cases = {"every_core": (free, False), "one_thread": (alone, False), "one_core_busy": (free, True)}
    cases["one_thread_and_one_core_busy"] = alone, True  # two cores may be two threads of one, and slow each other
    steps, taken = dict.fromkeys(cases, 0), dict.fromkeys(cases, 0.0)
    for _ in range(TURNS):
        for name, (learner, busy) in cases.items():
            rival = subprocess.Popen([sys.executable, "-c", SPIN]) if busy else None
            before, started = learner.steps, time.perf_counter()
            try:
                while learner.steps == before or time.perf_counter() < started + seconds / TURNS:
                    learner.iterate()
            finally:
                if rival:
                    rival.kill()
                    rival.wait()
            steps[name] += learner.steps - before
            taken[name] += time.perf_counter() - started
    return {name: steps[name] / taken[name] for name in cases}
