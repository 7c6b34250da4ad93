"""Kernels as PTX, with an env in each thread. The NVIDIA driver assembles it, and it runs on torch's stream."""

import ctypes
import math
from collections.abc import Sequence
from dataclasses import dataclass
from importlib import import_module
from typing import Any

import torch
from torch import Tensor

from legged_rl.compiler.emit import Emitter
from legged_rl.compiler.machine import Launch, Machine
from legged_rl.errors import UserError

WARP = 32  # threads in a block. A thread needs all the registers that it can get, and small blocks fill every core
NEWEST = 90  # the compute capability up to which PTX is written for the card. Newer cards assemble it too


@dataclass(frozen=True)
class Cuda:
    device: torch.device
    width = 1
    block = WARP

    def load(self, emitter: Emitter) -> Launch:
        major, minor = torch.cuda.get_device_capability(self.device)
        return _Loaded(self.device, ptx(emitter, min(10 * major + minor, NEWEST)), len(emitter.tensors))


def ptx(emitter: Emitter, capability: int) -> bytes:
    """A kernel whose parameters are the number of envs, and then the tensors' addresses."""
    parameters = "".join(f", ptr %tensor{n}" for n in range(len(emitter.tensors)))
    source = f"""{emitter.declarations}
declare i32 @llvm.nvvm.read.ptx.sreg.tid.x()
declare i32 @llvm.nvvm.read.ptx.sreg.ctaid.x()
define ptx_kernel void @kernel(i64 %count{parameters}) {{
{emitter.allocations}
%thread = call i32 @llvm.nvvm.read.ptx.sreg.tid.x()
%block = call i32 @llvm.nvvm.read.ptx.sreg.ctaid.x()
%first = mul i32 %block, {WARP}
%index = add i32 %first, %thread
%env = zext i32 %index to i64
%exists = icmp slt i64 %env, %count
br i1 %exists, label %run, label %done
run:
{emitter.body}
br label %done
done:
ret void
}}"""
    return Machine("nvptx64-nvidia-cuda", f"sm_{capability}").compile(source, assembly=True)


class _Loaded:
    def __init__(self, device: torch.device, code: bytes, tensors: int) -> None:
        self._device, self._driver = device, import_module("cuda.bindings.driver")
        with torch.cuda.device(device):
            torch.cuda.synchronize()  # after which torch's context is this thread's current one
            (self._module,) = self._checked(self._driver.cuModuleLoadData(code + b"\0"), "load")
            (self._function,) = self._checked(self._driver.cuModuleGetFunction(self._module, b"kernel"), "find")
        # The driver takes the address of each parameter, and copies the parameters before a launch returns.
        self._values = (ctypes.c_int64 * (1 + tensors))()
        first = ctypes.addressof(self._values)
        self._parameters = (ctypes.c_void_p * (1 + tensors))(*range(first, first + ctypes.sizeof(self._values), 8))

    def __call__(self, count: int, tensors: Sequence[Tensor]) -> None:
        self._values[:] = [count, *(tensor.data_ptr() for tensor in tensors)]
        grid, block = (math.ceil(count / WARP), 1, 1), (WARP, 1, 1)
        with torch.cuda.device(self._device):
            stream, parameters = torch.cuda.current_stream().cuda_stream, ctypes.addressof(self._parameters)
            self._checked(
                self._driver.cuLaunchKernel(self._function, *grid, *block, 0, stream, parameters, 0), "launch"
            )

    @staticmethod
    def _checked(returned: tuple[Any, ...], action: str) -> tuple[Any, ...]:
        status, *results = returned
        if status:
            raise UserError(
                f"the NVIDIA driver could not {action} a kernel ({status.name}). Update the driver, or pass device=cpu"
            )
        return tuple(results)
