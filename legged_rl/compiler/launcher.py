"""`legged_rl::launch`, an operation of torch's that runs a CPU kernel. A tape records it as it does any other.

It is written against the C interface that torch keeps stable, so calling it takes no Python.
"""

import ctypes
from collections.abc import Sequence
from functools import cache
from typing import Any

import llvmlite.binding as llvm
import torch
from torch import Tensor

from legged_rl.compiler.machine import Machine
from legged_rl.replay import cores

CHUNK = 32  # envs that a thread takes at a time
HEADER = "count", "threads", "share", "counters", "thread_number"  # a kernel's words, before the tensors' addresses
COUNTER_WORDS = 16  # so that each counter has a cache line to itself
MAX_TENSORS, MAX_THREADS = 1024, 256
CALLED = {
    "get_item": "torch_list_get_item",
    "delete_list": "torch_delete_list",
    "get_address": "aoti_torch_get_data_ptr",
    "delete_tensor": "aoti_torch_delete_tensor_object",
    "parallel": "GOMP_parallel",
    "thread_number": "omp_get_thread_num",
}
TABLE = "kernel", "tensors", "team", *CALLED  # the words that describe a kernel to the operation
ABI_VERSION = 2 << 56 | 10 << 48  # torch 2.10, the first with lists
ALONE = ctypes.c_int64(1)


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
%counter_words = alloca [{COUNTER_WORDS * MAX_THREADS} x i64], align 64
%item = alloca ptr
{load_words("stack", ["table"], "ptr")}
{load_words("stack", ["count"], "i64", 1)}
{load_words("stack", ["list"], "ptr", 2)}
{load_words("table", TABLE, "ptr")}
%length = ptrtoint ptr %tensors to i64
%addresses = getelementptr i64, ptr %words, i64 {len(HEADER)}
%offered = load i64, ptr %team
%many = icmp sgt i64 %count, {CHUNK}
%wanted = select i1 %many, i64 %offered, i64 1
%fits = icmp slt i64 %wanted, {MAX_THREADS}
%threads = select i1 %fits, i64 %wanted, i64 {MAX_THREADS}
br label %fetch
fetch:
%index = phi i64 [0, %entry], [%next_index, %fetch]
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
store i64 0, ptr %counter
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
%alone = icmp eq i64 %threads, 1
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
        self._code, self._operation = Code(machine, source), _operation()[0]
        team = ctypes.addressof(cores.TEAM if threaded else ALONE)
        called = (ctypes.cast(getattr(cores.TORCH, name, 0), ctypes.c_void_p).value or 0 for name in CALLED.values())
        self._table = (ctypes.c_int64 * len(TABLE))(self._code.address, tensors, team, *called)

    def __call__(self, count: int, tensors: Sequence[Tensor]) -> None:
        cores.TEAM.value = cores.available()
        self._operation(ctypes.addressof(self._table), count, tensors)


@cache
def _operation() -> tuple[Any, Code]:
    torch.library.define("legged_rl::launch", "(int table, int count, Tensor(a!)[] tensors) -> ()")
    code, library = Code(Machine(llvm.get_process_triple(), ""), SOURCE), ctypes.c_void_p()
    cores.TORCH.aoti_torch_library_init_impl(b"legged_rl", b"CPU", b"launcher.py", 0, ctypes.byref(library))
    cores.TORCH.torch_library_impl(library, b"launch", ctypes.c_void_p(code.address), ctypes.c_uint64(ABI_VERSION))
    return torch.ops.legged_rl.launch.default, code
