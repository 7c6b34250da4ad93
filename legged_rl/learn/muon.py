"""Muon: momentum, with each matrix's step made orthogonal so that weak directions move as far as strong ones.

Unlike `torch.optim.Muon`, this one can skip a step without waiting for the device, works on several matrices in one
batch, and does without bfloat16 on hardware that only emulates it.
"""

import math
from collections.abc import Mapping

import torch
from torch import Tensor

from legged_rl.rollout.reductions import repeatable_sum

MOMENTUM = 0.9
NEWTON_SCHULZ = (3.4445, -4.775, 2.0315)  # Keller Jordan's quintic, which takes singular values near 1 in five rounds
ROUNDS = 5
STEP_RMS = 0.2  # of each weight's step, in learning rates: about Adam's, so that the two can share a rate
BLOCK = 128  # matrices are padded to multiples of this, and those that then have one shape go together


class Muon:
    """`rates` maps each matrix to its learning rate. One that is a tensor may be changed in place."""

    def __init__(self, rates: Mapping[Tensor, Tensor | float], precision: torch.dtype) -> None:
        self._precision = precision
        self._batches: dict[tuple[int, ...], list[tuple[Tensor, Tensor | float]]] = {}
        for matrix, rate in rates.items():
            shape = tuple(math.ceil(size / BLOCK) * BLOCK for size in sorted(matrix.shape))
            self._batches.setdefault(shape, []).append((matrix, rate))
        self.momenta = [batch[0][0].new_zeros(len(batch), *shape) for shape, batch in self._batches.items()]

    @torch.no_grad()
    def step(self, skipped: Tensor) -> None:
        """Changes nothing if the bool `skipped` is true."""
        taken = (~skipped).float()
        for batch, momentum in zip(self._batches.values(), self.momenta, strict=True):
            gradients = torch.zeros_like(momentum)
            for padded, (matrix, _) in zip(gradients, batch, strict=True):
                if matrix.grad is not None:
                    _corner(padded, matrix).copy_(matrix.grad)
            momentum.lerp_(gradients.nan_to_num_(0, 0, 0), (1 - MOMENTUM) * taken)
            steps = orthogonalise(gradients.lerp_(momentum, MOMENTUM), self._precision)
            for padded, (matrix, rate) in zip(steps, batch, strict=True):
                matrix.addcmul_(_corner(padded, matrix), rate * taken, value=-STEP_RMS * math.sqrt(max(matrix.shape)))


def orthogonalise(matrices: Tensor, precision: torch.dtype) -> Tensor:
    """[batch, rows, columns] with the same singular vectors, and singular values near 1. Zeros stay zeros."""
    a, b, c = NEWTON_SCHULZ
    result = (matrices * (repeatable_sum(matrices.square(), (1, 2), keepdim=True) + 1e-24).rsqrt()).to(precision)
    for _ in range(ROUNDS):
        gram = result @ result.mT
        result = _baddbmm(result, _baddbmm(gram, gram, gram, beta=b, alpha=c), result, beta=a, alpha=1)
    return result.float()


def _baddbmm(added: Tensor, left: Tensor, right: Tensor, beta: float, alpha: float) -> Tensor:
    """Given factors, MKL rounds float32 differently on one thread and two. In bfloat16, scaling first adds error."""
    if added.dtype == torch.float32 and added.device.type == "cpu":
        return torch.baddbmm(beta * added, alpha * left, right)
    return torch.baddbmm(added, left, right, beta=beta, alpha=alpha)


def _corner(padded: Tensor, matrix: Tensor) -> Tensor:
    """The part of `padded`, which is never taller than wide, that stands for `matrix`."""
    rows, columns = matrix.shape
    return padded[:rows, :columns] if rows <= columns else padded[:columns, :rows].T
