"""PPO's losses, and their sum with the added ones."""

import torch
from torch import Tensor

from legged_rl.compiler import fused
from legged_rl.learn.added_losses import AddedLoss
from legged_rl.learn.agent import Agent
from legged_rl.models import Distribution
from legged_rl.rollout import Batch, masked_mean
from legged_rl.settings.schema import AlgoConfig

MIN_ERROR = 0.005  # added to the critic's error, so that its predicted error cannot learn to be 0
SPREAD_WEIGHT = 0.01  # of the predicted error's loss, beside the value loss, whose layers it shares
PPO_FIELDS = ("action", "log_prob", "advantage", "value", "value_target", "weight", "valid")


class Losses:
    def __init__(self, agent: Agent, config: AlgoConfig) -> None:
        self._agent, self._config = agent, config
        self._added = [loss for loss in agent.added_losses.values() if isinstance(loss, AddedLoss)]
        self.names = ["loss/surrogate", "loss/value", "loss/spread", "kl", "entropy"]
        self.names += [name for loss in self._added for name in loss.names]

    def weights(self, entropy_weight: float, imitate: bool) -> list[float]:
        """The weight of each of `names`. While a student imitates, PPO trains only its critic."""
        ppo = [0.0, 1.0, SPREAD_WEIGHT, 0.0, 0.0] if imitate else [1.0, 1.0, SPREAD_WEIGHT, 0.0, -entropy_weight]
        return ppo + [loss.weight(imitate) for loss in self._added for _ in loss.names]

    def __call__(self, batch: Batch) -> Tensor:
        """The mean of each of `names` over the batch's valid samples."""
        agent, valid = self._agent, batch["valid"]
        output = agent.decide(batch)
        value, log_spread, _ = agent.value(batch)
        policy, stored = output.policy.for_each_sample(), {name: batch[name] for name in PPO_FIELDS}
        ppo = _ppo(policy, agent.acting_policy(batch), value, log_spread, stored, self._config.clip)
        added = [values for loss in self._added for values in loss(agent, batch, output)]
        means = [masked_mean(values, valid[: len(values)])[None] for values in added]
        return torch.cat([ppo.sum(0) / valid.sum().clamp(min=1), *means])


@fused
def _ppo(
    policy: Distribution, acting: Distribution, value: Tensor, log_spread: Tensor, batch: Batch, clip: float
) -> Tensor:
    """Returns [sample, 5]: the surrogate, value and spread losses, the KL and the entropy. Invalid samples get 0."""
    ratio, advantage = (policy.log_prob(batch["action"]) - batch["log_prob"]).exp(), batch["advantage"]
    surrogate = -torch.minimum(ratio * advantage, ratio.clamp(1 - clip, 1 + clip) * advantage)
    target, clipped = batch["value_target"], batch["value"] + (value - batch["value"]).clamp(-clip, clip)
    value_loss = batch["weight"] * torch.maximum((value - target).square(), (clipped - target).square())
    # A Laplace likelihood, which is best where the predicted spread equals the critic's mean absolute error.
    spread_loss = ((target - batch["value"]).abs() + MIN_ERROR) * (-log_spread).exp() + log_spread
    losses = [surrogate, value_loss, spread_loss, acting.kl(policy).detach(), policy.entropy()]  # type: ignore[arg-type]
    return torch.stack(losses, 1).where(batch["valid"][:, None], 0)
