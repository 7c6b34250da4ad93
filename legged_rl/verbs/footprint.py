"""How much memory a run will take, worked out before any of it is allocated."""

import math
import weakref
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import torch
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

from legged_rl import hardware, replay
from legged_rl.config import Config, GymConfig
from legged_rl.engines import ENGINES
from legged_rl.errors import UserError
from legged_rl.learn import Env, Learner
from legged_rl.learn.agent import Agent
from legged_rl.ranks import local_size
from legged_rl.replay import cores
from legged_rl.rollout import Rollout

WEIGHT_COPIES = 7  # the weights, their gradients, the optimiser's state and working space, and a checkpoint
FEW_SAMPLES = 256  # a rollout this small is not worth a trial
ADVICE = {
    "the networks": "Lower the sizes of the model's layers, or model.history",
    "the rollout": "Lower num_envs, algo.rollout_steps or model.history",
    "a minibatch": "Raise algo.minibatches, or lower num_envs",
    "the physics": "Lower num_envs",
    "an env step": "Lower num_envs, or the camera's size",
}


def refuse_unless_it_fits(config: Config | GymConfig, miniature: Env) -> None:
    """`miniature` is the env of `config.miniature()`."""
    parts = estimate(config, miniature)
    if config.device == "cuda":
        steps_on_host = isinstance(config, Config) and ENGINES[config.sim.name].on_host
        on_host = {"the physics": parts.pop("the physics")} if steps_on_host else {}
        _refuse(parts, hardware.free_memory("cuda"), "GPU memory")
        parts = on_host
    ranks = local_size()
    shared = {name: ranks * size for name, size in parts.items()}
    _refuse(shared, hardware.free_memory("cpu"), f"memory for the {ranks} ranks here" if ranks > 1 else "memory")


def _refuse(parts: dict[str, float], free: float, what: str) -> None:
    if (needed := sum(parts.values())) > free:
        largest = max(parts, key=parts.__getitem__)
        raise UserError(
            f"this run needs about {needed / 1e9:,.1f} GB of {what}, and {free / 1e9:,.1f} GB is free. "
            f"The largest part is {largest}, at {parts[largest] / 1e9:,.1f} GB. {ADVICE[largest]}"
        )


def estimate(config: Config | GymConfig, miniature: Env) -> dict[str, float]:
    """Bytes for one rank, by part, beyond those of the libraries."""
    algo, count = config.algo, config.num_envs
    with torch.device("meta"):
        agent = Agent(miniature, config.model, algo)
    weights = sum(weight.nbytes for weight in agent.parameters())
    parts: dict[str, float] = {
        "the networks": WEIGHT_COPIES * weights,
        "the rollout": 1.5
        * Rollout(agent.schema, algo.rollout_steps, count, "meta").nbytes,  # the metrics copy from it
        "the physics": ENGINES[config.sim.name].bytes_per_env * count if isinstance(config, Config) else 0,
    }
    if count * algo.rollout_steps > FEW_SAMPLES and parts["the networks"] < hardware.free_memory("cpu"):
        for_sample, for_env = _trial(config, miniature)
        samples = max(count, math.ceil(count * algo.rollout_steps / algo.minibatches))
        jobs = len(replay.parts(samples, torch.device(config.device)))  # each keeps its gradient until all are done
        at_once = samples * min(cores.available() / jobs, 1)
        parts |= {"a minibatch": for_sample * at_once + (jobs - 1) * weights, "an env step": for_env * count}
    return parts


def _trial(config: Config | GymConfig, env: Env) -> tuple[float, float]:
    """The working space of a sample in the loss, whose backward pass frees as it goes, and of an env in a step."""
    algo = replace(config.algo, rollout_steps=1, chunk_length=1, minibatches=1)
    learner = Learner(env, config.model, algo, 1)
    rollout, ppo = learner.rollout, learner.ppo
    action = learner.agent.act(rollout)
    step = _peak_bytes(lambda: env.step(action, rollout.slot()))
    rollout.advance()
    batch = ppo.batch(ppo.pieces(ppo.targets()), torch.arange(env.num_envs))

    def loss(copies: int) -> int:
        return _peak_bytes(lambda: ppo.losses({name: torch.cat([part] * copies) for name, part in batch.items()}))

    return (loss(32) - loss(16)) / (16 * env.num_envs), step / env.num_envs


def _peak_bytes(function: Callable[[], object]) -> int:
    """The most that the tensors which `function` makes hold at once."""
    held: weakref.WeakKeyDictionary[torch.UntypedStorage, int] = weakref.WeakKeyDictionary()

    def storages(values: Any) -> set[torch.UntypedStorage]:
        return {value.untyped_storage() for value in tree_leaves(values) if torch.is_tensor(value)}

    class Meter(TorchDispatchMode):
        peak = 0

        def __torch_dispatch__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
            result = func(*args, **(kwargs or {}))
            held.update({storage: storage.nbytes() for storage in storages(result) - storages((args, kwargs))})
            self.peak = max(self.peak, sum(held.values()))
            return result

    with Meter() as meter:
        function()
    return meter.peak
