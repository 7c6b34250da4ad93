"""The table of physics engines. It imports nothing of this package, so that the schema and `--help` can read it."""

from typing import Any, NamedTuple


class Engine(NamedTuple):
    name: str  # what `sim=` calls it
    simulator: str  # its `Simulator` class, as module:Class
    package: str  # the distribution that must be installed for it
    bytes_per_env: int  # measured with a Go1 on the CPU, with the working memory of an env step
    solver_iterations: int = 4  # the default for training
    line_search_iterations: int | None = None  # the default for training, or None if its solver has no line search
    eval_iterations: int | None = None  # the solver's iterations in the suite, or None if it never scores a policy
    on_host: bool = False  # it steps on the CPU, wherever the learner is
    note: str = ""  # printed before it starts

    @property
    def settings(self) -> dict[str, Any]:
        """The keys under `sim` that choosing this engine sets."""
        return {key: getattr(self, key) for key in ("name", "solver_iterations", "line_search_iterations")}


ENGINES = {
    engine.name: engine
    for engine in (
        # Our own engine has no `eval_iterations`, so that it never marks its own work.
        Engine("native", "legged_rl.sim.native:NativeSimulator", "llvmlite", 2_000),
        Engine(
            "mujoco",
            "legged_rl.sim.mujoco:MujocoSimulator",
            "mujoco-core",
            17_000,
            line_search_iterations=8,
            eval_iterations=100,
            on_host=True,
        ),
        Engine(
            "genesis",
            "legged_rl.sim.genesis:GenesisSimulator",
            "genesis-world",
            100_000,
            solver_iterations=25,
            line_search_iterations=50,
            eval_iterations=25,
            note="Genesis may take a few minutes to compile its kernels. It keeps them for the next run.",
        ),
    )
}
REFERENCE_ENGINE = "mujoco"  # it scores policies, and runs the small checks before and after training
EVAL_ENGINES = [name for name, engine in ENGINES.items() if engine.eval_iterations]
