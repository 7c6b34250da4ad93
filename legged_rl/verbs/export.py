"""`legged-rl export`."""

from collections.abc import Sequence
from pathlib import Path

from legged_rl.deploy.export import write_export
from legged_rl.files import refuse_if_taken
from legged_rl.learn.run_folder import RunFolder
from legged_rl.verbs.arguments import Settings, plain_console


def export(path: str, arguments: Sequence[str]) -> None:
    settings = Settings(arguments)
    settings.only("key for export:", "out", "checkpoint")
    run = RunFolder.open(Path(path).expanduser())
    out = settings.take_path("out") or run.export
    if out.resolve() != run.export.resolve():
        refuse_if_taken(out)
    checkpoint = run.load_checkpoint(settings.take("checkpoint") or "latest")
    write_export(run.config(), checkpoint, out)
    plain_console().print(f"Export of iteration {checkpoint['iteration']}: {out}")
