"""Checking plain values against a schema with pydantic, and putting its first error in one line."""

from collections.abc import Callable, Collection, Iterator, Mapping
from dataclasses import fields, is_dataclass
from functools import cache
from typing import Annotated, Any, TypeVar, get_args

from pydantic import AfterValidator, BeforeValidator, ConfigDict, Field, TypeAdapter, ValidationError, WrapValidator
from pydantic_core import PydanticCustomError

from legged_rl.errors import UserError, unknown

Schema = TypeVar("Schema")
Item = TypeVar("Item")
# What a value must be, by pydantic's type of error or that type's first word.
WANTED = {
    "too_short": "a list of {min_length} or more numbers",
    "too_long": "a list of at most {max_length} numbers",
    "value_error": "{error}",
    "int": "a whole number",
    "bool": "true or false",
    "string": "text",
    "list": "a list in square brackets",
    "float": "a number",
    "finite": "a finite number",
    **dict.fromkeys(("dict", "dataclass"), "a mapping of keys to values"),
}


class Section:
    """The base of a schema's dataclasses. It makes an unknown key an error."""

    __pydantic_config__ = ConfigDict(extra="forbid")


def within(low: float, high: float) -> WrapValidator:
    return _bounded(f"from {low:,} to {high:,}", lambda number: low <= number <= high)


def above(low: float, high: float) -> WrapValidator:
    return _bounded(f"above {low:,} and at most {high:,}", lambda number: low < number <= high)


def _bounded(wanted: str, holds: Callable[[float], bool]) -> WrapValidator:
    def check(value: Any, convert: Callable[[Any], float]) -> float:
        if type(value) is bool or not holds(number := convert(value)):  # pydantic would take `true` for 1
            raise ValueError(f"a number {wanted}" if type(value) is bool else wanted)
        return number

    return WrapValidator(check)


def one_of(choices: Collection[str]) -> AfterValidator:
    def check(value: str) -> str:
        if value not in choices:
            raise PydanticCustomError("choice", "unknown choice", {"choices": choices})
        return value

    return AfterValidator(check)


def _ordered(ends: list[float]) -> list[float]:
    if ends[0] > ends[1]:
        raise ValueError("a range from low to high")
    return ends


def _entries(value: Any) -> Any:
    """In YAML, `name:` with nothing after it is None, and stands for an empty mapping. A key may be a number."""
    return (
        {str(key): item for key, item in value.items()}
        if isinstance(value, Mapping)
        else {}
        if value is None
        else value
    )


NonEmpty = Annotated[list[Item], Field(min_length=1)]
Pair = Annotated[list[Item], Field(min_length=2, max_length=2)]
Vector = Annotated[list[Item], Field(min_length=3, max_length=3)]
Interval = Annotated[Pair[Item], AfterValidator(_ordered)]
Entries = Annotated[dict[str, Item], BeforeValidator(_entries)]

_adapter: Any = cache(TypeAdapter)


def build(schema: type[Schema], values: Any, path: str = "") -> Schema:
    """Returns the checked dataclass. `path` says where `values` sit in the whole config, for messages."""
    try:
        return _adapter(schema).validate_python(values)
    except ValidationError as failure:
        # A mistyped key is both unknown and missing, and the first is the more useful message.
        error = min(
            failure.errors(), key=lambda error: error["type"] not in ("unexpected_keyword_argument", "invalid_key")
        )
    kind, context, value = error["type"], error.get("ctx", {}), error["input"]
    if kind in ("unexpected_keyword_argument", "invalid_key"):
        raise unknown_key(path + ".".join(map(str, error["loc"])), schema, path)
    key = (path + ".".join(part for part in error["loc"] if isinstance(part, str))).rstrip(".")
    if kind == "missing":
        raise UserError(f"{key} is missing")
    if kind == "choice":
        raise unknown(key, value, context["choices"])
    subject = f"each entry of {key}" if any(isinstance(part, int) for part in error["loc"]) else key
    wanted = (WANTED.get(kind) or WANTED[kind.partition("_")[0]]).format(**context)
    raise UserError(f"{subject} must be {wanted}, not {value!r}")


def unknown_key(key: str, schema: type, path: str = "", others: tuple[str, ...] = ()) -> UserError:
    """The error for an unknown key. It also finds one that lacks its group, such as `gamma` for `algo.gamma`."""
    keys = [*_keys(schema, path), *others]
    return unknown("key", key, [name for name in keys if name.endswith(f".{key}")] or keys)


def _keys(schema: Any, path: str) -> Iterator[str]:
    for field in fields(schema):
        yield path + field.name
        for section in filter(is_dataclass, (field.type, *get_args(field.type)[:1])):
            yield from _keys(section, f"{path}{field.name}.")
