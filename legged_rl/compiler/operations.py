"""What one of torch's primitive operations makes of its operands' scalars."""

from collections.abc import Callable, Sequence
from functools import reduce
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.utils._pytree import tree_map_only

from legged_rl.compiler import elementwise, maths
from legged_rl.compiler.elementwise import COMPARISONS, ELEMENTWISE, REDUCTIONS
from legged_rl.compiler.graph import BOOL, FLOAT, INT, Value
from legged_rl.compiler.shadow import Shadows, Untraceable, each, kind_of, offsets

# These only move their first operand's elements about, so running them on the elements' numbers shows where each goes.
MOVES = ("cat", "stack", "flip", "roll", "repeat", "tril", "triu", "diag_embed")
LOOK_UPS = ("index", "index_select", "gather")  # moves too, unless the index differs between envs
COPIES = ("clone", "_to_copy")
OTHERS = ("where", "copy", "fill", "zero", "mm", "bmm", "constant_pad_nd", "index_put")  # each has a method here
MAX_PRODUCTS = 200_000  # in one matrix product. More would take minutes to compile


class Lowering:
    """Calling it gives the scalars of an operation's result, or raises NotImplementedError."""

    def __init__(self, shadows: Shadows) -> None:
        self._shadows, self._graph = shadows, shadows.graph

    def __call__(self, name: str, dtype: torch.dtype, args: Sequence[Any], kwargs: dict[str, Any]) -> np.ndarray:
        """Applies the rule for one torch operation. `dtype` is that of the result."""
        kind = kind_of(dtype)
        if name in COMPARISONS:
            common = kind_of(torch.result_type(*args))
            return each(COMPARISONS[name], *(self._read(operand, common) for operand in args))
        if name in ELEMENTWISE:
            return self._elementwise(name, kind, *args, **kwargs)
        if name in REDUCTIONS:
            return self._reduce(REDUCTIONS[name], kind, *args, **kwargs)
        if name in COPIES:
            return self._read(args[0], kind)
        if name in LOOK_UPS and any(map(self._varies, args[1] if name == "index" else args[2:3])):
            return self._look_up(name, *args)
        if name in (*MOVES, *LOOK_UPS):
            return self._move(getattr(torch.ops.aten, name), kind, args[0], *args[1:], **kwargs)
        return getattr(self, f"_{name}")(kind, *args, **kwargs)

    @staticmethod
    def knows(name: str) -> bool:
        return name in (*COMPARISONS, *ELEMENTWISE, *REDUCTIONS, *COPIES, *MOVES, *LOOK_UPS, *OTHERS)

    def mark(self, flags: Tensor, place: Value, condition: Value) -> None:
        """Sets that place of a vector that all envs share to 1."""
        graph, buffer = self._graph, self._shadows.shared_buffer(flags)
        address = graph.apply("add", self._offset(flags, 0, graph.cast(place, INT)), flags.storage_offset())
        graph.effect("scatter", "", address, graph.constant(1, buffer.kind), condition, detail=(buffer, 0))

    def row(self, table: Tensor, place: Value) -> list[Value]:
        """Loads that row of a matrix that all envs share."""
        return [self._load(table, 0, first, self._graph.cast(place, INT)) for first in offsets(table[0])]

    def _varies(self, operand: Any) -> bool:
        return isinstance(operand, Tensor) and (self._shadows.is_traced(operand) or self._shadows.is_live(operand))

    def _read(self, operand: Any, kind: str) -> np.ndarray:
        if isinstance(operand, Tensor):
            return self._shadows.read(operand, kind)
        return np.array(self._graph.constant(operand, kind), dtype=object)

    def _elementwise(self, name: str, kind: str, *operands: Any, alpha: float = 1) -> np.ndarray:
        arrays, scaled = [self._read(operand, kind) for operand in operands], 0 if name == "rsub" else -1
        if alpha != 1:
            arrays[scaled] = each(elementwise.multiply, arrays[scaled], self._read(alpha, kind))
        return each(ELEMENTWISE[name], *arrays)

    def _reduce(
        self, combine: Any, kind: str, x: Tensor, dim: Any = None, keepdim: bool = False, dtype: Any = None
    ) -> np.ndarray:
        axes = tuple(range(x.ndim)) if dim in (None, []) else tuple(np.atleast_1d(dim) % x.ndim)
        scalars = np.moveaxis(self._read(x, kind), axes, range(len(axes)))
        if not scalars.size:
            raise NotImplementedError
        rows = scalars.reshape(-1, *scalars.shape[len(axes) :])
        total = np.asarray(reduce(lambda a, b: each(combine, a, b), rows), dtype=object)
        return np.expand_dims(total, axes) if keepdim else total

    def _where(self, kind: str, condition: Tensor, chosen: Any, other: Any) -> np.ndarray:
        return each(self._graph.select, self._read(condition, BOOL), self._read(chosen, kind), self._read(other, kind))

    def _copy(self, kind: str, target: Tensor, source: Any, non_blocking: bool = False) -> np.ndarray:
        return self._read(source, kind)

    _fill = _copy

    def _zero(self, kind: str, target: Tensor) -> np.ndarray:
        return self._read(0, kind)

    def _mm(self, kind: str, a: Tensor, b: Tensor) -> np.ndarray:
        if kind != FLOAT:
            raise NotImplementedError
        if a.numel() * b.shape[-1] > MAX_PRODUCTS:
            raise Untraceable("has too large a matrix product")
        left, right = self._read(a, kind), self._read(b, kind)
        total = each(elementwise.multiply, left[..., :1], right[..., :1, :])
        for k in range(1, a.shape[-1]):
            columns = left[..., k : k + 1], right[..., k : k + 1, :]
            total = each(lambda x, y, z: self._graph.record("fma", FLOAT, x, y, z), *columns, total)
        return total

    _bmm = _mm

    def _constant_pad_nd(self, kind: str, x: Tensor, pad: Sequence[int], value: float = 0) -> np.ndarray:
        return self._move(torch.ops.aten.constant_pad_nd, kind, x, pad, padding=value)

    def _index_put(self, kind: str, x: Tensor, indices: Any, values: Tensor, accumulate: bool = False) -> np.ndarray:
        if accumulate:
            raise NotImplementedError
        if not any(map(self._varies, indices)):
            return self._move(
                lambda both, at: torch.ops.aten.index_put(both[0], at, both[1]), kind, [x, values], indices
            )
        mask, *others = indices
        if others or values.numel() != 1 or mask.dtype != torch.bool:
            raise NotImplementedError
        return self._where(kind, mask[(..., *[None] * (x.ndim - mask.ndim))], values.flatten()[0], x)

    def _move(
        self, move: Callable[..., Tensor], kind: str, data: Any, *args: Any, padding: float = 0, **kwargs: Any
    ) -> Any:
        scalars = [self._graph.constant(padding, kind)]  # number 0, which a move puts where nothing else goes

        def numbered(tensor: Tensor) -> Tensor:
            first = len(scalars)
            scalars.extend(self._read(tensor, kind).flat)
            return torch.arange(first, len(scalars), device=tensor.device).view(tensor.shape)

        moved = move(tree_map_only(Tensor, numbered, data), *args, **kwargs)
        return np.asarray(np.array(scalars, dtype=object)[moved.numpy(force=True)], dtype=object)

    def _look_up(self, name: str, table: Tensor, *args: Any) -> np.ndarray:
        """Gathers with an index that differs between envs. One that is out of range takes the nearest end."""
        if name == "index":
            *skipped, index = args[0]
            if any(other is not None for other in skipped) or index.dtype == torch.bool:
                raise NotImplementedError
            dim = len(skipped)
        else:
            dim, index = args[0] % table.ndim, args[1]
        size, places, traced = table.shape[dim], self._read(index, INT), self._shadows.is_traced(table)
        places = each(lambda place: maths.where(place < 0, self._graph.apply("add", place, size), place), places)
        choices = np.moveaxis(self._shadows.read(table) if traced else offsets(table.narrow(dim, 0, 1)), dim, -1)
        if name == "gather":
            choices = np.expand_dims(choices, dim)[tuple(map(slice, index.shape))]
        else:
            choices = np.expand_dims(choices, tuple(range(dim, dim + index.ndim)))
            places = places.reshape(*index.shape, *[1] * (table.ndim - 1 - dim))
        shape = np.broadcast_shapes(choices.shape[:-1], places.shape)
        choices, places = np.broadcast_to(choices, (*shape, choices.shape[-1])), np.broadcast_to(places, shape)
        result = np.empty(shape, dtype=object)
        for at in np.ndindex(shape):
            choice, place = choices[at], places[at]
            result[at] = self._choose(choice, place) if traced else self._load(table, dim, choice[0], place)
        return result

    def _choose(self, choices: np.ndarray, place: Any) -> Value:
        chosen: Value = choices[0]
        for number, choice in enumerate(choices[1:]):
            chosen = maths.where(place > number, choice, chosen)
        return chosen

    def _load(self, table: Tensor, dim: int, first: int, place: Any) -> Value:
        """The element that lies `place` steps along `dim` from the one at `first` in the table's storage."""
        buffer = self._shadows.shared_buffer(table)
        return self._graph.record("gather", buffer.kind, self._offset(table, dim, place), detail=(buffer, int(first)))

    def _offset(self, table: Tensor, dim: int, place: Value) -> Value:
        """The offset of an index, clamped so that it never leads outside the table."""
        return self._graph.apply("mul", maths.clamp(place, 0, table.shape[dim] - 1), table.stride(dim))
