"""The one way in which settings are changed: by `extends`, a recipe, a student, `init=`, `resume=` or a command."""

from collections.abc import Iterable, Mapping
from dataclasses import fields, is_dataclass
from typing import Any, get_args

from legged_rl.errors import UserError, unknown

REMOVED = object()  # what `~key` gives a key

Change = tuple[str, Any]  # a key with dots, and its value


def merged(base: Any, new: Any, schema: Any = Any, path: str = "") -> Any:
    """Merges a new mapping into the one that is there. Any other value, `{}` too, takes the old one's place.

    `null` removes an entry, such as a term or a joint pattern, and is the value of a key that `schema` declares.
    """
    if not isinstance(new, Mapping) or not new:
        return new
    if isinstance(base, list) and all(str(key).isdecimal() and int(key) < len(base) for key in new):
        return [new.get(str(index), value) for index, value in enumerate(base)]
    result, declared = dict(base) if isinstance(base, Mapping) else {}, _declared(schema)
    for key, value in new.items():
        if value is REMOVED and key not in result:
            raise unknown("key to remove:", f"{path}{key}", [f"{path}{name}" for name in result])
        if isinstance(value, Mapping):
            result[key] = merged(result.get(key), value, declared.get(key, Any), f"{path}{key}.")
        elif value is REMOVED or (value is None and key in result and key not in declared):
            del result[key]
        else:
            result.pop(key, None)  # so that it comes last, since a later joint pattern wins
            result[key] = value
    return result


def changed(base: dict[str, Any], changes: Iterable[Change], schema: type) -> dict[str, Any]:
    for key, value in changes:
        for part in reversed(key.split(".")):
            value = {part: value}
        base = merged(base, value, schema)
    return base


def as_changes(settings: Any, path: str) -> list[Change]:
    """Flattens a mapping whose keys are nested, or joined by dots. `path` names it in a message."""
    if not isinstance(settings, Mapping):
        raise UserError(f"{path} must be a mapping of keys to values, not {settings!r}")
    changes: list[Change] = []
    for key, value in settings.items():
        if value and isinstance(value, Mapping):
            changes += [(f"{key}.{inner}", item) for inner, item in as_changes(value, f"{path}.{key}")]
        else:
            changes.append((str(key), value))
    return changes


def _declared(schema: Any) -> dict[str, Any]:
    """The keys of a section, which may be optional, with their types."""
    sections = filter(is_dataclass, (schema, *get_args(schema)[:1]))
    return {field.name: field.type for section in sections for field in fields(section)}
