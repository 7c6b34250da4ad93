"""Fixed addresses for what a job allocates for its kernels, so that a replay need not allocate or view it."""

from collections.abc import Iterator, Sequence
from typing import Any

import torch
from torch import Tensor
from torch.utils._pytree import tree_leaves, tree_map

from legged_rl.compiler.replay.script import Block, Made, Operation


class Scratch:
    """One thread's buffers. Its jobs run in turn, so each may use them all."""

    def __init__(self) -> None:
        self._free: list[Tensor] = []

    def place(self, job: Sequence[Operation]) -> Iterator[Operation]:
        """The job's operations that compute. A block has a buffer from its first use to its last."""
        kept = [operation for operation in job if not _only_names(operation)]
        uses = [
            dict.fromkeys(operand.block for operand in tree_leaves(operation.operands) if _fixed(operand))
            for operation in kept
        ]
        last = {block: number for number, blocks in enumerate(uses) for block in blocks}
        held: dict[Block, Tensor] = {}

        def placed(operand: Any) -> Any:
            if not _fixed(operand):
                return operand
            return torch.empty(0, dtype=operand.dtype).set_(held[operand.block].untyped_storage(), *operand.layout)

        for number, (operation, blocks) in enumerate(zip(kept, uses, strict=True)):
            held |= {block: self._take(block.size) for block in blocks if block not in held}
            yield operation._replace(operands=tree_map(placed, operation.operands))
            self._free += [held.pop(block) for block in blocks if last[block] == number]

    def _take(self, size: int) -> Tensor:
        """The smallest that is large enough and, of those, the one most likely to be in the cache."""
        fitting = [number for number, buffer in enumerate(self._free) if len(buffer) >= size]
        if not fitting:
            return torch.empty(size, dtype=torch.uint8)
        return self._free.pop(min(reversed(fitting), key=lambda number: len(self._free[number])))


def _fixed(value: Any) -> bool:
    return isinstance(value, Made) and value.block.fixed


def _only_names(operation: Operation) -> bool:
    """Whether it only allocates or views a fixed block."""
    results = tree_leaves(operation.results)
    return bool(results) and all(map(_fixed, results))
