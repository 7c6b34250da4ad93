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
from legged_rl.compiler.machine import Launch, Target
from legged_rl.compiler.packing import emitter_for_rows
from legged_rl.compiler.shadow import kind_of
from legged_rl.compiler.stages import HostLoop, Kernel, Stage, kernels, plan
from legged_rl.compiler.trace import ACTIVE, Tracer
from legged_rl.errors import UserError

TOLERANCE = 1e-3  # between a device and the CPU, relative and absolute. They should agree to the bit


def target_for(device: torch.device) -> Target:
    return Cuda(device) if device.type == "cuda" else host()


class Program:
    """A torch function of one env, compiled into a kernel that runs over all envs.

    `function` takes tensors [env, ...] and returns some by name. It may read and write tables, and live tensors.

    It is traced once, on one env. Called from another program's function, it becomes a part of that program. Its last
    `shared` inputs are the same for all envs. Without `num_envs` it can use no table, and takes any number of envs,
    from several threads at once.
    """

    def __init__(
        self, function: Callable[..., dict[str, Tensor]], num_envs: int | None, target: Target, shared: int = 0
    ) -> None:
        self.function, self.num_envs, self.target, self._shared = function, num_envs, target, shared
        self.stages: list[Stage] = []

    def build(self, *inputs: Tensor) -> None:
        """Compiles it for inputs of these shapes and types. The first call does so too."""
        target = self.target
        tracer = Tracer(target.device, self.num_envs or 1, target.block)
        layouts = [Layout.ROWS] * (len(inputs) - self._shared) + [Layout.SHARED] * self._shared
        self._inputs = [_Port(tracer, "an input", *pair) for pair in zip(inputs, layouts, strict=True)]
        with tracer.tracing():
            results = self.function(*(port.traced(tracer) for port in self._inputs))
            self._outputs = {name: _Port(tracer, name, result, Layout.ROWS) for name, result in results.items()}
            for name, port in self._outputs.items():
                tracer.graph.effect("store_rows", "", *tracer.scalars(results[name]).flat, detail=(port.buffer, 0))
        stages = plan(tracer.graph)
        self._loaded: dict[Kernel, tuple[Launch, list[Buffer]]] = {}
        for kernel in kernels(stages):
            by_rows = self.num_envs is None and target.width > 1
            emitter = emitter_for_rows(kernel, target.width) if by_rows else Emitter(kernel, target.width, target.block)
            for buffer in emitter.tensors:
                if buffer.layout is Layout.BLOCKED and buffer.tensor is None:
                    shape = math.ceil(tracer.num_envs / target.block), buffer.size, target.block
                    buffer.tensor = torch.zeros(shape, dtype=DTYPES[buffer.kind], device=target.device)
                elif buffer.tensor is not None:  # torch lets a table of constants lie on the host
                    buffer.tensor = buffer.tensor.to(target.device)
            self._loaded[kernel] = target.load(emitter), emitter.tensors
        self.stages = stages

    @property
    def calls_python(self) -> bool:
        return not all(isinstance(stage, Kernel) for stage in self.stages)

    def __call__(self, *inputs: Tensor, out: Mapping[str, Tensor] | None = None) -> Mapping[str, Tensor]:
        """The kernel writes each result straight into `out`, if that is given."""
        if ACTIVE.get():
            return self.function(*inputs)
        return self._run(inputs, out, self._launch)

    def compare_with_cpu(self, *inputs: Tensor) -> None:
        """A call in which each kernel also runs on the CPU, on copies of its tensors. It waits for the device."""
        self._run(inputs, None, self._launch_twice)

    def _run(
        self, inputs: Sequence[Tensor], out: Mapping[str, Tensor] | None, launch: Callable[..., None]
    ) -> Mapping[str, Tensor]:
        if not self.stages:
            self.build(*inputs)
        count = self.num_envs or len(inputs[0])
        if out is None:
            out = {name: port.empty(count) for name, port in self._outputs.items()}
        pairs = [(port, tensor.contiguous()) for port, tensor in zip(self._inputs, inputs, strict=True)]
        pairs += [(port, out[name]) for name, port in self._outputs.items()]
        given = {port.buffer: port.checked(tensor, count) for port, tensor in pairs}

        def launch_kernel(kernel: Kernel) -> None:
            launch(kernel, count, [given.get(buffer, buffer.tensor) for buffer in self._loaded[kernel][1]])

        _run_stages(self.stages, launch_kernel)
        return out

    def _launch(self, kernel: Kernel, count: int, tensors: list[Tensor]) -> None:
        self._loaded[kernel][0](count, tensors)

    def _launch_twice(self, kernel: Kernel, count: int, tensors: list[Tensor]) -> None:
        cpu = replace(host(), block=self.target.block)
        emitter = Emitter(kernel, cpu.width, cpu.block)
        copies = [tensor.to("cpu", copy=True) for tensor in tensors]
        cpu.load(emitter)(count, copies)
        self._launch(kernel, count, tensors)
        for buffer, tensor, copy in zip(emitter.tensors, tensors, copies, strict=True):
            pair = [tensor.cpu().double(), copy.double()]
            if buffer.layout is Layout.BLOCKED:  # only vector code steps the spare lanes
                pair = [side.transpose(1, 2).flatten(0, 1)[:count] for side in pair]
            if not torch.allclose(pair[0], pair[1], TOLERANCE, TOLERANCE, equal_nan=True):
                raise UserError(
                    f"a kernel gives other numbers on {self.target.device} than on the CPU, by up to "
                    f"{(pair[0] - pair[1]).abs().max():.2g}. Pass device=cpu, and report this with `make gpu-check`"
                )


class _Port:
    """An input or a result, whose tensor may be another on each call. `example` has its shape, for any envs."""

    def __init__(self, tracer: Tracer, name: str, example: Tensor, layout: Layout) -> None:
        self._has_rows = layout is Layout.ROWS
        self._shape, self._dtype = example.shape[self._has_rows :], example.dtype
        self.buffer = Buffer(tracer.graph, layout, kind_of(example.dtype), self._shape.numel())
        self._name, self._device = name, torch.empty(0, device=tracer.device).device  # with its index

    def traced(self, tracer: Tracer) -> Tensor:
        return tracer.tensor(self.buffer.read().reshape(self._size(1)), self._dtype)

    def empty(self, count: int) -> Tensor:
        return torch.empty(self._size(count), dtype=self._dtype, device=self._device)

    def checked(self, tensor: Tensor, count: int) -> Tensor:
        """A kernel checks no address, so all that it assumes is checked here."""
        fits = tensor.shape == self._size(count) and tensor.dtype is self._dtype and tensor.device == self._device
        if not (fits and tensor.is_contiguous()):
            raise ValueError(
                f"{self._name} must be a contiguous {self._dtype} {list(self._size(count))} on {self._device}, "
                f"not {tensor.dtype} {list(tensor.shape)} on {tensor.device}"
            )
        return tensor

    def _size(self, count: int) -> tuple[int, ...]:
        return (count, *self._shape) if self._has_rows else tuple(self._shape)


def _run_stages(stages: list[Stage], launch: Callable[[Kernel], None]) -> None:
    for stage in stages:
        if isinstance(stage, Kernel):
            launch(stage)
        elif isinstance(stage, HostLoop):
            for _ in range(stage.count):
                _run_stages(stage.stages, launch)
        else:
            stage.function()
