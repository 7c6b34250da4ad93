"""`legged-rl eval`."""

from collections.abc import Sequence
from pathlib import Path
from tempfile import TemporaryDirectory

from rich.console import Console

from legged_rl import hardware
from legged_rl.config import EvalConfig
from legged_rl.deploy import Policy
from legged_rl.deploy.export import write_export
from legged_rl.errors import UserError, unknown
from legged_rl.evaluate import run_suite, score_table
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


def score(export: Path, config: EvalConfig, out: Path, console: Console) -> None:
    policy = Policy(export)
    out.mkdir(parents=True, exist_ok=True)
    console.print(f"Evaluating: sim={config.sim} device={config.device}")
    results = run_suite(policy, config)
    write_json(out / "eval.json", results)
    console.print(score_table(results), soft_wrap=False)
    console.print(f"Scores: {out / 'eval.json'}")
