"""Commands that a user's functions draw, and keep up to date as the robot moves."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import torch
from torch import Tensor

from legged_rl.errors import UserError
from legged_rl.settings.schema import Terms, user_function
from legged_rl.task.random import Random
from legged_rl.task.state import State
from legged_rl.task.terms import Function, Registry
from legged_rl.task.user_code import checked, guarded

COMMANDS = Registry("command", ("env", "size"), draws=True)
Follow = Callable[[State, Tensor], Tensor]


@dataclass(frozen=True)
class Declaration:
    entries: list[dict[str, Any]]  # of the manifest, one for each column
    follow: Follow | None


def command(follow: Follow | None = None, **columns: Sequence[Any]) -> Callable[[Function], Function]:
    """Declares a command's columns, each as `name=(unit, low, high)`, or with a default after those.

    `follow` takes the state and what was drawn, and gives what terms and the policy read, on every step.
    """
    if not columns or not (follow is None or callable(follow)):
        raise UserError("@command(...) takes each column as name=(unit, low, high), and perhaps follow=function")
    declaration = Declaration([_entry(name, column) for name, column in columns.items()], follow)

    def declare(function: Function) -> Function:
        function.command = declaration  # type: ignore[attr-defined]
        return function

    return declare


def _entry(name: str, column: Any) -> dict[str, Any]:
    try:
        unit, (low, high, *given) = column[0], map(float, column[1:])
        (default,) = given or [min(max(0.0, low), high)]
        if isinstance(unit, str) and low <= default <= high and math.isfinite(high - low):
            return {"name": name, "unit": unit, "low": low, "high": high, "default": default}
    except (TypeError, ValueError, LookupError):
        pass
    raise UserError(
        f"the command column {name} must be (unit, low, high) or (unit, low, high, default), not {column!r}"
    )


def describe_user_commands(terms: Terms, taken: Sequence[str]) -> list[dict[str, Any]]:
    """The manifest's entries, which follow those with the `taken` names."""
    entries = [
        entry | {"of": name} for name, settings in terms.items() for entry in _declaration(name, settings).entries
    ]
    names = [*taken, "gait", *(entry["name"] for entry in entries)]  # `Policy.command` takes them all by keyword
    for name in (name for name in names if names.count(name) > 1):
        raise UserError(f"the command column {name} needs a name of its own")
    return entries


def columns_of(entries: Sequence[Mapping[str, Any]]) -> dict[str, slice]:
    """The columns of each user-defined command among all the manifest's `entries`."""
    owners = [entry.get("of") for entry in entries]
    return {name: slice(owners.index(name), owners.index(name) + owners.count(name)) for name in owners if name}


class UserCommands:
    """A task's user-defined commands, each of which is tried at once on `example`.

    Their draws are joined as [env, size].
    """

    def __init__(self, terms: Terms, example: State) -> None:
        self._draws = [COMMANDS.drawing(name, settings, example) for name, settings in terms.items()]
        self._follows = [_follower(name, settings, example) for name, settings in terms.items()]
        entries = describe_user_commands(terms, ())
        self._columns = list(columns_of(entries).values())
        self._range = example.command.new_tensor([[entry["low"], entry["high"]] for entry in entries]).T
        for (name, settings), draw in zip(terms.items(), self._draws, strict=True):
            drawn = draw(example, Random(torch.zeros_like(example.command[:, :2]).int()))
            label = COMMANDS.label(name, user_function(name, settings))
            checked(label, drawn, example, ("env", example.commands[name].shape[1]))

    def draw(self, state: State, random: Random) -> Tensor:
        return torch.cat([draw(state, random) for draw in self._draws], 1)

    def followed(self, state: State) -> State:
        """Applies each command's `follow` to a state whose command ends in the drawn values.

        Each column is held within its range.
        """
        others, drawn = state.command.tensor_split([-self._range.shape[1]], 1)
        parts = [
            follow((state, drawn[:, columns])) for follow, columns in zip(self._follows, self._columns, strict=True)
        ]
        return replace(state, command=torch.cat([others, torch.cat(parts, 1).clamp(*self._range)], 1))


def _declaration(name: str, settings: Mapping[str, Any]) -> Declaration:
    declaration = getattr(COMMANDS.find(name, settings), "command", None)
    if not isinstance(declaration, Declaration):
        label = COMMANDS.label(name, user_function(name, settings))
        raise UserError(f"{label} must declare its columns, as in @command(height=('m', 0.2, 0.35))")
    return declaration


def _follower(name: str, settings: Mapping[str, Any], example: State) -> Callable[[tuple[State, Tensor]], Tensor]:
    def check(label: str, value: Any, state: State, drawn: Tensor) -> Tensor:
        return checked(label, value, state, ("env", drawn.shape[1]))

    if not (follow := _declaration(name, settings).follow):
        return lambda pair: pair[1]
    follow = guarded(follow, f"follow= of {COMMANDS.label(name, user_function(name, settings))}", check)
    return COMMANDS.tried(lambda pair: follow(*pair), name, settings, (example, example.commands[name]))
