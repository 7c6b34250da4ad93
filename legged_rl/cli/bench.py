"""Measure speed and memory, beside bare MuJoCo, MuJoCo Warp and rsl_rl.

arguments:
  sim= device=         by default all that are present
  num_envs=[256,1024]  the env counts to measure
  seconds=             of timing for each figure
  race=true            also train against rsl_rl, and record both learning curves
  out=DIR              for bench.json
  KEY=                 train's settings that describe a run

example:
  legged-rl bench sim=native num_envs=[1024]
"""

import multiprocessing
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass, field, fields, replace
from tempfile import TemporaryDirectory
from typing import Annotated, Any, TypeVar

from rich.console import Console

from legged_rl.bench.batches import compare_batches
from legged_rl.bench.engines import NATIVE_CASES, ROUGH, build_seconds, compare_engines, has_warp
from legged_rl.bench.race import race
from legged_rl.bench.references import compare_sharing, compare_speeds, has_rsl_rl
from legged_rl.bench.runtime import measure_runtime
from legged_rl.bench.tables import (
    batches_table,
    builds_table,
    cases_table,
    engines_table,
    race_table,
    references_table,
    runtime_table,
    sharing_table,
)
from legged_rl.bench.training import measure_training
from legged_rl.cli.arguments import Arguments, plain_console
from legged_rl.cli.plan import new_config
from legged_rl.cli.preflight import refuse_mistakes
from legged_rl.cli.process import tune_process
from legged_rl.env import make_env
from legged_rl.errors import UserError
from legged_rl.run import devices
from legged_rl.run.atomic import write_json
from legged_rl.run.memory import refuse_unless_it_fits
from legged_rl.run.paths import refuse_if_taken, unused_path
from legged_rl.run.provenance import commit, is_installed, versions
from legged_rl.settings import build, parse_overrides
from legged_rl.settings.schema import Config, EnvCount
from legged_rl.settings.validate import Section, within
from legged_rl.sim.engines import ENGINES, EVAL_ENGINES

Result = TypeVar("Result")
FORMAT_VERSION = 1
GET_RSL_RL = "rsl_rl is not installed: use `make install`, or pip install the bench extra"


@dataclass
class BenchConfig(Section):
    num_envs: list[EnvCount] = field(default_factory=lambda: [256, 1024, 4096, 10_240, 16_384])
    seconds: Annotated[float, within(0, 3600)] = 10.0  # the least time for which each figure is measured
    race: bool = False


def run(arguments: Arguments) -> int:
    """Returns 1 if a case failed, for instance for lack of memory; else 0."""
    console, words = plain_console(), list(arguments.rest)
    out = arguments.take_path("out") or unused_path("bench")
    given = parse_overrides(
        [f"{key.name}={value}" for key in fields(BenchConfig) if (value := arguments.take(key.name))]
    )
    if "num_envs" in given and not isinstance(given["num_envs"], list):
        given["num_envs"] = [given["num_envs"]]
    plan = build(BenchConfig, given)
    if plan.race and not has_rsl_rl():
        raise UserError(GET_RSL_RL)
    configs = _engines_and_devices(arguments)
    refuse_mistakes(configs[0])
    refuse_if_taken(out)
    out.mkdir(parents=True, exist_ok=True)

    results: dict[str, Any] = {
        "format_version": FORMAT_VERSION,
        "settings": words,
        "commit": commit(),
        "hardware": devices.describe(configs[0].device),
        "versions": versions(),
        "cases": [],
    }
    console.print(f"Measuring on {results['hardware']}" + ("" if has_rsl_rl() else f". {GET_RSL_RL}"))
    try:
        for config in configs if plan.num_envs else []:
            cases = [_case(replace(config, num_envs=count), plan.seconds, console) for count in plan.num_envs]
            results["cases"] += cases
            console.print(cases_table(cases), soft_wrap=False)
        device, present = configs[0].device, {config.sim.name for config in configs}
        others = [name for name in EVAL_ENGINES if name in present] + ["mujoco_warp"] * (
            has_warp() and len(present) > 1
        )
        results["engines"] = _in_new_process(compare_engines, device, others, plan.seconds)
        console.print(engines_table(results["engines"]))
        results["builds"] = {name: _builds(physics, device) for name, physics in NATIVE_CASES.items()}
        console.print(builds_table(results["builds"]))
        results["references"] = _in_new_process(compare_speeds, configs[0], _rough(arguments), plan.seconds)
        console.print(references_table(results["references"]))
        if device == "cpu":
            results["sharing"] = _in_new_process(compare_sharing, configs[0], 2 * plan.seconds)
            console.print(sharing_table(results["sharing"]))
        results["padded_batches"] = _in_new_process(compare_batches, configs[0].device, plan.seconds, has_rsl_rl())
        console.print(batches_table(results["padded_batches"]))
        results["runtime"] = measure_runtime()
        console.print(runtime_table(results["runtime"]))
        if plan.race:
            results["race"] = _in_new_process(race, configs[0])
            console.print(race_table(results["race"]))
    finally:
        write_json(out / "bench.json", results)
        console.print(f"Figures: {out / 'bench.json'}")
    return int(any("error" in case for case in results["cases"]))


def _engines_and_devices(arguments: Arguments) -> list[Config]:
    """A config for each installed engine and each device, unless one is named.

    What `train` would choose comes first.
    """
    default = _robot_config(arguments)
    devices = [default.device, *([] if arguments.peek("device") else ["cpu"])]
    present = [name for name, engine in ENGINES.items() if is_installed(engine.package)]
    sims = [default.sim.name, *([] if arguments.peek("sim") else present)]
    return [
        _robot_config(Arguments([*arguments.rest, f"device={device}", f"sim={sim}"]))
        for device in dict.fromkeys(devices)
        for sim in dict.fromkeys(sims)
    ]


def _rough(arguments: Arguments) -> Config:
    """The config of `task=rough` with its own recipe, and with robots on every level."""
    keys = ("device", "preset", "algo.precision", "sim")
    shared = [f"{key}={value}" for key in keys if (value := arguments.peek(key))]
    return _robot_config(Arguments([*shared, *ROUGH]))


def _robot_config(arguments: Arguments) -> Config:
    return new_config(arguments).require_robot("bench")


def _case(config: Config, seconds: float, console: Console) -> dict[str, Any]:
    case = {
        "sim": config.sim.name,
        "device": config.device,
        "precision": config.algo.precision,
        "num_envs": config.num_envs,
    }
    console.print("sim={sim} device={device} num_envs={num_envs}".format(**case))
    try:
        refuse_unless_it_fits(config, make_env(config.miniature()))
        return case | _in_new_process(measure_training, config, seconds, time.time())
    except (UserError, RuntimeError, MemoryError) as error:  # a process that was killed raises a RuntimeError too
        console.print(f"  failed: {error}")
        return case | {"error": str(error)}


def _builds(physics: Sequence[str], device: str) -> dict[str, float]:
    with TemporaryDirectory() as cache:
        return {state: _in_new_process(build_seconds, physics, device, cache) for state in ("cold", "cached")}


def _in_new_process(function: Callable[..., Result], *args: Any) -> Result:
    """Calls it in a fresh process, since peak memory and start-up time are per process, and Genesis starts once."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn"), tune_process) as pool:
        return pool.submit(function, *args).result()
