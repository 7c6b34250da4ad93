"""Kernels as vector code, run by the threads that torch has already."""

import ctypes
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache
from typing import NamedTuple

import llvmlite.binding as llvm
import torch

from legged_rl.compiler.emit import Emitter
from legged_rl.compiler.machine import Launch, Machine

CHUNK = 32  # envs that a thread takes at a time
HEADER = "count", "threads", "share", "counters", "thread_number"  # the words before the tensors' addresses
COUNTER_WORDS = 16  # so that each counter has a cache line to itself


@dataclass(frozen=True)
class Cpu:
    machine: Machine
    width: int
    block: int
    device = torch.device("cpu")

    def source(self, emitter: Emitter) -> str:
        """A function of one array, which holds the header and then the addresses. Every thread calls it.

        Each thread steps its own share of the envs first, so that their state stays in its core's cache between steps.
        It then takes what is left of the other shares, so that a busy core holds up no other.
        """

        def word(name: str, index: int, kind: str) -> str:
            return f"%{name}.at = getelementptr i64, ptr %words, i64 {index}\n%{name} = load {kind}, ptr %{name}.at"

        header = "\n".join(word(name, n, "i64") for n, name in enumerate(HEADER))
        addresses = "\n".join(word(f"tensor{n}", len(HEADER) + n, "ptr") for n in range(len(emitter.tensors)))
        return f"""{emitter.declarations}
define void @kernel(ptr %words) nounwind "prefer-vector-width"="512" "min-legal-vector-width"="512" {{
entry:
{emitter.allocations}
{header}
%first_counter = inttoptr i64 %counters to ptr
%alone = icmp eq i64 %threads, 1
br i1 %alone, label %visit, label %ask
ask:
%function = inttoptr i64 %thread_number to ptr
%answer = call i32 %function()
%thread = zext i32 %answer to i64
br label %visit
visit:
%owner = phi i64 [0, %entry], [%thread, %ask], [%next_owner, %emptied]
%visits = phi i64 [1, %entry], [1, %ask], [%next_visits, %emptied]
%counter = getelementptr [{COUNTER_WORDS} x i64], ptr %first_counter, i64 %owner
%start = mul i64 %owner, %share
br label %take
take:
%taken = atomicrmw add ptr %counter, i64 {CHUNK} monotonic
%first = add i64 %start, %taken
%end = add i64 %first, {CHUNK}
%left = icmp slt i64 %taken, %share
br i1 %left, label %check, label %emptied
check:
%env = phi i64 [%first, %take], [%next, %finished]
%exists = icmp slt i64 %env, %count
br i1 %exists, label %run, label %emptied
run:
{addresses}
{emitter.body}
br label %finished
finished:
%next = add i64 %env, {self.width}
%more = icmp slt i64 %next, %end
br i1 %more, label %check, label %take
emptied:
%following = add i64 %owner, 1
%next_owner = urem i64 %following, %threads
%next_visits = add i64 %visits, 1
%others = icmp slt i64 %visits, %threads
br i1 %others, label %visit, label %done
done:
ret void
}}"""

    def load(self, emitter: Emitter) -> Launch:
        return _Loaded(self.machine, self.machine.compile(self.source(emitter)), len(emitter.tensors))


@cache
def host() -> Cpu:
    """This machine's processor, at its full width: 16 floats with AVX-512, 8 with AVX2, and else 4, as NEON has."""
    features = llvm.get_host_cpu_features()
    width = 16 if features.get("avx512f") else 8 if features.get("avx2") else 4
    return Cpu(Machine(llvm.get_process_triple(), llvm.get_host_cpu_name(), features.flatten()), width, width)


class _Loaded:
    def __init__(self, machine: Machine, code: bytes, tensors: int) -> None:
        # The engine owns the code's memory. llvmlite's manager keeps that together, as the small code model needs.
        empty = llvm.parse_assembly("")
        self._engine = llvm.create_mcjit_compiler(empty, machine.create(), use_lmm=True)
        self._engine.remove_module(empty)  # an engine must be made with a module, and the manager fails on an empty one
        self._engine.add_object_file(llvm.ObjectFileRef.from_data(code))
        self._engine.finalize_object()
        self._function = ctypes.CFUNCTYPE(None, ctypes.c_void_p)(self._engine.get_function_address("kernel"))
        self._words = (ctypes.c_int64 * (len(HEADER) + tensors))()

    def __call__(self, count: int, addresses: Sequence[int]) -> None:
        openmp, words = _torchs_openmp(), self._words
        threads = torch.get_num_threads() if openmp and count > CHUNK else 1
        share = CHUNK * math.ceil(count / (CHUNK * threads))
        counters = (ctypes.c_int64 * (COUNTER_WORDS * threads))()  # of the envs taken from each share
        thread_number = openmp.thread_number if openmp else 0
        words[:] = [count, threads, share, ctypes.addressof(counters), thread_number, *addresses]
        if openmp and threads > 1:
            openmp.parallel(self._function, words, threads, 0)
        else:
            self._function(words)


class _OpenMp(NamedTuple):
    parallel: Callable[..., None]
    thread_number: int  # the address of the function that tells a thread its number


@cache
def _torchs_openmp() -> _OpenMp | None:
    """A pool of our own would fight torch's threads for the cores. None if torch has no GNU OpenMP."""
    library = ctypes.CDLL(torch._C.__file__)
    if not hasattr(library, "GOMP_parallel"):
        return None
    return _OpenMp(library.GOMP_parallel, ctypes.c_int64.from_buffer(library.omp_get_thread_num).value)
