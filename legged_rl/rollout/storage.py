"""Tensors declared by a schema, allocated once and written in place.

Row t of a step field belongs to the step taken from observation t. That step also writes observation t + 1.
`terminated` and `truncated` describe the step just taken, and the observation after it is the episode's last.
The next step only resets the env, and is stored with `valid` false; so is a step on which the physics diverged.
The observation after an invalid step is therefore always the first of an episode.

That is Gymnasium's convention. With `resets="same_step"`, as in legged_gym, the step that ends an episode also resets
the env, so the observation after it is a first one too.
"""

import math
from collections.abc import Iterable, Mapping
from typing import Any

import torch
from torch import Tensor

from legged_rl.rollout.fields import Field, Slot

RESETS = ("next_step", "same_step")
STEP_FIELDS = {
    "reward": Field(),
    "terminated": Field(dtype=torch.bool),
    "truncated": Field(dtype=torch.bool),
    "valid": Field(dtype=torch.bool),
}


class Rollout:
    """Storage for `steps` steps of `num_envs` envs. Every schema gains reward, terminated, truncated and valid.

    `resets` says in which step an env resets. If it is left out, that is taken to be the next, and is checked.
    """

    def __init__(
        self,
        schema: Mapping[str, Field],
        steps: int,
        num_envs: int,
        device: torch.device | str = "cpu",
        resets: str | None = None,
    ):
        if resets not in (None, *RESETS):
            raise ValueError(f"resets must be 'next_step' or 'same_step', not {resets!r}")
        if steps < 1 or num_envs < 1:
            raise ValueError("a rollout needs at least one step and one env")
        self.schema = {**schema, **STEP_FIELDS}
        self.steps, self.num_envs, self.device = steps, num_envs, torch.device(device)
        self.resets = resets
        self.cursor = 0  # steps written
        # An observed field's leading rows come from before this rollout: its first observation, and older frames.
        self._lead = {
            name: (field.history or 1) * (field.observed or field.recurrent) for name, field in self.schema.items()
        }
        self._states = [name for name, field in self.schema.items() if field.recurrent]
        self._clock = 0  # steps from `start` to this rollout's beginning
        rows = {name: self._lead[name] + math.ceil(steps / field.period) for name, field in self.schema.items()}
        self._data = {
            name: torch.zeros(rows[name], num_envs, *field.shape, dtype=field.dtype, device=device)
            for name, field in self.schema.items()
        }
        self._age = torch.zeros(steps + 1, num_envs, dtype=torch.long, device=device)  # of each observation's episode
        self._envs = torch.arange(num_envs, device=device)
        self._ended_before: Tensor | None = None  # on the last step of the rollout that this one carries on
        self._slot: Slot | None = None
        self._trajectories: tuple[Tensor, Tensor] | None = None

    @property
    def full(self) -> bool:
        return self.cursor == self.steps

    @property
    def phase(self) -> int:
        """A key that is equal for two rollouts which write their periodic fields at the same steps."""
        return self._clock % math.lcm(*(field.period for field in self.schema.values()))

    @property
    def nbytes(self) -> int:
        return self._age.nbytes + sum(tensor.nbytes for tensor in self._data.values())

    def __getitem__(self, name: str) -> Tensor:
        """A view [step, env, ...] of the steps written. For a history, it holds each step's newest frame.

        For a field with a period, it is a copy.
        """
        if self.schema[name].period > 1:
            samples = torch.arange(self.cursor * self.num_envs, device=self.device)
            return self._gather(name, samples).unflatten(0, (self.cursor, self.num_envs))
        first = self._first_row(name)
        return self._data[name][first : first + self.cursor]

    def start(self) -> Slot:
        """Empties the rollout, and gives the slot for the first observations of new episodes."""
        self._move_to(0)
        self._clock, self._ended_before = 0, None
        self._age[0].zero_()
        rows = {name: self._data[name][lead - 1] for name, lead in self._lead.items() if lead}
        for name in self._states:
            rows.pop(name).zero_()
        return Slot(rows)

    def slot(self) -> Slot:
        """The next step's fields, and the observations that follow it."""
        if self.full:
            raise IndexError(f"the rollout is full after {self.steps} steps")
        if self._slot is None:
            due = [name for name, field in self.schema.items() if (self._clock + self.cursor + 1) % field.period == 0]
            self._slot = Slot({name: self._data[name][self._lead[name] + self._writes(name)] for name in due})
        return self._slot

    def advance(self) -> None:
        """Closes the slot, every field of which must have been written."""
        slot = self.slot()
        if self.resets == "same_step" and "valid" in slot.unwritten:
            slot["valid"].fill_(True)
        if slot.unwritten:
            raise ValueError(f"this step is missing {', '.join(sorted(slot.unwritten))}")
        if self.resets is None:
            self._refuse_same_step_resets()
        goes_on = slot["valid"] & ~self._ended(self.cursor) if self.resets == "same_step" else slot["valid"]
        torch.mul(self._age[self.cursor] + 1, goes_on, out=self._age[self.cursor + 1])
        for name in self._states:
            slot[name].view(self.num_envs, -1).masked_fill_(~goes_on[:, None], 0)
        self._move_to(self.cursor + 1)

    def skip_to_end(self) -> None:
        """Marks the rollout as full, after a replayed recording has written all the steps."""
        self._move_to(self.steps)

    def latest(self, name: str, envs: slice = slice(None)) -> Tensor:
        """An observed or recurrent field as the next step sees it: [env, ...], or [env, frame, ...] for a history."""
        return self._gather(self._observed(name), self._envs[envs] + self.cursor * self.num_envs)

    def gather(self, names: Iterable[str], samples: Tensor) -> dict[str, Tensor]:
        """Copies of the given samples, numbered step * num_envs + env. `next_NAME` is NAME after the step."""
        return {
            name: self._gather(name, samples)
            if name in self.schema
            else self._next(name.removeprefix("next_"), samples)
            for name in names
        }

    def episode_starts(self) -> Tensor:
        """[step, env]: whether the step is taken from an episode's first observation."""
        return self._age[: self.cursor] == 0

    def trajectories(self) -> tuple[Tensor, Tensor]:
        """The first sample and the length of each env's part of each episode. The first call waits for the device."""
        if self._trajectories is None:
            begins = self.episode_starts()
            begins[:1] = True
            places = begins.T.flatten().nonzero()[:, 0]  # numbered env * steps + step
            lengths = places.diff(append=places.new_full((1,), begins.numel()))
            self._trajectories = places % self.cursor * self.num_envs + places // self.cursor, lengths
        return self._trajectories

    def to(self, device: torch.device | str) -> "Rollout":
        """Moves this rollout, between two steps, and returns it. Views taken earlier stay behind."""
        self._data = {name: tensor.to(device) for name, tensor in self._data.items()}
        self.device, self._age, self._envs = torch.device(device), self._age.to(device), self._envs.to(device)
        self._move_to(self.cursor)
        return self

    def carry_over(self) -> None:
        """Empties the rollout, keeping the latest observations and their history as its beginning."""
        ended = self._ended(self.cursor - 1) if self.cursor and self.resets is None else self._ended_before
        self.load_state_dict(self.state_dict())
        self._ended_before = ended

    def state_dict(self) -> dict[str, Any]:
        """What the next rollout begins with."""
        leads = {
            name: self._data[name][self._writes(name) :][:lead].clone() for name, lead in self._lead.items() if lead
        }
        return {**leads, ".age": self._age[self.cursor].clone(), ".clock": self._clock + self.cursor}

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        self._move_to(0)
        self._clock, self._ended_before = state[".clock"], None
        self._age[0].copy_(state[".age"])
        for name, lead in self._lead.items():
            if lead:
                self._data[name][:lead].copy_(state[name])

    def _ended(self, steps: int | slice) -> Tensor:
        return self._data["terminated"][steps] | self._data["truncated"][steps]

    def _refuse_same_step_resets(self) -> None:
        """Raises if a valid step follows an episode's end.

        A CPU checks on every step. Any other device makes the host wait, so it checks once, on the last step.
        """
        if self.device.type != "cpu" and self.cursor + 1 < self.steps:
            return
        first, valid = max(self.cursor - 1, 0) if self.device.type == "cpu" else 0, self._data["valid"]
        crossed = (self._ended(slice(first, self.cursor)) & valid[first + 1 : self.cursor + 1]).any()
        if not first and self._ended_before is not None:
            crossed = crossed | (self._ended_before.to(self.device) & valid[0]).any()
        if crossed:
            raise ValueError(
                "the step after an episode's end is written as valid. If the env resets within the step that ends an "
                'episode, as legged_gym does, make the rollout with resets="same_step"'
            )

    def _next(self, name: str, samples: Tensor) -> Tensor:
        """The field's value after the step.

        An env that resets within it has to write an episode's last observation as `final_NAME`.
        """
        after = self._gather(self._observed(name), samples + self.num_envs)
        if self.resets != "same_step":
            return after
        if f"final_{name}" not in self.schema:
            raise ValueError(f"with same-step resets, next_{name} needs the step field final_{name}")
        final = self._gather(f"final_{name}", samples)
        if self.schema[name].history:
            final = torch.cat([self._gather(name, samples)[:, 1:], final[:, None]], 1)
        ended = self._ended(slice(None)).flatten().index_select(0, samples)
        return torch.where(ended.view(-1, *[1] * (after.ndim - 1)), final, after)

    def _move_to(self, cursor: int) -> None:
        self.cursor, self._slot, self._trajectories = cursor, None, None

    def _writes(self, name: str) -> int:
        """How often the field has been written in this rollout."""
        period = self.schema[name].period
        return (self._clock % period + self.cursor) // period

    def _observed(self, name: str) -> str:
        """The name, if its field has a row for after the last step."""
        if name not in self.schema:
            raise KeyError(f"unknown field '{name}': this rollout has {', '.join(self.schema)}")
        if not self._lead[name]:
            raise ValueError(f"field '{name}' is not an observed one")
        return name

    def _first_row(self, name: str) -> int:
        return max(self._lead[name] - 1, 0)

    def _gather(self, name: str, samples: Tensor) -> Tensor:
        rows = self._data[name].flatten(0, 1)
        if (period := self.schema[name].period) > 1:
            tick = samples // self.num_envs + self._clock % period
            values = rows.index_select(0, tick // period * self.num_envs + samples % self.num_envs)
            earlier_episode = self._age.flatten().index_select(0, samples) < tick % period
            return values.masked_fill_(earlier_episode.view(-1, *[1] * (values.ndim - 1)), 0)
        if (frames := self.schema[name].history or 0) <= 1:  # its first row is then the first sample's
            values = rows.index_select(0, samples)
            return values[:, None] if frames else values
        index = samples + self._first_row(name) * self.num_envs
        # A window never reaches back past the episode's first frame: it repeats that frame instead.
        age = self._age.flatten().index_select(0, samples)
        back = torch.minimum(torch.arange(frames - 1, -1, -1, device=self.device)[:, None], age)  # [frame, sample]
        return rows.index_select(0, index.sub(back, alpha=self.num_envs).T.flatten()).unflatten(0, (-1, frames))
