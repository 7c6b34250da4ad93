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
from legged_rl.errors import UserError
from legged_rl.evaluate import comparison_summary, run_episodes, run_suite, score_table
from legged_rl.evaluate.report import Subject, write_report
from legged_rl.evaluate.suite import FORMAT_VERSION, robot_id, suite_robot
from legged_rl.export.robot_controller import describe_actuator
from legged_rl.export.write import load_controller, record_verdict, write_export, write_policy
from legged_rl.files import shipped_policies, write_json
from legged_rl.folders import unused_path
from legged_rl.run.folder import RunFolder
from legged_rl.run.results import Scoring, folder_beneath, is_free_for, scorings_in
from legged_rl.run.trust import trusted_config
from legged_rl.settings import build, load_robot_file, parse_overrides
from legged_rl.verbs.arguments import Settings, plain_console
from legged_rl.verbs.export import exported
from legged_rl.verbs.film import film, read_size
from legged_rl.verbs.own_code import import_for, run_of
from legged_rl.verbs.policies import find_export, later_checkpoint

MAX_COMPARED = 6


def evaluate(first: str, arguments: Sequence[str]) -> None:
    """Each of the `arguments` that is no setting names one more policy."""
    names = [first, *(text for text in arguments if "=" not in text or Path(text).exists())]
    console, settings = plain_console(), Settings([text for text in arguments if text not in names])
    settings.only("key for eval:", "out", "checkpoint", "sim", "device", "seed", "robot", "trust", "video", "size")
    scenario = settings.take("video")
    if settings.peek("size") and not scenario:
        raise UserError("size= is that of a video, so it needs video=SCENARIO")
    size = read_size(settings.take("size"))
    out, which, trust = settings.take_path("out"), settings.take("checkpoint"), settings.take_flag("trust")
    sims = (settings.take("sim") or EvalConfig.sim).strip("[]").split(",")
    robot = load_robot_file(choice) if (choice := settings.take("robot")) else None
    configs = [build(EvalConfig, parse_overrides(settings.rest) | {"sim": sim}) for sim in dict.fromkeys(sims)]
    configs = [replace(config, robot=robot) for config in configs]
    hardware.choose_device(configs[0].device)
    paths = {Path(name).expanduser().resolve(): name for name in names}
    if (count := len(paths) * len(configs)) > MAX_COMPARED:
        raise UserError(f"eval compares at most {MAX_COMPARED} policies, counting each engine, and this is {count}")
    if out and _is_a_policys(out) and (count > 1 or out.resolve() not in paths):
        raise UserError(f"{out} is another run's folder or export, and is left as it is. Choose another out=")
    home = out or _default_out(first, count)

    written = None if scenario else run_of(home)
    with written.locked(", or choose another out=") if written else nullcontext(), TemporaryDirectory() as scratch:
        opened = [
            _open(name, which, trust, Path(scratch, str(index)), console) for index, name in enumerate(paths.values())
        ]
        if len({"gym" in policy.manifest for policy, _ in opened}) > 1:
            raise UserError("a robot's policy cannot be compared with a Gymnasium env's")
        for policy, _ in opened if robot else ():
            if "gym" in policy.manifest:
                raise UserError("a Gymnasium env's policy takes no robot=")
            suite_robot(policy, robot)
        labels = _labels(list(paths))
        subjects = [
            Subject(f"{label} in {config.sim}" if len(configs) > 1 else label, policy, config, run)
            for (label, (policy, run)), config in product(zip(labels, opened, strict=True), configs)
        ]
        if scenario:
            return film(subjects, scenario, size, home, console)
        out = _destination(home, subjects, given=out is not None)
        out.mkdir(parents=True, exist_ok=True)
        subjects = [score(subject, console) for subject in subjects]
        compared = {"format_version": FORMAT_VERSION, "compared": {one.name: one.results for one in subjects}}
        try:
            present(", ".join(labels), subjects, out, console)
        finally:
            write_json(out / "eval.json", compared if count > 1 else subjects[0].results)


