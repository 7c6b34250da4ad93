"""Binding the terms that a task names to their functions, strictly."""

import inspect
import math
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any, TypeVar

from torch import Tensor

from legged_rl.compiler import inline_or_beside
from legged_rl.errors import UserError, unknown
from legged_rl.settings.schema import user_function
from legged_rl.task.random import Random
from legged_rl.task.user_code import IMPORTED, NotImported, checked, guarded

Function = TypeVar("Function", bound=Callable[..., Any])
TermMemory = dict[str, Tensor]  # [env, ...], by the key of each term that remembers
REQUIRED = inspect.Parameter.empty
MEMORY_AXES = {"joint": "joint_names", "foot": "feet", "body": "body_names"}  # with the robot's list of each
MAX_MEMORY = 4096  # numbers for one term and one env


def remembers(*shape: int | str) -> Callable[[Function], Function]:
    """Declares a term that takes its memory [env, *shape] after the state, and returns its value and its next memory.

    The memory is zero when an episode begins. An axis is a size, or one of "joint", "foot" and "body".
    """
    if not all(axis in MEMORY_AXES or (isinstance(axis, int) and axis > 0) for axis in shape):
        raise UserError(f"@remembers(...) takes the memory's axes, each a size or one of {', '.join(MEMORY_AXES)}")

    def declare(function: Function) -> Function:
        function.memory_shape = shape  # type: ignore[attr-defined]
        return function

    return declare


@dataclass(frozen=True)
class Term:
    """A function of the state, with its parameters filled in. `function` takes its arguments as one tuple."""

    key: str
    function: Callable[[tuple[Any, ...]], Any]
    memory_shape: tuple[int, ...] | None

    def __call__(self, state: Any, memory: TermMemory | None = None) -> Tensor:
        """Computes the term, and replaces its entry in `memory`. Without an old one, its episode has just begun."""
        if self.memory_shape is None:
            return self.function((state,))
        memory = {} if memory is None else memory
        value, memory[self.key] = self.function((state, (blank_memory([self], state.joint_pos) | memory)[self.key]))
        return value


def blank_memory(terms: Iterable[Term], like: Tensor) -> TermMemory:
    """Zeroed memories for these terms, for as many envs as `like` has rows."""
    return {term.key: like.new_zeros(len(like), *term.memory_shape) for term in terms if term.memory_shape is not None}


