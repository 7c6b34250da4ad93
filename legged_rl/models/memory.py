"""Recurrent layers, whose state is passed in and out."""

import math
from collections.abc import Sequence
from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn.functional import linear

from legged_rl.compiler import fused

CELLS = {"gru": (nn.GRU, 1), "lstm": (nn.LSTM, 2)}  # and how many vectors make a layer's state
UNITS = 16  # that a kernel takes as one sample, if a layer's size allows


class RecurrentLayers(nn.Module):
    """GRU or LSTM layers.

    They always compute in float32, since a state's rounding errors would add up. They cannot zero a state inside a
    sequence, and do not fuse on a CPU.
    """

    def __init__(self, inputs: int, cell: str, layers: Sequence[int]) -> None:
        super().__init__()
        kind, vectors = CELLS[cell]
        self.layers = nn.ModuleList(kind(*sizes, batch_first=True) for sizes in pairwise([inputs, *layers]))
        self._widths = [vectors * width for width in layers]
        self.size, self.state_size = layers[-1], sum(self._widths)

    def forward(self, values: Tensor, state: Tensor, starts: Tensor | None = None) -> tuple[Tensor, Tensor]:
        """Maps inputs [sequence, step, input] and a state [sequence, state] to the outputs and the last state.

        The state is zeroed before each step in `starts` [sequence, step].
        """
        values, last = values.transpose(0, 1), []
        kept = None if starts is None else (~starts).T[..., None].float()
        for layer, layer_state in zip(self.layers, state.split(self._widths, 1), strict=True):
            assert isinstance(layer, nn.RNNBase)
            values, vectors = _unrolled(layer, values, layer_state.split(layer.hidden_size, 1), kept)
            last += vectors
        return values.transpose(0, 1), torch.cat(last, 1)


def _unrolled(
    layer: nn.RNNBase, values: Tensor, state: Sequence[Tensor], kept: Tensor | None
) -> tuple[Tensor, list[Tensor]]:
    """Runs one layer over `values` [step, sequence, input]. `kept` is 0 where the state is zeroed."""
    size = layer.hidden_size
    units, gates = math.gcd(size, UNITS), 4 if isinstance(layer, nn.LSTM) else 3
    # With the gates of a few units side by side, one small kernel serves a layer of any size.
    order = torch.arange(gates * size, device=values.device).view(gates, -1, units).transpose(0, 1).flatten()
    input_weight, state_weight, input_bias, state_bias = (
        parameter.index_select(0, order) for parameter in layer.parameters()
    )
    cell, outputs, state = _lstm if isinstance(layer, nn.LSTM) else _gru, [], list(state)
    for step, from_input in enumerate(linear(values.contiguous(), input_weight, input_bias).unbind()):
        if kept is not None:
            state = [vector * kept[step] for vector in state]
        sums = (
            from_input.reshape(-1, gates, units),
            linear(state[0], state_weight, state_bias).reshape(-1, gates, units),
        )
        state = [vector.reshape(-1, size) for vector in cell(*sums, state[-1].reshape(-1, units))]
        outputs.append(state[0])
    return torch.stack(outputs), state


@fused
def _gru(from_input: Tensor, from_state: Tensor, hidden: Tensor) -> tuple[Tensor, ...]:
    reset, update = ((from_input[:, gate] + from_state[:, gate]).sigmoid() for gate in range(2))
    new = (from_input[:, 2] + reset * from_state[:, 2]).tanh()
    return (new + update * (hidden - new),)


@fused
def _lstm(from_input: Tensor, from_state: Tensor, cell: Tensor) -> tuple[Tensor, ...]:
    enter, forget, new, leave = (from_input + from_state).unbind(1)
    cell = forget.sigmoid() * cell + enter.sigmoid() * new.tanh()
    return leave.sigmoid() * cell.tanh(), cell
