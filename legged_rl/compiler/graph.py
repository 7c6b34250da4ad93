"""A program for one env: operations on scalars, loads and stores, counted loops, and blocks that may be skipped."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from enum import Enum
from typing import Any

import numpy as np
import torch
from torch import Tensor

FLOAT, BOOL, INT, LONG = "float", "i1", "i32", "i64"  # a scalar's kind, by LLVM's name for it
KINDS = {torch.float32: FLOAT, torch.bool: BOOL, torch.int32: INT, torch.int64: LONG}
DTYPES = {kind: dtype for dtype, kind in KINDS.items()}


class Value:
    """One scalar of one env, and the operation that makes it. A store is a value without a kind.

    Python's operators on it are those of algebra. They drop terms that are multiplied by the number 0, and fuse
    products into sums. That fits general code to the case at hand, and rounds alike on every target. `Graph.apply`
    does neither, so what is traced from torch keeps torch's rounding and its NaN.
    """

    __slots__ = ("detail", "graph", "kind", "number", "operands", "operation")

    def __init__(self, graph: "Graph", operation: str, kind: str, operands: "tuple[Value, ...]", detail: Any) -> None:
        self.graph, self.operation, self.kind, self.operands, self.detail = graph, operation, kind, operands, detail
        self.number = graph.size
        graph.size += 1

    def __add__(self, other: Any) -> Any:
        if isinstance(other, np.ndarray):
            return NotImplemented
        if not isinstance(other, Value):
            if other == 0:
                return self
            other = self.graph.constant(other)
        for term, rest in ((other, self), (self, other)):
            if term.operation == "product":
                return self.graph.apply("fma", *term.operands, rest)
            if term.operation == "fneg" and (product := term.operands[0]).operation == "product":
                return self.graph.apply("fma", -product.operands[0], product.operands[1], rest)
        return self.graph.apply("fadd", self, other)

    def __mul__(self, other: Any) -> Any:
        if isinstance(other, np.ndarray):
            return NotImplemented
        if not isinstance(other, Value):
            if other == 0:
                return 0.0
            if abs(other) == 1:
                return self if other > 0 else -self
            other = self.graph.constant(other)
        # Signs move outwards, where they are free, and where equal products are seen to be equal.
        if self.operation == "fneg":
            return -(self.operands[0] * other)
        if other.operation == "fneg":
            return -(self * other.operands[0])
        return self.graph.apply("product", *((self, other) if self.number < other.number else (other, self)))

    __radd__, __rmul__ = __add__, __mul__

    def __neg__(self) -> "Value":
        return self.operands[0] if self.operation == "fneg" else self.graph.apply("fneg", self)

    def __sub__(self, other: Any) -> Any:
        return self + -other

    def __rsub__(self, other: Any) -> Any:
        return -self + other

    def __truediv__(self, other: Any) -> Any:
        return self.graph.apply("fdiv", self, other) if isinstance(other, Value) else self * (1 / other)

    def __rtruediv__(self, other: float) -> "Value":
        return self.graph.apply("fdiv", other, self)

    def __abs__(self) -> "Value":
        return self.graph.apply("fabs", self)

    def __lt__(self, other: Any) -> "Value":
        return self.graph.compare("lt", self, other)

    def __gt__(self, other: Any) -> "Value":
        return self.graph.compare("gt", self, other)

    def __and__(self, other: Any) -> "Value":
        return self.graph.apply("and", self, other)

    def __or__(self, other: Any) -> "Value":
        return self.graph.apply("or", self, other)

    def __invert__(self) -> "Value":
        return self.graph.apply("xor", self, -1)


class Layout(Enum):
    BLOCKED = "a tensor [block, element, lane], in which a vector of envs is one load"
    ROWS = "a tensor [env, element], given anew to each call"
    SHARED = "one tensor for all envs"
    LOCAL = "working memory, which lasts for one kernel"


@dataclass(eq=False)
class Buffer:
    """A buffer of `size` scalars for each env.

    Indexing it loads or stores one of them, at this point of the program.
    """

    graph: "Graph"
    layout: Layout
    kind: str
    size: int
    tensor: Tensor | None = None

    def __getitem__(self, index: int) -> Value:
        return self.graph.load(self, index)

    def __setitem__(self, index: int, value: Any) -> None:
        self.graph.store(self, index, value)

    def read(self) -> np.ndarray:
        return np.array([self[index] for index in range(self.size)], dtype=object)

    def write(self, values: Iterable[Any]) -> None:
        for index, value in zip(range(self.size), values, strict=True):
            self[index] = value


@dataclass(eq=False)
class Loop:
    count: int
    body: "list[Statement]" = field(default_factory=list)


@dataclass(eq=False)
class Branch:
    """A conditional block.

    Its body runs for a whole vector of envs if `condition` holds in any of them, so it must leave the others as they
    are.
    """

    condition: Value
    body: "list[Statement]" = field(default_factory=list)


@dataclass(eq=False)
class Call:
    """Python that runs between two kernels."""

    function: Callable[[], None]


Statement = Value | Loop | Branch | Call


class Graph:
    """Records statements. An operation that was recorded before gives the value that it gave then."""

    def __init__(self) -> None:
        self.body: list[Statement] = []
        self.size = 0  # values made so far
        self._constants: dict[tuple[str, str], Value] = {}
        self._recorded: dict[tuple[Any, ...], Value] = {}
        self._held: dict[tuple[Buffer, int], Value] = {}  # what memory is known to hold

    def constant(self, number: Any, kind: str = FLOAT) -> Value:
        number = float(number) if kind == FLOAT else int(bool(number) if kind == BOOL else number)
        if kind == INT:  # it wraps round, as in torch
            number = (number + 2**31) % 2**32 - 2**31
        if (key := (kind, repr(number))) not in self._constants:  # as text, NaN equals NaN, and -0.0 is not 0.0
            self._constants[key] = Value(self, "constant", kind, (), number)
        return self._constants[key]

    def record(self, operation: str, kind: str, *operands: Value, detail: Any = None) -> Value:
        key = (operation, kind, operands, detail)
        if (value := self._recorded.get(key)) is None:
            value = self._recorded[key] = Value(self, operation, kind, operands, detail)
            self.body.append(value)
        return value

    def apply(self, operation: str, *operands: Any) -> Value:
        """An operation whose operands and result are all of one kind. Some of the operands may be numbers."""
        values = self._alike(operands)
        return self.record(operation, values[0].kind, *values)

    def compare(self, relation: str, *operands: Any) -> Value:
        """Compares by a `relation` among lt, le, gt, ge, eq and ne. Only ne holds for NaN."""
        return self.record("compare", BOOL, *self._alike(operands), detail=relation)

    def select(self, condition: Value, *choices: Any) -> Value:
        chosen, other = self._alike(choices)
        if condition.operation == "constant" or chosen is other:
            return chosen if condition.detail else other
        return self.record("select", chosen.kind, condition, chosen, other)

    def cast(self, value: Any, kind: str) -> Value:
        if not isinstance(value, Value):
            return self.constant(value, kind)
        if value.kind == kind:
            return value
        if value.operation == "constant" and value.kind != FLOAT:
            return self.constant(value.detail, kind)
        return self.compare("ne", value, 0) if kind == BOOL else self.record("cast", kind, value)

    def local(self, values: Iterable[Any], kind: str = FLOAT) -> Buffer:
        """Working memory that holds `values`. It is how a value leaves a loop or a branch."""
        values = list(values)
        buffer = Buffer(self, Layout.LOCAL, kind, len(values))
        buffer.write(values)
        return buffer

    def load(self, buffer: Buffer, index: int) -> Value:
        if (buffer, index) not in self._held:
            self._held[buffer, index] = self.effect("load", buffer.kind, detail=(buffer, index))
        return self._held[buffer, index]

    def store(self, buffer: Buffer, index: int, value: Any) -> None:
        value = self.cast(value, buffer.kind)
        if self._held.get((buffer, index)) is not value:
            self._held[buffer, index] = value
            self.effect("store", "", value, detail=(buffer, index))

    def effect(self, operation: str, kind: str, *operands: Value, detail: Any = None) -> Value:
        """Records an operation that reads or writes memory, and so is never merged with an equal one."""
        value = Value(self, operation, kind, operands, detail)
        self.body.append(value)
        return value

    def call(self, function: Callable[[], None]) -> None:
        self.body.append(Call(function))
        self._held.clear()

    @contextmanager
    def inside(self, block: Loop | Branch) -> Iterator[None]:
        """Records into the block. Values that are made there cannot be used after it."""
        outer, known = self.body, len(self._recorded)
        outer.append(block)
        self.body = block.body
        self._held.clear()
        yield
        self.body = outer
        self._held.clear()
        while len(self._recorded) > known:
            self._recorded.popitem()

    def _alike(self, operands: tuple[Any, ...]) -> list[Value]:
        kind = FLOAT
        for operand in operands:
            if isinstance(operand, Value):
                kind = operand.kind
        return [operand if isinstance(operand, Value) else self.constant(operand, kind) for operand in operands]
