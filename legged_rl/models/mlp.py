"""The multi-layer perceptron."""

from collections.abc import Sequence
from contextlib import nullcontext
from itertools import pairwise

import torch
from torch import Tensor, nn


class MLP(nn.Module):
    """Hidden layers may run in bfloat16. The last never does: its rounding would swamp small policy updates."""

    def __init__(self, inputs: int, hidden: Sequence[int], outputs: int, output_gain: float = 1.0) -> None:
        super().__init__()
        sizes = [inputs, *hidden]
        self.hidden = nn.Sequential(*(part for pair in pairwise(sizes) for part in (nn.Linear(*pair), nn.ELU())))
        self.output = nn.Linear(sizes[-1], outputs)
        with torch.no_grad():
            self.output.weight *= output_gain
            self.output.bias.zero_()

    def forward(self, inputs: Tensor, bfloat16: bool = False) -> Tensor:
        with torch.autocast(inputs.device.type, torch.bfloat16) if bfloat16 else nullcontext():
            features = self.hidden(inputs)
        return self.output(features.float())
