"""The torch operation `legged_rl::launch`, which runs a CPU kernel. A tape records it as it does any other.

It is machine code itself, so a replay calls it without Python.
"""

import ctypes
import threading
from collections.abc import Sequence
from functools import cache, partial
from typing import Any

import llvmlite.binding as llvm
from torch import Tensor

from legged_rl.compiler.machine import Machine
from legged_rl.compiler.replay import cores, taping

CHUNK = 32  # envs that a thread takes at a time
HEADER = "count", "threads", "share", "counters", "thread_number"  # a kernel's words, before the tensors' addresses
COUNTER_WORDS = 16  # so that each counter has a cache line to itself
MAX_TENSORS = 1024
CALLED = {
    "get_item": "torch_list_get_item",
    "delete_list": "torch_delete_list",
    "get_address": "aoti_torch_get_data_ptr",
    "delete_tensor": "aoti_torch_delete_tensor_object",
    "parallel": "GOMP_parallel",
    "thread_count": "omp_get_num_threads",
    "thread_number": "omp_get_thread_num",
}
TABLE = "kernel", "tensors", *CALLED  # the words that describe a kernel to the operation
OWN_SHARE = 0  # in place of a number of threads: each thread of the caller's team launches it, and steps its own share
_REGISTERING = threading.Lock()


def load_words(base: str, names: Sequence[str], kind: str, first: int = 0) -> str:
    """IR that loads the words at `base` into registers of these names."""
    return "\n".join(
        f"%{name}.at = getelementptr i64, ptr %{base}, i64 {index}\n%{name} = load {kind}, ptr %{name}.at"
        for index, name in enumerate(names, first)
    )


# The operation owns its list and the tensors in it, and must free them.
SOURCE = f"""
define void @kernel(ptr %stack, i64 %arguments, i64 %results) nounwind {{
entry:
%words = alloca [{len(HEADER) + MAX_TENSORS} x i64]
%counter_words = alloca [{COUNTER_WORDS * cores.MAX_THREADS} x i64], align 64
%item = alloca ptr
{load_words("stack", ["table"], "ptr")}
{load_words("stack", ["count", "asked"], "i64", 1)}
{load_words("stack", ["list"], "ptr", 3)}
{load_words("table", TABLE, "ptr")}
%length = ptrtoint ptr %tensors to i64
%addresses = getelementptr i64, ptr %words, i64 {len(HEADER)}
%joins = icmp eq i64 %asked, {OWN_SHARE}
br i1 %joins, label %join, label %begin
join:
%team.32 = call i32 %thread_count()
%team = zext i32 %team.32 to i64
%member.32 = call i32 %thread_number()
%member = zext i32 %member.32 to i64
br label %begin
begin:
%threads = phi i64 [%asked, %entry], [%team, %join]
%own = phi i64 [0, %entry], [%member, %join]
br label %fetch
fetch:
%index = phi i64 [0, %begin], [%next_index, %fetch]
call i32 %get_item(ptr %list, i64 %index, ptr %item)
%tensor = load ptr, ptr %item
%address = getelementptr i64, ptr %addresses, i64 %index
call i32 %get_address(ptr %tensor, ptr %address)
%next_index = add i64 %index, 1
%unfetched = icmp slt i64 %next_index, %length
br i1 %unfetched, label %fetch, label %clear
clear:
%thread = phi i64 [0, %fetch], [%next_thread, %clear]
%counter = getelementptr [{COUNTER_WORDS} x i64], ptr %counter_words, i64 %thread
%foreign = icmp ne i64 %thread, %own
%closed = and i1 %joins, %foreign
%taken = select i1 %closed, i64 %count, i64 0
store i64 %taken, ptr %counter
%next_thread = add i64 %thread, 1
%uncleared = icmp slt i64 %next_thread, %threads
br i1 %uncleared, label %clear, label %start
start:
%round = mul i64 %threads, {CHUNK}
%last = sub i64 %count, 1
%whole_rounds = sdiv i64 %last, %round
%rounds = add i64 %whole_rounds, 1
%share = mul i64 %rounds, {CHUNK}
%header.0 = insertvalue {{i64, i64, i64, ptr, ptr}} poison, i64 %count, 0
%header.1 = insertvalue {{i64, i64, i64, ptr, ptr}} %header.0, i64 %threads, 1
%header.2 = insertvalue {{i64, i64, i64, ptr, ptr}} %header.1, i64 %share, 2
%header.3 = insertvalue {{i64, i64, i64, ptr, ptr}} %header.2, ptr %counter_words, 3
%header.4 = insertvalue {{i64, i64, i64, ptr, ptr}} %header.3, ptr %thread_number, 4
store {{i64, i64, i64, ptr, ptr}} %header.4, ptr %words
%alone = icmp sle i64 %asked, 1
br i1 %alone, label %here, label %everywhere
here:
call void %kernel(ptr %words)
br label %free
everywhere:
%team_size = trunc i64 %threads to i32
call void %parallel(ptr %kernel, ptr %words, i32 %team_size, i32 0)
br label %free
free:
%freed = phi i64 [0, %here], [0, %everywhere], [%next_freed, %free]
call i32 %get_item(ptr %list, i64 %freed, ptr %item)
%held = load ptr, ptr %item
call i32 %delete_tensor(ptr %held)
%next_freed = add i64 %freed, 1
%unfreed = icmp slt i64 %next_freed, %length
br i1 %unfreed, label %free, label %done
done:
call i32 %delete_list(ptr %list)
ret void
}}"""


class Code:
    """The function `kernel` of some IR, compiled and loaded. It is there for as long as this is."""

    def __init__(self, machine: Machine, source: str) -> None:
        # The engine owns the code's memory. llvmlite's manager keeps that together, as the small code model needs.
        empty = llvm.parse_assembly("")
        self._engine = llvm.create_mcjit_compiler(empty, machine.create(), use_lmm=True)
        self._engine.remove_module(empty)  # an engine must be made with a module, and the manager fails on an empty one
        self._engine.add_object_file(llvm.ObjectFileRef.from_data(machine.compile(source)))
        self._engine.finalize_object()
        self.address: int = self._engine.get_function_address("kernel")


class Launcher:
    """A kernel of so many `tensors`. Unless it is `threaded`, it runs on the thread that calls it."""

    def __init__(self, machine: Machine, source: str, tensors: int, threaded: bool) -> None:
        assert 0 < tensors <= MAX_TENSORS
        self._code, self._threaded = Code(machine, source), threaded and cores.HAS_OPENMP
        called = map(cores.address_of, CALLED.values())
        self._table = (ctypes.c_int64 * len(TABLE))(self._code.address, tensors, *called)
        with _REGISTERING:
            _, self._launch = _operation()

    def __call__(self, count: int, tensors: Sequence[Tensor]) -> None:
        launch = partial(self._launch, ctypes.addressof(self._table), count)
        if not self._threaded or count <= CHUNK:
            launch(1, tensors)
        elif tape := taping():
            tape.share(partial(launch, OWN_SHARE, tensors))
        else:
            launch(cores.available(), tensors)


@cache
def _operation() -> tuple[Code, Any]:
    """Returns the operation's machine code, which must be kept alive, and the operation."""
    code = Code(Machine(llvm.get_process_triple(), ""), SOURCE)
    schema = "(int table, int count, int threads, Tensor(a!)[] tensors) -> ()"
    return code, cores.native_operation("launch", schema, code.address)
