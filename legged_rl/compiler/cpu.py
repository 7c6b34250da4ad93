"""Kernels as vector code, run by the threads that torch has already."""

import ctypes
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any

import llvmlite.binding as llvm
import torch

from legged_rl.compiler.emit import Emitter
from legged_rl.compiler.machine import Launch, Machine

CHUNK = 32  # envs that a thread takes at a time. It takes more as it finishes, so a busy core holds up no other
HEADER = 16  # words before the tensors' addresses. The first counts the envs taken, and has a cache line to itself


@dataclass(frozen=True)
class Cpu:
    machine: Machine
    width: int
    block: int
    device = torch.device("cpu")

    def source(self, emitter: Emitter) -> str:
        """A function of one array: the header, which ends in the number of envs, and then the addresses."""
        addresses = "\n".join(
            f"%at{n} = getelementptr i64, ptr %words, i64 {HEADER + n}\n%tensor{n} = load ptr, ptr %at{n}"
            for n in range(len(emitter.tensors))
        )
        return f"""{emitter.declarations}
define void @kernel(ptr %words) nounwind "prefer-vector-width"="512" "min-legal-vector-width"="512" {{
{emitter.allocations}
%at = getelementptr i64, ptr %words, i64 {HEADER - 1}
%count = load i64, ptr %at
br label %take
take:
%first = atomicrmw add ptr %words, i64 {CHUNK} monotonic
%end = add i64 %first, {CHUNK}
br label %check
check:
%env = phi i64 [%first, %take], [%next, %finished]
%exists = icmp slt i64 %env, %count
br i1 %exists, label %run, label %done
run:
{addresses}
{emitter.body}
br label %finished
finished:
%next = add i64 %env, {self.width}
%more = icmp slt i64 %next, %end
br i1 %more, label %check, label %take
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
        self._words = (ctypes.c_int64 * (HEADER + tensors))()

    def __call__(self, count: int, addresses: Sequence[int]) -> None:
        words = self._words
        words[0], words[HEADER - 1], words[HEADER:] = 0, count, list(addresses)
        if count > CHUNK and (parallel := _torchs_parallel()):
            parallel(self._function, words, torch.get_num_threads(), 0)
        else:
            self._function(words)


@cache
def _torchs_parallel() -> Any:
    """The entry to torch's OpenMP threads, which a pool of our own would fight for the cores. None if it has none."""
    return getattr(ctypes.CDLL(torch._C.__file__), "GOMP_parallel", None)
