"""Estimating a run's memory from its sizes, so that one which cannot fit is refused before it allocates any."""

import math
from pathlib import Path

import psutil
import torch
from torch import nn

from legged_rl.compiler import replay
from legged_rl.compiler.replay import cores
from legged_rl.errors import UserError
from legged_rl.learn import EnvSpec
from legged_rl.learn.agent import Agent
from legged_rl.models.trunk import ImageEncoder
from legged_rl.rollout import Rollout
from legged_rl.run.torchrun import local_size
from legged_rl.settings.schema import AnyConfig

WEIGHT_COPIES = 7  # the weights, their gradients, the optimiser's state and working space, and a checkpoint
ROLLOUT_COPIES = 1.5  # the metrics copy parts of it
BYTES_PER_PIXEL = 16  # of a camera's working space
CONTAINER_LIMITS = ("/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes")
ADVICE = {
    "the networks": "Lower the sizes of the model's layers, or model.history",
    "the rollout": "Lower num_envs, algo.rollout_steps or model.history",
    "a minibatch": "Raise algo.minibatches, or lower num_envs",
    "the physics": "Lower num_envs",
    "the camera": "Lower num_envs, or the camera's size",
}


def free_memory(device: str) -> float:
    """Free memory in bytes. psutil reports the host's, so a container's limit caps it."""
    if device == "cuda":
        return torch.cuda.mem_get_info()[0]
    limits = [path.read_text().strip() for path in map(Path, CONTAINER_LIMITS) if path.exists()]
    return min([psutil.virtual_memory().available, *map(int, filter(str.isdecimal, limits))])


def refuse_unless_it_fits(config: AnyConfig, env: EnvSpec) -> None:
    """Raises if the run cannot fit in memory. `env` only gives sizes, so it may have any number of robots."""
    parts = estimate(config, env)
    if config.device == "cuda":
        on_host = {"the physics": parts.pop("the physics")} if config.engine.on_host else {}
        _refuse(parts, free_memory("cuda"), "GPU memory")
        parts = on_host
    count = local_size()
    shared = {name: count * size for name, size in parts.items()}
    _refuse(shared, free_memory("cpu"), f"memory for the {count} ranks here" if count > 1 else "memory")


def _refuse(parts: dict[str, float], free: float, what: str) -> None:
    if (needed := sum(parts.values())) > free:
        largest = max(parts, key=parts.__getitem__)
        raise UserError(
            f"this run needs about {needed / 1e9:,.1f} GB of {what}, and {free / 1e9:,.1f} GB is free. "
            f"The largest part is {largest}, at {parts[largest] / 1e9:,.1f} GB. {ADVICE[largest]}"
        )


def estimate(config: AnyConfig, env: EnvSpec) -> dict[str, float]:
    """The bytes that one process needs for each part of the run, beyond those of the libraries."""
    algo, count = config.algo, config.num_envs
    with torch.device("meta"):
        agent = Agent(env, config.model, algo)
    weights = sum(weight.nbytes for weight in agent.parameters())
    samples = max(count, math.ceil(count * algo.rollout_steps / algo.minibatches))
    # A CPU cuts a minibatch into jobs. Each core holds one job's activations, and every job keeps its gradient.
    jobs = len(replay.parts(samples, torch.device(config.device)))
    at_once = samples * min(cores.available() / jobs, 1)
    return {
        "the networks": WEIGHT_COPIES * weights,
        "the rollout": ROLLOUT_COPIES * Rollout(agent.schema, algo.rollout_steps, count, "meta").nbytes,
        "a minibatch": 4 * _floats_per_sample(agent) * at_once + (jobs - 1) * weights,
        "the physics": config.engine.bytes_per_env * count,
        "the camera": BYTES_PER_PIXEL * sum(math.prod(env.schema[name].shape) for name in env.images) * count,
    }


def _floats_per_sample(agent: Agent) -> int:
    """What the update holds for one sample: its fields, and the activations that the backward pass needs."""
    fields = (agent.schema[name.removeprefix("next_")] for name in agent.batch_fields)
    total = sum(math.prod(field.shape) * (field.history or 1) for field in fields)
    for network in agent.children():
        if network is not agent.teacher:
            total += sum(map(_activations, network.modules())) * (agent.actor.sides if network is agent.actor else 1)
    return total


def _activations(layer: nn.Module) -> int:
    if isinstance(layer, nn.Linear):
        return layer.in_features + layer.out_features
    if isinstance(layer, nn.RNNBase):
        return layer.input_size + 12 * layer.hidden_size  # each gate's two sums, and the states
    return layer.activations if isinstance(layer, ImageEncoder) else 0
