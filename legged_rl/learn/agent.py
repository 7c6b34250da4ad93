"""A run's networks, and how they read and write a rollout."""

from collections.abc import Callable
from functools import partial
from pkgutil import resolve_name
from typing import Any

import torch
from torch import Tensor, nn

from legged_rl.compiler import fused
from legged_rl.compiler.replay import in_parallel, parts
from legged_rl.learn.added_losses import ADDED_LOSSES
from legged_rl.learn.curiosity import Curiosity
from legged_rl.learn.networks import actor_fields, load_weights, make_actor, make_critic, make_encoder, trunk_plan
from legged_rl.learn.protocol import EnvSpec
from legged_rl.learn.teacher import Teacher
from legged_rl.models import ActorOutput, Categorical, Distribution, Encoder, Gaussian
from legged_rl.rollout import Batch, Field, Rollout
from legged_rl.settings.schema import AlgoConfig, ModelConfig

LOG_SPREAD_RANGE = (-6.0, 4.0)
NORMALISER_SAMPLES = 1024  # the least that a normaliser takes from each rollout


class Agent(nn.Module):
    """All the networks of a run.

    Its `state_dict` holds all weights and normalisers. Its batches are flat, or sequences laid end to end.
    """

    handover: Tensor

    def __init__(self, env: EnvSpec, model: ModelConfig, algo: AlgoConfig, teacher: Teacher | None = None) -> None:
        super().__init__()
        self.actor = make_actor(env, model, algo)
        self._images, self.clipped = env.images, env.clipped
        self._valued = "privileged" if "privileged" in env.schema else "observation"
        inputs = actor_fields(self.actor, "observation", "actor_state")
        seen = env.schema[self._valued].shape
        if self._valued == "observation":
            seen = (self.actor.history, *seen)
        self.critic = make_critic(env, model, algo, seen)
        self.encoder = make_encoder(env, algo)
        self.curiosity = Curiosity(env, algo.curiosity, trunk_plan(env, model)) if any(algo.curiosity.weight) else None
        self.teacher = teacher
        # The estimator's share in the latent. Change it only before a rollout.
        self.register_buffer("handover", torch.zeros(()), persistent=False)

        row = Field((env.action_size,))
        self._distribution = Categorical if env.discrete else Gaussian
        self._parameter_fields = [f"action_{name}" for name in self._distribution._fields]
        if self.critic.state_size:
            inputs["critic_state"] = Field((self.critic.state_size,), recurrent=True)
        self._inputs = list(dict.fromkeys([*inputs, self._valued, *env.images]))
        self.schema = env.schema | inputs | dict.fromkeys(self._parameter_fields, row)
        self.schema |= dict.fromkeys(("log_prob", "value", "spread"), Field())
        self.schema["action"] = Field(dtype=torch.long) if env.discrete else row
        if algo.adaptation:
            self._inputs.append("estimator_target")
            self.schema["latent_estimate"] = Field((self.actor.sides, algo.adaptation.latent))
            self.schema["residual"] = Field()  # the estimator's mean squared error on the latent
        elif self.actor.estimator:
            self.schema["estimate"] = Field((self.actor.sides, *env.schema["estimator_target"].shape))
        if self.curiosity:
            self.schema["intrinsic_reward"] = Field()
        if teacher:
            self.schema |= teacher.schema(row)
        optional = [name for name in ("estimate", "latent_estimate", "estimator_target") if name in self.schema]
        self.batch_fields = [*self._inputs, *self._parameter_fields, *optional, "action", "log_prob", "value"]
        self.batch_fields += [*(self.curiosity.fields if self.curiosity else ()), *(teacher.LABELS if teacher else ())]
        kinds = [kind for kind in map(resolve_name, ADDED_LOSSES) if kind.applies_to(self, algo)]
        self.added_losses = nn.ModuleDict({kind.__name__: kind(env, algo) for kind in kinds})
        self.batch_fields += [name for kind in kinds for name in kind.fields]

    def load_weights(self, weights: dict[str, Tensor], *names: str) -> None:
        """Loads the weights of the networks that are named, or else of all that this agent has."""
        for name, network in self.named_children():
            if name in names or not names:
                load_weights(network, weights, name)

    @torch.no_grad()
    def act(self, rollout: Rollout) -> Tensor:
        """Draws the next action, and writes the learner's share of the slot."""
        slot = rollout.slot()
        noise = self._distribution.noise(slot[self._parameter_fields[0]])
        in_parallel([partial(self._act, rollout, noise, envs) for envs in parts(rollout.num_envs, rollout.device)])
        return slot["action"]

    def _act(self, rollout: Rollout, noise: Tensor, envs: slice) -> None:
        inputs, slot = self.latest(rollout, envs), rollout.slot()
        if self.encoder:
            inputs["latent_estimate"] = self.actor.estimates(inputs["observation"])
        policy, estimate, actor_state = self.decide(inputs)
        value, log_spread, critic_state = self.value(inputs)
        policy = type(policy)(*(parameter.contiguous() for parameter in policy.for_each_sample()))
        results: dict[str, Any] = dict(zip(self._parameter_fields, policy, strict=True))
        results |= _draw(policy, noise[envs], log_spread)
        results |= {"value": value, "estimate": estimate, "actor_state": actor_state, "critic_state": critic_state}
        if self.encoder and estimate is not None:
            results["latent_estimate"] = inputs["latent_estimate"]
            results["residual"] = (inputs["latent_estimate"] - estimate)[:, 0].square().mean(1)
        results["intrinsic_reward"] = 0.0  # until the update
        for name in filter(self.schema.__contains__, results):
            slot[name][envs] = results[name]
        if self.teacher:
            self.teacher.label(rollout, envs)

    def latest(self, rollout: Rollout, envs: slice = slice(None)) -> Batch:
        return {name: rollout.latest(name, envs) for name in self._inputs}

    def decide(self, batch: Batch) -> ActorOutput:
        """An update reuses the rollout's estimates. With an encoder, the decision's `estimates` are its latents."""
        images, memory = [batch[name] for name in self._images], (batch.get("actor_state"), batch.get("episode_start"))
        if self.encoder is None:
            return self.actor(batch["observation"], images, *memory, batch.get("estimate"))
        latents = self.encoder(batch["estimator_target"])
        blend = latents.lerp(batch["latent_estimate"], self.handover)
        return self.actor(batch["observation"], images, *memory, blend)._replace(estimates=latents)

    def value(self, batch: Batch) -> tuple[Tensor, Tensor, Tensor | None]:
        images = [batch[name] for name in self._images if self.critic.trunk.encoders]
        return self.critic(batch[self._valued], images, batch.get("critic_state"), batch.get("episode_start"))

    def acting_policy(self, batch: Batch) -> Distribution:
        """The one that drew the batch's actions."""
        return self._distribution(*(batch[name] for name in self._parameter_fields))

    def update_normalisers(self, rollout: Rollout, total: Callable[[Tensor], Tensor]) -> None:
        """Updates the observation normalisers, from as few of the rollout's steps as give enough samples."""
        stride = max(rollout.steps * rollout.num_envs // NORMALISER_SAMPLES, 1)
        valid = rollout["valid"]
        for network, name in (
            (self.actor, "observation"),
            (self.critic, self._valued),
            (self.encoder, "estimator_target"),
            (self.curiosity, "observation"),
        ):
            if network is None:
                continue
            steps = slice(min(stride, rollout.steps) - 1, None, stride)
            network.normaliser.update(rollout[name][steps], valid[steps], total)
            if not isinstance(network, Encoder) and network.trunk.encoders:  # one step's images have pixels enough
                images = [rollout[image][:, :: rollout.steps] for image in self._images]
                network.trunk.update_normalisers(images, valid[:, :: rollout.steps], total)


@fused
def _draw(policy: Distribution, noise: Tensor, log_spread: Tensor) -> dict[str, Tensor]:
    action = policy.sample(noise)
    return {"action": action, "log_prob": policy.log_prob(action), "spread": log_spread.clamp(*LOG_SPREAD_RANGE).exp()}
