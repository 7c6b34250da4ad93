"""A torch function of one env becomes CPU vector code or PTX. Nothing here knows of robots.

`trace` and `operations` turn the function into a `graph` of scalars, `stages` cuts that into kernels, `emit` prints
them as LLVM IR, and `cpu` or `cuda` runs them. A `Program` does all of this on its first call.
"""

from legged_rl.compiler.control import inline_or_beside, live, mark, repeat, when
from legged_rl.compiler.fusion import ConstantMatrix, fused
from legged_rl.compiler.newton_schulz import newton_schulz
from legged_rl.compiler.perceptron import perceptron
from legged_rl.compiler.program import Program, target_for
from legged_rl.compiler.table import Table
from legged_rl.compiler.tree import PerEnv, map_tensors, named_tensors

__all__ = [
    "ConstantMatrix",
    "PerEnv",
    "Program",
    "Table",
    "fused",
    "inline_or_beside",
    "live",
    "map_tensors",
    "mark",
    "named_tensors",
    "newton_schulz",
    "perceptron",
    "repeat",
    "target_for",
    "when",
]