class Registry:
    """The functions of one kind. Each takes a state, then its memory or a `Random` if it has one, and then parameters
    by keyword. It returns a tensor of `axes`, unless a `check` for something else is given.

    The parameters of those here are `bodies`, or numbers that are not negative. A user's own function may take any.
    """

    def __init__(
        self,
        kind: str,
        axes: tuple[str, ...] = ("env",),
        boolean: bool = False,
        check: Callable[..., Any] | None = None,
        draws: bool = False,
    ) -> None:
        self.kind, self._axes, self._boolean, self._draws = kind, axes, boolean, draws
        self._check = check or self._checked
        self.functions: dict[str, Callable[..., Any]] = {}

    def __call__(self, function: Function) -> Function:
        self.functions[function.__name__] = function
        return function

    def term(
        self, name: str, settings: Mapping[str, Any], example: Any, common: Mapping[str, Any] = {}, group: str = ""
    ) -> tuple[Term, dict[str, float]]:
        """Binds a term as `bind` does, and tries it on the `example` state.

        Terms of one name in different groups remember apart.
        """
        function, values = self.bind(name, settings, common, may_remember=True)
        shape = getattr(self.find(name, settings), "memory_shape", None)
        if shape is not None:
            shape = tuple(len(getattr(example.robot, MEMORY_AXES[a])) if a in MEMORY_AXES else a for a in shape)
            if math.prod(shape) > MAX_MEMORY:
                raise UserError(f"{self.label(name)} may remember at most {MAX_MEMORY:,} numbers, not {list(shape)}")
        memory = () if shape is None else (example.joint_pos.new_zeros(len(example.joint_pos), *shape),)
        call = self.tried(lambda arguments: function(*arguments), name, settings, (example, *memory))
        return Term(f"{group or self.kind}.{name}", call, shape), values

    def drawing(self, name: str, settings: Mapping[str, Any], example: Any) -> Callable[[Any, Random], Any]:
        """Binds and tries a function that draws random numbers."""
        function, seeds = self.bind(name, settings, {})[0], example.joint_pos.new_zeros(len(example.joint_pos), 2).int()
        call = self.tried(lambda pair: function(pair[0], Random(pair[1])), name, settings, (example, seeds))
        return lambda state, random: call((state, random.seeds()))

    def tried(
        self, function: Callable[[Any], Any], name: str, settings: Mapping[str, Any], example: Any
    ) -> Callable[[Any], Any]:
        """Calls it on `example`, so that a mistake shows at once, and readies a user's function for the compiler."""
        path = user_function(name, settings)
        try:
            like = function(example)
        except UserError as error:
            raise error if path else UserError(f"{self.label(name)}: {error}") from error.__cause__
        return inline_or_beside(function, self.label(name, path), like) if path else function

    def bind(
        self, name: str, settings: Mapping[str, Any], common: Mapping[str, Any], may_remember: bool = False
    ) -> tuple[partial[Any], dict[str, float]]:
        """The function with its parameters filled in, and the values of the settings that every term of the kind has.

        `common` gives those settings' defaults. `fn` names the function when it is not `name`.
        """
        function = self.find(name, settings)
        if hasattr(function, "memory_shape") and not may_remember:
            raise UserError(f"{self.label(name)} cannot have @remembers, which is not for its kind of function")
        values = self._defaults(name, function, common) | dict(common)
        for key in settings.keys() - {"fn", *values}:
            raise unknown(f"setting of {self.kind} '{name}':", key, [*values, "fn"])
        values = {key: settings.get(key, default) for key, default in values.items()}
        for key in [key for key, value in values.items() if value is REQUIRED]:
            raise UserError(f"{self.kind} '{name}' needs a value for '{key}'")
        numbers = {key: self._number(name, key, values.pop(key)) for key in common}
        if path := user_function(name, settings):
            return partial(guarded(function, self.label(name, path), self._check), **values), numbers
        return partial(function, **{key: self._parameter(name, key, value) for key, value in values.items()}), numbers

    def find(self, name: str, settings: Mapping[str, Any]) -> Callable[..., Any]:
        if path := user_function(name, settings):
            if path not in IMPORTED:
                raise NotImported(
                    f"{self.label(name, path)} is your own, and an export never imports code. Give its run folder"
                )
            return IMPORTED[path]
        key = str(settings.get("fn", name))
        if key not in self.functions:
            raise UserError(f"{unknown(f'{self.kind} term', key, self.functions)} Name your own as fn: module.function")
        return self.functions[key]

    def label(self, name: str, path: str | None = None) -> str:
        return f"{self.kind} '{name}'" + (f" ({path})" if path else "")

    def _checked(self, label: str, result: Any, state: Any, memory: Any = None) -> Any:
        if not isinstance(memory, Tensor):
            return checked(label, result, state, self._axes, self._boolean)
        if not isinstance(result, tuple) or len(result) != 2:
            raise UserError(f"{label} remembers, so it must return its value and its next memory")
        next_memory = checked(f"{label}, as its memory,", result[1], state, ("env", *memory.shape[1:]))
        return self._checked(label, result[0], state), next_memory

    def _defaults(self, name: str, function: Callable[..., Any], common: Mapping[str, Any]) -> dict[str, Any]:
        leading = ["the state", *["its memory"] * hasattr(function, "memory_shape"), *["a Random"] * self._draws]
        try:
            parameters = list(inspect.signature(getattr(function, "forward", function)).parameters.values())
        except ValueError:
            parameters = []
        if len(parameters) < len(leading) and not any(p.kind == p.VAR_POSITIONAL for p in parameters):
            raise UserError(f"{self.kind} '{name}' must be a function that first takes {' and '.join(leading)}")
        named = [p for p in parameters[len(leading) :] if p.kind not in (p.VAR_POSITIONAL, p.VAR_KEYWORD)]
        defaults = {p.name: p.default for p in named}
        for key in defaults.keys() & {"fn", *common}:
            raise UserError(
                f"{self.kind} '{name}' cannot have a parameter '{key}', which is a setting of every {self.kind}"
            )
        return defaults

    def _parameter(self, name: str, key: str, value: Any) -> Any:
        if key != "bodies":
            return self._number(name, key, value)
        patterns = [value] if isinstance(value, str) else value
        if not (isinstance(patterns, list) and patterns and all(isinstance(pattern, str) for pattern in patterns)):
            raise UserError(f"'bodies' of {self.kind} '{name}' must be a list of names or patterns, not {value!r}")
        return patterns

    def _number(self, name: str, key: str, value: Any) -> float:
        try:
            number = float(value)
        except (TypeError, ValueError):
            number = math.nan
        low = {"weight": -math.inf, "width": 1e-6, "scale": 1e-6}.get(key, 0)
        if isinstance(value, bool) or not math.isfinite(number) or number < low:
            wanted = "a number" if low < 0 else "a number above 0" if low else "a number, 0 or more"
            raise UserError(f"'{key}' of {self.kind} '{name}' must be {wanted}, not {value!r}")
        return number
