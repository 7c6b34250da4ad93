"""`legged-rl eval`."""

from collections.abc import Sequence
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from rich.console import Console, RenderableType

from legged_rl import hardware
from legged_rl.config import Config, EvalConfig
from legged_rl.deploy import Policy
from legged_rl.deploy.export import load_controller, write_export, write_policy
from legged_rl.errors import UserError, unknown
from legged_rl.evaluate import run_episodes, run_suite, score_table
from legged_rl.files import data_folder, write_json
from legged_rl.learn.run_folder import RunFolder
from legged_rl.settings import build, parse_overrides
from legged_rl.verbs.arguments import Settings, plain_console


def evaluate(policy: str, arguments: Sequence[str]) -> None:
    console, settings = plain_console(), Settings(arguments)
    settings.only("key for eval:", "out", "checkpoint", "sim", "device", "seed")
    out, which = settings.take_path("out"), settings.take("checkpoint")
    config = build(EvalConfig, parse_overrides(settings.rest))
    hardware.choose_device(config.device)
    path = Path(policy).expanduser()
    if path.is_file():
        raise UserError(f"{policy} is a file: give an export's folder, or a run's with checkpoint=N")
    run = RunFolder(path)
    if out and out.resolve() != path.resolve() and RunFolder(out).config_file.is_file():
        raise UserError(f"{out} is another run's folder, and is left as it is. Choose another out=")
    if run.config_file.is_file() and (which or not _export_is_latest(run)):
        with TemporaryDirectory() as folder:
            write_export(run.config(), run.load_checkpoint(which or "latest"), Path(folder))
            score(Path(folder), config, out or path, console)
    elif which:
        raise UserError(f"checkpoint= needs a run folder, and {policy} is not one")
    elif path.exists():
        score(run.export if run.export.is_dir() else path, config, out or path, console)
    else:
        shipped = {manifest.parent.name: manifest.parent for manifest in data_folder("policies").glob("*/policy.json")}
        if policy not in shipped:
            raise unknown("folder or shipped policy", policy, shipped)
        score(shipped[policy], config, out or Path("runs") / f"eval_{policy}", console)


def _export_is_latest(run: RunFolder) -> bool:
    if not run.export.is_dir():
        return False
    exported = Policy(run.export).manifest.get("provenance", {}).get("iteration")
    return exported == max(run.checkpoints(), default=exported)


def score(export: Path, config: EvalConfig, out: Path, console: Console, beside: dict[str, Any] | None = None) -> None:
    """`beside` are the results of the policy's teacher."""
    policy = Policy(export)
    out.mkdir(parents=True, exist_ok=True)
    summary: RenderableType
    if "gym" in policy.manifest:
        results = run_episodes(policy, config.seed)
        summary = "Return over {0} episodes of {id}: {mean_return:.2f} (std {std_return:.2f})".format(
            len(results["returns"]), **results
        )
    else:
        console.print(f"Evaluating: sim={config.sim} device={config.device}")
        results = run_suite(policy, config)
        summary = score_table({"Teacher": beside, "Student": results} if beside else {"Result": results})
    write_json(out / "eval.json", results)
    console.print(summary, soft_wrap=False)
    console.print(f"Scores: {out / 'eval.json'}")


def score_beside_teacher(run: RunFolder, checkpoint: dict[str, Any], teacher: Config, console: Console) -> None:
    console.print("Evaluating the teacher")
    with TemporaryDirectory() as folder:
        write_policy(load_controller(teacher, checkpoint, "teacher.actor")[1], teacher.task.name, {}, Path(folder))
        results = run_suite(Policy(folder), EvalConfig())
    write_json(run.path / "teacher_eval.json", results)
    score(run.export, EvalConfig(), run.path, console, results)
