"""PPO with a privileged critic, and an estimator that is trained in the same steps."""

import math

import torch
from torch import Tensor, nn

from legged_rl.config import AlgoConfig, ModelConfig
from legged_rl.errors import UserError
from legged_rl.learn.optimiser import Optimiser
from legged_rl.learn.protocol import Env
from legged_rl.models import Actor, Critic, Gaussian
from legged_rl.rollout import Batch, Field, Rollout, flat_batches, gae, masked_mean, normalise

BATCH_FIELDS = (
    *("observation", "privileged", "estimator_target", "bin"),
    *("action", "log_prob", "action_mean", "action_std", "value", "estimate"),
)


class PPO(nn.Module):
    """Its `state_dict` holds the weights and normalisers; the optimiser has its own."""

    def __init__(self, env: Env, model: ModelConfig, config: AlgoConfig) -> None:
        super().__init__()
        if model.actor_history > model.history:
            raise UserError(
                f"model.actor_history ({model.actor_history}) must not exceed model.history ({model.history})"
            )
        self.config = config
        frame, estimate, action = env.schema["observation"].shape, env.schema["estimator_target"].shape, env.action_size
        self.actor = Actor(
            observation_size=frame[0],
            action_size=action,
            estimate_size=estimate[0],
            history=model.history,
            policy_history=model.actor_history,
            policy_layers=model.actor,
            estimator_layers=model.estimator,
            initial_std=model.initial_std,
            mirror=env.mirror if config.symmetry else None,
        )
        self.critic = Critic(env.schema["privileged"].shape[0], model.critic)
        self.to(env.device)
        regressors = [*self.critic.parameters(), *self.actor.estimator.parameters()]
        self.optimiser = Optimiser([*self.actor.policy.parameters(), self.actor.log_std], regressors, config)
        self.schema = env.schema | {
            "observation": Field(frame, observed=True, history=model.history),
            "action": Field((action,)),
            "action_mean": Field((action,)),
            "action_std": Field((action,)),
            "log_prob": Field(),
            "value": Field(),
            "estimate": Field((self.actor.sides, *estimate)),
        }

    def load_weights(self, weights: dict[str, Tensor]) -> None:
        """Weights and normalisers, which must have this model's shapes."""
        own = self.state_dict()
        for name in sorted(own.keys() | weights.keys()):
            saved, needed = (tuple(side[name].shape) if name in side else "absent" for side in (weights, own))
            if saved != needed:
                raise UserError(
                    f"the checkpoint does not fit this task and model: {name} is {saved} there, {needed} here"
                )
        self.load_state_dict(weights)

    @torch.no_grad()
    def act(self, rollout: Rollout) -> Tensor:
        """Draws the next action, and writes the learner's share of the slot."""
        policy, estimate = self.actor(rollout.latest("observation"))
        action = policy.sample()
        rollout.slot().write(
            action=action,
            action_mean=policy.mean,
            action_std=policy.std.expand_as(action),
            log_prob=policy.log_prob(action),
            value=self.critic(rollout.latest("privileged")),
            estimate=estimate,
        )
        return action

    def update(self, rollout: Rollout, progress: float) -> dict[str, Tensor]:
        config = self.config
        targets = self.targets(rollout)
        entropy_weight, target_kl = (a + (b - a) * progress for a, b in (config.entropy_weight, config.target_kl))
        reports, skipped = [], []
        for _ in range(config.epochs):
            for batch in flat_batches(rollout, config.minibatches, BATCH_FIELDS, **targets):
                loss, report = self.loss(batch, entropy_weight)
                skipped.append(self.optimiser.step(loss, report["kl"], target_kl))
                reports.append(report)
        # Only now, or the stored log-probabilities would belong to other inputs than the update's.
        self.actor.normaliser.update(rollout["observation"], rollout["valid"])
        self.critic.normaliser.update(rollout["privileged"], rollout["valid"])
        return {name: torch.stack([report[name] for report in reports]).mean() for name in reports[0]} | {
            "skipped_updates": torch.stack(skipped).sum().long(),
            "learning_rate": self.optimiser.rate.clone(),
            "action_std": rollout["action_std"][0, 0].mean(),
        }

    @torch.no_grad()
    def targets(self, rollout: Rollout) -> dict[str, Tensor]:
        config = self.config
        last_value = self.critic(rollout.latest("privileged"))
        # The jump in value at a push or a new command would drown the effect of the actions just before it.
        advantage, value_target = gae(
            rollout, last_value, config.gamma, config.lam, config.reward_scale, skip=rollout["disturbed"]
        )
        return {"advantage": normalise(advantage, rollout["valid"]), "value_target": value_target}

    def loss(self, batch: Batch, entropy_weight: float) -> tuple[Tensor, dict[str, Tensor]]:
        """The loss over the batch's valid samples, and its parts."""
        config, clip = self.config, self.config.clip
        policy = self.actor.distribution(batch["observation"], batch["estimate"])
        ratio = (policy.log_prob(batch["action"]) - batch["log_prob"]).exp()
        surrogate = -torch.minimum(ratio * batch["advantage"], ratio.clamp(1 - clip, 1 + clip) * batch["advantage"])

        value, target = self.critic(batch["privileged"]), batch["value_target"]
        clipped = batch["value"] + (value - batch["value"]).clamp(-clip, clip)
        value_loss = torch.maximum((value - target).square(), (clipped - target).square())

        with torch.no_grad():
            kl = Gaussian(batch["action_mean"], batch["action_std"]).kl(policy)
        parts = {"loss/surrogate": surrogate, "loss/value": value_loss, "kl": kl}
        means = {name: masked_mean(part, batch["valid"]) for name, part in parts.items()}
        # Regression gains little from seeing a sample again, so the estimator takes one epoch's worth in all.
        part = slice(math.ceil(len(value) / config.epochs))
        misses = self.actor.estimate(batch["observation"][part]) - batch["estimator_target"][part]
        means["loss/estimator"] = masked_mean(misses.square().mean(-1), batch["valid"][part])
        # The three networks share no weights, so under Adam their losses need no weighting.
        loss = (
            means["loss/surrogate"] - entropy_weight * policy.entropy() + means["loss/value"] + means["loss/estimator"]
        )
        return loss, {name: mean.detach() for name, mean in means.items()}
