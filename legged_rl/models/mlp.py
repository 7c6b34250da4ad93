"""The multi-layer perceptron."""

from collections.abc import Sequence
from itertools import pairwise

import torch
from torch import nn


def mlp(inputs: int, hidden: Sequence[int], outputs: int, output_gain: float = 1.0) -> nn.Sequential:
    sizes = [inputs, *hidden]
    output = nn.Linear(sizes[-1], outputs)
    with torch.no_grad():
        output.weight *= output_gain
        output.bias.zero_()
    return nn.Sequential(*(part for pair in pairwise(sizes) for part in (nn.Linear(*pair), nn.Hardswish())), output)
