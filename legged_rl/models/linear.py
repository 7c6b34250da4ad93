"""A linear layer whose weight's gradient is rounded alike on one thread and two.

That gradient is a sum over the batch. On Intel's processors, MKL and oneDNN cut so long a sum where it suits their
threads. Given a batch of short products, they hand each thread whole ones.
"""

import math
from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import linear, pad

PART_ROWS = 512  # from 1,024 rows, oneDNN cuts a part's bfloat16 sum too


def repeatable_linear(values: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
    """As `torch.nn.functional.linear`."""
    if values.device.type == "cpu" and torch.is_grad_enabled():
        return _LinearInParts.apply(values, weight, bias)
    return linear(values, weight, bias)


class _LinearInParts(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, values: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
        context.save_for_backward(values, weight)
        return linear(values, weight, bias)

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor | None, Tensor, Tensor]:
        values, weight = context.saved_tensors
        parts = _in_parts(gradient)
        of_values = gradient @ weight if context.needs_input_grad[0] else None
        return of_values, (parts.mT @ _in_parts(values)).sum(0), parts.sum(1).sum(0)


def _in_parts(values: Tensor) -> Tensor:
    """[part, row, feature], with an even number of parts. Rows of zeros fill the last."""
    rows = values.reshape(math.prod(values.shape[:-1]), values.shape[-1])
    count = 2 * max(1, math.ceil(len(rows) / (2 * PART_ROWS)))
    if missing := -len(rows) % count:
        rows = pad(rows, (0, 0, 0, missing))
    return rows.unflatten(0, (count, -1))
