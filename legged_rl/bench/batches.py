"""Building trajectory-padded batches from the same rollout, in our storage and in rsl_rl's."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import torch

from legged_rl.bench.timing import median_seconds
from legged_rl.rollout import Batch, Field, Rollout, trajectory_batches

ENVS, STEPS, MINIBATCHES = 4096, 24, 4
EPOCHS = (1, 2, 5)
END_CHANCE = 0.002  # of each step: an episode of 10 s
SCHEMA = {
    "observation": Field((50,), observed=True),
    "privileged": Field((70,), observed=True),
    **dict.fromkeys(("actor_state", "critic_state"), Field((64,), recurrent=True)),
    **dict.fromkeys(("action", "action_mean", "action_std"), Field((12,))),
    **dict.fromkeys(("log_prob", "value", "advantage", "value_target"), Field()),
}


def compare_batches(device: str, seconds: float, with_rsl_rl: bool) -> list[dict[str, float]]:
    """Returns the seconds that building all of an update's batches takes, for each number of epochs."""
    rollout = random_rollout(ENVS, END_CHANCE, device)
    draws: dict[str, Callable[[int], Iterator[Any]]] = {"legged_rl": partial(our_batches, rollout)}
    if with_rsl_rl:
        from legged_rl.bench.rsl_rl import storage_like

        draws["rsl_rl"] = partial(storage_like(rollout).recurrent_mini_batch_generator, MINIBATCHES)
    return [
        {"epochs": epochs}
        | median_seconds({name: partial(_drain, draw, epochs) for name, draw in draws.items()}, seconds / 4)
        for epochs in EPOCHS
    ]


def random_rollout(num_envs: int, end_chance: float, device: str) -> Rollout:
    rollout = Rollout(SCHEMA, STEPS, num_envs, device)
    while not rollout.full:
        slot, valid = rollout.slot(), torch.rand(num_envs) > end_chance
        slot.write(reward=valid, valid=valid, terminated=valid & False, truncated=valid & False)
        for name in SCHEMA:
            slot[name].normal_()
        rollout.advance()
    return rollout


def our_batches(rollout: Rollout, epochs: int) -> Iterator[Batch]:
    rollout.to(rollout.device)  # which forgets the trajectories, so that finding them is timed too
    return trajectory_batches(rollout, MINIBATCHES, SCHEMA, epochs=epochs)


def _drain(draw: Callable[[int], Iterator[Any]], epochs: int) -> None:
    for _ in draw(epochs):
        pass
