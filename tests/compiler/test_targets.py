"""The Go1's whole step for other processors than this one, as far as that can be shown here."""

import ctypes
import platform
import re
import subprocess
import sys
from contextlib import nullcontext
from dataclasses import dataclass, replace
from importlib import metadata
from types import SimpleNamespace

import pytest
import torch

from legged_rl.compiler import Program, cuda
from legged_rl.compiler.cpu import Cpu, host
from legged_rl.compiler.emit import Emitter
from legged_rl.compiler.machine import Machine
from legged_rl.errors import UserError
from scripts.kill_and_resume import same
from tests.support import Driver

LIVELY = ("sim=native", "num_envs=45", "sim.collisions=all", "task.episode_length=0.6", "~task.terminations.collapsed")
ONE_LANE = replace(host(), width=1, block=cuda.WARP)  # the body that a GPU thread runs, on the layout that it has
ON_X86 = pytest.mark.skipif(platform.machine() != "x86_64", reason="needs an x86 processor")


def run_on(target, monkeypatch, steps=60):
    monkeypatch.setattr("legged_rl.compiler.program.host", lambda: target)
    driver = Driver(*LIVELY, steps=steps)
    for action in 2 * torch.randn(steps, 45, 12):
        driver.step(action)
    return driver


@pytest.fixture(scope="module")
def kernel():
    (kernel,) = Driver(*LIVELY).env.program.stages
    return kernel


@pytest.mark.slow
@pytest.mark.parametrize(
    "target",
    [
        ONE_LANE,
        replace(host(), width=4, block=4),
        pytest.param(replace(host(), width=8, block=8), marks=pytest.mark.slow),
        pytest.param(replace(host(), width=16, block=16), marks=pytest.mark.slow),
        pytest.param(Cpu(Machine(host().machine.triple, "x86-64"), 4, 4), marks=[ON_X86, pytest.mark.slow]),
    ],
    ids=["one lane", "4 lanes", "8 lanes", "16 lanes", "without AVX or FMA"],
)
def test_every_width_gives_the_same_bits(target, monkeypatch):
    usual, other = run_on(host(), monkeypatch), run_on(target, monkeypatch)
    assert other.env.program.target == target
    assert usual.rollout["terminated"].any() and usual.rollout["truncated"].any()
    assert usual.env.state_dict()["sim"]["contact_impulse"].any(2).any(0).sum() > 4  # more than the feet touch
    assert all(torch.equal(usual.rollout[name], other.rollout[name]) for name in usual.rollout.schema)
    assert same(usual.env.state_dict(), other.env.state_dict())


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux", reason="NVIDIA's assembler is installed only on Linux")
@pytest.mark.parametrize("capability", [75, 90])
def test_nvidias_assembler_takes_the_ptx(kernel, capability, tmp_path):
    code = cuda.ptx(Emitter(kernel, cuda.Cuda.width, cuda.Cuda.block), capability)
    assert not re.search(rb"\.extern|\.approx|\.ftz|div\.full", code)  # no library, and no arithmetic unlike the CPU's
    assert not re.search(rb"\b(add|sub|mul)\.f32", code)  # which the assembler would be free to fuse
    (tmp_path / "step.ptx").write_bytes(code)
    ptxas = metadata.distribution("nvidia-cuda-nvcc-cu12").locate_file("nvidia/cuda_nvcc/bin/ptxas")
    command = [ptxas, "--verbose", f"--gpu-name=sm_{capability}", "step.ptx"]
    report = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=True).stderr
    assert f"entry function 'kernel' for 'sm_{capability}'" in report


@pytest.mark.slow
@pytest.mark.parametrize(
    ("machine", "width", "instruction"),
    [
        (Machine("aarch64-unknown-linux-gnu", "generic", "+neon"), 4, rb"fmla\s+v\d+\.4s"),
        (Machine("x86_64-unknown-linux-gnu", "skylake-avx512", "+avx512f,+fma"), 16, rb"vfmadd\d+ps\s.*%zmm"),
    ],
)
def test_other_cpus_get_their_own_vector_instructions_and_need_no_library(kernel, machine, width, instruction):
    assembly = machine.compile(Cpu(machine, width, width).source(Emitter(kernel, width, width)), assembly=True)
    assert len(re.findall(instruction, assembly)) > 1000
    assert not re.search(rb"^\s+(bl|callq?)\s+\w", assembly, re.MULTILINE)  # a call by name
    assert len(re.findall(rb"^\s+(blr|callq?)\s", assembly, re.MULTILINE)) == 1  # for the thread's number, by address


@dataclass(frozen=True)
class Faulty:
    """A device that takes square roots wrongly."""

    device, width, block = ONE_LANE.device, ONE_LANE.width, ONE_LANE.block

    def load(self, emitter):
        emitter.body = emitter.body.replace("call float @llvm.sqrt", "call float @llvm.fabs")
        return ONE_LANE.load(emitter)


@pytest.mark.slow
def test_the_comparison_with_the_cpu_passes_a_right_device_and_changes_nothing(monkeypatch):
    env = run_on(ONE_LANE, monkeypatch, steps=3).env
    monkeypatch.undo()
    before = env.state_dict()
    env.compare_with_cpu()
    assert same(env.state_dict(), before)


def test_the_comparison_with_the_cpu_stops_a_wrong_device():
    program = Program(lambda x: {"y": x.abs().sqrt()}, 45, Faulty())
    with pytest.raises(UserError, match=r"gives other numbers on .* than on the CPU, by up to 6\. Pass device=cpu"):
        program.compare_with_cpu(torch.full((45,), 9.0))


class Driverless:
    """Stands in for NVIDIA's driver: it takes the launch apart, and runs its threads on the host."""

    def __init__(self, emitter):
        self._launch, self._count = ONE_LANE.load(emitter), 1 + len(emitter.tensors)

    def cuModuleLoadData(self, code):
        assert code.endswith(b"\0") and code.count(b".param .u64") == self._count and b".target sm_90" in code
        return 0, "module"

    def cuModuleGetFunction(self, module, name):
        return 0, (module, name)

    def cuLaunchKernel(self, function, blocks, _, __, threads, ___, ____, shared, stream, parameters, extra):
        pointers = (ctypes.POINTER(ctypes.c_int64) * self._count).from_address(parameters)
        count, *addresses = (pointer[0] for pointer in pointers)
        assert (function, stream, blocks, threads) == (("module", b"kernel"), 77, 2, 32)
        self._launch(
            count, [torch.frombuffer((ctypes.c_char * 1).from_address(at), dtype=torch.uint8) for at in addresses]
        )
        return (0,)


def test_a_launch_gives_the_driver_enough_threads_its_parameters_and_torchs_stream(monkeypatch):
    class Target(cuda.Cuda):
        def load(self, emitter):
            monkeypatch.setitem(sys.modules, "cuda.bindings.driver", Driverless(emitter))
            return super().load(emitter)

    monkeypatch.setattr(torch.cuda, "get_device_capability", lambda device: (12, 0))
    monkeypatch.setattr(torch.cuda, "device", nullcontext)
    monkeypatch.setattr(torch.cuda, "synchronize", lambda: None)
    monkeypatch.setattr(torch.cuda, "current_stream", lambda: SimpleNamespace(cuda_stream=77))
    x = torch.randn(45, 3)
    assert torch.equal(Program(lambda x: {"y": 2 * x}, 45, Target(torch.device("cpu")))(x)["y"], 2 * x)
