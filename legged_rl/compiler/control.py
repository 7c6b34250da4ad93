"""Loops, branches and inputs that mean the same in eager torch and inside a `Program`."""

import logging
from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from torch import Tensor

from legged_rl.compiler.graph import Branch, Buffer, Loop, Value
from legged_rl.compiler.shadow import Untraceable, kind_of
from legged_rl.compiler.table import Table
from legged_rl.compiler.trace import ACTIVE, Tracer, active_tracer
from legged_rl.compiler.tree import Tree, map_tensors, named_tensors

MAX_INLINED = 160_000  # operations, over all trials of a function. The kernel gets about a quarter of them
# How many envs a function is tried on, and which of them is the real one. The first trial is for it to remember.
TRIALS = ((2, 1), (2, 0), (4, 3))


def live(tensor: Tensor) -> Tensor:
    """Marks a tensor that all envs share as an input, whose numbers may change in place. Any other is a constant."""
    if tracer := ACTIVE.get():
        tracer.shadows.make_live(tensor)
    return tensor


def mark(flags: Tensor, places: Tensor, mask: Tensor) -> None:
    """Sets the shared vector `flags` to 1 at the place of each env in `mask`. The envs' order cannot matter."""
    if not (tracer := ACTIVE.get()):
        flags.index_add_(0, places, mask.to(flags.dtype)).clamp_(max=1)
        return
    with tracer.paused():
        tracer.lower.mark(flags, tracer.scalars(places).item(), tracer.scalars(mask).item())


def look_up(table: Tensor, place: Value) -> list[Value]:
    """Loads a row of a matrix that all envs share, or the nearest row that exists.

    It is for code written over scalars.
    """
    tracer = active_tracer()
    with tracer.paused():
        return tracer.lower.row(table, place)


def when(mask: Tensor, function: Callable[[], Tree], otherwise: Tree) -> Tree:
    """What `function` gives for the envs in `mask`, and `otherwise` for the rest.

    A kernel skips the function for a vector in which no env needs it, so what else it changes must obey the mask too.
    """

    def choose(new: Tensor, old: Tensor) -> Tensor:
        return old if new is old else torch.where(mask.view(-1, *[1] * (old.ndim - 1)), new, old)

    if not (tracer := ACTIVE.get()):
        return map_tensors(choose, function(), otherwise)
    carried = _Carried(tracer, otherwise)
    with tracer.graph.inside(Branch(tracer.scalars(mask).item())):
        carried.write(map_tensors(choose, function(), carried.read()))
    return carried.read()


def repeat(count: int, function: Callable[[Tree], Tree], start: Tree) -> Tree:
    """Applies `function` `count` times. A kernel holds its code once."""
    if not (tracer := ACTIVE.get()):
        for _ in range(count):
            start = function(start)
        return start
    carried = _Carried(tracer, start)
    with tracer.graph.inside(Loop(count)):
        carried.write(function(carried.read()))
    return carried.read()


def inline_or_beside(function: Callable[[Any], Tree], label: str, like: Tree) -> Callable[[Any], Tree]:
    """Wraps a function that may do anything.

    Its results have the types of those in `like`, and those shapes for an env.

    A `Program` compiles it if it can. Otherwise it says why, and calls it in torch between two kernels.
    """

    def call(argument: Any) -> Tree:
        if not (tracer := ACTIVE.get()):
            return function(argument)
        try:
            scalars = iter(_inlined(tracer, function, argument))
            return map_tensors(lambda leaf: tracer.tensor(next(scalars)[None], leaf.dtype), like)
        except Untraceable as reason:
            if label not in tracer.beside:
                tracer.beside.add(label)
                message = "Note: %s runs in torch beside the kernel, which is slower, since it %s"
                logging.getLogger(__name__).warning(message, label, reason)
            blank = map_tensors(
                lambda leaf: torch.zeros(1, *leaf.shape[1:], dtype=leaf.dtype, device=tracer.device), like
            )
            return _beside(tracer, function, argument, blank)

    return call


def _inlined(tracer: Tracer, function: Callable[[Any], Any], argument: Any) -> list[np.ndarray]:
    """The function is traced several times, with the env among different strangers. Equal operations give the same
    scalars, so the results are the same only if neither the strangers nor the call matter.
    """
    results, writable = [], tracer.writable
    tracer.size_limit = tracer.graph.size + MAX_INLINED
    try:
        for trial, (count, row) in enumerate(TRIALS):

            def among_strangers(tensor: Tensor, trial: int = trial, count: int = count, row: int = row) -> Tensor:
                stranger = tracer.graph.record("stranger", kind_of(tensor.dtype), detail=trial)
                scalars = np.full((count, *tensor.shape[1:]), stranger, dtype=object)
                scalars[row, ...] = tracer.scalars(tensor)
                return tracer.tensor(scalars, tensor.dtype)

            tracer.writable = set()
            result = function(map_tensors(among_strangers, argument))
            results.append([tracer.scalars(leaf[row : row + 1]) for _, leaf in named_tensors(result)])
    except Exception as error:
        raise Untraceable(f"fails on a few example envs ({error})") from None
    finally:
        tracer.writable, tracer.size_limit = writable, float("inf")
    if not all(all(map(np.array_equal, results[0], other)) for other in results[1:]):
        raise Untraceable("depends on other envs, or on an earlier call")
    return results[0]


def _beside(tracer: Tracer, function: Callable[[Any], Tree], argument: Any, like: Tree) -> Tree:
    def table(tree: Any) -> Table[Any]:
        token = ACTIVE.set(None)
        with tracer.paused():
            made = Table(map_tensors(lambda leaf: leaf.new_zeros(tracer.num_envs, *leaf.shape[1:]), tree), tracer.block)
        ACTIVE.reset(token)
        return made

    arguments, results = table(argument), table(like)
    arguments.write(argument)
    tracer.graph.call(lambda: results.write(function(arguments.read())))
    return results.read()


class _Carried:
    """Working memory for a tree, which takes its tensors into and out of a block."""

    def __init__(self, tracer: Tracer, tree: Any) -> None:
        self._tracer, self._template = tracer, tree
        self._buffers: list[Buffer] = [
            tracer.graph.local(tracer.scalars(tensor).flat, kind_of(tensor.dtype)) for _, tensor in named_tensors(tree)
        ]

    def read(self) -> Any:
        buffers = iter(self._buffers)
        return map_tensors(
            lambda like: self._tracer.tensor(next(buffers).read().reshape(like.shape), like.dtype), self._template
        )

    def write(self, tree: Any) -> None:
        for buffer, (_, tensor) in zip(self._buffers, named_tensors(tree), strict=True):
            buffer.write(self._tracer.scalars(tensor).flat)
