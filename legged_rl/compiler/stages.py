"""Cutting a graph into kernels. There is one, unless the graph calls Python on the way."""

from collections.abc import Iterator
from copy import copy
from dataclasses import dataclass, replace
from itertools import groupby

from legged_rl.compiler.graph import Branch, Buffer, Call, Graph, Layout, Loop, Statement, Value

MEMORY_OPERATIONS = ("load", "store", "gather", "scatter", "store_rows")  # their detail is a buffer and an index


@dataclass(eq=False)
class Kernel:
    body: list[Statement]

    def buffers(self) -> list[Buffer]:
        return list({value.detail[0]: None for value in values(self.body) if value.operation in MEMORY_OPERATIONS})


@dataclass(eq=False)
class HostLoop:
    count: int
    stages: "list[Stage]"


Stage = Kernel | HostLoop | Call


def plan(graph: Graph) -> list[Stage]:
    """What passes from one kernel to another goes through blocked buffers, which have no tensors yet."""
    stages = _split(_needed(graph.body, set()))
    owners: dict[Buffer, Kernel] = {}
    passed: dict[Value, Buffer] = {}
    for kernel in kernels(stages):
        for buffer in kernel.buffers():
            if owners.setdefault(buffer, kernel) is not kernel and buffer.layout is Layout.LOCAL:
                buffer.layout = Layout.BLOCKED
        for value in _foreign(kernel.body):
            load = copy(value)  # it keeps the value's number, by which its users know it
            buffer = passed.setdefault(value, Buffer(graph, Layout.BLOCKED, value.kind, 1))
            load.operation, load.operands, load.detail = "load", (), (buffer, 0)
            kernel.body.insert(0, load)
    for kernel in kernels(stages):
        made = [statement for statement in kernel.body if isinstance(statement, Value) and statement in passed]
        kernel.body += [Value(graph, "store", "", (value,), (passed[value], 0)) for value in made]
    return stages


def kernels(stages: list[Stage]) -> Iterator[Kernel]:
    for stage in stages:
        if isinstance(stage, Kernel):
            yield stage
        elif isinstance(stage, HostLoop):
            yield from kernels(stage.stages)


def values(body: list[Statement]) -> Iterator[Value]:
    return (statement for statement in _walk(body) if isinstance(statement, Value))


def _walk(body: list[Statement]) -> Iterator[Statement]:
    for statement in body:
        yield statement
        if isinstance(statement, Loop | Branch):
            yield from _walk(statement.body)


def _needed(body: list[Statement], used: set[Value]) -> list[Statement]:
    """Removes the values on which no store depends."""
    kept: list[Statement] = []
    for statement in reversed(body):
        if isinstance(statement, Value):
            if statement.kind and statement not in used:
                continue
            used.update(statement.operands)
        elif isinstance(statement, Loop | Branch):
            statement = replace(statement, body=_needed(statement.body, used))
            if isinstance(statement, Branch):
                used.add(statement.condition)
        kept.append(statement)
    return kept[::-1]


def _split(body: list[Statement]) -> list[Stage]:
    def calls_python(statement: Statement) -> bool:
        return not isinstance(statement, Value) and any(isinstance(inner, Call) for inner in _walk([statement]))

    def opened(statements: list[Statement]) -> Iterator[Statement]:
        """A branch only saves work, so one that calls Python is always taken."""
        for statement in statements:
            yield from (
                opened(statement.body) if isinstance(statement, Branch) and calls_python(statement) else [statement]
            )

    stages: list[Stage] = []
    for on_host, statements in groupby(opened(body), calls_python):
        if not on_host:
            stages.append(Kernel(list(statements)))
            continue
        for statement in statements:
            assert isinstance(statement, Loop | Call)
            stages.append(
                statement if isinstance(statement, Call) else HostLoop(statement.count, _split(statement.body))
            )
    return stages


def _foreign(body: list[Statement]) -> list[Value]:
    """The values that a kernel uses, and another one makes."""
    made = set(values(body))
    used = [operand for value in values(body) for operand in value.operands]
    used += [statement.condition for statement in _walk(body) if isinstance(statement, Branch)]
    return [value for value in dict.fromkeys(used) if value not in made and value.operation != "constant"]
