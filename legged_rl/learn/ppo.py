"""PPO with a privileged critic, and an estimator that is trained in the same steps."""

import math

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import huber_loss

from legged_rl.config import AlgoConfig, ModelConfig
from legged_rl.errors import UserError
from legged_rl.learn.optimiser import Optimiser
from legged_rl.learn.protocol import Env
from legged_rl.models import Actor, Critic, Gaussian
from legged_rl.ranks import ALONE, Ranks
from legged_rl.rollout import Batch, Field, Rollout, flat_batches, gae, masked_mean, normalise

LOG_SPREAD_RANGE = (-6.0, 4.0)
MIN_MISS = 0.005  # added to the critic's misses, so that no spread can learn to be 0
SPREAD_WEIGHT = 0.01  # of its loss beside the value's, whose layers it shares
ESTIMATOR_KNEE = 0.5  # a miss counts as its square below this, and in proportion above
BATCH_FIELDS = (
    *("observation", "privileged", "estimator_target", "bin"),
    *("action", "log_prob", "action_mean", "action_std", "value", "estimate"),
)


def scheduled(values: list[float], progress: float) -> float:
    """On straight lines through `values`, which are spread evenly from a progress of 0 to 1."""
    return float(np.interp(progress, np.linspace(0, 1, len(values)), values))


class PPO(nn.Module):
    """Its `state_dict` holds the weights and normalisers; the optimiser has its own."""

    def __init__(self, env: Env, model: ModelConfig, config: AlgoConfig, ranks: Ranks = ALONE) -> None:
        super().__init__()
        if model.actor_history > model.history:
            raise UserError(
                f"model.actor_history ({model.actor_history}) must not exceed model.history ({model.history})"
            )
        self.config, self._ranks = config, ranks
        frame, estimate, action = env.schema["observation"].shape, env.schema["estimator_target"].shape, env.action_size
        precision = getattr(torch, config.precision)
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
            precision=precision,
        )
        self.critic = Critic(env.schema["privileged"].shape[0], model.critic, precision)
        self.load_state_dict(ranks.share(self.state_dict))
        self.to(env.device)
        regressors = [*self.critic.parameters(), *self.actor.estimator.parameters()]
        networks = (self.actor.policy, self.critic.value, self.actor.estimator)
        hidden = [weight for network in networks for weight in network.hidden_weights()]
        self.optimiser = Optimiser(
            [*self.actor.policy.parameters(), self.actor.log_std], regressors, hidden, config, ranks
        )
        self.schema = env.schema | {
            "observation": Field(frame, observed=True, history=model.history),
            "action": Field((action,)),
            "action_mean": Field((action,)),
            "action_std": Field((action,)),
            "log_prob": Field(),
            "value": Field(),
            "spread": Field(),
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
        value, log_spread = self.critic(rollout.latest("privileged"))
        rollout.slot().write(
            action=action,
            action_mean=policy.mean,
            action_std=policy.std.expand_as(action),
            log_prob=policy.log_prob(action),
            value=value,
            spread=log_spread.clamp(*LOG_SPREAD_RANGE).exp(),
            estimate=estimate,
        )
        return action

    def update(self, rollout: Rollout, progress: float) -> dict[str, Tensor]:
        config = self.config
        schedules = (config.entropy_weight, config.target_kl, config.calm_emphasis)
        entropy_weight, target_kl, calm_emphasis = (scheduled(values, progress) for values in schedules)
        targets = self.targets(rollout, calm_emphasis)
        reports, skipped = [], []
        for _ in range(config.epochs):
            for batch in flat_batches(rollout, config.minibatches, BATCH_FIELDS, **targets):
                loss, report = self.loss(batch, entropy_weight)
                skipped.append(self.optimiser.step(loss, report["kl"], target_kl))
                reports.append(report)
        # Only now, or the stored log-probabilities would belong to other inputs than the update's.
        self.actor.normaliser.update(rollout["observation"], rollout["valid"], self._ranks.total)
        self.critic.normaliser.update(rollout["privileged"], rollout["valid"], self._ranks.total)
        means = {name: torch.stack([report[name] for report in reports]).mean() for name in reports[0]}
        self._ranks.average(list(means.values()))
        return means | {
            "skipped_updates": torch.stack(skipped).sum().long(),
            "learning_rate": self.optimiser.rate.clone(),
            "action_std": rollout["action_std"][0, 0].mean(),
        }

    @torch.no_grad()
    def targets(self, rollout: Rollout, calm_emphasis: float = 0.0) -> dict[str, Tensor]:
        config = self.config
        last_value, _ = self.critic(rollout.latest("privileged"))
        # The jump in value at a push or a new command would drown the effect of the actions just before it.
        advantage, value_target = gae(
            rollout, last_value, config.gamma, config.lam, config.reward_scale, skip=rollout["disturbed"]
        )
        # Where a fall is near, advantages are many times larger. Unweighted, their noise drowns the finer points.
        weight = rollout["spread"] ** -calm_emphasis
        advantage = normalise(advantage * weight, rollout["valid"], self._ranks.total)
        return {"advantage": advantage, "value_target": value_target, "weight": weight}

    def loss(self, batch: Batch, entropy_weight: float) -> tuple[Tensor, dict[str, Tensor]]:
        """The loss over the batch's valid samples, and its parts."""
        config, clip = self.config, self.config.clip
        policy = self.actor.distribution(batch["observation"], batch["estimate"])
        ratio = (policy.log_prob(batch["action"]) - batch["log_prob"]).exp()
        surrogate = -torch.minimum(ratio * batch["advantage"], ratio.clamp(1 - clip, 1 + clip) * batch["advantage"])

        (value, log_spread), target = self.critic(batch["privileged"]), batch["value_target"]
        clipped = batch["value"] + (value - batch["value"]).clamp(-clip, clip)
        weight = batch["weight"] / masked_mean(batch["weight"], batch["valid"]).clamp(min=1e-12)
        value_loss = weight * torch.maximum((value - target).square(), (clipped - target).square())
        # A Laplace likelihood, which is best where the spread is the mean miss.
        spread_loss = ((target - batch["value"]).abs() + MIN_MISS) * (-log_spread).exp() + log_spread

        with torch.no_grad():
            kl = Gaussian(batch["action_mean"], batch["action_std"]).kl(policy)
        parts = {"loss/surrogate": surrogate, "loss/value": value_loss, "loss/spread": spread_loss, "kl": kl}
        means = {name: masked_mean(part, batch["valid"]) for name, part in parts.items()}
        # Regression gains little from seeing a sample again, so the estimator takes one epoch's worth in all.
        part = slice(math.ceil(len(value) / config.epochs))
        estimate, truth = self.actor.estimate(batch["observation"][part]), batch["estimator_target"][part]
        # Squares alone would attend only to the moments after a push, which no estimator can get right.
        misses = 2 * huber_loss(estimate, truth, reduction="none", delta=ESTIMATOR_KNEE)
        means["loss/estimator"] = masked_mean(misses.mean(-1), batch["valid"][part])
        # The three networks share no weights, and the optimiser normalises each step, so they need no weighting.
        policy_loss = means["loss/surrogate"] - entropy_weight * policy.entropy()
        loss = policy_loss + means["loss/value"] + SPREAD_WEIGHT * means["loss/spread"] + means["loss/estimator"]
        return loss, {name: mean.detach() for name, mean in means.items()}
