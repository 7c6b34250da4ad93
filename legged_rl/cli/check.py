"""Examine a robot's file, stand it up, and write robot.yaml for train.

arguments:
  FILE                 URDF, xacro or MJCF; or a robot.yaml that you have edited
  feet=NAME,PATTERN    the feet's links, in place of a guess
  forward=+x|-x|+y|-y  the base link's axis that points forward, likewise
  out=DIR              by default a new one in runs/

example:
  legged-rl check my_robot.urdf out=mine
"""

import shlex
from pathlib import Path

from legged_rl.cli.arguments import Arguments, plain_console
from legged_rl.errors import UserError
from legged_rl.evaluate.examine import examine, examine_edited
from legged_rl.evaluate.report.pictures import NoOpenGL, portrait
from legged_rl.run.atomic import replacing
from legged_rl.run.paths import unused_path


def run(arguments: Arguments, path: str) -> None:
    console = plain_console()
    out, feet = arguments.take_path("out"), arguments.take("feet") or ""
    patterns = [word.strip() for word in (feet[1:-1] if feet[:1] + feet[-1:] == "[]" else feet).split(",")]
    if out and (out.is_file() or (out / "robot.yaml").exists() or (out / "robot.png").exists()):
        raise UserError(f"{out} is a file or has a robot.yaml or robot.png, and is left as it is. Choose another out=")
    file, forward = Path(path).expanduser(), arguments.take("forward")
    if file.suffix.lower() not in (".yaml", ".yml"):
        found = examine(file, list(filter(None, patterns)), forward)
    elif feet or forward:
        raise UserError("feet= and forward= are for a URDF or an MJCF. A robot.yaml is examined as it stands")
    else:
        found = examine_edited(file)
    out = out or unused_path(f"check_{found.robot.name}")
    out.mkdir(parents=True, exist_ok=True)
    try:
        with replacing(out / "robot.png") as partial:
            portrait(found.config, found.robot, found.pose).save(partial, "PNG")
        picture = f"Picture: {out / 'robot.png'}"
    except NoOpenGL as error:
        picture = f"Note: {error}"
    with replacing(out / "robot.yaml") as partial:
        partial.write_text(found.text, encoding="utf-8")
    console.print(*found.report, picture, f"Robot: {out / 'robot.yaml'}", sep="\n")
    console.print(f"Read its guesses, and then: legged-rl train {shlex.quote(f'robot={out}/robot.yaml')}")
