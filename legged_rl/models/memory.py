"""Recurrent layers, whose state is passed in and out."""

from collections.abc import Sequence
from itertools import pairwise

import torch
from torch import Tensor, nn

CELLS = {"gru": (nn.GRU, 1), "lstm": (nn.LSTM, 2)}  # and how many vectors make a layer's state


class Memory(nn.Module):
    """Always in float32, since a state's rounding errors would add up."""

    def __init__(self, inputs: int, cell: str, layers: Sequence[int]) -> None:
        super().__init__()
        kind, vectors = CELLS[cell]
        self.layers = nn.ModuleList(kind(*sizes, batch_first=True) for sizes in pairwise([inputs, *layers]))
        self._widths = [vectors * width for width in layers]
        self.size, self.state_size = layers[-1], sum(self._widths)

    def forward(self, values: Tensor, state: Tensor, starts: Tensor | None = None) -> tuple[Tensor, Tensor]:
        """From [sequence, step, input] and [sequence, state] to the outputs and the last state.

        The state is zeroed before each step in `starts` [sequence, step]. Without any, all steps take one fused call.
        """
        if starts is None:
            return self._run(values, state)
        outputs = []
        for step, start in zip(values.split(1, 1), starts.split(1, 1), strict=True):
            output, state = self._run(step, state.masked_fill(start, 0))
            outputs.append(output)
        return torch.cat(outputs, 1), state

    def _run(self, values: Tensor, state: Tensor) -> tuple[Tensor, Tensor]:
        last: list[Tensor] = []
        for layer, own in zip(self.layers, state[None].split(self._widths, 2), strict=True):
            if isinstance(layer, nn.LSTM):
                values, pair = layer(values, tuple(half.contiguous() for half in own.split(layer.hidden_size, 2)))
                last += pair
            else:
                values, hidden = layer(values, own.contiguous())
                last.append(hidden)
        return values, torch.cat(last, 2)[0]
