"""Recorded operations as a function that TorchScript's interpreter steps through, without Python's lock."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, NamedTuple

import torch
from torch import Tensor

TENSOR = torch._C.TensorType.get()
TENSORS = torch._C.ListType(TENSOR)
MEMORY_FORMATS = {torch.contiguous_format: 0, torch.preserve_format: 1, torch.channels_last: 2}  # by their numbers


@dataclass(eq=False)
class Block:
    """The memory of a tensor that an operation makes, and of its views."""

    size: int  # bytes
    fixed: bool  # whether it can have one address in every replay


@dataclass(eq=False)
class Made:
    """Stands for a tensor that an operation makes."""

    maker: object  # the job or the stretch of the recording that makes it
    dtype: torch.dtype
    block: Block
    layout: tuple[Any, ...]  # its offset in the block, its shape and its strides
    box: int | None = None  # its place in the mail, if another one uses it


class Operation(NamedTuple):
    schema: Any
    operands: list[Any]  # for each of the schema's arguments: a `Made`, a tensor that lasts, a constant, or a list
    results: list[Any]  # for each of its returns: a `Made`, a list of them, or None


class Script:
    """A TorchScript function.

    It takes the mail, which is a list of tensors that all the scripts of a recording share.
    """

    def __init__(self, operations: Iterable[Operation]) -> None:
        self._graph: Any = torch._C.Graph()
        self._mail = self._graph.addInput().setType(TENSORS)
        self._nodes: dict[Any, Any] = {}
        for schema, operands, results in operations:
            first = next((operand for operand in operands if isinstance(operand, Made | Tensor)), None)
            inputs = [
                self._value(operand, kind.type, first) for operand, kind in zip(operands, schema.arguments, strict=True)
            ]
            node = self._add(schema.name, inputs, [result.type for result in schema.returns])
            for result, output in zip(results, node.outputs(), strict=True):
                self._keep(result, output)
        self._graph.registerOutput(self._constant(None))
        self._function = torch._C._create_function_from_graph("replay", self._graph)
        del self._graph, self._nodes

    def __call__(self, mail: Any) -> None:
        # Unoptimised, it runs the very operations that were recorded, and so gives the same bits.
        with torch._C._AutoDispatchBelowADInplaceOrView(), torch.jit.optimized_execution(False):
            self._function(mail)

    def _add(self, name: str, inputs: list[Any], types: list[Any]) -> Any:
        node = self._graph.insertNode(self._graph.create(name, inputs, len(types)))
        for output, kind in zip(node.outputs(), types, strict=True):
            output.setType(kind)
        return node

    def _keep(self, result: Any, output: Any) -> None:
        if isinstance(result, list):
            items = self._add("prim::ListUnpack", [output], [TENSOR] * len(result)).outputs()
            for pair in zip(result, items, strict=True):
                self._keep(*pair)
        elif result:
            self._nodes[result] = output
            if result.box is not None:
                self._add("aten::_set_item", [self._mail, self._constant(result.box), output], [TENSORS])

    def _value(self, operand: Any, kind: Any, first: Made | Tensor | None) -> Any:
        """`kind` is the type that the operation takes here, and `first` its first tensor."""
        if isinstance(operand, Made):
            if operand not in self._nodes:
                place = [self._mail, self._constant(operand.box)]
                self._nodes[operand] = self._add("aten::__getitem__", place, [TENSOR]).output()
            return self._nodes[operand]
        if isinstance(kind, torch._C.OptionalType) and operand is not None:
            kind = kind.getElementType()
        if isinstance(kind, torch._C.ListType):
            items = [self._value(item, kind.getElementType(), first) for item in operand]
            return self._add("prim::ListConstruct", items, [kind]).output()
        if isinstance(kind, torch._C.TensorType) and isinstance(operand, int | float):
            assert first is not None  # torch takes the number in that tensor's type, and in no less than float32
            dtype = torch.result_type(torch.empty(1, dtype=first.dtype), operand)
            operand = torch.tensor(operand, dtype=torch.float32 if dtype is torch.bfloat16 else dtype)
        if isinstance(operand, Tensor):
            return self._graph.insertConstant(operand).setType(TENSOR)  # the tensor itself, and not a copy
        return self._constant(float(operand) if isinstance(kind, torch._C.FloatType) else operand)

    def _constant(self, value: Any) -> Any:
        if (key := repr(value)) not in self._nodes:
            self._nodes[key] = self._graph.insertConstant(MEMORY_FORMATS.get(value, value))
        return self._nodes[key]
