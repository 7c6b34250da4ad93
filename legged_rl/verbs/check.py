"""`legged-rl check`."""

import shlex
from collections.abc import Sequence
from pathlib import Path

from legged_rl.errors import UserError
from legged_rl.evaluate.report.pictures import portrait
from legged_rl.files import replacing
from legged_rl.folders import unused_path
from legged_rl.importer import examine, examine_edited
from legged_rl.verbs.arguments import Settings, plain_console


def check(path: str, arguments: Sequence[str]) -> None:
    console, settings = plain_console(), Settings(arguments)
    settings.only("key for check:", "out", "feet", "forward")
    out, feet = settings.take_path("out"), settings.take("feet") or ""
    patterns = [word.strip() for word in (feet[1:-1] if feet[:1] + feet[-1:] == "[]" else feet).split(",")]
    if out and (out.is_file() or (out / "robot.yaml").exists() or (out / "robot.png").exists()):
        raise UserError(f"{out} is a file or has a robot.yaml or robot.png, and is left as it is. Choose another out=")
    file, forward = Path(path).expanduser(), settings.take("forward")
    if file.suffix.lower() not in (".yaml", ".yml"):
        found = examine(file, list(filter(None, patterns)), forward)
    elif feet or forward:
        raise UserError("feet= and forward= are for a URDF or an MJCF. A robot.yaml is examined as it stands")
    else:
        found = examine_edited(file)
    picture = portrait(found.config, found.robot, found.pose)
    out = out or unused_path(f"check_{found.robot.name}")
    out.mkdir(parents=True, exist_ok=True)
    with replacing(out / "robot.png") as partial:
        picture.save(partial, "PNG")
    with replacing(out / "robot.yaml") as partial:
        partial.write_text(found.text, encoding="utf-8")
    console.print(*found.report, f"Picture: {out / 'robot.png'}", f"Robot: {out / 'robot.yaml'}", sep="\n")
    console.print(f"Read its guesses, and then: legged-rl train {shlex.quote(f'robot={out}/robot.yaml')}")
