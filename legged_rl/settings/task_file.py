"""What a task's file says beyond the task itself: the task that it `extends`, and its `recipe`."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from legged_rl.config import TaskConfig
from legged_rl.errors import UserError, unknown
from legged_rl.files import read_yaml
from legged_rl.settings.merge import as_changes, merged

PRESETS = ("cpu", "gpu")
SECTIONS = ("all", *PRESETS)


def read_task(path: Path, shipped: Mapping[str, Path]) -> dict[str, Any]:
    """Merged into the shipped task that it extends. The keys of its recipe and its student are joined by dots."""
    values = read_yaml(path)
    if recipe := values.get("recipe"):
        values["recipe"] = _sections(recipe)
    if student := values.get("student"):
        values["student"] = dict(as_changes(student, "task.student"))
    if (name := values.pop("extends", None)) is None:
        return values
    if str(name) not in shipped:
        raise unknown(f"task to extend in {path}:", name, shipped)
    parent = read_task(shipped[name], shipped)
    if recipe and (for_all := values["recipe"].get("all")):  # it also beats what the parent sets for one preset
        for section in filter(None, map(parent.get("recipe", {}).get, PRESETS)):
            for key in section.keys() & for_all.keys():
                del section[key]
    return merged(parent, values, TaskConfig, "task.")


def _sections(recipe: Any) -> dict[str, Any]:
    if not isinstance(recipe, dict):
        raise UserError(f"task.recipe must be a mapping of keys to values, not {recipe!r}")
    for name in recipe.keys() - SECTIONS:
        raise unknown("section of task.recipe:", name, SECTIONS)
    return {name: own if own is None else dict(as_changes(own, f"task.recipe.{name}")) for name, own in recipe.items()}
