"""Fields for Gymnasium's spaces, which are read by their attributes, so that Gymnasium need not be installed."""

from typing import Any

import torch

from legged_rl.rollout.storage import Field, entries


def fields_from_spaces(observation_space: Any, action_space: Any) -> dict[str, Field]:
    """`observation` and `action`, from one env's spaces. A Dict's entries become `observation.KEY`."""
    observed = {name: _field(name, space, True) for name, space in entries("observation", observation_space)}
    return observed | {name: _field(name, space, False) for name, space in entries("action", action_space)}


def _field(name: str, space: Any, observed: bool) -> Field:
    dtype = getattr(torch, str(space.dtype), None)
    if space.shape is None or dtype is None:
        raise ValueError(f"{name} is a {type(space).__name__} space, which has no fixed shape")
    return Field(tuple(space.shape), torch.float32 if dtype == torch.float64 else dtype, observed)
