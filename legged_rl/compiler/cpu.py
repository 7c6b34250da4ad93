"""Kernels as vector code, run by the threads that torch has already."""

from dataclasses import dataclass
from functools import cache

import llvmlite.binding as llvm
import torch

from legged_rl.compiler.emit import Emitter
from legged_rl.compiler.launcher import CHUNK, COUNTER_WORDS, HEADER, Launcher, load_words
from legged_rl.compiler.machine import Launch, Machine


@dataclass(frozen=True)
class Cpu:
    machine: Machine
    width: int
    block: int
    threaded: bool = True
    device = torch.device("cpu")

    def source(self, emitter: Emitter) -> str:
        """A function of one array, which holds the header and then the addresses. Every thread calls it.

        Each thread steps its own share of the envs first, so that their state stays in its core's cache between steps.
        It then takes what is left of the other shares, so that a busy core holds up no other.
        """
        header = load_words("words", HEADER, "i64")
        addresses = load_words("words", [f"tensor{n}" for n in range(len(emitter.tensors))], "ptr", len(HEADER))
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
%next = add i64 %env, {emitter.envs}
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
        return Launcher(self.machine, self.source(emitter), len(emitter.tensors), self.threaded)


@cache
def host() -> Cpu:
    """This machine's processor, at its full width: 16 floats with AVX-512, 8 with AVX2, and else 4, as NEON has."""
    features = llvm.get_host_cpu_features()
    width = 16 if features.get("avx512f") else 8 if features.get("avx2") else 4
    return Cpu(Machine(llvm.get_process_triple(), llvm.get_host_cpu_name(), features.flatten()), width, width)
