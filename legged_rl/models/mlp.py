"""The multi-layer perceptron."""

from collections.abc import Sequence
from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn.functional import linear

from legged_rl.compiler import perceptron

ACTIVATION = nn.Hardswish  # as in the compiled layers


class MLP(nn.Sequential):
    """Computes in `precision`, and the last layer in `output_precision`. Weights and results are always float32."""

    def __init__(
        self,
        inputs: int,
        hidden: Sequence[int],
        outputs: int,
        precision: torch.dtype = torch.float32,
        output_precision: torch.dtype | None = None,
        output_gain: float = 1.0,
    ) -> None:
        sizes = [inputs, *hidden]
        output = nn.Linear(sizes[-1], outputs)
        with torch.no_grad():
            output.weight *= output_gain
            output.bias.zero_()
        super().__init__(*(part for pair in pairwise(sizes) for part in (nn.Linear(*pair), ACTIVATION())), output)
        self._precisions = [precision] * len(hidden) + [output_precision or precision]

    def hidden_weights(self) -> list[Tensor]:
        return [layer.weight for layer in self if isinstance(layer, nn.Linear)][:-1]

    def forward(self, values: Tensor) -> Tensor:
        if values.is_cpu and values.numel() and set(self._precisions) == {torch.float32} and not torch.jit.is_tracing():
            return perceptron(values.flatten(0, -2), list(self.parameters())).unflatten(0, values.shape[:-1])
        precisions = iter(self._precisions)
        for layer in self:
            if isinstance(layer, nn.Linear):
                dtype = next(precisions)
                values = linear(values.to(dtype), layer.weight.to(dtype), layer.bias.to(dtype))
            else:
                values = layer(values)
        return values.float()
