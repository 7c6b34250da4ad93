"""A kernel as LLVM IR. With a width of 1 it is for one env, and otherwise for a vector with an env in each lane."""

import struct
from collections.abc import Sequence

import numpy as np

from legged_rl.compiler.graph import BOOL, FLOAT, INT, LONG, Branch, Buffer, Layout, Loop, Statement, Value
from legged_rl.compiler.stages import Kernel, values

INSTRUCTIONS = {"product": "fmul"} | {
    name: name
    for name in ("fadd", "fsub", "fmul", "fdiv", "fneg", "add", "sub", "mul", "sdiv", "and", "or", "xor", "shl", "ashr")
}
INTRINSICS = ("fma", "sqrt", "fabs", "copysign", "floor", "ceil", "trunc", "rint")
STORED = {FLOAT: FLOAT, INT: INT, LONG: LONG, BOOL: "i8"}  # each kind's type in memory
BYTES = {FLOAT: 4, INT: 4, LONG: 8, BOOL: 1}
QUAD = 4  # columns that are turned into rows together. Shuffles within 128 bits are cheap on every vector unit


class Emitter:
    """Prints the kernel's body. The function around it provides `%env`, the first env, `%count`, that of all envs, and
    `%tensor0` and so on, the addresses of `tensors`.

    No instruction has a fast-math flag, so every target computes the same bits, and NaN stays visible.
    """

    def __init__(self, kernel: Kernel, width: int, block: int) -> None:
        self._width, self._block = width, block
        self._lines: list[str] = []
        self._allocations: list[str] = []
        self._declarations: dict[str, None] = {}
        self._count = 0  # of the names given out
        self._constants: dict[Value, str] = {}
        self._offsets: dict[Buffer, list[str]] = {}
        self._columns: dict[tuple[Buffer, int, Value | None], list[str]] = {}  # each quad that has been loaded
        self._gathered = {
            (*value.detail, *value.operands) for value in values(kernel.body) if value.operation == "gather"
        }
        buffers = kernel.buffers()
        self.tensors = [buffer for buffer in buffers if buffer.layout is not Layout.LOCAL]
        self._left = self._emit("sub i64 %count, %env")
        self._bases = {buffer: self._base(buffer) for buffer in buffers}
        self._statements(kernel.body)
        self.body, self.allocations = "\n".join(self._lines), "\n".join(self._allocations)
        self.declarations = "\n".join(self._declarations)

    @property
    def envs(self) -> int:
        """The number of envs that one pass through the body takes."""
        return self._width

    def _emit(self, instruction: str) -> str:
        name = self._name()
        self._lines.append(f"{name} = {instruction}")
        return name

    def _name(self) -> str:
        self._count += 1
        return f"%t{self._count}"

    def _label(self, name: str) -> None:
        self._lines.append(f"{name[1:]}:")

    def _vector(self, scalar: str) -> str:
        return f"<{self._width} x {scalar}>" if self._width > 1 else scalar

    def _operand(self, value: Value) -> str:
        if value.operation != "constant":
            return f"%v{value.number}"
        if value not in self._constants:
            text = self._number(value)
            self._constants[value] = f"splat ({value.kind} {text})" if self._width > 1 else text
        return self._constants[value]

    def _number(self, constant: Value) -> str:
        return float_text(constant.detail) if constant.kind == FLOAT else str(constant.detail)

    def _typed(self, value: Value) -> str:
        return f"{self._vector(value.kind)} {self._operand(value)}"

    def _call(self, result: str, name: str, *arguments: tuple[str, str]) -> str:
        self._declarations[f"declare {result} @llvm.{name}({', '.join(kind for kind, _ in arguments)})"] = None
        return f"call {result} @llvm.{name}({', '.join(map(' '.join, arguments))})"

    def _allocate(self, scalar: str, count: int) -> str:
        name = self._name()
        self._allocations.append(f"{name} = alloca [{count} x {scalar}], align {4 * max(self._width, 2)}")
        return name

    def _base(self, buffer: Buffer) -> str:
        """The address of the first env's first element."""
        if buffer.layout is Layout.LOCAL:
            return self._allocate(STORED[buffer.kind], buffer.size * self._width)
        tensor = f"%tensor{self.tensors.index(buffer)}"
        if buffer.layout is Layout.SHARED:
            return tensor
        if buffer.layout is Layout.ROWS or self._block == self._width:
            offset = self._emit(f"mul i64 %env, {buffer.size}")
        else:
            lane = self._emit(f"urem i64 %env, {self._block}")
            first = self._emit(f"mul i64 {self._emit(f'sub i64 %env, {lane}')}, {buffer.size}")
            offset = self._emit(f"add i64 {first}, {lane}")
        return self._element(buffer, tensor, offset)

    def _element(self, buffer: Buffer, base: str, offset: int | str) -> str:
        return self._emit(f"getelementptr {STORED[buffer.kind]}, ptr {base}, i64 {offset}")

    def _statements(self, body: Sequence[Statement]) -> None:
        for statement in body:
            if isinstance(statement, Loop):
                self._loop(statement)
            elif isinstance(statement, Branch):
                known = dict(self._columns)
                self._branch(statement)
                self._columns = known
            else:
                assert isinstance(statement, Value)
                if statement.kind:
                    instruction = self._instruction(statement)
                    self._lines.append(f"%v{statement.number} = {instruction}")
                else:
                    getattr(self, f"_{statement.operation}")(*statement.detail, *statement.operands)

    def _loop(self, loop: Loop) -> None:
        before, top, bottom, after, following = (self._name() for _ in range(5))
        self._jump(before)
        self._jump(top)
        done = self._emit(f"phi i32 [0, {before}], [{following}, {bottom}]")
        self._statements(loop.body)
        self._jump(bottom)
        self._lines.append(f"{following} = add i32 {done}, 1")
        self._lines.append(f"br i1 {self._emit(f'icmp slt i32 {following}, {loop.count}')}, label {top}, label {after}")
        self._label(after)

    def _jump(self, label: str) -> None:
        self._lines.append(f"br label {label}")
        self._label(label)

    def _branch(self, branch: Branch) -> None:
        lanes = self._emit(f"bitcast {self._typed(branch.condition)} to i{self._width}")
        after = self._rarely(self._emit(f"icmp ne i{self._width} {lanes}, 0"))
        self._statements(branch.body)
        self._jump(after)

    def _rarely(self, condition: str) -> str:
        """Opens a block that lies out of the usual way. Returns the label that closes it."""
        inside, after = self._name(), self._name()
        self._declarations['!0 = !{!"branch_weights", i32 1, i32 20}'] = None
        self._lines.append(f"br i1 {condition}, label {inside}, label {after}, !prof !0")
        self._label(inside)
        return after

    def _instruction(self, value: Value) -> str:
        operation, operands, result = value.operation, value.operands, self._vector(value.kind)
        if operation in INSTRUCTIONS:
            return f"{INSTRUCTIONS[operation]} {result} {', '.join(map(self._operand, operands))}"
        if operation in INTRINSICS:
            name = f"{operation}.{f'v{self._width}' * (self._width > 1)}f32"
            return self._call(result, name, *((result, self._operand(operand)) for operand in operands))
        if operation == "select":
            return f"select {', '.join(map(self._typed, operands))}"
        if operation == "compare":
            left, right = operands
            return f"{_comparison(value.detail, left.kind)} {self._typed(left)}, {self._operand(right)}"
        if operation == "bitcast":
            return f"bitcast {self._typed(operands[0])} to {result}"
        if operation == "cast":
            converted = f"{_conversion(operands[0].kind, value.kind)} {self._typed(operands[0])} to {result}"
            # To LLVM a float that fits no integer is poison, which would void the clamp on an index made from it.
            return f"freeze {result} {self._emit(converted)}" if operands[0].kind == FLOAT else converted
        stored = self._vector(STORED[value.kind])
        loaded = getattr(self, f"_{operation}")(*value.detail, *operands)
        return f"icmp ne {stored} {self._emit(loaded)}, zeroinitializer" if value.kind == BOOL else loaded

    def _load(self, buffer: Buffer, index: int) -> str:
        scalar = STORED[buffer.kind]
        if self._width == 1 or buffer.layout in (Layout.BLOCKED, Layout.LOCAL):
            return f"load {self._vector(scalar)}, ptr {self._address(buffer, index)}, align {BYTES[buffer.kind]}"
        if buffer.layout is Layout.SHARED:
            return self._splat(scalar, self._emit(f"load {scalar}, ptr {self._address(buffer, index)}"))
        if buffer.size < QUAD:
            return self._collect(buffer, self._address(buffer, index), self._row_offsets(buffer))
        first = min(index - index % QUAD, buffer.size - QUAD)  # the last four may overlap those before
        return self._from_quad(buffer, first, index, None)

    def _from_quad(self, buffer: Buffer, first: int, index: int, offset: Value | None) -> str:
        """Loads one of four neighbouring columns. Each lane's row is at `offset`, or else is its env's own."""
        if (key := (buffer, first, offset)) not in self._columns:
            offsets = self._lane_offsets(offset) if offset else self._row_offsets(buffer)
            self._columns[key] = self._load_columns(buffer, first, offsets)
        vector = self._vector(STORED[buffer.kind])
        return f"bitcast {vector} {self._columns[key][index - first]} to {vector}"

    def _row_offsets(self, buffer: Buffer) -> list[str]:
        """Spare lanes read the last env's row. A program loads rows before any branch, so all loads can share these."""
        if buffer not in self._offsets:
            last = self._emit(f"sub i64 {self._left}, 1")
            rows = (self._call(LONG, "smin.i64", (LONG, last), (LONG, str(lane))) for lane in range(self._width))
            self._offsets[buffer] = [self._emit(f"mul i64 {self._emit(row)}, {buffer.size}") for row in rows]
        return self._offsets[buffer]

    def _load_columns(self, buffer: Buffer, first: int, offsets: Sequence[str]) -> list[str]:
        """Four of them, from four numbers of each lane's row."""
        scalar, base = STORED[buffer.kind], self._address(buffer, first)
        places = [self._element(buffer, base, offset) for offset in offsets]
        rows = []
        for lane in range(QUAD):
            loads = (f"load <{QUAD} x {scalar}>, ptr {at}, align {BYTES[buffer.kind]}" for at in places[lane::QUAD])
            pieces, length = [self._emit(load) for load in loads], QUAD
            while len(pieces) > 1:
                pairs = zip(pieces[::2], pieces[1::2], strict=True)
                pieces = [self._shuffle(f"<{length} x {scalar}>", *pair, range(2 * length)) for pair in pairs]
                length *= 2
            rows += pieces
        return self._transposed(scalar, rows)

    def _gather(self, buffer: Buffer, index: int, offset: Value) -> str:
        """Four neighbours in a table's row cost little more than one."""
        first = index - index % QUAD
        if self._width > 1 and all((buffer, first + n, offset) in self._gathered for n in range(QUAD)):
            return self._from_quad(buffer, first, index, offset)
        return self._collect(buffer, self._address(buffer, index), self._lane_offsets(offset))

    def _lane_offsets(self, offset: Value) -> list[str]:
        return [self._emit(f"sext i32 {lane} to i64") for lane in self._lanes(INT, self._operand(offset))]

    def _collect(self, buffer: Buffer, base: str, offsets: Sequence[str]) -> str:
        """A vector of the elements at these offsets."""
        scalar = STORED[buffer.kind]
        loads = [f"load {scalar}, ptr {self._element(buffer, base, offset)}" for offset in offsets]
        if self._width == 1:
            return loads[0]
        vector, result = self._vector(scalar), "poison"
        for lane, load in enumerate(loads):
            result = self._emit(f"insertelement {vector} {result}, {scalar} {self._emit(load)}, i32 {lane}")
        return f"bitcast {vector} {result} to {vector}"  # an instruction that only gives it its name

    def _store(self, buffer: Buffer, index: int, value: Value) -> None:
        self._write(self._vector(STORED[buffer.kind]), self._as_stored(value), buffer, self._address(buffer, index))

    def _scatter(self, buffer: Buffer, _: int, offset: Value, value: Value, condition: Value) -> None:
        scalar = STORED[buffer.kind]
        operands = (INT, self._operand(offset)), (scalar, self._as_stored(value)), (BOOL, self._operand(condition))
        for lane, (place, number, wanted) in enumerate(
            zip(*(self._lanes(*operand) for operand in operands), strict=True)
        ):
            real = self._emit(f"icmp sgt i64 {self._left}, {lane}")  # and not a spare lane
            after = self._rarely(self._emit(f"and i1 {real}, {wanted}"))
            place = self._emit(f"sext i32 {place} to i64")
            self._write(scalar, number, buffer, self._element(buffer, self._bases[buffer], place))
            self._jump(after)

    def _store_rows(self, buffer: Buffer, _: int, *values: Value) -> None:
        """Stores a whole result. A last vector with spare lanes writes to the stack, and its real rows are copied."""
        if self._width == 1:
            for index, value in enumerate(values):
                self._store(buffer, index, value)
            return
        scalar, size, width = STORED[buffer.kind], buffer.size, self._width
        partial, spare = self._emit(f"icmp slt i64 {self._left}, {width}"), self._allocate(scalar, size * width)
        base = self._emit(f"select i1 {partial}, ptr {spare}, ptr {self._bases[buffer]}")
        columns = [self._as_stored(value) for value in values]
        if size == 1:
            self._write(self._vector(scalar), columns[0], buffer, base)
        elif size < QUAD:
            for index, column in enumerate(columns):
                for lane, number in enumerate(self._lanes(scalar, column)):
                    self._write(scalar, number, buffer, self._element(buffer, base, lane * size + index))
        else:
            for first in [*range(0, size - QUAD, QUAD), size - QUAD]:  # the last four may overlap those before
                for lane, rows in enumerate(self._transposed(scalar, columns[first : first + QUAD])):
                    for start in range(0, width, QUAD):
                        piece = self._shuffle(self._vector(scalar), rows, "poison", range(start, start + QUAD))
                        address = self._element(buffer, base, (start + lane) * size + first)
                        self._write(f"<{QUAD} x {scalar}>", piece, buffer, address)
        after = self._rarely(partial)
        length = self._emit(f"mul i64 {self._left}, {size * BYTES[buffer.kind]}")
        arguments = ("ptr", self._bases[buffer]), ("ptr", spare), (LONG, length), (BOOL, "false")
        self._lines.append(self._call("void", "memcpy.inline.p0.p0.i64", *arguments))
        self._jump(after)

    def _transposed(self, scalar: str, vectors: Sequence[str]) -> list[str]:
        """Transposes four vectors, within each quad of lanes."""
        width = self._width

        def in_each_quad(a: str, b: str, *lanes: int) -> str:
            places = [first + lane for first in range(0, width, QUAD) for lane in lanes]
            return self._shuffle(self._vector(scalar), a, b, places)

        results = []
        for half in (0, 2):
            left, right = (
                in_each_quad(vectors[k], vectors[k + 1], half, width + half, half + 1, width + half + 1) for k in (0, 2)
            )
            results += [in_each_quad(left, right, pair, pair + 1, width + pair, width + pair + 1) for pair in (0, 2)]
        return results

    def _shuffle(self, vector: str, a: str, b: str, lanes: Sequence[int]) -> str:
        mask = ", ".join(f"i32 {lane}" for lane in lanes)
        return self._emit(f"shufflevector {vector} {a}, {vector} {b}, <{len(lanes)} x i32> <{mask}>")

    def _address(self, buffer: Buffer, index: int) -> str:
        stride = {Layout.BLOCKED: self._block, Layout.LOCAL: self._width}.get(buffer.layout, 1)
        return self._element(buffer, self._bases[buffer], index * stride)

    def _write(self, kind: str, value: str, buffer: Buffer, address: str) -> None:
        self._lines.append(f"store {kind} {value}, ptr {address}, align {BYTES[buffer.kind]}")

    def _as_stored(self, value: Value) -> str:
        if value.kind != BOOL:
            return self._operand(value)
        return self._emit(f"zext {self._typed(value)} to {self._vector(STORED[BOOL])}")

    def _lanes(self, scalar: str, vector: str) -> list[str]:
        if self._width == 1:
            return [vector]
        return [self._emit(f"extractelement {self._vector(scalar)} {vector}, i32 {n}") for n in range(self._width)]

    def _splat(self, scalar: str, number: str) -> str:
        vector = self._vector(scalar)
        first = self._emit(f"insertelement {vector} poison, {scalar} {number}, i32 0")
        return f"shufflevector {vector} {first}, {vector} poison, {self._vector(INT)} zeroinitializer"


def float_text(number: float) -> str:
    """LLVM writes a float as the bits of the double that equals it."""
    with np.errstate(over="ignore"):
        return f"0x{struct.pack('>d', np.float32(number)).hex()}"


def _comparison(relation: str, kind: str) -> str:
    if kind == FLOAT:
        return f"fcmp {'u' if relation == 'ne' else 'o'}{relation}"
    return f"icmp {'' if relation in ('eq', 'ne') else 'u' if kind == BOOL else 's'}{relation}"


def _conversion(source: str, target: str) -> str:
    if FLOAT in (source, target):
        return "fptosi" if source == FLOAT else "uitofp" if source == BOOL else "sitofp"
    return "zext" if source == BOOL else "sext" if target == LONG else "trunc"
