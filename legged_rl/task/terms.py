"""Binding the terms that a task names to their functions, strictly."""

import inspect
import math
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any, TypeVar

from torch import Tensor

from legged_rl.config import own_function
from legged_rl.errors import UserError, unknown
from legged_rl.task.own import IMPORTED, guarded

Function = TypeVar("Function", bound=Callable[..., Tensor])
REQUIRED = inspect.Parameter.empty


class Registry:
    """The terms of one kind. A term takes the state, and then parameters by keyword, and returns a tensor of `axes`.

    Those of the terms here are numbers, none of them negative. A user's own term may take any.
    """

    def __init__(self, kind: str, axes: tuple[str, ...] = ("env",), boolean: bool = False) -> None:
        self.kind, self._axes, self._boolean = kind, axes, boolean
        self.functions: dict[str, Callable[..., Tensor]] = {}

    def __call__(self, function: Function) -> Function:
        self.functions[function.__name__] = function
        return function

    def bind(
        self, name: str, settings: Mapping[str, Any], common: Mapping[str, Any]
    ) -> tuple[partial[Tensor], dict[str, float]]:
        """The function with its parameters filled in, and the values of the settings that every term of the kind has.

        `common` gives those settings' defaults. `fn` names the function when it is not `name`.
        """
        function = self.find(name, settings)
        values = self._defaults(name, function, common) | dict(common)
        for key in settings.keys() - {"fn", *values}:
            raise unknown(f"setting of {self.kind} '{name}':", key, [*values, "fn"])
        values = {key: settings.get(key, default) for key, default in values.items()}
        for key in [key for key, value in values.items() if value is REQUIRED]:
            raise UserError(f"{self.kind} '{name}' needs a value for '{key}'")
        numbers = {key: self._number(name, key, values.pop(key)) for key in common}
        if path := own_function(name, settings):
            function = guarded(function, self.label(name, path), self._axes, self._boolean)
            return partial(function, **values), numbers
        return partial(function, **{key: self._number(name, key, value) for key, value in values.items()}), numbers

    def find(self, name: str, settings: Mapping[str, Any]) -> Callable[..., Tensor]:
        if path := own_function(name, settings):
            if path not in IMPORTED:
                raise UserError(
                    f"{self.label(name, path)} is your own, and an export never imports code. Give its run folder"
                )
            return IMPORTED[path]
        key = str(settings.get("fn", name))
        if key not in self.functions:
            raise UserError(f"{unknown(f'{self.kind} term', key, self.functions)} Name your own as fn: module.function")
        return self.functions[key]

    def label(self, name: str, path: str | None = None) -> str:
        return f"{self.kind} '{name}'" + (f" ({path})" if path else "")

    def _defaults(self, name: str, function: Callable[..., Tensor], common: Mapping[str, Any]) -> dict[str, Any]:
        try:
            _, *parameters = inspect.signature(getattr(function, "forward", function)).parameters.values()
        except ValueError:
            raise UserError(f"{self.kind} '{name}' must be a function whose first parameter is the state") from None
        defaults = {p.name: p.default for p in parameters if p.kind not in (p.VAR_POSITIONAL, p.VAR_KEYWORD)}
        for key in defaults.keys() & {"fn", *common}:
            raise UserError(
                f"{self.kind} '{name}' cannot have a parameter '{key}', which is a setting of every {self.kind}"
            )
        return defaults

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
