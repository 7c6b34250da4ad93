"""Finding and importing the user's Python modules. Finding one runs none of its code."""

import sys
from collections.abc import Iterable, Sequence
from importlib import import_module, invalidate_caches
from importlib.machinery import ModuleSpec, PathFinder
from importlib.util import find_spec
from pathlib import Path
from types import ModuleType
from typing import NamedTuple

from legged_rl.errors import UserError

_FOLDERS: dict[str, str] = {}  # of the top-level modules that `load` has imported from one


class Place(NamedTuple):
    module: str
    file: Path
    folder: str | None  # among those that were searched, or None for Python's path


def locate(module: str, folders: Iterable[str | Path] = ()) -> Place | None:
    """Finds a module in the first of `folders` that has it, or else on Python's path."""
    top, *rest = parts = module.split(".")
    if not all(part and Path(part).name == part for part in parts):
        return None
    invalidate_caches()
    for folder in (str(Path(folder).resolve()) for folder in folders):
        if file := _file(PathFinder.find_spec(top, [folder]), rest):
            return Place(module, file, folder)
    if known := getattr(sys.modules.get(module), "__file__", None):
        return Place(module, Path(known).resolve(), None)
    file = _file(getattr(sys.modules[top], "__spec__", None) if top in sys.modules else find_spec(top), rest)
    return Place(module, file, None) if file else None


def place_of(function: str, folders: Iterable[str | Path]) -> Place:
    """Finds the module of a function that is named as `module.name`, or raises."""
    module = function.rpartition(".")[0]
    if place := locate(module, folders):
        return place
    raise UserError(
        f"cannot import {function}: there is no module '{module}'. Put it beside the task's file, in the current "
        "folder, or on PYTHONPATH"
    )


def holding(functions: Iterable[str], folders: Sequence[str | Path]) -> list[str]:
    """The `folders` in which any of the functions' modules is found, in their order."""
    used = {place.folder for function in functions if (place := locate(function.rpartition(".")[0], folders))}
    return [folder for folder in dict.fromkeys(str(Path(folder).resolve()) for folder in folders) if folder in used]


def load(place: Place) -> ModuleType:
    """Imports the module from that very file.

    Its folder then stays at the end of Python's path, for what the module imports later.
    """
    top, folder = place.module.partition(".")[0], place.folder
    if folder is None:
        return import_module(place.module)
    if _FOLDERS.get(top, folder) != folder:  # a namesake, of an earlier task in this process
        for name in [name for name in sys.modules if name.partition(".")[0] == top]:
            del sys.modules[name]
    _FOLDERS[top] = folder
    sys.path.insert(0, folder)
    try:
        module = import_module(place.module)
    finally:
        sys.path.remove(folder)
    if Path(module.__file__ or "").resolve() != place.file:
        del _FOLDERS[top]
        raise ImportError(f"{place.file} has the name of another module, {module.__file__}. Rename it")
    sys.path += [folder] * (folder not in sys.path)
    return module


def _file(spec: ModuleSpec | None, submodules: list[str]) -> Path | None:
    for name in submodules:
        if not (spec and spec.submodule_search_locations):
            return None
        spec = PathFinder.find_spec(name, list(spec.submodule_search_locations))
    return Path(spec.origin).resolve() if spec and spec.origin and spec.has_location else None


def places_in_gym_id(name: str) -> dict[str, Place]:
    """A Gymnasium id of the form `module:Name-v0` imports that module."""
    if ":" not in name:
        return {}
    if not (place := locate(module := name.partition(":")[0])):
        raise UserError(f"Gymnasium cannot make '{name}': No module named '{module}'")
    return {name: place}
