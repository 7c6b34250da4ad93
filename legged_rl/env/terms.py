"""Binding the terms that a task names to their functions, strictly."""

import inspect
import math
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any, TypeVar

from torch import Tensor

from legged_rl.errors import UserError, unknown

Function = TypeVar("Function", bound=Callable[..., Tensor])


class Registry:
    """The terms of one kind. A term takes the state, and then numbers by keyword, none of them negative."""

    def __init__(self, kind: str) -> None:
        self.kind = kind
        self.functions: dict[str, Callable[..., Tensor]] = {}

    def __call__(self, function: Function) -> Function:
        self.functions[function.__name__] = function
        return function

    def bind(
        self, name: str, settings: Mapping[str, Any], own: Mapping[str, float | None]
    ) -> tuple[partial[Tensor], dict[str, float]]:
        """The function with its parameters filled in, and the values of the settings that every term of the kind has.

        `own` gives those settings' defaults, None for a required one. `fn` names the function when it is not `name`.
        """
        function = self.find(name, settings)
        _, *parameters = inspect.signature(function).parameters.values()
        values = {p.name: None if p.default is p.empty else p.default for p in parameters} | dict(own)
        for key, value in settings.items():
            if key != "fn" and key not in values:
                raise unknown(f"setting of {self.kind} '{name}':", key, [*values, "fn"])
            values[key] = value
        values.pop("fn", None)
        numbers = {key: self._number(name, key, value) for key, value in values.items()}
        return partial(function, **{p.name: numbers.pop(p.name) for p in parameters}), numbers

    def find(self, name: str, settings: Mapping[str, Any]) -> Callable[..., Tensor]:
        key = str(settings.get("fn", name))
        if key not in self.functions:
            raise unknown(f"{self.kind} term", key, self.functions)
        return self.functions[key]

    def _number(self, name: str, key: str, value: Any) -> float:
        if value is None:
            raise UserError(f"{self.kind} '{name}' needs a value for '{key}'")
        try:
            number = float(value)  # YAML reads 1e-3 as text
        except (TypeError, ValueError):
            number = math.nan
        low = {"weight": -math.inf, "width": 1e-6, "scale": 1e-6}.get(key, 0)
        if isinstance(value, bool) or not math.isfinite(number) or number < low:
            wanted = "a number" if low < 0 else "a number above 0" if low else "a number, 0 or more"
            raise UserError(f"'{key}' of {self.kind} '{name}' must be {wanted}, not {value!r}")
        return number
