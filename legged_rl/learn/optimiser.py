"""Gradient steps whose rate adapts, and of which bad ones are skipped, without waiting for the device."""

import math
from collections.abc import Iterable
from typing import Any

import torch
from torch import Tensor, nn

from legged_rl.config import AlgoConfig
from legged_rl.learn.muon import Muon
from legged_rl.ranks import ALONE, Ranks

RATE_FACTOR = 1.2  # for each minibatch whose KL is out of the band
KL_BAND = 1.5  # the band is from the target divided by this, to the target times this


class Optimiser:
    """Muon moves the `hidden` layers' weights, and Adam all else.

    Only the policy's rate follows the KL. The critic and the estimator would learn too slowly at that rate.
    """

    def __init__(
        self,
        policy: Iterable[nn.Parameter],
        others: Iterable[nn.Parameter],
        hidden: Iterable[Tensor],
        config: AlgoConfig,
        ranks: Ranks = ALONE,
    ) -> None:
        self._groups, self._config, self._ranks = [list(policy), list(others)], config, ranks
        self.rate = self._groups[0][0].new_tensor(config.learning_rate)
        rates: list[Tensor | float] = [self.rate, config.regression_rate]
        self._rates: dict[Tensor, Tensor | float] = {
            weight: rate for group, rate in zip(self._groups, rates, strict=True) for weight in group
        }
        matrices = {weight: self._rates[weight] for weight in hidden}
        self._muon = Muon(matrices, getattr(torch, config.precision))
        rest = [[weight for weight in group if weight not in matrices] for group in self._groups]
        groups = [{"params": group, "lr": rate} for group, rate in zip(rest, rates, strict=True)]
        self._adam = torch.optim.Adam(groups, fused=True)

    def step(self, loss: Tensor, kl: Tensor, target_kl: float) -> Tensor:
        """Returns 1 if the loss or a gradient was not finite on any rank, in which case nothing has changed; else 0."""
        for weight in self._rates:
            weight.grad = None
        loss.backward()
        loss, kl = loss.detach().clone(), kl.clone()
        self._ranks.average([loss, kl, *(weight.grad for weight in self._rates if weight.grad is not None)])
        norms = [nn.utils.clip_grad_norm_(group, self._config.max_grad_norm, foreach=True) for group in self._groups]
        skipped = ~torch.stack([loss, *norms]).isfinite().all()
        # An update's first minibatch has no KL yet, which says nothing about the rate.
        direction = ((kl < target_kl / KL_BAND) & (kl > 1e-6)).float() - (kl > target_kl * KL_BAND).float()
        adapted = (self.rate * (direction * math.log(RATE_FACTOR)).exp()).clamp(*self._config.learning_rate_range)
        self.rate.copy_(torch.where(skipped, self.rate, adapted))
        self._adam.found_inf = skipped.float()  # type: ignore[attr-defined]  # fused Adam then leaves its state alone
        self._adam.step()
        self._muon.step(skipped)
        return skipped.float()

    def state_dict(self) -> dict[str, Any]:
        return {"rate": self.rate, "moments": self._adam.state_dict()["state"], "momenta": self._muon.momenta}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self._adam.load_state_dict(self._adam.state_dict() | {"state": state["moments"]})
        self.rate.copy_(state["rate"])
        self._adam.param_groups[0]["lr"] = self.rate  # loading replaced it with a copy
        for momentum, saved in zip(self._muon.momenta, state["momenta"], strict=True):
            momentum.copy_(saved)
