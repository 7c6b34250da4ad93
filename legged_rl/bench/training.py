"""Speed, start-up time and memory of one configuration. Give it a process of its own."""

import statistics
import sys
import time
from collections.abc import Callable
from typing import Any

import torch
from torch.utils._python_dispatch import TorchDispatchMode

from legged_rl.bench.timing import median_seconds, time_spent_in
from legged_rl.compiler.replay import cores
from legged_rl.env import LocomotionEnv, make_env
from legged_rl.learn import Learner
from legged_rl.settings.schema import Config

WARM_UP = 8  # iterations, in which a learner records its stages and first tries fewer threads


def seeded_learner(config: Config) -> Learner:
    torch.manual_seed(config.seed)
    return Learner(make_env(config), config.model, config.algo, config.iterations)


def warmed_up(learner: Learner) -> Learner:
    """Runs the iterations in which a learner records its stages.

    Over an engine that is not replayed, none are needed.
    """
    for _ in range(WARM_UP if learner.env.replayable else 0):
        learner.iterate()
    return learner


def measure_training(config: Config, seconds: float, launched: float) -> dict[str, Any]:
    """Measures one config. `launched` is the `time.time()` at which this process was started."""
    learner = seeded_learner(config)
    start_up, env = time.time() - launched, warmed_up(learner).env
    assert isinstance(env, LocomotionEnv)
    of_envs: dict[str, tuple[object, str]] = {
        "physics": (env, "program") if env.program else (env.sim, "step"),  # a kernel holds the task too
        "env": (env, "step"),
    }
    of_learner: dict[str, tuple[object, str]] = {"update": (learner.ppo, "update"), "training": (learner, "iterate")}
    iterations = []

    def iterate_in_parts() -> None:  # its clocks wait for a GPU, so the whole is also timed without them
        with time_spent_in(of_learner) as spent:
            learner.iterate()
        learner.rollout.carry_over()
        with time_spent_in(of_envs) as stepping, cores.taken_from_torch():  # a replay calls neither method
            learner.step_all()
        iterations.append(spent | stepping)

    whole = median_seconds({"whole": learner.iterate, "parts": iterate_in_parts}, seconds)["whole"]
    parts = {name: statistics.median(spent[name] for spent in iterations[1:]) for name in of_envs | of_learner}
    shares = {"physics": parts["physics"], "env": parts["env"] - parts["physics"], "update": parts["update"]}
    shares["other"] = parts["training"] - sum(shares.values())

    learner.rollout.carry_over()
    action, slot = learner.agent.act(learner.rollout), learner.rollout.slot()
    steps = config.num_envs * config.algo.rollout_steps
    return {
        "steps_per_second": {name: steps / taken for name, taken in (parts | {"training": whole}).items()},
        "share": {name: taken / parts["training"] for name, taken in shares.items()},
        "start_up_seconds": start_up,
        "peak_memory_mb": _peak_memory() / 1e6,
        "gpu_memory_mb": _gpu_memory() / 1e6 if config.device == "cuda" else None,
        "ops_per_env_step": count_operations(lambda: env.step(action, slot)),
    }


def count_operations(function: Callable[[], object]) -> int:
    """The torch operations that `function` runs, without views, which launch no kernel."""

    class Counter(TorchDispatchMode):
        count = 0

        def __torch_dispatch__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
            self.count += not func.is_view
            return func(*args, **(kwargs or {}))

    with Counter() as counter:
        function()
    return counter.count


def _peak_memory() -> int:
    if sys.platform == "win32":
        import psutil

        return psutil.Process().memory_info().peak_wset
    import resource

    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)


def _gpu_memory() -> int:
    """The bytes in use on the whole device, since torch does not see the engine's memory. Neither gives memory back."""
    free, total = torch.cuda.mem_get_info()
    return total - free
