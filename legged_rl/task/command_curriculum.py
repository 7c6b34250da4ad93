"""A weighted grid of command bins that widens with success."""

import math
from collections.abc import Sequence

import torch
from torch import Tensor
from torch.nn.functional import pad

from legged_rl.settings.schema import CommandConfig
from legged_rl.task.random import Random


def running_totals(weights: Tensor) -> Tensor:
    """[bin + 1]: the sum of the weights before each bin, and last of all."""
    return pad(weights.cumsum(0), (1, 0))


class CommandGrid:
    """The bins of the command curriculum.

    There is one grid for each of `layers`, which are drawn equally often and widen apart.

    A bin's id is its place in row-major order: the layer counts slowest, and the last axis fastest.
    """

    def __init__(self, axes: Sequence[CommandConfig], device: torch.device, layers: int = 1) -> None:
        self._axes, self._layers = axes, layers
        self.shape = [axis.bins for axis in axes]
        self.layer_size = math.prod(self.shape)
        self.size = layers * self.layer_size
        self._low = torch.tensor([axis.range[0] for axis in axes], device=device)
        self._width = torch.tensor([(axis.range[1] - axis.range[0]) / axis.bins for axis in axes], device=device)
        self._counts = torch.tensor(self.shape, device=device)
        self._strides = torch.tensor([math.prod(self.shape[i + 1 :]) for i in range(len(axes))], device=device)
        opened = torch.stack(torch.meshgrid([_open_at_start(axis) for axis in axes], indexing="ij"))
        self.weights_at_start = opened.all(0).flatten().repeat(layers).float().to(device)

    def sample(self, random: Random, totals: Tensor) -> tuple[Tensor, Tensor]:
        """Commands [env, axis] and their layers: a layer, a bin of it by weight, and then a point inside that."""
        for_layer, for_bin, for_point = random.rand(2 + len(self.shape)).split([1, 1, len(self.shape)], 1)
        first = (for_layer[:, 0] * self._layers).long().clamp(max=self._layers - 1) * self.layer_size
        low, high = totals.index_select(0, first), totals.index_select(0, first + self.layer_size)
        ids = torch.searchsorted(totals[1:], high - for_bin[:, 0] * (high - low))  # never `low`, so never a closed bin
        cells = ids[:, None] // self._strides % self._counts
        return self._low + (cells + for_point) * self._width, ids // self.layer_size

    def locate(self, commands: Tensor, layers: Tensor) -> Tensor:
        """The id of each command's bin, or of the nearest one."""
        cells = ((commands - self._low) / self._width.clamp(min=1e-9)).floor().clamp(min=0)
        return (torch.minimum(cells, self._counts - 1).long() * self._strides).sum(-1) + layers * self.layer_size

    def widened(self, weights: Tensor, succeeded: Tensor, gain: float) -> Tensor:
        """Adds `gain` to the weights of the bins in the mask, and of all their neighbours."""
        grid = succeeded.reshape(-1, *self.shape)
        for axis in range(1, grid.ndim):
            padded = pad(grid.movedim(axis, -1), (1, 1))
            grid = (padded[..., :-2] | padded[..., 1:-1] | padded[..., 2:]).movedim(-1, axis)
        return (weights + gain * grid.flatten()).clamp(max=1)

    def reach(self, weights: Tensor) -> list[tuple[float, float]]:
        """The lowest and highest command that can be drawn, for each axis."""
        cells = weights.reshape(-1, *self.shape).any(0).nonzero().T
        ends = [
            _edges(axis)[[int(cell.min()), int(cell.max()) + 1]].tolist()
            for axis, cell in zip(self._axes, cells.cpu(), strict=True)
        ]
        return [(round(low, 9), round(high, 9)) for low, high in ends]


def _edges(axis: CommandConfig) -> Tensor:
    return torch.linspace(axis.range[0], axis.range[1], axis.bins + 1, dtype=torch.float64)


def _open_at_start(axis: CommandConfig) -> Tensor:
    """The bins that overlap `start`; where it is a single point, those that hold it."""
    edges = _edges(axis)
    overlap = edges[1:].clamp(max=axis.start[1]) - edges[:-1].clamp(min=axis.start[0])
    return overlap > 1e-9 if (overlap > 1e-9).any() else overlap > -1e-9
