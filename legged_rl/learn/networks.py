"""Building the networks for an env, running an actor on a rollout, and loading weights."""

from collections.abc import Sequence
from dataclasses import replace

import torch
from torch import Tensor, nn

from legged_rl.errors import UserError
from legged_rl.learn.protocol import EnvSpec
from legged_rl.models import Actor, Critic, Distribution, Encoder, Mirror, TrunkPlan
from legged_rl.rollout import Field, Rollout
from legged_rl.settings.schema import AlgoConfig, MemoryConfig, ModelConfig


def make_actor(env: EnvSpec, model: ModelConfig, algo: AlgoConfig) -> Actor:
    estimated = env.schema["estimator_target"].shape[0] if "estimator_target" in env.schema else 0
    if estimated and model.actor_history > model.history:
        raise UserError(f"model.actor_history ({model.actor_history}) must not exceed model.history ({model.history})")
    mirrored = {"observation", "action"} | ({"estimator_target"} if algo.adaptation and estimated else set())
    if algo.symmetry and not mirrored <= env.mirrors.keys():
        raise UserError("this task has no mirror image, so it needs algo.symmetry=false")
    return Actor(
        observation_size=env.schema["observation"].shape[0],
        action_size=env.action_size,
        estimate_size=algo.adaptation.latent if algo.adaptation else estimated,
        history=model.history,
        policy_history=model.actor_history,
        policy_layers=model.actor,
        estimator_layers=model.estimator,
        initial_std=None if env.discrete else model.initial_std,
        mirror=Mirror(env.mirrors["observation"], env.mirrors["action"]) if algo.symmetry else None,
        trunk=trunk_plan(env, model, model.actor_memory),
        precision=getattr(torch, algo.precision),
    )


def make_critic(env: EnvSpec, model: ModelConfig, algo: AlgoConfig, shape: tuple[int, ...]) -> Critic:
    trunk = trunk_plan(env, model, model.critic_memory)
    if "privileged" in env.schema:
        trunk = replace(trunk, images=())
    return Critic(shape, model.critic, trunk, algo.normalise_values, getattr(torch, algo.precision))


def make_encoder(env: EnvSpec, algo: AlgoConfig) -> Encoder | None:
    if not algo.adaptation:
        return None
    if "estimator_target" not in env.schema:
        raise UserError("algo=rma encodes the terms of task.observations.estimated, and this task has none")
    mirror = env.mirrors["estimator_target"] if algo.symmetry else None
    size, precision = env.schema["estimator_target"].shape[0], getattr(torch, algo.precision)
    return Encoder(size, algo.adaptation.encoder, algo.adaptation.latent, mirror, precision)


def trunk_plan(env: EnvSpec, model: ModelConfig, memory: MemoryConfig | None = None) -> TrunkPlan:
    images = [env.schema[name].shape for name in env.images]
    if memory is None:
        return TrunkPlan(images, model.convolutions)
    return TrunkPlan(images, model.convolutions, memory.cell, memory.layers)


def actor_fields(actor: Actor, observation: str, state: str) -> dict[str, Field]:
    """The history that an actor reads, and its state if it has one, under the names given."""
    history = Field(tuple(actor.normaliser.mean.shape), observed=True, history=actor.history)
    return {observation: history} | ({state: Field((actor.state_size,), recurrent=True)} if actor.state_size else {})


def run_actor(
    actor: Actor, rollout: Rollout, observation: str, state: str, images: Sequence[str] = (), envs: slice = slice(None)
) -> Distribution:
    """Runs the actor for one step as it would be deployed, on the fields of `actor_fields`."""
    before = rollout.latest(state, envs) if actor.state_size else None
    policy, _, after = actor(rollout.latest(observation, envs), [rollout.latest(name, envs) for name in images], before)
    if after is not None:
        rollout.slot()[state][envs] = after
    return policy


def load_weights(network: nn.Module, weights: dict[str, Tensor], name: str) -> None:
    """Loads the checkpoint's `weights` that are under `name`, which must have the network's shapes."""
    saved = {key.removeprefix(f"{name}."): value for key, value in weights.items() if key.startswith(f"{name}.")}
    current = network.state_dict()
    for key in sorted(current.keys() | saved.keys()):
        there, here = (tuple(side[key].shape) if key in side else "absent" for side in (saved, current))
        if there != here:
            raise UserError(
                f"the checkpoint does not fit this task and model: {name}.{key} is {there} there, {here} here"
            )
    network.load_state_dict(saved)
