"""Plain values into the dataclasses of `legged_rl.config`, with every key and bound checked."""

from collections.abc import Iterator, Mapping
from dataclasses import MISSING, fields, is_dataclass
from typing import Any, TypeVar, get_args, get_origin

from legged_rl.errors import UserError, unknown

Schema = TypeVar("Schema")
WANTED = {int: "a whole number", float: "a number", bool: "true or false", str: "text"}


def build(schema: type[Schema], values: Any, path: str = "") -> Schema:
    """`path` is where `values` sit in the whole config, for messages."""
    known = {field.name: field for field in fields(schema)}  # type: ignore[arg-type]
    for key in _mapping(values, path.rstrip(".")):
        if key not in known:
            raise unknown_key(f"{path}{key}", schema, path)
    arguments = {}
    for name, field in known.items():
        if name in values:
            arguments[name] = _convert(field.type, values[name], path + name)
            _check(field.metadata, arguments[name], path + name)
        elif field.default is MISSING and field.default_factory is MISSING:
            raise UserError(f"{path}{name} is missing")
    return schema(**arguments)


def unknown_key(key: str, schema: type, path: str = "", others: tuple[str, ...] = ()) -> UserError:
    """Also finds a key that was given without its group, such as `gamma` for `algo.gamma`."""
    keys = [*_keys(schema, path), *others]
    return unknown("key", key, [name for name in keys if name.endswith(f".{key}")] or keys)


def _keys(schema: Any, path: str) -> Iterator[str]:
    for field in fields(schema):
        yield path + field.name
        if is_dataclass(field.type):
            yield from _keys(field.type, f"{path}{field.name}.")


def _mapping(value: Any, path: str) -> Mapping[Any, Any]:
    if not isinstance(value, Mapping):
        raise UserError(f"{path} must be a mapping of keys to values, not {value!r}")
    return value


def _convert(kind: Any, value: Any, path: str) -> Any:
    origin, inner = get_origin(kind), get_args(kind)
    if kind is Any:
        return value
    if isinstance(kind, type) and is_dataclass(kind):
        return build(kind, value, f"{path}.")
    if origin is dict:  # `name:` with nothing after it is a term without settings
        items = _mapping({} if value is None else value, path).items()
        return {str(key): _convert(inner[1], item, f"{path}.{key}") for key, item in items}
    if origin is list:
        if not isinstance(value, list):
            raise UserError(f"{path} must be a list in square brackets, not {value!r}")
        return [_convert(inner[0], item, f"each entry of {path}") for item in value]
    if type(None) in inner:
        return None if value is None else _convert(inner[0], value, path)
    if type(value) is kind:
        return value
    if kind in (int, float) and type(value) in (int, float, str):
        try:
            number = float(value)  # an environment variable comes as text
            if kind is float or number.is_integer():
                return kind(number)
        except (ValueError, OverflowError):
            pass
    raise UserError(f"{path} must be {WANTED[kind]}, not {value!r}")


def _check(rules: Mapping[str, Any], value: Any, path: str) -> None:
    if value is None:
        return
    if "choices" in rules and value not in rules["choices"]:
        raise unknown(path, value, rules["choices"])
    if "bounds" not in rules:
        return
    if rules["length"] and len(value) != rules["length"]:
        raise UserError(f"{path} must be a list of {rules['length']} numbers, not {value}")
    if rules.get("filled") and not value:
        raise UserError(f"{path} needs at least one number")
    low, high, exclusive = rules["bounds"]
    for number in value if isinstance(value, list) else [value]:
        if not low <= number <= high or (exclusive and number == low):
            wanted = f"above {low:,} and at most {high:,}" if exclusive else f"from {low:,} to {high:,}"
            raise UserError(f"{path} must be {wanted}, not {value}")
    if rules.get("ordered") and value[0] > value[1]:
        raise UserError(f"{path} must go from low to high, not {value}")
