"""Write a run's export folder again.

arguments:
  RUN                       a run folder
  checkpoint=latest|best|N  which of the run's checkpoints to read
  out=DIR                   by default RUN/export
  trust=true                import the Python code that someone else's files name

example:
  legged-rl export runs/mine checkpoint=best
"""

from contextlib import nullcontext
from pathlib import Path

from legged_rl.cli.arguments import Arguments, plain_console
from legged_rl.export.update import update_export, write_and_tell
from legged_rl.run.folder import RunFolder
from legged_rl.run.paths import refuse_if_taken
from legged_rl.run.trust import trusted_config


def run(arguments: Arguments, path: str) -> None:
    folder = RunFolder.open(Path(path).expanduser())
    out = arguments.take_path("out") or folder.export
    if not (in_place := out.resolve() == folder.export.resolve()):
        refuse_if_taken(out)
    config = trusted_config(folder, arguments.take_flag("trust"))
    console, which = plain_console(), arguments.take("checkpoint") or "latest"
    with folder.locked(", or choose another out=") if in_place else nullcontext():
        checkpoint = folder.load_checkpoint(which, console.print)
        if in_place:
            update_export(folder, config, checkpoint, console, which)
        else:
            write_and_tell(folder, config, checkpoint, out, console, which)
