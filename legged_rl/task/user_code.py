"""Importing the user's functions that a task names, and checking what they do and return."""

import traceback
from collections.abc import Callable, Sequence
from functools import wraps
from typing import Any

import torch
from torch import Tensor

from legged_rl.compiler import map_tensors, named_tensors
from legged_rl.errors import UserError, one_line, unknown
from legged_rl.settings.modules import load
from legged_rl.settings.schema import Config

# Only `import_functions` adds to it, so a name in someone else's export imports nothing.
IMPORTED: dict[str, Callable[..., Any]] = {}


class NotImported(UserError):
    """An export names a user's function, and came without the run that could supply it."""


def import_functions(config: Config) -> None:
    for path, place in config.user_code().items():
        try:
            module = load(place)
        except Exception as error:
            raise UserError(f"cannot import {path}: {_describe(error)}") from error
        attribute = path.rpartition(".")[2]
        functions = {key: value for key, value in vars(module).items() if callable(value) and key[0] != "_"}
        if attribute not in functions:
            raise unknown(f"function in {place.file}:", attribute, functions)
        IMPORTED[path] = functions[attribute]


def guarded(function: Callable[..., Any], label: str, check: Callable[..., Any]) -> Callable[..., Any]:
    """Wraps a user's function so that its errors name it.

    `check` takes the label, the result and the arguments, and returns the result to use.

    The function gets a copy of the state, so that even a write which torch cannot see, as through NumPy, does no harm.
    """

    @wraps(function, updated=())
    def call(*arguments: Any, **parameters: Any) -> Any:
        try:
            with torch.inference_mode(False), torch.no_grad():  # an inference tensor does not count its changes
                copy, *others = map_tensors(torch.clone, arguments)
                before = _versions(copy)
                result = function(copy, *others, **parameters)
        except Exception as error:
            raise UserError(f"{label} failed: {_describe(error)}") from error
        for name, (tensor, version) in _versions(copy).items():
            was, old_version = before.get(name, (tensor, 0))  # a cached property is new
            if tensor is not was or version != old_version:
                raise UserError(f"{label} changes the state's {name}, which a term must not. Work on a .clone() of it")
        return check(label, result, *arguments)

    return call


def checked(label: str, value: Any, state: Any, axes: Sequence[str | int], boolean: bool = False) -> Tensor:
    """An axis is a size or a name. Looking at a shape does not wait for the device, so every call does."""
    sizes: dict[str | int, int] = dict(zip(("env", "joint"), state.joint_pos.shape, strict=True))
    sizes |= {axis: axis for axis in axes if isinstance(axis, int)}

    def wrong(found: str) -> UserError:
        names, here = (", ".join(str(known.get(axis, axis)) for axis in axes) for known in ({}, sizes))
        return UserError(f"{label} must return a {'bool ' * boolean}tensor [{names}], here [{here}], not {found}")

    if not torch.is_tensor(value):
        raise wrong(type(value).__name__)
    if value.ndim != len(axes) or any(n != sizes.get(a, n or 1) for a, n in zip(axes, value.shape, strict=True)):
        raise wrong(f"one of shape {list(value.shape)}")
    if boolean and value.dtype != torch.bool:
        raise wrong(f"one of {value.dtype}")
    if value.device != state.joint_pos.device:
        raise UserError(f"{label} must return a tensor on {state.joint_pos.device}, not on {value.device}")
    return value if boolean else value.float()


def _versions(state: Any) -> dict[str, tuple[Tensor, int]]:
    """Each tensor that a term can reach, with torch's count of the writes to it."""
    tensors = named_tensors(vars(state) | {"robot": vars(state.robot)})
    return {name: (tensor, 0 if tensor.is_inference() else tensor._version) for name, tensor in tensors}


def _describe(error: Exception) -> str:
    """Describes an error, with the outermost line of the user's code. A syntax error names its own."""
    frames = traceback.extract_tb(error.__traceback__)[1:]
    frames = [
        frame for frame in frames if "importlib" not in frame.filename and frame.filename != load.__code__.co_filename
    ]
    place = f" ({frames[0].filename}, line {frames[0].lineno})" if frames else ""
    kind = "" if isinstance(error, UserError) else f"{type(error).__name__}: "
    return f"{kind}{one_line(error)}{place}"
