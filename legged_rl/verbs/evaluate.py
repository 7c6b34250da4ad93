"""`legged-rl eval`, and the scores and report that end a training."""

from collections.abc import Sequence
from contextlib import nullcontext
from dataclasses import replace
from itertools import product
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from rich.console import Console

from legged_rl import hardware
from legged_rl.config import Config, EvalConfig, GymConfig
from legged_rl.deploy import Policy
from legged_rl.deploy.export import load_controller, write_export, write_policy
from legged_rl.errors import UserError
from legged_rl.evaluate import run_episodes, run_suite, score_table
from legged_rl.evaluate.report import Subject, write_report
from legged_rl.evaluate.suite import FORMAT_VERSION
from legged_rl.files import write_json
from legged_rl.folders import unused_path
from legged_rl.learn.run_folder import RunFolder
from legged_rl.settings import build, parse_overrides
from legged_rl.verbs.arguments import Settings, plain_console
from legged_rl.verbs.policies import find_export
from legged_rl.verbs.trust import import_for, trusted_config

MAX_COMPARED = 6


def evaluate(first: str, arguments: Sequence[str]) -> None:
    """Each of the `arguments` that is no setting names one more policy."""
    names = [first, *(text for text in arguments if "=" not in text or Path(text).exists())]
    console, settings = plain_console(), Settings([text for text in arguments if text not in names])
    settings.only("key for eval:", "out", "checkpoint", "sim", "device", "seed", "trust")
    out, which, trust = settings.take_path("out"), settings.take("checkpoint"), settings.take_flag("trust")
    sims = (settings.take("sim") or EvalConfig.sim).strip("[]").split(",")
    configs = [build(EvalConfig, parse_overrides(settings.rest) | {"sim": sim}) for sim in dict.fromkeys(sims)]
    hardware.choose_device(configs[0].device)
    paths = {Path(name).expanduser().resolve(): name for name in names}
    if (count := len(paths) * len(configs)) > MAX_COMPARED:
        raise UserError(f"eval compares at most {MAX_COMPARED} policies, counting each engine, and this is {count}")
    if out and RunFolder.find(out) and (count > 1 or out.resolve() not in paths):
        raise UserError(f"{out} is another run's folder, and is left as it is. Choose another out=")

    out = out or _default_out(first, count)
    lock = written.locked(", or choose another out=") if (written := RunFolder.find(out)) else nullcontext()
    with lock, TemporaryDirectory() as scratch:
        opened = [_open(name, which, trust, Path(scratch, str(index))) for index, name in enumerate(paths.values())]
        if len({"gym" in policy.manifest for policy, _ in opened}) > 1:
            raise UserError("a robot's policy cannot be compared with a Gymnasium env's")
        labels = _labels(list(paths))
        subjects = [
            Subject(f"{label} in {config.sim}" if len(configs) > 1 else label, policy, config, run)
            for (label, (policy, run)), config in product(zip(labels, opened, strict=True), configs)
        ]
        out.mkdir(parents=True, exist_ok=True)
        subjects = [score(subject, console) for subject in subjects]
        compared = {"format_version": FORMAT_VERSION, "compared": {one.name: one.results for one in subjects}}
        write_json(out / "eval.json", compared if count > 1 else subjects[0].results)
        present(", ".join(labels), subjects, out, console)


def conclude(run: RunFolder, config: Config | GymConfig, checkpoint: dict[str, Any], console: Console) -> None:
    """A student is scored beside its teacher."""
    title = run.path.resolve().name
    subjects = [Subject(title, Policy(run.export), EvalConfig(), run)]
    with TemporaryDirectory() as scratch:
        if config.evaluate and isinstance(config, Config) and config.teacher:
            its = config.of_teacher()
            write_policy(load_controller(its, checkpoint, "teacher.actor"), its.task.name, {}, Path(scratch))
            teacher = score(Subject("Teacher", Policy(scratch), EvalConfig()), console)
            write_json(run.path / "teacher_eval.json", teacher.results)
            subjects = [teacher, replace(subjects[0], name="Student")]
        if config.evaluate:
            subjects[-1] = score(subjects[-1], console)
            write_json(run.path / "eval.json", subjects[-1].results)
        present(title, subjects, run.path, console)


def score(subject: Subject, console: Console) -> Subject:
    policy, config = subject.policy, subject.config
    if "gym" in policy.manifest:
        return replace(subject, results=run_episodes(policy, config.seed))
    console.print(f"Evaluating {subject.name}: sim={config.sim} device={config.device}")
    return replace(subject, results=run_suite(policy, config))


def present(title: str, subjects: list[Subject], out: Path, console: Console) -> None:
    scored = {one.name: one.results for one in subjects if one.results}
    if scored and "gym" not in subjects[0].policy.manifest:
        console.print(score_table(scored), soft_wrap=False)
    for name, results in scored.items():
        for line in (results["verdict"]["summary"], *results["verdict"]["warnings"]):
            console.print(f"{name}: {line}" if len(scored) > 1 else line)
    if scored:
        console.print(f"Scores: {out / 'eval.json'}")
    if advice := write_report(title, subjects, out):
        console.print(f"Note: {advice}")
    console.print(f"Report: {out / 'report.html'}")


def _open(name: str, which: str | None, trust: bool, scratch: Path) -> tuple[Policy, RunFolder | None]:
    """A run's checkpoint is exported to `scratch`, unless the run's own export is that one."""
    run = RunFolder.find(Path(name).expanduser())
    if not run:
        export = find_export(name)
        if which:
            raise UserError(f"checkpoint= needs a run folder, and {name} is not one")
    elif not which and _export_is_latest(run):
        export = run.export
    else:
        write_export(trusted_config(run, trust), run.load_checkpoint(which or "latest"), export := scratch)
    import_for(policy := Policy(export), run, trust)
    return policy, run


def _export_is_latest(run: RunFolder) -> bool:
    if not (run.export / "policy.json").is_file():
        return False
    exported = Policy(run.export).manifest.get("provenance", {}).get("iteration")
    return exported == max(run.checkpoints.saved(), default=exported)


def _labels(paths: list[Path]) -> list[str]:
    """The fewest last parts of the paths that tell them apart."""
    depths = range(1, max(len(path.parts) for path in paths) + 1)
    choices = ([str(Path(*path.parts[-depth:])) for path in paths] for depth in depths)
    return next(labels for labels in choices if len(set(labels)) == len(paths))


def _default_out(name: str, count: int) -> Path:
    path = Path(name).expanduser()
    return unused_path("compare") if count > 1 else path if path.exists() else Path("runs") / f"eval_{name}"
