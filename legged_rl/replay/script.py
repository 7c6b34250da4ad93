"""A run of recorded operations, which TorchScript's interpreter steps through without holding Python's lock."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import torch
from torch import Tensor

TENSOR = torch._C.TensorType.get()
TENSORS = torch._C.ListType(TENSOR)
MEMORY_FORMATS = {torch.contiguous_format: 0, torch.preserve_format: 1, torch.channels_last: 2}  # by their numbers


@dataclass(eq=False)
class Made:
    """Stands for a tensor that an operation makes."""

    script: "Script"
    dtype: torch.dtype
    leaves: bool = False  # it is used after its script has ended


class Operation(NamedTuple):
    schema: Any
    operands: list[Any]  # for each of the schema's arguments: a `Made`, a tensor that lasts, a constant, or a list
    results: list[Any]  # for each of its returns: a `Made`, a list of them, or None


Values = dict[Made, Tensor]  # those that pass between scripts


class Script:
    def __init__(self) -> None:
        self.operations: list[Operation] = []

    def build(self) -> None:
        """Its function takes the tensors that earlier scripts made, and gives those that later ones use."""
        self._graph: Any = torch._C.Graph()
        self._nodes: dict[Any, Any] = {}
        self._inputs: list[Made] = []
        for schema, operands, results in self.operations:
            first = next((operand for operand in operands if isinstance(operand, Made | Tensor)), None)
            inputs = [self._value(own, kind.type, first) for own, kind in zip(operands, schema.arguments, strict=True)]
            node = self._add(schema.name, inputs, [own.type for own in schema.returns])
            for result, output in zip(results, node.outputs(), strict=True):
                if isinstance(result, list):
                    items = self._add("prim::ListUnpack", [output], [TENSOR] * len(result)).outputs()
                    self._nodes.update(zip(result, items, strict=True))
                else:
                    self._nodes[result] = output
        self._outputs = [made for made in self._nodes if isinstance(made, Made) and made.leaves and made.script is self]
        outputs = self._add("prim::ListConstruct", [self._nodes[made] for made in self._outputs], [TENSORS])
        self._graph.registerOutput(outputs.output())
        self._function = torch._C._create_function_from_graph("replay", self._graph)
        del self._graph, self._nodes
        self.operations = []

    def __call__(self, values: Values) -> None:
        # Unoptimised, it runs the very operations that were recorded, and so gives the same bits.
        with torch.inference_mode(), torch.jit.optimized_execution(False):
            results = self._function(*(values[made] for made in self._inputs))
        values.update(zip(self._outputs, results, strict=True))

    def _add(self, name: str, inputs: list[Any], types: list[Any]) -> Any:
        node = self._graph.insertNode(self._graph.create(name, inputs, len(types)))
        for output, kind in zip(node.outputs(), types, strict=True):
            output.setType(kind)
        return node

    def _value(self, operand: Any, kind: Any, first: Made | Tensor | None) -> Any:
        """`kind` is the type that the operation takes here, and `first` its first tensor."""
        if isinstance(kind, torch._C.OptionalType) and operand is not None:
            kind = kind.getElementType()
        if isinstance(kind, torch._C.ListType):
            items = [self._value(item, kind.getElementType(), first) for item in operand]
            return self._add("prim::ListConstruct", items, [kind]).output()
        if isinstance(kind, torch._C.TensorType) and isinstance(operand, int | float):
            assert first is not None  # torch takes the number in that tensor's type, and in no less than float32
            dtype = torch.result_type(torch.empty(1, dtype=first.dtype), operand)
            operand = torch.tensor(operand, dtype=torch.float32 if dtype is torch.bfloat16 else dtype)
        if isinstance(operand, Made):
            if operand not in self._nodes:
                self._inputs.append(operand)
                self._nodes[operand] = self._graph.addInput().setType(TENSOR)
            return self._nodes[operand]
        if isinstance(operand, Tensor):
            return self._graph.insertConstant(operand).setType(TENSOR)  # the tensor itself, and not a copy
        operand = float(operand) if isinstance(kind, torch._C.FloatType) else operand
        if (key := repr(operand)) not in self._nodes:
            self._nodes[key] = self._graph.insertConstant(MEMORY_FORMATS.get(operand, operand))
        return self._nodes[key]
