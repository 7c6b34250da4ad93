"""Reading a task's file, with the task that it `extends`, its `recipe`, and its `biped` section."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from legged_rl.errors import UserError, unknown
from legged_rl.settings.files import read_yaml
from legged_rl.settings.merge import as_changes, merged
from legged_rl.settings.schema import TaskConfig

PRESETS = ("cpu", "gpu")
SECTIONS = ("all", *PRESETS)


def read_task(path: Path, shipped: Mapping[str, Path], biped: bool = False) -> dict[str, Any]:
    """Reads a task's file, and merges it into the shipped task that it extends.

    The keys of its recipe and its student are joined by dots.

    For a `biped`, each file's section of that name is merged into the file's task, before another extends it.
    """
    values = _with_dotted_keys(read_yaml(path))
    for_bipeds = values.pop("biped", None) or {}
    if not isinstance(for_bipeds, dict):
        raise UserError(f"task.biped must be a mapping of keys to values, not {for_bipeds!r}")
    if (name := values.pop("extends", None)) is not None:
        if str(name) not in shipped:
            raise unknown(f"task to extend in {path}:", name, shipped)
        values = _extended(read_task(shipped[name], shipped, biped), values)
    return _extended(values, _with_dotted_keys(for_bipeds)) if biped and for_bipeds else values


def _with_dotted_keys(values: dict[str, Any]) -> dict[str, Any]:
    if recipe := values.get("recipe"):
        values["recipe"] = _sections(recipe)
    if student := values.get("student"):
        values["student"] = dict(as_changes(student, "task.student"))
    return values


def _extended(parent: dict[str, Any], values: dict[str, Any]) -> dict[str, Any]:
    if for_all := (values.get("recipe") or {}).get("all"):  # it also beats what the parent sets for one preset
        for section in filter(None, map((parent.get("recipe") or {}).get, PRESETS)):
            for key in section.keys() & for_all.keys():
                del section[key]
    return merged(parent, values, TaskConfig, "task.")


def _sections(recipe: Any) -> dict[str, Any]:
    if not isinstance(recipe, dict):
        raise UserError(f"task.recipe must be a mapping of keys to values, not {recipe!r}")
    for name in recipe.keys() - SECTIONS:
        raise unknown("section of task.recipe:", name, SECTIONS)
    return {
        name: section if section is None else dict(as_changes(section, f"task.recipe.{name}"))
        for name, section in recipe.items()
    }
