"""A function of one env, compiled for all of them."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace

import torch
from torch import Tensor

from legged_rl.compiler.cpu import host
from legged_rl.compiler.cuda import Cuda
from legged_rl.compiler.emit import Emitter
from legged_rl.compiler.graph import DTYPES, Buffer, Layout
from legged_rl.compiler.machine import Target
from legged_rl.compiler.shadow import kind_of
from legged_rl.compiler.stages import HostLoop, Kernel, Stage, kernels, plan
from legged_rl.compiler.trace import ACTIVE, Tracer
from legged_rl.errors import UserError

TOLERANCE = 1e-3  # between a device and the CPU, relative and absolute. They should agree to the bit


def target_for(device: torch.device) -> Target:
    return Cuda(device) if device.type == "cuda" else host()


class Program:
    """`function` takes tensors [env, ...] and returns some by name. It may read and write tables, and live tensors.

    It is traced once, on one env. Called from another program's function, it becomes a part of that program.
    """

    def __init__(self, function: Callable[..., dict[str, Tensor]], num_envs: int, target: Target) -> None:
        self.function, self.num_envs, self.target = function, num_envs, target
        self.stages: list[Stage] = []

    def build(self, *inputs: Tensor) -> None:
        """Compiles it for inputs of these shapes and types. The first call does so too."""
        target = self.target
        tracer = Tracer(target.device, self.num_envs, target.block)
        self._inputs = [_Port(tracer, "an input", tensor) for tensor in inputs]
        with tracer.tracing():
            results = self.function(*(port.traced(tracer) for port in self._inputs))
            self._outputs = {name: _Port(tracer, name, result) for name, result in results.items()}
            for name, port in self._outputs.items():
                tracer.graph.effect("store_rows", "", *tracer.scalars(results[name]).flat, detail=(port.buffer, 0))
        stages = plan(tracer.graph)
        self._loaded = {}
        for kernel in kernels(stages):
            emitter = Emitter(kernel, target.width, target.block)
            for buffer in emitter.tensors:
                if buffer.layout is Layout.BLOCKED and buffer.tensor is None:
                    shape = math.ceil(self.num_envs / target.block), buffer.size, target.block
                    buffer.tensor = torch.zeros(shape, dtype=DTYPES[buffer.kind], device=target.device)
                elif buffer.tensor is not None:  # torch lets a table of constants lie on the host
                    buffer.tensor = buffer.tensor.to(target.device)
            self._loaded[kernel] = _Bound(target, emitter)
        self.stages = stages

    def __call__(self, *inputs: Tensor, out: Mapping[str, Tensor] | None = None) -> Mapping[str, Tensor]:
        """The kernel writes each result straight into `out`, if that is given."""
        if ACTIVE.get():
            return self.function(*inputs)
        return self._run(inputs, out, self._launch)

    def compare_with_cpu(self, *inputs: Tensor) -> None:
        """A call in which each kernel also runs on the CPU, on copies of its tensors. It waits for the device."""
        self._run(inputs, None, self._launch_twice)

    def _run(
        self, inputs: Sequence[Tensor], out: Mapping[str, Tensor] | None, launch: Callable[[Kernel], None]
    ) -> Mapping[str, Tensor]:
        if not self.stages:
            self.build(*inputs)
        if out is None:
            ports, device = self._outputs.items(), self.target.device
            out = {name: torch.empty(port.shape, dtype=port.dtype, device=device) for name, port in ports}
        for port, tensor in zip(self._inputs, inputs, strict=True):
            port.attach(tensor.contiguous())
        for name, port in self._outputs.items():
            port.attach(out[name])
        _run_stages(self.stages, launch)
        return out

    def _launch(self, kernel: Kernel) -> None:
        self._loaded[kernel](self.num_envs)

    def _launch_twice(self, kernel: Kernel) -> None:
        cpu = replace(host(), block=self.target.block)
        emitter = Emitter(kernel, cpu.width, cpu.block)
        tensors = [buffer.tensor for buffer in emitter.tensors if buffer.tensor is not None]
        copies = [tensor.to("cpu", copy=True) for tensor in tensors]
        cpu.load(emitter)(self.num_envs, [copy.data_ptr() for copy in copies])
        self._launch(kernel)
        for buffer, tensor, copy in zip(emitter.tensors, tensors, copies, strict=True):
            pair = [tensor.cpu().double(), copy.double()]
            if buffer.layout is Layout.BLOCKED:  # only vector code steps the spare lanes
                pair = [side.transpose(1, 2).flatten(0, 1)[: self.num_envs] for side in pair]
            if not torch.allclose(pair[0], pair[1], TOLERANCE, TOLERANCE, equal_nan=True):
                raise UserError(
                    f"the compiled step gives other numbers on {self.target.device} than on the CPU, by up to "
                    f"{(pair[0] - pair[1]).abs().max():.2g}. Pass device=cpu, and report this with `make gpu-check`"
                )


class _Port:
    """An input or a result, whose tensor may be another on each call. `example` has its shape for each env."""

    def __init__(self, tracer: Tracer, name: str, example: Tensor) -> None:
        self.shape, self.dtype = torch.Size([tracer.num_envs, *example.shape[1:]]), example.dtype
        self.buffer = Buffer(tracer.graph, Layout.ROWS, kind_of(example.dtype), math.prod(example.shape[1:]))
        self._name, self._device = name, torch.empty(0, device=tracer.device).device  # with its index

    def traced(self, tracer: Tracer) -> Tensor:
        return tracer.tensor(self.buffer.read().reshape(1, *self.shape[1:]), self.dtype)

    def attach(self, tensor: Tensor) -> None:
        """A kernel checks no address, so all that it assumes is checked here."""
        fits = tensor.shape == self.shape and tensor.dtype is self.dtype and tensor.device == self._device
        if not (fits and tensor.is_contiguous()):
            raise ValueError(
                f"{self._name} must be a contiguous {self.dtype} {list(self.shape)} on {self._device}, "
                f"not {tensor.dtype} {list(tensor.shape)} on {tensor.device}"
            )
        self.buffer.tensor = tensor


class _Bound:
    """A loaded kernel, with its tensors' addresses. Only those of the ports change."""

    def __init__(self, target: Target, emitter: Emitter) -> None:
        self._launch = target.load(emitter)
        self._addresses = [0 if buffer.tensor is None else buffer.tensor.data_ptr() for buffer in emitter.tensors]
        self._ports = [(n, buffer) for n, buffer in enumerate(emitter.tensors) if buffer.layout is Layout.ROWS]

    def __call__(self, count: int) -> None:
        for n, buffer in self._ports:
            self._addresses[n] = buffer.tensor.data_ptr()  # type: ignore[union-attr]
        self._launch(count, self._addresses)


def _run_stages(stages: list[Stage], launch: Callable[[Kernel], None]) -> None:
    for stage in stages:
        if isinstance(stage, Kernel):
            launch(stage)
        elif isinstance(stage, HostLoop):
            for _ in range(stage.count):
                _run_stages(stage.stages, launch)
        else:
            stage.function()
