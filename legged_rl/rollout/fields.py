"""A rollout's schema, and the slot through which one step is written."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor


@dataclass(frozen=True)
class Field:
    """The shape and type of one env's value at one step."""

    shape: tuple[int, ...] = ()
    dtype: torch.dtype = torch.float32
    observed: bool = False  # known before the step is taken; has one more row, for after the last step
    history: int | None = None  # read as this many frames, oldest first, though each is stored once
    recurrent: bool = False  # a state: the slot takes the one after the step, and each episode begins with zeros
    period: int = 1  # steps between an observed field's writes. It reads as zeros until an episode's first write

    def __post_init__(self) -> None:
        if self.period != 1 and (self.period < 1 or not self.observed or self.recurrent or self.history):
            raise ValueError("period must be 1 or more, and needs an observed field without history or recurrence")
        if self.history is not None and (self.history < 1 or not self.observed or self.recurrent):
            raise ValueError("history must be 1 or more, and needs an observed field that is not recurrent")


class Slot:
    """The rows that one step fills, as views of the rollout's memory."""

    def __init__(self, rows: dict[str, Tensor]) -> None:
        self._rows = rows
        self.unwritten = set(rows)

    def __contains__(self, name: str) -> bool:
        """Whether this step writes the field. One with a period is only in the slots of the steps that renew it."""
        return name in self._rows

    def __getitem__(self, name: str) -> Tensor:
        """The row to write into, for instance as `out=`. Asking for it counts as writing it."""
        self.unwritten.discard(name)
        return self._row(name)

    def write(self, **values: Any) -> None:
        """Copies tensors or NumPy arrays, from any device. A dict's entries go to the fields `name.KEY`."""
        for name, given in (entry for pair in values.items() for entry in entries(*pair)):
            row, value = self._row(name), as_tensor(given)
            if value.shape != row.shape:
                raise ValueError(f"field '{name}' has shape {tuple(row.shape)}, not {tuple(value.shape)}")
            if not torch.can_cast(value.dtype, row.dtype):
                raise ValueError(f"field '{name}' holds {row.dtype}, and would lose part of a {value.dtype}")
            if _overflows(value, row.dtype):
                raise ValueError(f"field '{name}' holds {row.dtype}, and a value lies outside its range")
            self[name].copy_(value.detach())

    def _row(self, name: str) -> Tensor:
        if name not in self._rows:
            raise KeyError(f"unknown field '{name}': this step takes {', '.join(self._rows)}")
        return self._rows[name]


def fields_from_spaces(observation_space: Any, action_space: Any) -> dict[str, Field]:
    """Builds the fields `observation` and `action` from one env's spaces. A Dict's entries become `observation.KEY`."""
    observed = {name: _field(name, space, True) for name, space in entries("observation", observation_space)}
    return observed | {name: _field(name, space, False) for name, space in entries("action", action_space)}


def _field(name: str, space: Any, observed: bool) -> Field:
    dtype = getattr(torch, str(space.dtype), None)
    if space.shape is None or dtype is None:
        raise ValueError(f"{name} is a {type(space).__name__} space, which has no fixed shape")
    return Field(tuple(space.shape), torch.float32 if dtype == torch.float64 else dtype, observed)


def entries(name: str, value: Any) -> Iterator[tuple[str, Any]]:
    """The leaves of nested mappings, with their keys joined by dots."""
    if isinstance(value, Mapping):
        for key, item in value.items():
            yield from entries(f"{name}.{key}", item)
    else:
        yield name, value


def as_tensor(value: Any) -> Tensor:
    """An array is copied first, since torch cannot share one that is reversed or read-only."""
    return value if isinstance(value, Tensor) else torch.as_tensor(value.copy() if hasattr(value, "copy") else value)


def _overflows(value: Tensor, dtype: torch.dtype) -> bool:
    """Whether a value lies outside `dtype`.

    It reads the values, and so waits for their device, only if `dtype` is narrower than theirs.
    """
    if value.dtype in (dtype, torch.bool) or dtype.is_complex:
        return False
    source, room = (torch.finfo(kind) if kind.is_floating_point else torch.iinfo(kind) for kind in (value.dtype, dtype))
    if (room.min <= source.min and source.max <= room.max) or (value.dtype, dtype) == (torch.float32, torch.bfloat16):
        return False
    numbers = value.double()
    return bool((((numbers < room.min) | (numbers > room.max)) & numbers.isfinite()).any())
