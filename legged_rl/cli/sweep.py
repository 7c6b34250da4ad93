"""`legged-rl train --multirun`, which trains every combination of some settings and compares the runs."""

import math
import shlex
import subprocess
import sys
from itertools import product
from pathlib import Path
from typing import Any

from rich import box
from rich.table import Column, Table

from legged_rl.cli.arguments import Arguments, plain_console
from legged_rl.errors import UserError
from legged_rl.evaluate.report.sweep_page import Spread, read_results, write_sweep_report
from legged_rl.run.atomic import write_json
from legged_rl.run.paths import refuse_if_taken, unused_path
from legged_rl.run.signals import deferred_stop
from legged_rl.run.torchrun import world_size
from legged_rl.settings import expand_sweep

MAX_JOBS = 1000
HEADINGS = {
    "planar_error": "m/s",
    "yaw_error": "rad/s",
    "falls": "Falls",
    "pushes_3": "Hard pushes",
    "cost_of_transport": "Cost of transport",
    "success": "Success",
    "mean_return": "Return",
}


def run(arguments: Arguments) -> int:
    """Trains every combination, one after another, each in its own process. Returns 1 if any failed, else 0."""
    console = plain_console()
    if arguments.peek("resume") or world_size() > 1:
        raise UserError("--multirun starts new runs of one rank each, so it goes with neither resume= nor torchrun")
    out = arguments.take_path("out") or unused_path("sweep")
    fixed = [f"init={init}"] if (init := arguments.take_path("init")) else []
    axes = [expand_sweep(text, MAX_JOBS + 1) for text in arguments.rest]
    if math.prod(map(len, axes)) > MAX_JOBS:
        raise UserError(f"this sweep has more than the limit of {MAX_JOBS:,} jobs")
    refuse_if_taken(out)
    out.mkdir(parents=True, exist_ok=True)

    combinations, jobs = list(product(*axes)), []
    # `python -m` would import from the current folder, which this command may not do, and which may be a stranger's.
    python = [sys.executable] + ["-P"] * (not {"", str(Path.cwd())} & set(sys.path))
    with deferred_stop() as stop:  # the job gets the Ctrl-C too, and needs time to save
        for number, overrides in enumerate(combinations):
            swept = [text for text, axis in zip(overrides, axes, strict=True) if len(axis) > 1]
            console.print(f"Job {number} ({number + 1} of {len(combinations)}): {shlex.join(swept)}")
            folder = out / str(number)
            command = [*python, "-m", "legged_rl", "train", *overrides, *fixed, f"out={folder}"]
            with subprocess.Popen(command) as job:
                stop.on_terminate = job.terminate
            status = job.returncode
            jobs.append({"job": number, "overrides": swept, "status": status, "scores": _scores(folder)})
            write_json(out / "sweep.json", {"jobs": jobs, "groups": _groups(jobs)})
            if stop.asked:
                break
        console.print(_table(jobs), soft_wrap=False)
        groups = _groups(jobs)
        if any(len(group["jobs"]) > 1 and group["scores"] for group in groups):
            console.print(_group_table(groups), soft_wrap=False)
        folders = {_label(group): [out / str(number) for number in group["jobs"]] for group in groups}
        for path in (out / "sweep.json", *(write_sweep_report(folders, out) if groups else ())):
            console.print(f"Sweep: {path}")
    return int(any(row["status"] for row in jobs))


def _scores(folder: Path) -> dict[str, float | None] | None:
    if not (results := read_results(folder)):
        return None
    if "success" in results:
        return {"success": results["success"]["nominal"]["successes"] / results["success"]["nominal"]["trials"]}
    if "mean_return" in results:
        return {"mean_return": results["mean_return"]}
    nominal = results["tracking"]["nominal"]
    return {
        "planar_error": nominal["planar_error"],
        "yaw_error": nominal["yaw_error"],
        "falls": sum(row["falls"] for row in results["tracking"].values()),
        "pushes_3": list(results["pushes"].values())[2],  # 3 m/s for a Go1
        "cost_of_transport": results["gait"]["cost_of_transport"],
    }


def _groups(jobs: list[dict[str, Any]]) -> list[dict[str, Any]]:
    """The jobs that finished, by their overrides apart from the seed."""
    members: dict[tuple[str, ...], list[dict[str, Any]]] = {}
    for job in (job for job in jobs if not job["status"]):
        others = tuple(text for text in job["overrides"] if text.lstrip("+").partition("=")[0] != "seed")
        members.setdefault(others, []).append(job)
    groups = []
    for overrides, members_ in members.items():
        spreads = {key: Spread.of((job["scores"] or {}).get(key) for job in members_) for key in HEADINGS}
        scores = {key: spread._asdict() for key, spread in spreads.items() if spread}
        groups.append({"overrides": list(overrides), "jobs": [job["job"] for job in members_], "scores": scores})
    return groups


def _label(group: dict[str, Any]) -> str:
    return " ".join(group["overrides"]) or "all seeds"


def _group_table(groups: list[dict[str, Any]]) -> Table:
    keys = [key for key in HEADINGS if any(key in group["scores"] for group in groups)]
    scores, title = [HEADINGS[key] for key in keys], "Mean ± standard deviation over seeds"
    table = Table(Column("Overrides", overflow="fold"), "Runs", *scores, title=title, box=box.SIMPLE_HEAD, padding=0)
    for group in groups:
        cells = [Spread(**spread).text("{:.3g}") if spread else "-" for spread in map(group["scores"].get, keys)]
        table.add_row("\n".join(group["overrides"]) or _label(group), str(len(group["jobs"])), *cells)
    return table


def _table(jobs: list[dict[str, Any]]) -> Table:
    keys = [key for key in HEADINGS if any(key in (job["scores"] or {}) for job in jobs)]
    scores = [HEADINGS[key] for key in keys]
    table = Table("Job", Column("Overrides", overflow="fold"), "Outcome", *scores, box=box.SIMPLE_HEAD, padding=0)
    for job in jobs:
        outcome = f"failed ({job['status']})" if job["status"] else "done"
        cells = ["-" if value is None else f"{value:.4g}" for value in map((job["scores"] or {}).get, keys)]
        table.add_row(str(job["job"]), "\n".join(job["overrides"]), outcome, *cells)
    return table
