"""A list of observation terms, joined into one vector."""

from collections.abc import Mapping
from dataclasses import fields, replace
from itertools import accumulate
from typing import Any, NamedTuple

import torch
from torch import Tensor
from torch.nn.functional import pad

from legged_rl.errors import UserError
from legged_rl.settings.schema import Config, Terms, user_function
from legged_rl.task.observations import DECLARATIONS, OBSERVATIONS, Declaration
from legged_rl.task.random import Random
from legged_rl.task.state import Sensors
from legged_rl.task.terms import Term, TermMemory
from legged_rl.task.user_code import import_functions

PLAIN = Declaration(1.0, 0.0, None, sensed=True, given=False)  # of a user's function without a decorator
RESERVED = ("state", "depth", "joint_target", "next_state")  # beside the terms' names, an export's ports have these


def why_no_mirror(config: Config) -> str | None:
    """Why the actor's observations, or those of RMA's encoder, cannot be mirrored. None if they can."""
    if not config.robot.mirror:
        return "robot.mirror is empty"
    import_functions(config)
    terms = config.observations()
    for name, settings in [*terms.actor.items(), *(terms.estimated.items() if config.algo.adaptation else ())]:
        if not DECLARATIONS.get(OBSERVATIONS.find(name, settings), PLAIN).mirror:
            return f"observation '{name}' declares no mirror image, as @sensed(mirror) or @privileged(mirror) would"
    return None


class Observation(NamedTuple):
    function: Term
    columns: slice
    declared: Declaration  # with the task's scale and noise
    port: str  # the export's input that holds its values, or empty if the export computes them
    label: str  # empty unless it is the user's own


class ObservationGroup:
    """A list of observation terms, as one vector.

    Their sizes are read from the `example` state. Only a `noisy` group's terms take `noise`.

    Its terms' memories are kept under its `key`, or else under the name of its group.
    """

    def __init__(self, group: str, terms: Terms, example: Sensors, noisy: bool = False, key: str = "") -> None:
        if not terms:
            raise UserError(f"task.observations.{group} needs at least one term")
        self._robot, self.size, self.noisy = example.robot, 0, noisy
        self.terms: dict[str, Observation] = {}
        for name, settings in terms.items():
            self.terms[name] = _bind(name, settings, example, noisy, self.size, key or group)
            self.size = self.terms[name].columns.stop
        self.slices = {name: term.columns for name, term in self.terms.items()}
        self.sizes = {name: columns.stop - columns.start for name, columns in self.slices.items()}
        self.given = {term.port: term for term in self.terms.values() if term.port}
        self.privileged = list({term.port: None for term in self.terms.values() if not term.declared.sensed})
        columns = [term.declared for term in self.terms.values() for _ in range(self.size)[term.columns]]
        self.scale = example.joint_pos.new_tensor([column.scale for column in columns])
        noise = [column.noise * column.scale for column in columns]
        self._noise = self.scale.new_tensor([size for size in noise if size])
        # For each column, which of the numbers drawn is its noise. 0 is for none.
        draws = [count * bool(size) for size, count in zip(noise, accumulate(map(bool, noise)), strict=True)]
        self._draws = self.scale.new_tensor(draws, dtype=torch.long)

    def __call__(self, state: Sensors, memory: TermMemory | None = None, given: Mapping[str, Tensor] = {}) -> Tensor:
        """Computes the observation [env, size], scaled and without noise. The values of terms may be `given`."""
        values = [
            given[term.port] if term.port in given else term.function(state, memory) for term in self.terms.values()
        ]
        return torch.cat(values, -1) * self.scale

    def draw_noise(self, random: Random, strength: float) -> Tensor:
        """Draws noise [env, size], scaled as the observation is."""
        noise = random.uniform(-strength, strength, len(self._noise)) * self._noise
        return pad(noise, (1, 0)).index_select(1, self._draws)

    def mirror(self) -> Tensor | None:
        """The matrix that takes a vector to its mirror image, if every term declares one."""
        blocks = []
        for name, term in self.terms.items():
            if (image := term.declared.mirror) is None:
                return None
            same = torch.eye(self.sizes[name], device=self.scale.device)
            try:
                blocks.append(image(same, self._robot).view_as(same))
            except (RuntimeError, TypeError, AttributeError, IndexError):
                raise UserError(f"the mirror of observation '{name}' does not fit its {len(same)} values") from None
        return torch.block_diag(*blocks)


def _bind(name: str, settings: dict[str, Any], example: Sensors, noisy: bool, start: int, group: str) -> Observation:
    declared = DECLARATIONS.get(OBSERVATIONS.find(name, settings), PLAIN)
    factor = getattr(example.robot.scale, declared.per) if declared.per else 1
    defaults = {"scale": declared.scale / factor} | ({"noise": declared.noise} if noisy else {})
    function, common = OBSERVATIONS.term(name, settings, example, defaults, group)
    columns = slice(start, start + function(example).shape[-1])
    port, label = settings.get("fn", name), ""
    if path := user_function(name, settings):
        port, label = name, OBSERVATIONS.label(name, path)
        if not declared.given and (needed := _unsensed(function, example)):
            if declared is not PLAIN:
                raise UserError(f"{label} is declared @sensed, but a robot cannot sense state.{needed}")
            declared = replace(PLAIN, sensed=False, given=True)
        if noisy and declared.given and name in (*OBSERVATIONS.functions, *RESERVED):
            raise UserError(f"{label} becomes an input of the export, and needs a name of its own")
    declared = replace(declared, scale=common["scale"], noise=common.get("noise", 0.0))
    return Observation(function, columns, declared, port if declared.given else "", label)


def _unsensed(term: Term, example: Sensors) -> str | None:
    """The first thing that a user's term reads of the state and a real robot lacks."""
    try:
        term(Sensors(**{field.name: getattr(example, field.name) for field in fields(Sensors)}))
    except UserError as error:
        if not isinstance(error.__cause__, AttributeError):
            raise
        return error.__cause__.name or "?"
    return None
