"""PPO's losses. The estimator, latent adaptation, imitation and curiosity each add their own."""

import math

import torch
from torch import Tensor

from legged_rl.compiler import fused
from legged_rl.config import AlgoConfig
from legged_rl.learn.agent import Agent
from legged_rl.models import Distribution
from legged_rl.rollout import Batch, masked_mean

MIN_MISS = 0.005  # added to the critic's misses, so that no spread can learn to be 0
SPREAD_WEIGHT = 0.01  # of its loss beside the value's, whose layers it shares
ESTIMATOR_SHARE = 0.5  # of a rollout's samples, over all epochs. It learns no better from more
ESTIMATOR_KNEE = 0.5  # a miss counts as its square below this, and in proportion above
OVERSHOOT_FROM, OVERSHOOT_WEIGHT = 1.5, 0.1  # for the mean of an action that is clipped at 1
PPO_FIELDS = ("action", "log_prob", "advantage", "value", "value_target", "weight", "valid")


class Losses:
    def __init__(self, agent: Agent, config: AlgoConfig) -> None:
        self._agent, self._config = agent, config
        self.names = ["loss/surrogate", "loss/value", "loss/spread", "kl", "entropy"]
        self.names += ["loss/overshoot"] * (agent.clipped is not None) + ["loss/imitation"] * bool(agent.teacher)
        self.names += ["loss/forward", "loss/inverse"] * bool(agent.curiosity)
        self.names += ["loss/estimator"] * bool(agent.actor.estimator)

    def weights(self, entropy_weight: float, imitate: bool) -> list[float]:
        """The networks share no weights, and the optimiser normalises each step, so most losses need no weighting."""
        special = {"loss/spread": SPREAD_WEIGHT, "kl": 0.0, "loss/imitation": float(imitate)}
        special |= {"loss/surrogate": float(not imitate), "entropy": 0.0 if imitate else -entropy_weight}
        return [special.get(name, 1.0) for name in self.names]

    def __call__(self, batch: Batch) -> Tensor:
        """The mean of each of `names` over the batch's valid samples."""
        agent, valid = self._agent, batch["valid"]
        policy, estimates, _ = agent.decide(batch)
        value, log_spread, _ = agent.value(batch)
        stored = {name: batch[name] for name in PPO_FIELDS}
        own = _ppo(policy.for_each_sample(), agent.acting_policy(batch), value, log_spread, stored, self._config.clip)
        added = []
        if agent.clipped is not None:  # far beyond a bound, every draw is clipped alike, and exploration ends
            overshoot = (policy.mode.abs() - OVERSHOOT_FROM).clamp(min=0) * agent.clipped
            added.append(OVERSHOOT_WEIGHT * overshoot.square().sum(1))
        if agent.teacher:
            added.append(agent.teacher.loss(batch, policy))
        if agent.curiosity:
            added += agent.curiosity.losses(batch).values()
        means = [own.sum(0) / valid.sum().clamp(min=1), *(masked_mean(loss, valid)[None] for loss in added)]
        if estimates is not None:
            part = slice(math.ceil(len(valid) * ESTIMATOR_SHARE / self._config.epochs))
            truth = estimates[:, 0].detach() if agent.encoder else batch["estimator_target"]
            misses = _estimator_loss(agent.actor.estimate(batch["observation"][part]), truth[part])
            means.append(masked_mean(misses, valid[part])[None])
        return torch.cat(means)


@fused
def _ppo(
    policy: Distribution, acting: Distribution, value: Tensor, log_spread: Tensor, batch: Batch, clip: float
) -> Tensor:
    """[sample, 5]: the first five of the losses, or zeros for an invalid sample."""
    ratio, advantage = (policy.log_prob(batch["action"]) - batch["log_prob"]).exp(), batch["advantage"]
    surrogate = -torch.minimum(ratio * advantage, ratio.clamp(1 - clip, 1 + clip) * advantage)
    target, clipped = batch["value_target"], batch["value"] + (value - batch["value"]).clamp(-clip, clip)
    value_loss = batch["weight"] * torch.maximum((value - target).square(), (clipped - target).square())
    # A Laplace likelihood, which is best where the spread is the mean miss.
    spread_loss = ((target - batch["value"]).abs() + MIN_MISS) * (-log_spread).exp() + log_spread
    losses = [surrogate, value_loss, spread_loss, acting.kl(policy).detach(), policy.entropy()]  # type: ignore[arg-type]
    return torch.stack(losses, 1).where(batch["valid"][:, None], 0)


@fused
def _estimator_loss(estimate: Tensor, truth: Tensor) -> Tensor:
    """Huber's. Squares alone would attend only to the moments after a push, which no estimator can get right."""
    miss = (estimate - truth).abs()
    return torch.where(miss < ESTIMATOR_KNEE, miss.square(), ESTIMATOR_KNEE * (2 * miss - ESTIMATOR_KNEE)).mean(-1)
