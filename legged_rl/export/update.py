"""Replacing a run's export without losing the scores or the weights of the old one."""

import shutil
from pathlib import Path
from typing import Any

from rich.console import Console

from legged_rl.deploy import Policy
from legged_rl.errors import UserError
from legged_rl.export.write import write_export
from legged_rl.run.folder import RunFolder
from legged_rl.run.paths import numbered
from legged_rl.run.provenance import provenance_of
from legged_rl.run.results import set_aside_stale
from legged_rl.settings.schema import AnyConfig


def update_export(
    run: RunFolder, config: AnyConfig, checkpoint: dict[str, Any], console: Console, which: str = "latest"
) -> None:
    """Writes the run's own export, and loses neither the old one's scores, nor weights that no checkpoint has."""
    old = exported(run).get("provenance", {}).get("iteration", 0)
    if old > checkpoint["iteration"] and not _is_good(run, old):
        console.print(f"The export of iteration {old} is kept: {shutil.copytree(run.export, _spare(run, old))}")
    write_and_tell(run, config, checkpoint, run.export, console, which)
    for home in (run.path, run.export):
        if folder := set_aside_stale(home, provenance_of(config, checkpoint)):
            console.print(f"The earlier export's scores are kept: {folder}")


def exported(run: RunFolder) -> dict[str, Any]:
    """The manifest of its export. Empty if it has none that opens."""
    try:
        return Policy(run.export).manifest
    except UserError:
        return {}


def write_and_tell(
    run: RunFolder, config: AnyConfig, checkpoint: dict[str, Any], out: Path, console: Console, which: str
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
