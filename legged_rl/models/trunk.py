"""The layers before a network's MLP: a CNN for each image, and recurrent layers."""

import math
import operator
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import pairwise

import torch
from torch import Tensor, nn

from legged_rl.models.memory import RecurrentLayers
from legged_rl.models.mlp import ACTIVATION
from legged_rl.rollout import Normaliser

IMAGE_FEATURES = 64


@dataclass(frozen=True)
class TrunkPlan:
    images: Sequence[tuple[int, ...]] = ()  # height, width and channels of each
    convolutions: Sequence[int] = ()  # channels of each layer
    cell: str = "gru"
    memory: Sequence[int] = ()


class ImageEncoder(nn.Module):
    """A CNN over images [batch, height, width, channel] of any dtype.

    Each convolution halves the height and the width.
    """

    def __init__(self, shape: tuple[int, ...], convolutions: Sequence[int]) -> None:
        super().__init__()
        height, width, channels = shape
        self.normaliser = Normaliser(channels)
        pairs = pairwise([channels, *convolutions])
        layers = [part for pair in pairs for part in (nn.Conv2d(*pair, 3, stride=2, padding=1), ACTIVATION())]
        pixels = [math.ceil(height / 2**depth) * math.ceil(width / 2**depth) for depth in range(len(convolutions) + 1)]
        # For the estimate of memory. Each layer keeps its output before and after the activation.
        self.activations = 2 * sum(map(operator.mul, pixels, [channels, *convolutions]))
        size = nn.Sequential(*layers)(torch.zeros(1, channels, height, width)).numel()
        self.layers = nn.Sequential(*layers, nn.Flatten(), nn.Linear(size, IMAGE_FEATURES), ACTIVATION())

    def forward(self, image: Tensor) -> Tensor:
        return self.layers(self.normaliser(image.float()).permute(0, 3, 1, 2))


class Trunk(nn.Module):
    """Concatenates its input, the images' features and the recurrent layers' output.

    The present thus reaches the MLP directly, and a recurrent network starts to learn as fast as a plain one.
    """

    def __init__(self, inputs: int, plan: TrunkPlan) -> None:
        super().__init__()
        self.encoders = nn.ModuleList(ImageEncoder(shape, plan.convolutions) for shape in plan.images)
        seen = inputs + IMAGE_FEATURES * len(plan.images)
        self.memory = RecurrentLayers(seen, plan.cell, plan.memory) if plan.memory else None
        self.size = seen + (self.memory.size if self.memory else 0)
        self.state_size = self.memory.state_size if self.memory else 0

    def forward(
        self, values: Tensor, images: Sequence[Tensor] = (), state: Tensor | None = None, starts: Tensor | None = None
    ) -> tuple[Tensor, Tensor | None]:
        """`values` [sample, input] are one step for each row of `state`, or equally long sequences, end to end."""
        if images:
            values = torch.cat([values, *(net(image) for net, image in zip(self.encoders, images, strict=True))], 1)
        if self.memory is None or state is None:
            return values, None
        outputs, state = self.memory(values.reshape(state.shape[0], -1, values.shape[1]), state, starts)
        return torch.cat([values, outputs.flatten(0, 1)], 1), state

    def update_normalisers(self, images: Sequence[Tensor], valid: Tensor, total: Callable[[Tensor], Tensor]) -> None:
        for encoder, image in zip(self.encoders, images, strict=True):
            assert isinstance(encoder, ImageEncoder)
            encoder.normaliser.update(image.float(), valid[..., None, None].expand(image.shape[:-1]), total)
