"""Scoring policies, and presenting the results on the console and in the report."""

from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from rich.console import Console

from legged_rl.deploy import Policy
from legged_rl.evaluate import comparison_summary, run_suite, score_table
from legged_rl.evaluate.report import EvalEntry, write_report
from legged_rl.evaluate.suite import FORMAT_VERSION
from legged_rl.export.trained import import_for
from legged_rl.export.write import load_controller, record_verdict, write_policy
from legged_rl.run.atomic import write_json
from legged_rl.run.folder import RunFolder
from legged_rl.run.results import scorings_in
from legged_rl.settings.files import shipped_policies
from legged_rl.settings.schema import AnyConfig, EvalConfig


def conclude(run: RunFolder, config: AnyConfig, checkpoint: dict[str, Any], console: Console) -> None:
    """Scores the run's export and writes the report, unless that has been done. A student is beside its teacher."""
    if scorings_in(run.path):
        console.print(f"Scores: {run.path / 'eval.json'}")
        return
    title = run.path.resolve().name
    entries = [EvalEntry(title, Policy(run.export), EvalConfig(), run)]
    import_for(entries[0].policy, run, trust=True)  # the code has just been trained with
    with TemporaryDirectory() as scratch:
        if config.evaluate and config.teacher is not None:
            its = config.of_teacher()
            write_policy(load_controller(its, checkpoint, "teacher.actor"), its.task.name, {}, Path(scratch))
            teacher = score(EvalEntry("Teacher", Policy(scratch), EvalConfig()), console)
            write_json(run.path / "teacher_eval.json", teacher.results)
            entries = [teacher, replace(entries[0], name="Student")]
        if config.evaluate:
            entries[-1] = score(entries[-1], console)
        try:
            present(title, entries, run.path, console)
        finally:  # last, since it marks the work as done
            if config.evaluate:
                write_json(run.path / "eval.json", entries[-1].results)


def score(entry: EvalEntry, console: Console) -> EvalEntry:
    policy, config = entry.policy, entry.config
    if policy.has_robot:
        console.print(f"Evaluating {entry.name}: sim={config.sim} device={config.device}")
        results = run_suite(policy, config)
    else:
        from legged_rl.env.gym.episodes import run_episodes

        results = {"format_version": FORMAT_VERSION} | run_episodes(policy, config.seed)
    shipped = policy.folder.resolve() in map(Path.resolve, shipped_policies().values())
    if config.sim == EvalConfig.sim and not config.robot and not shipped:
        try:
            record_verdict(policy, results["verdict"] | {"seed": config.seed})
        except OSError as error:
            console.print(f"Note: the export does not carry this verdict, since it cannot be written: {error}")
    return replace(entry, results=results)


def present(title: str, entries: list[EvalEntry], out: Path, console: Console) -> None:
    scored = {one.name: one.results for one in entries if one.results}
    if scored and entries[0].policy.has_robot:
        console.print(score_table(scored), soft_wrap=False)
    for name, results in scored.items():
        verdict = results["verdict"]
        for line in filter(None, (verdict["summary"], *verdict["warnings"], verdict.get("advice"))):
            console.print(f"{name}: {line}" if len(scored) > 1 else line)
    for line in comparison_summary(scored):
        console.print(line)
    if scored:
        console.print(f"Scores: {out / 'eval.json'}")
    if advice := write_report(title, entries, out):
        console.print(f"Note: {advice}")
    console.print(f"Report: {out / 'report.html'}")
