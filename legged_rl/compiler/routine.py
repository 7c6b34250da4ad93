"""A CPU kernel that is written with `matrices.Writer`, and not traced."""

import threading
from collections.abc import Hashable, Sequence
from functools import cache
from typing import Any, Self, cast

from torch import Tensor

from legged_rl.compiler.cpu import host
from legged_rl.compiler.launcher import HEADER, Launcher, load_words
from legged_rl.compiler.matrices import Matrix, Writer

_COMPILING = threading.Lock()


class Routine:
    """A hand-emitted CPU function, which takes a `%count` and float32 tensors, and has working memory of its own.

    It runs on the calling thread.
    """

    @classmethod
    def of(cls, *settings: Hashable) -> Self:
        """Compiled once for each set of the arguments of `_write`."""
        with _COMPILING:  # a tape holds a kernel's address, so none may be replaced
            return _compiled(cast(Hashable, cls), host(), *settings)

    def __init__(self, cpu: Any, *settings: Hashable) -> None:
        self._ir = ir = Writer(cpu.width)
        self._floats, self._tensors = 0, 1
        self._write(*settings)
        tensors = load_words("words", [f"tensor{n}" for n in range(self._tensors)], "ptr", len(HEADER))
        source = f"""declare {ir.vector} @llvm.fma.v{cpu.width}f32({", ".join([ir.vector] * 3)})
define void @kernel(ptr %words) nounwind "prefer-vector-width"="512" "min-legal-vector-width"="512" {{
{load_words("words", HEADER[:1], "i64")}
{tensors}
{chr(10).join(ir.lines)}
ret void
}}"""
        self._launch = Launcher(cpu.machine, source, self._tensors, threaded=False)

    def __call__(self, count: int, tensors: Sequence[Tensor]) -> None:
        working = tensors[0].new_empty(self._floats)
        self._launch(count, [working, *(tensor.detach().contiguous() for tensor in tensors)])

    def _write(self, *args: Any, **kwargs: Any) -> None:
        raise NotImplementedError

    def _tensor(self, columns: int) -> Matrix:
        """The next one of a call."""
        self._tensors += 1
        return Matrix(f"%tensor{self._tensors - 1}", columns)

    def _working(self, rows: int, columns: int, zeros: bool = False) -> Matrix:
        matrix = self._ir.at(Matrix("%tensor0", columns), 0, self._floats)
        self._floats += rows * columns
        if zeros:
            self._ir.each(rows, columns, lambda cell: self._ir.store("zeroinitializer", cell(matrix)))
        return matrix


@cache
def _compiled(kind: Any, cpu: Any, *settings: Hashable) -> Any:
    return kind(cpu, *settings)
