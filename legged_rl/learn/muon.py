"""Muon: momentum, with each matrix's step made orthogonal so that weak directions move as far as strong ones.

Unlike `torch.optim.Muon`, this one can skip a step without waiting for the device, works on several matrices in one
batch, and does without bfloat16 on hardware that only emulates it.
"""

import math
from collections.abc import Callable, Mapping
from functools import partial

import torch
from torch import Tensor

from legged_rl.compiler import newton_schulz

MOMENTUM = 0.9
NEWTON_SCHULZ = (3.4445, -4.775, 2.0315)  # Keller Jordan's quintic, which takes singular values near 1 in five rounds
ROUNDS = 5
STEP_RMS = 0.2  # of each weight's step, in learning rates: about Adam's, so that the two can share a rate
BLOCK = 16  # matrices are padded to multiples of this, and those that then have one shape go together


class Muon:
    def __init__(self, matrices: Mapping[str, Tensor], precision: torch.dtype) -> None:
        self._matrices, self._precision = matrices, precision
        shapes: dict[tuple[int, ...], list[str]] = {}
        for name, matrix in matrices.items():
            tall = sorted(matrix.shape, reverse=True)
            shapes.setdefault(tuple(math.ceil(size / BLOCK) * BLOCK for size in tall), []).append(name)
        largest_first = sorted(shapes.items(), key=lambda item: -len(item[1]) * item[0][1] * math.prod(item[0]))
        self._batches = [(names, matrices[names[0]].new_zeros(len(names), *shape)) for shape, names in largest_first]
        self.momenta = {
            name: _corner(padded, matrices[name])
            for names, momentum in self._batches
            for name, padded in zip(names, momentum, strict=True)
        }

    def jobs(
        self, gradients: Mapping[str, Tensor], rates: Mapping[str, Tensor], taken: Tensor
    ) -> list[Callable[[], None]]:
        """Together they take a step. It changes nothing if `taken` and the rates are 0."""
        return [partial(self._step, *batch, gradients, rates, taken) for batch in self._batches]

    def _step(
        self,
        names: list[str],
        momentum: Tensor,
        gradients: Mapping[str, Tensor],
        rates: Mapping[str, Tensor],
        taken: Tensor,
    ) -> None:
        batch = torch.zeros_like(momentum)
        for padded, name in zip(batch, names, strict=True):
            _corner(padded, self._matrices[name]).copy_(gradients[name])
        momentum.lerp_(batch, (1 - MOMENTUM) * taken)
        for padded, name in zip(orthogonalise(batch.lerp_(momentum, MOMENTUM), self._precision), names, strict=True):
            matrix = self._matrices[name]
            matrix.addcmul_(_corner(padded, matrix), rates[name], value=-STEP_RMS * math.sqrt(max(matrix.shape)))


def orthogonalise(matrices: Tensor, precision: torch.dtype) -> Tensor:
    """[batch, rows, columns] with the same singular vectors, and singular values near 1. Zeros stay zeros."""
    scaled = matrices * (matrices.square().sum((1, 2), keepdim=True) + 1e-24).rsqrt()
    return newton_schulz(scaled.to(precision), [NEWTON_SCHULZ] * ROUNDS).float()


def _corner(padded: Tensor, matrix: Tensor) -> Tensor:
    """The part of `padded`, which is never wider than tall, that stands for `matrix`."""
    rows, columns = matrix.shape
    return padded[:rows, :columns] if rows >= columns else padded[:columns, :rows].T
