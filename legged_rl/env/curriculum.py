"""A weighted grid of command bins that widens with success."""

import math
from collections.abc import Sequence

import torch
from torch import Tensor
from torch.nn.functional import pad

from legged_rl.config import CommandConfig


class BinGrid:
    """A bin's id is its place in the grid in row-major order: the last axis counts fastest."""

    def __init__(self, axes: Sequence[CommandConfig], device: torch.device) -> None:
        self._axes = axes
        self.shape = [axis.bins for axis in axes]
        self.size = math.prod(self.shape)
        self._low = torch.tensor([axis.range[0] for axis in axes], device=device)
        self._width = torch.tensor([(axis.range[1] - axis.range[0]) / axis.bins for axis in axes], device=device)
        self._counts = torch.tensor(self.shape, device=device)
        self._strides = torch.tensor([math.prod(self.shape[i + 1 :]) for i in range(len(axes))], device=device)
        opened = torch.stack(torch.meshgrid([_open_at_start(axis) for axis in axes], indexing="ij"))
        self.weights = opened.all(0).flatten().float().to(device)

    def sample(self, count: int) -> Tensor:
        """Commands [count, axis]: a bin by weight, then a point inside it."""
        totals = self.weights.cumsum(0)
        draws = (1 - torch.rand(count, device=totals.device)) * totals[-1]  # never 0, so never a closed first bin
        cells = torch.searchsorted(totals, draws)[:, None] // self._strides % self._counts
        return self._low + (cells + torch.rand(cells.shape, device=totals.device)) * self._width

    def locate(self, commands: Tensor) -> Tensor:
        """The id of each command's bin, or of the nearest one."""
        cells = ((commands - self._low) / self._width.clamp(min=1e-9)).floor().clamp(min=0)
        return (torch.minimum(cells, self._counts - 1).long() * self._strides).sum(-1)

    def widen(self, succeeded: Tensor, gain: float) -> None:
        """Adds `gain` to the weight of the bins in the mask and of all that touch them."""
        grid = succeeded.reshape(self.shape)
        for axis in range(grid.ndim):
            padded = pad(grid.movedim(axis, -1), (1, 1))
            grid = (padded[..., :-2] | padded[..., 1:-1] | padded[..., 2:]).movedim(-1, axis)
        self.weights = (self.weights + gain * grid.flatten()).clamp(max=1)

    def reach(self) -> list[tuple[float, float]]:
        """For each axis, the lowest and highest command that can be drawn."""
        cells = self.weights.reshape(self.shape).nonzero().T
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
