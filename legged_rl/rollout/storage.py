"""Tensors declared by a schema, allocated once and written in place.

Row t of a step field belongs to the step taken from observation t. That step also writes observation t + 1.
`terminated` and `truncated` describe the step just taken, and the observation after it is the episode's last.
The next step only resets the env, and is stored with `valid` false; so is a step on which the physics diverged.
The observation after an invalid step is therefore always the first of an episode.
"""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass

import torch
from torch import Tensor


@dataclass(frozen=True)
class Field:
    """One env's value at one step."""

    shape: tuple[int, ...] = ()
    dtype: torch.dtype = torch.float32
    observed: bool = False  # known before the step is taken; has one more row, for after the last step
    history: int | None = None  # read as this many frames, oldest first, though each is stored once

    def __post_init__(self) -> None:
        if self.history is not None and (self.history < 1 or not self.observed):
            raise ValueError("history must be 1 or more, and needs an observed field")


STEP_FIELDS = {
    "reward": Field(),
    "terminated": Field(dtype=torch.bool),
    "truncated": Field(dtype=torch.bool),
    "valid": Field(dtype=torch.bool),
}


class Slot:
    """The rows that one step fills, as views of the rollout's memory."""

    def __init__(self, rows: dict[str, Tensor]) -> None:
        self._rows = rows
        self.unwritten = set(rows)

    def __getitem__(self, name: str) -> Tensor:
        """The row to write into, for instance as `out=`. Asking for it counts as writing it."""
        self.unwritten.discard(name)
        return self._row(name)

    def write(self, **values: Tensor) -> None:
        for name, value in values.items():
            row = self._row(name)
            if value.shape != row.shape:
                raise ValueError(f"field '{name}' has shape {tuple(row.shape)}, not {tuple(value.shape)}")
            if not torch.can_cast(value.dtype, row.dtype):
                raise ValueError(f"field '{name}' holds {row.dtype}, and would lose part of a {value.dtype}")
            self[name].copy_(value.detach())

    def _row(self, name: str) -> Tensor:
        if name not in self._rows:
            raise KeyError(f"unknown field '{name}': this step takes {', '.join(self._rows)}")
        return self._rows[name]


class Rollout:
    """`steps` steps of `num_envs` envs. Every schema gains reward, terminated, truncated and valid."""

    def __init__(self, schema: Mapping[str, Field], steps: int, num_envs: int, device: torch.device | str = "cpu"):
        if steps < 1 or num_envs < 1:
            raise ValueError("a rollout needs at least one step and one env")
        self.schema = {**schema, **STEP_FIELDS}
        self.steps, self.num_envs, self.device = steps, num_envs, torch.device(device)
        self.cursor = 0  # steps written
        # An observed field's leading rows come from before this rollout: its first observation, and older frames.
        self._lead = {name: (field.history or 1) * field.observed for name, field in self.schema.items()}
        self._data = {
            name: torch.zeros(self._lead[name] + steps, num_envs, *field.shape, dtype=field.dtype, device=device)
            for name, field in self.schema.items()
        }
        self._age = torch.zeros(steps + 1, num_envs, dtype=torch.long, device=device)  # of each observation's episode
        self._envs = torch.arange(num_envs, device=device)
        self._slot: Slot | None = None

    @property
    def full(self) -> bool:
        return self.cursor == self.steps

    @property
    def nbytes(self) -> int:
        return self._age.nbytes + sum(tensor.nbytes for tensor in self._data.values())

    def __getitem__(self, name: str) -> Tensor:
        """A view [step, env, ...] of the steps written. For a history, it holds each step's newest frame."""
        first = self._first_row(name)
        return self._data[name][first : first + self.cursor]

    def start(self) -> Slot:
        """Empties the rollout, and gives the slot for the first observations of new episodes."""
        self.cursor, self._slot = 0, None
        self._age[0].zero_()
        return Slot({name: self._data[name][lead - 1] for name, lead in self._lead.items() if lead})

    def slot(self) -> Slot:
        """The next step's fields, and the observations that follow it."""
        if self.full:
            raise IndexError(f"the rollout is full after {self.steps} steps")
        if self._slot is None:
            self._slot = Slot({name: self._data[name][lead + self.cursor] for name, lead in self._lead.items()})
        return self._slot

    def advance(self) -> None:
        """Closes the slot, every field of which must have been written."""
        slot = self.slot()
        if slot.unwritten:
            raise ValueError(f"this step is missing {', '.join(sorted(slot.unwritten))}")
        torch.mul(self._age[self.cursor] + 1, slot["valid"], out=self._age[self.cursor + 1])
        self.cursor, self._slot = self.cursor + 1, None

    def latest(self, name: str) -> Tensor:
        """An observed field as the next step sees it: [env, ...], or [env, frame, ...] for a history."""
        if not self.schema[name].observed:
            raise ValueError(f"field '{name}' is not an observed one")
        return self.gather([name], self._envs + self.cursor * self.num_envs)[name]

    def gather(self, names: Iterable[str], samples: Tensor) -> dict[str, Tensor]:
        """Copies of the given samples, numbered step * num_envs + env."""
        return {name: self._gather(name, samples) for name in names}

    def carry_over(self) -> None:
        """Empties the rollout, keeping the latest observations and their history as its beginning."""
        self.load_state_dict(self.state_dict())

    def state_dict(self) -> dict[str, Tensor]:
        """What the next rollout begins with."""
        leads = {name: self._data[name][self.cursor :][:lead].clone() for name, lead in self._lead.items() if lead}
        return {**leads, ".age": self._age[self.cursor].clone()}

    def load_state_dict(self, state: Mapping[str, Tensor]) -> None:
        self.cursor, self._slot = 0, None
        self._age[0].copy_(state[".age"])
        for name, lead in self._lead.items():
            if lead:
                self._data[name][:lead].copy_(state[name])

    def _first_row(self, name: str) -> int:
        return max(self._lead[name] - 1, 0)

    def _gather(self, name: str, samples: Tensor) -> Tensor:
        rows = self._data[name].flatten(0, 1)
        index = samples + self._first_row(name) * self.num_envs
        if (frames := self.schema[name].history) is None:
            return rows.index_select(0, index)
        # A window never reaches back past the episode's first frame: it repeats that frame instead.
        age = self._age.flatten().index_select(0, samples)
        back = torch.minimum(torch.arange(frames - 1, -1, -1, device=self.device), age[:, None])
        return rows.index_select(0, (index[:, None] - back * self.num_envs).flatten()).unflatten(0, (-1, frames))
