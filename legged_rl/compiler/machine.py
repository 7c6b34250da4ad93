"""Compiling LLVM IR for one processor, and the interface of a target."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Protocol

import llvmlite.binding as llvm
import torch
from torch import Tensor

from legged_rl.compiler.cache import cached
from legged_rl.compiler.emit import Emitter

Launch = Callable[[int, Sequence[Tensor]], None]  # takes the number of envs, and the emitter's tensors


class Target(Protocol):
    @property
    def device(self) -> torch.device: ...

    @property
    def width(self) -> int:
        """Envs that one instruction works on."""

    @property
    def block(self) -> int:
        """Envs that lie side by side in a table."""

    def load(self, emitter: Emitter) -> Launch: ...


@dataclass(frozen=True)
class Machine:
    """A processor, in LLVM's words."""

    triple: str
    cpu: str
    features: str = ""

    def create(self) -> Any:
        llvm.initialize_all_targets()
        llvm.initialize_all_asmprinters()
        target = llvm.Target.from_triple(self.triple)
        # Addresses relative to the code are shorter. But the loader then cannot link to the C library, which an x86
        # without FMA instructions has to call.
        far = self.triple.startswith("x86") and "+fma" not in self.features.split(",")
        addresses = {"reloc": "static", "codemodel": "large"} if far else {"reloc": "pic", "codemodel": "small"}
        return target.create_target_machine(self.cpu, self.features, opt=2, jit=True, **addresses)

    def compile(self, source: str, assembly: bool = False) -> bytes:
        """An object file, or assembly as text. The graph has done the folding, so no passes run before this."""

        def build() -> bytes:
            machine, module = self.create(), llvm.parse_assembly(source, llvm.create_context())
            module.triple, module.data_layout = self.triple, str(machine.target_data)
            module.verify()
            return machine.emit_assembly(module).encode() if assembly else machine.emit_object(module)

        return cached(f"{self} {llvm.llvm_version_info} {assembly} {source}", build)
