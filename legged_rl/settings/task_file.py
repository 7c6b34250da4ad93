"""What a task's file says beyond the task itself: the task that it `extends`, and its `recipe`."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from legged_rl.errors import UserError, unknown
from legged_rl.files import read_yaml

SECTIONS = ("all", "cpu", "gpu")


def read_task(path: Path, shipped: Mapping[str, Path]) -> dict[str, Any]:
    """Mappings are merged into those of the shipped task that the file extends. `null` removes an entry."""
    values = read_yaml(path)
    if (parent := values.pop("extends", None)) is None:
        return values
    if str(parent) not in shipped:
        raise unknown(f"task to extend in {path}:", parent, shipped)
    return _merged(read_task(shipped[parent], shipped), values)


def take_recipe(task: dict[str, Any], preset: str) -> list[str]:
    """Takes the recipe out of `task`, as the overrides that go before the user's."""
    recipe = _mapping(task.pop("recipe", {}), "task.recipe")
    for section in recipe.keys() - SECTIONS:
        raise unknown("section of task.recipe:", section, SECTIONS)
    return [text for name in ("all", preset) for text in as_overrides(recipe.get(name, {}), f"task.recipe.{name}")]


def as_overrides(settings: Any, path: str) -> list[str]:
    texts = []
    for key, value in _mapping(settings, path).items():
        if isinstance(value, dict):
            texts += [f"{key}.{text}" for text in as_overrides(value, f"{path}.{key}")]
        else:
            texts.append(f"{key}={value if isinstance(value, str) else json.dumps(value, default=str)}")
    return texts


def _merged(base: dict[str, Any], changes: dict[str, Any]) -> dict[str, Any]:
    merged = dict(base)
    for key, value in changes.items():
        if isinstance(value, dict) and isinstance(base.get(key), dict):
            merged[key] = _merged(base[key], value)
        elif value is None and key in base:
            del merged[key]
        else:
            merged[key] = value
    return merged


def _mapping(value: Any, path: str) -> dict[Any, Any]:
    if not isinstance(value, dict):
        raise UserError(f"{path} must be a mapping of keys to values, not {value!r}")
    return value
