"""`legged-rl export`."""

from collections.abc import Sequence
from pathlib import Path

from legged_rl.deploy.export import write_export
from legged_rl.errors import UserError
from legged_rl.files import is_vacant
from legged_rl.learn.run_folder import RunFolder
from legged_rl.verbs.arguments import Settings, plain_console


def export(path: str, arguments: Sequence[str]) -> None:
    settings = Settings(arguments)
    settings.only("key for export:", "out", "checkpoint")
    run = RunFolder.open(Path(path).expanduser())
    out = settings.take_path("out") or run.export
    if out.resolve() != run.export.resolve() and not is_vacant(out):
        raise UserError(f"{out} is not empty, and is left as it is. Choose another out=")
    checkpoint = run.load_checkpoint(settings.take("checkpoint") or "latest")
    write_export(run.config(), checkpoint, out)
    plain_console().print(f"Export of iteration {checkpoint['iteration']}: {out}")
