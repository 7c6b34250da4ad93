"""The benchmark's results, for a terminal."""

from typing import Any

from rich import box
from rich.table import Table

from legged_rl.bench.bare import ROBOTS
from legged_rl.bench.batches import ENVS, STEPS
from legged_rl.bench.race import GOAL

CONTENDERS = {
    "bare": "bare mujoco.batch",
    "training": "training",
    "training_rough": "training task=rough",
    "training_without_symmetry": "training without symmetry",
    "rsl_rl": "rsl_rl with equal networks",
}
ENGINE_ROWS = {
    "bare": "bare mujoco.batch, 4 x 5 ms, every shape",
    "native": "env step, sim=native, 4 x 5 ms, every shape",
    "native_one_thread": "  on one thread",
    "native_feet": "env step, sim=native, 2 x 10 ms, feet",
    "native_feet_one_thread": "  on one thread",
    "native_rough": "env step, sim=native, task=rough",
    "native_rough_one_thread": "  on one thread",
    "mujoco_rough": "env step, sim=mujoco, task=rough",
    "mujoco_warp": "bare MuJoCo Warp, 4 x 5 ms, every shape",
}


def cases_table(cases: list[dict[str, Any]]) -> Table:
    """Tabulates the cases of one engine on one device. A share of time leaves out what the columns before it count."""
    columns = ("Envs", "Physics", "Env step", "Update", "Training", "Start", "Memory", "Ops")
    title = "sim={sim} device={device} in {precision}: steps/s, and share of time".format(**cases[0])
    table = Table(*columns, title=title, box=box.SIMPLE_HEAD, padding=0)
    for case in cases:
        if "error" in case:
            table.add_row(f"{case['num_envs']:,}", "failed")
            continue
        rates, gpu = case["steps_per_second"], case["gpu_memory_mb"]
        table.add_row(
            f"{case['num_envs']:,}",
            *(f"{rates[part]:,.0f} {case['share'][part]:.0%} " for part in ("physics", "env", "update")),
            f"{rates['training']:,.0f}",
            f"{case['start_up_seconds']:.1f} s ",
            f"{case['peak_memory_mb']:,.0f} MB " + (f"\nGPU {gpu:,.0f}" if gpu else ""),
            str(case["ops_per_env_step"]),
        )
    return table


def references_table(rates: dict[str, float]) -> Table:
    return _beside_bare("Training, side by side", rates, CONTENDERS)


def engines_table(rates: dict[str, float]) -> Table:
    labels = {name: f"env step, sim={name}, 4 x 5 ms, every shape" for name in rates} | ENGINE_ROWS
    return _beside_bare(f"Engines, with {ROBOTS:,} Go1s", rates, labels)


def _beside_bare(title: str, rates: dict[str, float], labels: dict[str, str]) -> Table:
    table = Table("", "Steps/s", "Times bare", title=title, box=box.SIMPLE_HEAD)
    for name, rate in rates.items():
        table.add_row(labels[name], f"{rate:,.0f}", f"{rate / rates['bare']:.2f}")
    return table


def sharing_table(rates: dict[str, float]) -> Table:
    table = Table("", "Steps/s", "Times one thread", title="Sharing the machine", box=box.SIMPLE_HEAD)
    for name, rate in rates.items():
        table.add_row(name.replace("_", " "), f"{rate:,.0f}", f"{rate / rates['one_thread']:.2f}")
    return table


def builds_table(builds: dict[str, dict[str, float]]) -> Table:
    table = Table("", "Cold", "Cached", title="Building the Go1's kernels", box=box.SIMPLE_HEAD)
    for name, seconds in builds.items():
        table.add_row(ENGINE_ROWS[name], f"{seconds['cold']:.1f} s", f"{seconds['cached']:.1f} s")
    return table


def batches_table(rows: list[dict[str, float]]) -> Table:
    names = [name for name in rows[0] if name != "epochs"]
    table = Table("Epochs", *names, title=f"Padded batches, {ENVS:,} x {STEPS}", box=box.SIMPLE_HEAD)
    for row in rows:
        table.add_row(str(row["epochs"]), *(f"{1000 * row[name]:.1f} ms" for name in names))
    return table


def runtime_table(policies: dict[str, dict[str, float]]) -> Table:
    table = Table("", "Median", "99th percentile", title="One step of the runtime, on one thread", box=box.SIMPLE_HEAD)
    for name, times in policies.items():
        table.add_row(name, f"{times['median_ms']:.3f} ms", f"{times['p99_ms']:.3f} ms")
    return table


def race_table(race: dict[str, dict[str, Any]]) -> Table:
    title = "Training to errors of {planar_error:.2f} m/s and {yaw_error:.2f} rad/s".format(**GOAL)
    table = Table("", "Seed", "Outcome", "Time", "Steps", "Errors", title=title, box=box.SIMPLE_HEAD)
    for name, run in ((name, run) for name, runs in race.items() for run in runs["seeds"]):
        cells = (cell.format(**run) for cell in ("{seconds:.0f} s", "{steps:,}", "{planar_error:.3f}, {yaw_error:.3f}"))
        table.add_row(name, str(run["seed"]), "reached" if run["reached"] else "not reached", *cells)
    return table
