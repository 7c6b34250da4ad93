"""The intrinsic curiosity module of Pathak et al. (2017)."""

from collections.abc import Callable

import torch
from torch import Tensor, nn
from torch.nn.functional import cross_entropy

from legged_rl.learn.protocol import EnvSpec
from legged_rl.models import MLP, Trunk, TrunkPlan
from legged_rl.rollout import Batch, Normaliser, Rollout, flat_batches
from legged_rl.settings.schema import CuriosityConfig

BATCH_SIZE = 4096  # bounds the memory that images take


class Curiosity(nn.Module):
    """The inverse model shapes the features, so that they hold what actions change. The forward model predicts them."""

    def __init__(self, env: EnvSpec, config: CuriosityConfig, trunk: TrunkPlan) -> None:
        super().__init__()
        size, features = env.schema["observation"].shape[0], config.features
        self._seen, self._choices = ("observation", *env.images), env.action_size if env.discrete else None
        self.fields = (*self._seen, *(f"next_{name}" for name in self._seen), "action")
        self.normaliser = Normaliser(size)
        self.trunk = Trunk(size, trunk)
        self.features = MLP(self.trunk.size, config.layers, features)
        self.inverse_model = MLP(2 * features, config.layers, env.action_size)
        self.forward_model = MLP(features + env.action_size, config.layers, features)

    def losses(self, batch: Batch) -> dict[str, Tensor]:
        """Returns the forward and the inverse model's loss for each sample."""
        before, after, action = self._encode(batch, ""), self._encode(batch, "next_"), batch["action"]
        guess = self.inverse_model(torch.cat([before, after - before], 1))
        if self._choices:
            inverse = cross_entropy(guess, action, reduction="none")
            action = torch.zeros_like(guess).scatter_(1, action[:, None], 1)
        else:
            inverse = (guess - action).square().mean(1)
        change = self.forward_model(torch.cat([before.detach(), action], 1))
        return {"loss/forward": (change - (after - before).detach()).square().mean(1), "loss/inverse": inverse}

    @torch.no_grad()
    def reward(self, rollout: Rollout, weight: Tensor | float, total: Callable[[Tensor], Tensor]) -> None:
        """Fills `intrinsic_reward` with the forward model's errors, scaled to a mean of `weight`."""
        rewards, valid = rollout["intrinsic_reward"], rollout["valid"]
        for batch in flat_batches(rollout, fields=self.fields, size=BATCH_SIZE):
            rewards.view(-1).index_copy_(0, batch["index"], self.losses(batch)["loss/forward"])
        rewards.masked_fill_(~valid, 0)
        rewards *= weight * total(valid.sum()) / total(rewards.sum()).clamp(min=1e-12)

    def _encode(self, batch: Batch, prefix: str) -> Tensor:
        history, *images = (batch[prefix + name] for name in self._seen)
        return self.features(self.trunk(self.normaliser(history[:, -1]), images)[0])
