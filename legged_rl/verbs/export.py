"""`legged-rl export`."""

from collections.abc import Sequence
from contextlib import nullcontext
from pathlib import Path
from typing import Any

from rich.console import Console

from legged_rl.config import Config, GymConfig
from legged_rl.deploy import Policy
from legged_rl.deploy.export import write_export
from legged_rl.folders import refuse_if_taken
from legged_rl.learn.run_folder import RunFolder
from legged_rl.verbs.arguments import Settings, plain_console
from legged_rl.verbs.trust import trusted_config


def export(path: str, arguments: Sequence[str]) -> None:
    settings = Settings(arguments)
    settings.only("key for export:", "out", "checkpoint", "trust")
    run = RunFolder.open(Path(path).expanduser())
    out = settings.take_path("out") or run.export
    if not (in_place := out.resolve() == run.export.resolve()):
        refuse_if_taken(out)
    config = trusted_config(run, settings.take_flag("trust"))
    with run.locked(", or choose another out=") if in_place else nullcontext():
        export_checkpoint(config, run.load_checkpoint(settings.take("checkpoint") or "latest"), out, plain_console())


def export_checkpoint(config: Config | GymConfig, checkpoint: dict[str, Any], out: Path, console: Console) -> None:
    write_export(config, checkpoint, out)
    console.print(f"Export of iteration {checkpoint['iteration']}: {out}")
    if reason := Policy(out).why_not_deployable():
        console.print(f"Note: {reason}")
