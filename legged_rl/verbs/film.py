"""`legged-rl eval POLICY video=SCENARIO`."""

import re
from pathlib import Path

from rich.console import Console

from legged_rl.errors import UserError, import_extra
from legged_rl.evaluate.report import Subject
from legged_rl.evaluate.report.tour import named_tours
from legged_rl.evaluate.report.video import Clip, write_mp4
from legged_rl.evaluate.report.view import Pixels
from legged_rl.evaluate.suite import robot_config
from legged_rl.folders import numbered

DEFAULT_SIZE, SIDES = (1280, 720), range(128, 3841, 2)


def read_size(text: str | None) -> Pixels:
    if text is None:
        return DEFAULT_SIZE
    found = re.fullmatch(r"\s*(\d{1,9})\s*[x\u00d7*,]\s*(\d{1,9})\s*", text.lower())
    if not found or any(int(side) not in SIDES for side in found.groups()):
        raise UserError(f"size must be as in 1280x720, with even sides from {SIDES[0]} to {SIDES[-1]}, not {text!r}")
    return int(found[1]), int(found[2])


def film(subjects: list[Subject], scenario: str, size: Pixels, folder: Path, console: Console) -> None:
    """The policies side by side. It scores nothing, and replaces no earlier video."""
    import_extra("av", "video=")
    tours = []
    for one in subjects:
        if "gym" in one.policy.manifest:
            raise UserError("video= films a robot, and this is a Gymnasium env's policy")
        if scenario.lower() not in (named := named_tours(one.policy, one.config)):
            raise UserError(f"{one.name} has no scenario '{scenario}'. Choices: {', '.join(named)}")
        tours.append(named[scenario.lower()])
    console.print(f"Filming {scenario} at {size[0]}x{size[1]}")
    clips = [
        Clip(one.name, robot_config(one.policy, one.config.robot), tour())
        for one, tour in zip(subjects, tours, strict=True)
    ]
    folder.mkdir(parents=True, exist_ok=True)
    paths = (Path(f"{stem}.mp4") for stem in numbered(folder / scenario.lower()))
    path = next(path for path in paths if not path.exists())
    if advice := write_mp4(clips, size, path):
        console.print(f"Note: {advice}")
    console.print(f"Video: {path}")
