"""The critic, which predicts a state's value and its own error."""

import math
from collections.abc import Sequence

import torch
from torch import Tensor, nn

from legged_rl.compiler import fused
from legged_rl.models.mlp import MLP
from legged_rl.models.trunk import Trunk, TrunkPlan
from legged_rl.rollout import Normaliser
from legged_rl.rollout.normaliser import standardised

_standardised = fused(standardised)


class Critic(nn.Module):
    """The value function. With `normalise_values`, its outputs are in the units of `value_normaliser`."""

    def __init__(
        self,
        shape: tuple[int, ...],
        layers: Sequence[int],
        trunk: TrunkPlan,
        normalise_values: bool = False,
        precision: torch.dtype = torch.float32,
    ) -> None:
        super().__init__()
        self.normaliser = Normaliser(shape[-1])
        self.value_normaliser = Normaliser(1, limit=math.inf) if normalise_values else None
        self.trunk = Trunk(math.prod(shape), trunk)
        self.state_size = self.trunk.state_size
        # An advantage is a small difference of two values, which three digits of each would lose.
        self.value = MLP(self.trunk.size, layers, 2, precision, output_precision=torch.float32)

    def forward(
        self, values: Tensor, images: Sequence[Tensor] = (), state: Tensor | None = None, starts: Tensor | None = None
    ) -> tuple[Tensor, Tensor, Tensor | None]:
        """Returns the value, the logarithm of its predicted absolute error (the spread), and the recurrent state."""
        features, state = self.trunk(
            _standardised(values, **self.normaliser.settings()).flatten(1), images, state, starts
        )
        value, log_spread = self.value(features).unbind(-1)
        return value, log_spread, state
