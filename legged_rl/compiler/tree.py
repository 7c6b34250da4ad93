"""Nests of tensors that each have a row for every env."""

from collections.abc import Callable, Iterator
from dataclasses import fields, replace
from typing import Any, TypeVar

from torch import Tensor

Tree = TypeVar("Tree")


class PerEnv:
    """Marks a dataclass whose tensors are [env, ...]. Its other fields, such as a robot, are the same for all envs."""


def map_tensors(function: Callable[..., Tensor], tree: Tree, *others: Any) -> Tree:
    """Applies `function` to each tensor of `tree`, with the tensors at the same place in the `others`."""
    if isinstance(tree, Tensor):
        return function(tree, *others)  # type: ignore[return-value]
    mapped = {
        name: map_tensors(function, branch, *(_branch(other, name) for other in others))
        for name, branch in _branches(tree).items()
    }
    if isinstance(tree, PerEnv):
        return replace(tree, **mapped)  # type: ignore[type-var]
    if isinstance(tree, tuple):
        return tuple(mapped.values())  # type: ignore[return-value]
    return mapped if isinstance(tree, dict) else tree  # type: ignore[return-value]


def named_tensors(tree: Any, path: str = "") -> Iterator[tuple[str, Tensor]]:
    """Lists the tensors in the order in which `map_tensors` visits them.

    A name is the path to the tensor, joined by dots.
    """
    if isinstance(tree, Tensor):
        yield path, tree
    for name, branch in _branches(tree).items():
        yield from named_tensors(branch, f"{path}.{name}" if path else str(name))


def _branches(tree: Any) -> dict[Any, Any]:
    if isinstance(tree, PerEnv):
        return {field.name: getattr(tree, field.name) for field in fields(tree)}  # type: ignore[arg-type]
    if isinstance(tree, tuple):
        return dict(enumerate(tree))
    return tree if isinstance(tree, dict) else {}


def _branch(tree: Any, name: Any) -> Any:
    return getattr(tree, name) if isinstance(tree, PerEnv) else tree[name]