def conclude(run: RunFolder, config: Config | GymConfig, checkpoint: dict[str, Any], console: Console) -> None:
    """Scores the run's export and writes the report, unless that has been done. A student is beside its teacher."""
    if scorings_in(run.path):
        console.print(f"Scores: {run.path / 'eval.json'}")
        return
    title = run.path.resolve().name
    subjects = [Subject(title, Policy(run.export), EvalConfig(), run)]
    if isinstance(config, Config):
        subjects[0].policy.manifest |= describe_actuator(config)  # in case the export is an old one
    with TemporaryDirectory() as scratch:
        if config.evaluate and isinstance(config, Config) and config.teacher:
            its = config.of_teacher()
            write_policy(load_controller(its, checkpoint, "teacher.actor"), its.task.name, {}, Path(scratch))
            teacher = score(Subject("Teacher", Policy(scratch), EvalConfig()), console)
            write_json(run.path / "teacher_eval.json", teacher.results)
            subjects = [teacher, replace(subjects[0], name="Student")]
        if config.evaluate:
            subjects[-1] = score(subjects[-1], console)
        try:
            present(title, subjects, run.path, console)
        finally:  # last, since it marks the work as done
            if config.evaluate:
                write_json(run.path / "eval.json", subjects[-1].results)


def score(subject: Subject, console: Console) -> Subject:
    policy, config = subject.policy, subject.config
    if "gym" in policy.manifest:
        results = run_episodes(policy, config.seed)
    else:
        console.print(f"Evaluating {subject.name}: sim={config.sim} device={config.device}")
        results = run_suite(policy, config)
    shipped = policy.folder.resolve() in map(Path.resolve, shipped_policies().values())
    if config.sim == EvalConfig.sim and not config.robot and not shipped:
        try:
            record_verdict(policy, results["verdict"] | {"seed": config.seed})
        except OSError as error:
            console.print(f"Note: the export does not carry this verdict, since it cannot be written: {error}")
    return replace(subject, results=results)


def present(title: str, subjects: list[Subject], out: Path, console: Console) -> None:
    scored = {one.name: one.results for one in subjects if one.results}
    if scored and "gym" not in subjects[0].policy.manifest:
        console.print(score_table(scored), soft_wrap=False)
    for name, results in scored.items():
        verdict = results["verdict"]
        for line in filter(None, (verdict["summary"], *verdict["warnings"], verdict.get("advice"))):
            console.print(f"{name}: {line}" if len(scored) > 1 else line)
    for line in comparison_summary(scored):
        console.print(line)
    if scored:
        console.print(f"Scores: {out / 'eval.json'}")
    if advice := write_report(title, subjects, out):
        console.print(f"Note: {advice}")
    console.print(f"Report: {out / 'report.html'}")


def _open(
    name: str, which: str | None, trust: bool, scratch: Path, console: Console
) -> tuple[Policy, RunFolder | None]:
    """A run stands for its export, as it does for `deploy`. Any other checkpoint is exported to `scratch`."""
    path = Path(name).expanduser()
    run = RunFolder.find(path)
    if run and (which or not run.export.exists()):
        checkpoint = run.load_checkpoint(which or "latest", console.print)
        write_export(trusted_config(run, trust), checkpoint, export := scratch)
    elif which:
        raise UserError(f"checkpoint= needs a run folder, and {name} is not one")
    else:
        export = find_export(name)
    policy, run = Policy(export), run_of(path)
    if not which and (note := later_checkpoint(policy)):
        console.print(note)
    import_for(policy, run, trust)
    return policy, run


def _destination(home: Path, subjects: list[Subject], given: bool) -> Path:
    """`home` was `given` as out=, or else may be swapped for a folder beneath it."""
    scorings = list(map(_scoring, subjects))
    run, own = RunFolder.find(home), _is_a_policys(home)
    of_another = run and exported(run).get("provenance", scorings[0].provenance) != scorings[0].provenance
    if is_free_for(home, scorings, own) and not of_another and not (own and scorings[0].other_robot):
        return home
    if given:
        raise UserError(f"{home} holds other results or another export, and is left as it is. Choose another out=")
    return folder_beneath(home, scorings[0])


def _scoring(subject: Subject) -> Scoring:
    manifest, config = subject.policy.manifest, subject.config
    sim, device = (None, "cpu") if "gym" in manifest else (config.sim, config.device)
    return Scoring(manifest.get("provenance"), sim, config.seed, device, robot_id(config))


def _is_a_policys(folder: Path) -> bool:
    return bool(RunFolder.find(folder)) or (folder / "policy.json").exists()


def _labels(paths: list[Path]) -> list[str]:
    """The fewest last parts of the paths that tell them apart."""
    depths = range(1, max(len(path.parts) for path in paths) + 1)
    choices = ([str(Path(*path.parts[-depth:])) for path in paths] for depth in depths)
    return next(labels for labels in choices if len(set(labels)) == len(paths))


def _default_out(name: str, count: int) -> Path:
    path = Path(name).expanduser()
    return unused_path("compare") if count > 1 else path if path.exists() else Path("runs") / f"eval_{name}"
