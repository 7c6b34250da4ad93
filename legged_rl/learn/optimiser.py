"""The optimiser. It adapts the learning rate to the KL and skips non-finite steps, without a host sync."""

from collections.abc import Collection, Mapping
from functools import partial
from typing import Any

import torch
from torch import Tensor

from legged_rl.compiler import fused, map_tensors
from legged_rl.compiler.replay import in_parallel
from legged_rl.learn.muon import Muon
from legged_rl.settings.schema import AlgoConfig

RATE_FACTOR = 1.2  # for each minibatch whose KL is out of the band
KL_BAND = 1.5  # the band is from the target divided by this, to the target times this
ADAM_DECAYS, ADAM_FLOOR = (0.9, 0.999), 1e-8


class Optimiser:
    """Muon moves the `hidden` layers' weights, and Adam all else. A gradient is one vector, in the order of `weights`.

    Only the policy's rate follows the KL. The critic and the estimator would learn too slowly at that rate.
    """

    def __init__(
        self, policy: Mapping[str, Tensor], others: Mapping[str, Tensor], hidden: Collection[str], config: AlgoConfig
    ) -> None:
        # In this order each group lies together, and so do Adam's weights.
        names = [*sorted(policy, key=lambda name: name not in hidden), *sorted(others, key=hidden.__contains__)]
        self.weights = {name: {**policy, **others}[name] for name in names}
        self._values = {name: weight.detach() for name, weight in self.weights.items()}
        self._config, self._policy = config, set(policy)
        self._group_sizes = [sum(weight.numel() for weight in group.values()) for group in (policy, others)]
        self._muon = Muon({name: self._values[name] for name in hidden}, getattr(torch, config.precision))
        self._rest = {name: value for name, value in self._values.items() if name not in hidden}
        first = sum(policy[name].numel() for name in hidden if name in policy)
        self._adams = slice(first, first + sum(value.numel() for value in self._rest.values()))
        like = self._values[names[0]]
        self.rate, self._steps = like.new_tensor(config.learning_rate), like.new_zeros(())
        self._moments = like.new_zeros(2, self._adams.stop - first)
        # These keep their addresses, so a replay need not cut them into pieces again.
        self._gradient, self._adam_step = like.new_zeros(sum(self._group_sizes)), torch.zeros_like(self._moments[0])
        self._step_rates = like.new_zeros(6)

    def step(self, gradient: Tensor, losses: Tensor, kl: Tensor, target_kl: Tensor, regression_rate: Tensor) -> Tensor:
        """Returns 1 if a loss or the gradient was not finite, in which case nothing has changed; else 0."""
        groups = gradient.split(self._group_sizes)
        norms = torch.stack([torch.linalg.vector_norm(group) for group in groups])
        rows = [tensor[None] for tensor in (losses, norms, kl, self.rate, target_kl, regression_rate)]
        pace = _step_rates(rows, self._config.max_grad_norm, *self._config.learning_rate_range)
        *shrinking, rate, taken, of_policy, of_others = self._step_rates.copy_(pace[0])
        self.rate.copy_(rate)
        for group, share, shrunk in zip(groups, shrinking, self._gradient.split(self._group_sizes), strict=True):
            torch.mul(group, share, out=shrunk)
        gradient = self._gradient.nan_to_num_(0, 0, 0)
        rates = {name: of_policy if name in self._policy else of_others for name in self.weights}
        jobs = self._muon.jobs(_in_pieces(gradient, self._values), rates, taken)
        jobs.append(partial(self._adam, gradient[self._adams], of_policy, of_others, taken))
        in_parallel(jobs)
        return 1 - taken

    def _adam(self, gradient: Tensor, of_policy: Tensor, of_others: Tensor, taken: Tensor) -> None:
        """torch's own imports its compiler, which takes seconds, and cannot skip a step on every device."""
        (mean, square), (first, second) = self._moments, ADAM_DECAYS
        steps = self._steps.add_(taken).clamp(min=1)
        mean.lerp_(gradient, (1 - first) * taken)
        square.lerp_(gradient.square(), (1 - second) * taken)
        spread = (square / (1 - second**steps)).sqrt_().add_(ADAM_FLOOR)
        step = torch.div(mean / (first**steps - 1), spread, out=self._adam_step)
        split = self._group_sizes[0] - self._adams.start
        step[:split] *= of_policy
        step[split:] *= of_others
        torch._foreach_add_(list(self._rest.values()), list(_in_pieces(step, self._rest).values()))

    def state_dict(self) -> dict[str, Any]:
        return map_tensors(Tensor.clone, self._state())

    def load_state_dict(self, state: dict[str, Any]) -> None:
        map_tensors(lambda tensor, saved: tensor.copy_(saved.view_as(tensor)), self._state(), state)

    def _state(self) -> dict[str, Any]:
        """The optimiser's state, as views."""
        means, squares = (_in_pieces(moment, self._rest) for moment in self._moments)
        return {
            "rate": self.rate,
            "steps": self._steps,
            "means": means,
            "squares": squares,
            "momenta": self._muon.momenta,
        }


@fused
def _step_rates(rows: list[Tensor], max_norm: float, lowest: float, highest: float) -> Tensor:
    """The share of each group's gradient that clipping leaves, the policy's next rate, whether the step is taken, and
    each group's rate for it.
    """
    losses, norms, kl, rate, target_kl, regression_rate = rows
    good = torch.cat([losses, norms], 1).isfinite().all(1)
    shrinking = (max_norm / (norms + 1e-6)).clamp(max=1)
    # An update's first minibatch has no KL yet, which says nothing about the rate.
    factor = torch.where((kl < target_kl / KL_BAND) & (kl > 1e-6), RATE_FACTOR, 1.0)
    factor = factor.masked_fill(kl > target_kl * KL_BAND, 1 / RATE_FACTOR)
    rate, taken = torch.where(good, (rate * factor).clamp(lowest, highest), rate), good.float()
    return torch.stack([*shrinking.unbind(1), rate, taken, rate * taken, regression_rate * taken], 1)


def _in_pieces(vector: Tensor, weights: Mapping[str, Tensor]) -> dict[str, Tensor]:
    pieces = vector.split([weight.numel() for weight in weights.values()])
    return {name: piece.view_as(weight) for (name, weight), piece in zip(weights.items(), pieces, strict=True)}
