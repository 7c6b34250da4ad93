"""`legged-rl export`."""

import shutil
from collections.abc import Sequence
from contextlib import nullcontext
from pathlib import Path
from typing import Any

from rich.console import Console

from legged_rl.config import Config, GymConfig
from legged_rl.deploy import Policy
from legged_rl.errors import UserError
from legged_rl.export.write import provenance_of, write_export
from legged_rl.folders import numbered, refuse_if_taken
from legged_rl.run.folder import RunFolder
from legged_rl.run.results import set_aside_stale
from legged_rl.run.trust import trusted_config
from legged_rl.verbs.arguments import Settings, plain_console


def export(path: str, arguments: Sequence[str]) -> None:
    settings = Settings(arguments)
    settings.only("key for export:", "out", "checkpoint", "trust")
    run = RunFolder.open(Path(path).expanduser())
    out = settings.take_path("out") or run.export
    if not (in_place := out.resolve() == run.export.resolve()):
        refuse_if_taken(out)
    config = trusted_config(run, settings.take_flag("trust"))
    console, which = plain_console(), settings.take("checkpoint") or "latest"
    with run.locked(", or choose another out=") if in_place else nullcontext():
        checkpoint = run.load_checkpoint(which, console.print)
        if in_place:
            update_export(run, config, checkpoint, console, which)
        else:
            _write(run, config, checkpoint, out, console, which)


def update_export(
    run: RunFolder, config: Config | GymConfig, checkpoint: dict[str, Any], console: Console, which: str = "latest"
) -> None:
    """Writes the run's own export, and loses neither the old one's scores, nor weights that no checkpoint has."""
    old = exported(run).get("provenance", {}).get("iteration", 0)
    if old > checkpoint["iteration"] and not _is_good(run, old):
        console.print(f"The export of iteration {old} is kept: {shutil.copytree(run.export, _spare(run, old))}")
    _write(run, config, checkpoint, run.export, console, which)
    for home in (run.path, run.export):
        if folder := set_aside_stale(home, provenance_of(config, checkpoint)):
            console.print(f"The earlier export's scores are kept: {folder}")


def exported(run: RunFolder) -> dict[str, Any]:
    """The manifest of its export. Empty if it has none that opens."""
    try:
        return Policy(run.export).manifest
    except UserError:
        return {}


def _write(
    run: RunFolder, config: Config | GymConfig, checkpoint: dict[str, Any], out: Path, console: Console, which: str
) -> None:
    write_export(config, checkpoint, out, which, run.export)
    console.print(f"Export of iteration {checkpoint['iteration']}: {out}")
    if reason := Policy(out).why_not_deployable():
        console.print(f"Note: {reason}")


def _is_good(run: RunFolder, iteration: int) -> bool:
    try:
        return bool(run.load_checkpoint(str(iteration)))
    except UserError:
        return False


def _spare(run: RunFolder, iteration: int) -> Path:
    return next(path for path in numbered(run.path / f"export_iteration{iteration}") if not path.exists())
