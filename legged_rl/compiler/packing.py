"""A kernel whose lanes hold neighbouring columns of one row, and not one column of neighbouring rows.

Where all the columns of a result are computed alike, as in a normaliser, this needs no transposing, and far less code.
"""

from collections.abc import Hashable, Sequence
from typing import Any

from legged_rl.compiler.emit import Emitter
from legged_rl.compiler.graph import FLOAT, Buffer, Graph, Layout, Value
from legged_rl.compiler.stages import Kernel

TRANSPOSING = 6  # the cost of turning a vector of rows into columns or back, in instructions
Lanes = tuple[Value | None, ...]  # None where a lane does not matter


def emitter_for_rows(kernel: Kernel, width: int) -> Emitter:
    """The cheaper way, for a kernel that has no tables."""
    body = [statement for statement in kernel.body if isinstance(statement, Value)]
    plain = len(body) == len(kernel.body) and all(buffer.kind == FLOAT for buffer in kernel.buffers())
    if plain and not any(value.operation in ("gather", "scatter", "store") for value in body):
        stores = [value for value in body if value.operation == "store_rows"]
        moved = sum(value.operation == "load" for value in body) + sum(len(store.operands) for store in stores)
        packed = _Packer(stores, width).graph.body
        if len(packed) < (len(body) + TRANSPOSING * moved) / width:
            return _RowEmitter(Kernel(packed), width, width)
    return Emitter(kernel, width, width)


class _Packer:
    """Works back from the results. Lanes with one operation become one instruction, and the others are blended in."""

    def __init__(self, stores: Sequence[Value], width: int) -> None:
        self.graph, self._width = Graph(), width
        self._packed: dict[Lanes, Value] = {}
        for store in stores:
            for first in range(0, len(store.operands), width):
                lanes = store.operands[first : first + width]
                vector = self._pack(lanes + (None,) * (width - len(lanes)))
                self.graph.effect("store", "", vector, detail=(store.detail[0], (first, len(lanes))))

    def _pack(self, lanes: Lanes) -> Value:
        if lanes not in self._packed:
            kinds = [value and self._signature(value) for value in lanes]
            first = next(filter(None, kinds))
            alike = tuple(value if kind == first else None for value, kind in zip(lanes, kinds, strict=True))
            packed = self._pack_alike(alike)
            if alike != lanes:
                rest = self._pack(tuple(None if twins else value for value, twins in zip(lanes, alike, strict=True)))
                places = tuple(lane if twins else self._width + lane for lane, twins in enumerate(alike))
                packed = self.graph.record("shuffle", packed.kind, packed, rest, detail=places)
            self._packed[lanes] = packed
        return self._packed[lanes]

    def _signature(self, value: Value) -> Hashable:
        if value.operation == "load":  # a shuffle draws on two vectors
            return value.detail[0], value.detail[1] // (2 * self._width)
        detail = None if value.operation == "constant" else value.detail
        return value.operation, value.kind, detail, *(operand.kind for operand in value.operands)

    def _pack_alike(self, lanes: Lanes) -> Value:
        graph, width, one = self.graph, self._width, next(filter(None, lanes))
        if one.operation == "constant":
            return Value(graph, "constants", one.kind, tuple(value or one for value in lanes), None)
        if one.operation == "load":
            buffer, first = one.detail[0], one.detail[1] - one.detail[1] % (2 * width)
            places = tuple((value or one).detail[1] - first for value in lanes)
            halves = [self._load(buffer, first + width * (bound >= width)) for bound in (min(places), max(places))]
            return graph.record("shuffle", FLOAT, *halves, detail=places)
        operands = (tuple(value and value.operands[n] for value in lanes) for n in range(len(one.operands)))
        return graph.record(one.operation, one.kind, *map(self._pack, operands), detail=one.detail)

    def _load(self, buffer: Buffer, first: int) -> Value:
        return self.graph.record("load", FLOAT, detail=(buffer, (first, min(self._width, buffer.size - first))))


class _RowEmitter(Emitter):
    """An emitter whose loads and stores take a span of columns, as the first and their count, in place of an index."""

    @property
    def envs(self) -> int:
        return 1

    def _operand(self, value: Value) -> str:
        if value.operation != "constants":
            return super()._operand(value)
        return f"<{', '.join(f'{operand.kind} {self._number(operand)}' for operand in value.operands)}>"

    def _instruction(self, value: Value) -> str:
        if value.operation != "shuffle":
            return super()._instruction(value)
        vector, (left, right) = self._vector(value.kind), map(self._operand, value.operands)
        return f"bitcast {vector} {self._shuffle(vector, left, right, value.detail)} to {vector}"

    def _load(self, buffer: Buffer, index: Any) -> str:
        assert buffer.layout in (Layout.ROWS, Layout.SHARED)
        (first, count), vector = index, self._vector(FLOAT)
        piece = self._emit(f"load <{count} x float>, ptr {self._address(buffer, first)}, align 4")
        whole = self._shuffle(
            f"<{count} x float>", piece, "zeroinitializer", [min(n, count) for n in range(self._width)]
        )
        return f"bitcast {vector} {whole} to {vector}"

    def _store(self, buffer: Buffer, index: Any, value: Value) -> None:
        first, count = index
        piece = self._shuffle(self._vector(FLOAT), self._operand(value), "poison", range(count))
        self._write(f"<{count} x float>", piece, buffer, self._address(buffer, first))
