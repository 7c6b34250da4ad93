"""Converting between Gymnasium's spaces and the learner's fields. Training and the export both run it."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import torch
from gymnasium.spaces import Box, Discrete
from torch import Tensor

from legged_rl.errors import UserError
from legged_rl.rollout import Field, fields_from_spaces
from legged_rl.rollout.fields import entries

MIN_IMAGE_SIDE = 7
UNBOUNDED = 1e6  # many envs write the largest float for a bound that they do not have


class GymSpaces:
    """Joins an observation's entries into one frame, with a Discrete entry as a one-hot vector.

    Images stay apart, as [height, width, channel].
    """

    def __init__(self, observation_space: Any, action_space: Any) -> None:
        spaces = dict(entries("observation", observation_space))
        for name, space in (spaces or {"observation": observation_space}).items():
            if not isinstance(space, Box | Discrete):
                raise UserError(f"{name} is {_describe(space)}. Observations may be Box, Discrete, or a Dict of those")
        self.discrete = isinstance(action_space, Discrete)
        if not self.discrete and not (isinstance(action_space, Box) and action_space.dtype.kind == "f"):
            raise UserError(f"the action is {_describe(action_space)}. It may be Discrete, or a Box of floats")
        self.entries = fields_from_spaces(observation_space, action_space)
        self._action_shape = self.entries.pop("action").shape
        self._values = {
            name: torch.arange(int(space.start), int(space.start + space.n)).float()
            for name, space in spaces.items()
            if isinstance(space, Discrete)
        }
        self._axes = {name: axes for name, field in self.entries.items() if (axes := _image_axes(field.shape))}

        frame, images = self.observe({name: torch.zeros(1, *field.shape) for name, field in self.entries.items()})
        self.images = {
            f"image/{name}": replace(self.entries[name], shape=tuple(image.shape[1:]))
            for name, image in zip(self._axes, images, strict=True)
        }
        self.frame = Field((frame.shape[1],), observed=True)
        if self.discrete:
            self.action_size, self._first, self.action_unit = int(action_space.n), int(action_space.start), 1.0
        else:
            low, high = (torch.tensor(bound).float().flatten() for bound in (action_space.low, action_space.high))
            bounded = (low > -UNBOUNDED) & (high < UNBOUNDED)
            self._low, self._high, self.bounded = low, high, bounded
            self._centre, self._reach = (
                torch.where(bounded, (low + high) / 2, 0),
                torch.where(bounded, (high - low) / 2, 1),
            )
            self.action_size, self.action_unit = len(low), float(self._reach.max())

    def observe(self, values: Mapping[str, Tensor]) -> tuple[Tensor, list[Tensor]]:
        """The frame [env, size] and the images. With images alone, the frame is a single 0."""
        parts, images = [], []
        for name in self.entries:
            value = values[name]
            if name in self._axes:
                images.append((value if value.ndim == 4 else value[..., None]).permute(self._axes[name]))
            elif name in self._values:
                parts.append((value.float()[:, None] == self._values[name]).float())
            else:
                parts.append(value.float().reshape(value.shape[0], -1))
        return torch.cat(parts, 1) if parts else torch.zeros_like(images[0][:, 0, 0, :1]).float(), images

    def action(self, action: Tensor) -> Tensor:
        """What the env takes. For a Box, -1 to 1 spans the bounds, and all beyond them is clipped."""
        if self.discrete:
            return action + self._first
        scaled = torch.minimum(torch.maximum(self._centre + self._reach * action, self._low), self._high)
        return scaled.reshape(-1, *self._action_shape)


def _image_axes(shape: tuple[int, ...]) -> tuple[int, ...] | None:
    """The order of a batch's axes that puts the channels last, or None if this is no image."""
    channels_first = len(shape) == 3 and shape[0] < shape[2]
    if len(shape) not in (2, 3) or min(shape[1:] if channels_first else shape[:2]) < MIN_IMAGE_SIDE:
        return None
    return (0, 2, 3, 1) if channels_first else (0, 1, 2, 3)


def _describe(space: Any) -> str:
    return f"a Box of {space.dtype}" if isinstance(space, Box) else f"a {type(space).__name__} space"
