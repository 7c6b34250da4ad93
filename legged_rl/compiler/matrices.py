"""LLVM IR for products and copies of small float32 matrices, whose sizes are known."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace

from legged_rl.compiler.emit import float_text

Number = int | str  # a constant, or a register


@dataclass(frozen=True)
class Matrix:
    """A matrix in memory: its address, and its row and column strides in floats."""

    base: str
    row: int
    column: int = 1

    @property
    def T(self) -> "Matrix":
        return Matrix(self.base, self.column, self.row)


Cell = Callable[[Matrix], str]  # gives the address, in any matrix, of the vector of columns that is at hand


def splat(number: float) -> str:
    return f"splat (float {float_text(number)})"


class Writer:
    """Emits matrix code.

    `width` floats make a vector. Every sum is taken in one order, so all widths give the same bits.
    """

    def __init__(self, width: int) -> None:
        self.width, self.vector = width, f"<{width} x float>"
        self.lines: list[str] = []
        self._count = 0
        self._sums, self._across = (24, 4) if width == 16 else (12, 3)  # that fit in the registers, and side by side

    def padded(self, size: int) -> int:
        return math.ceil(size / self.width) * self.width

    def emit(self, instruction: str) -> str:
        self.lines.append(f"{(name := self._name())} = {instruction}")
        return name

    def at(self, matrix: Matrix, row: Number = 0, column: Number = 0) -> Matrix:
        """The part that begins there."""
        base = matrix.base
        for index, stride in ((row, matrix.row), (column, matrix.column)):
            if index != 0:
                base = self.emit(f"getelementptr [{stride} x float], ptr {base}, i64 {index}")
        return replace(matrix, base=base)

    def load(self, address: str) -> str:
        return self.emit(f"load {self.vector}, ptr {address}, align 4")

    def store(self, value: str, address: str) -> None:
        self.lines.append(f"store {self.vector} {value}, ptr {address}, align 4")

    def keep(self, target: Matrix, total: str, cell: Cell) -> None:
        """Makes a `finish` function for a product, which stores its result."""
        self.store(total, cell(target))

    def fma(self, *operands: str) -> str:
        arguments = ", ".join(f"{self.vector} {operand}" for operand in operands)
        return self.emit(f"call {self.vector} @llvm.fma.v{self.width}f32({arguments})")

    def where(self, relation: str, left: str, right: str, chosen: str, other: str) -> str:
        holds = self.emit(f"fcmp {relation} {self.vector} {left}, {right}")
        return self.emit(f"select <{self.width} x i1> {holds}, {self.vector} {chosen}, {self.vector} {other}")

    def loop(self, end: Number, step: int, body: Callable[..., Sequence[str] | None], *carried: str) -> Sequence[str]:
        """Runs at least once. `body` takes the index and the `carried` vectors, and gives their next values."""
        before, top, bottom, after, index, following = (self._name() for _ in range(6))
        inside = [self._name() for _ in carried]
        self.lines += [f"br label {before}", f"{before[1:]}:", f"br label {top}", f"{top[1:]}:"]
        self.lines.append(f"{index} = phi i64 [0, {before}], [{following}, {bottom}]")
        place = len(self.lines)
        results = body(index, *inside) or ()
        self.lines[place:place] = [
            f"{name} = phi {self.vector} [{first}, {before}], [{result}, {bottom}]"
            for name, first, result in zip(inside, carried, results, strict=True)
        ]
        self.lines += [f"br label {bottom}", f"{bottom[1:]}:", f"{following} = add i64 {index}, {step}"]
        self.lines.append(f"br i1 {self.emit(f'icmp slt i64 {following}, {end}')}, label {top}, label {after}")
        self.lines.append(f"{after[1:]}:")
        return results

    def blocks(self, size: int, step: int, body: Callable[[Number, int], object]) -> None:
        """Calls `body` with each block's start and size: a loop of whole blocks, and then what is left."""

        def whole_block(start: str) -> None:
            body(start, step)

        if whole := size - size % step:
            self.loop(whole, step, whole_block)
        if size > whole:
            body(whole, size - whole)

    def each(self, rows: int, columns: int, body: Callable[[Cell], None]) -> None:
        """Emits code for each vector of a matrix whose columns are padded."""
        self.blocks(rows, 1, lambda row, _: self.blocks(columns, self.width, lambda at, _: body(self._cell(row, at))))

    def copy(self, target: Matrix, source: Matrix, rows: Number, columns: int, padded: bool = False) -> None:
        """Copies a matrix. If the target is `padded`, zeros fill the last vector of each row."""

        def piece(row: str, column: Number, count: int) -> None:
            kind, start = f"<{count} x float>", self.at(source, row, column)
            if source.column == 1:
                value = self.emit(f"load {kind}, ptr {start.base}, align 4")
            else:
                value = "poison"
                for lane in range(count):
                    number = self.emit(f"load float, ptr {self.at(start, 0, lane).base}")
                    value = self.emit(f"insertelement {kind} {value}, float {number}, i32 {lane}")
            if padded and count < self.width:
                lanes = ", ".join(f"i32 {min(lane, count)}" for lane in range(self.width))
                value = self.emit(
                    f"shufflevector {kind} {value}, {kind} zeroinitializer, <{self.width} x i32> <{lanes}>"
                )
                kind = self.vector
            self.lines.append(f"store {kind} {value}, ptr {self.at(target, row, column).base}, align 4")

        self.loop(rows, 1, lambda row: self.blocks(columns, self.width, lambda *place: piece(row, *place)))

    def product(
        self,
        left: Matrix,
        right: Matrix,
        sizes: tuple[int, Number, int],
        added: Matrix | None,
        finish: Callable[[str, Cell], None],
    ) -> None:
        """Hands each vector of `added + left @ right` to `finish`. `sizes` are the rows, the terms and the columns,
        which are padded. A block of the result stays in registers while all its terms are summed.
        """
        rows, terms, columns = sizes

        def block(row: Number, height: int, column: Number, span: int) -> None:
            lefts, rights, starts = self.at(left, row), self.at(right, 0, column), range(0, span, self.width)
            cells = [self._cell(row, column, down, across) for down in range(height) for across in starts]

            def add_term(term: str, *sums: str) -> list[str]:
                factors, right_row = self.at(lefts, 0, term), self.at(rights, term)
                vectors, before = [self.load(self.at(right_row, 0, across).base) for across in starts], iter(sums)
                splats = self._splats(self.at(factors, down).base for down in range(height))
                return [self.fma(splat, vector, next(before)) for splat in splats for vector in vectors]

            first = [self.load(cell(added)) if added else "zeroinitializer" for cell in cells]
            for total, cell in zip(self.loop(terms, 1, add_term, *first), cells, strict=True):
                finish(total, cell)

        def panel(column: Number, span: int) -> None:
            height = 8 if 8 * span <= self._sums * self.width else 4
            self.blocks(rows, height, lambda row, row_count: block(row, row_count, column, span))

        self.blocks(columns, self._across * self.width, panel)

    def _splats(self, addresses: Iterator[str]) -> Iterator[str]:
        for address in addresses:
            number = self.emit(f"load float, ptr {address}")
            first = self.emit(f"insertelement {self.vector} poison, float {number}, i32 0")
            lanes = f"<{self.width} x i32> zeroinitializer"
            yield self.emit(f"shufflevector {self.vector} {first}, {self.vector} poison, {lanes}")

    def _cell(self, row: Number, column: Number, down: int = 0, across: int = 0) -> Cell:
        return lambda matrix: self.at(self.at(matrix, row, column), down, across).base

    def _name(self) -> str:
        self._count += 1
        return f"%t{self._count}"
