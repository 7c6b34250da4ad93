"""The physics engines. This table imports nothing, so that the schema and `--help` can read it too."""

from typing import NamedTuple


class Engine(NamedTuple):
    simulator: str  # its class, under `legged_rl.sim`. Its solver's settings are in `configs/sim/`
    module: str  # that must be installed for it
    distribution: str  # that holds the module
    bytes_per_env: int  # measured with a Go1 on the CPU
    on_host: bool = False  # it steps on the CPU, wherever the learner is
    suite_iterations: int = 4  # its solver's own default, with which the suite's trials run
    line_search: bool = True  # whether its solver has one
    note: str = ""  # printed before it is started


ENGINES = {
    "native": Engine("native.NativeSimulator", "llvmlite", "llvmlite", 2_000, line_search=False),
    "mujoco": Engine("mujoco.MujocoSimulator", "mujoco", "mujoco-core", 12_000, True, 100),
    "genesis": Engine(
        "genesis.GenesisSimulator",
        "genesis",
        "genesis-world",
        100_000,
        suite_iterations=25,
        note="Genesis may take a few minutes to compile its kernels. It keeps them for the next run.",
    ),
}
REFERENCE = "mujoco"  # scores policies, and runs the small trials before and after training
JUDGES = [name for name in ENGINES if name != "native"]  # our own engine never judges a policy
