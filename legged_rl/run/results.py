"""Choosing folders for scores and reports, so that none is overwritten, or left beside other weights than its own."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

from legged_rl.run.paths import numbered

FILES = ("video.webp", "report.html", "teacher_eval.json", "eval.json")  # in the order in which they are moved


class Scoring(NamedTuple):
    """What results are of. They may be replaced only by those of an equal scoring."""

    provenance: Any  # of the export
    sim: str | None  # None for a Gymnasium env
    seed: int
    device: str
    other_robot: str | None = None  # the hash of one that stood in for the trained one

    @property
    def name(self) -> str:
        iteration = self.provenance.get("iteration") if isinstance(self.provenance, Mapping) else None
        words = [f"iteration{iteration}" if iteration else None, self.sim, f"seed{self.seed}"]
        words += [self.device] * (self.device != "cpu") + [self.other_robot and f"robot{self.other_robot}"]
        return "_".join(["eval", *(word for word in words if isinstance(word, str) and word.isalnum())])


def scorings_in(folder: Path) -> list[Scoring]:
    """What each column of the folder's `eval.json` scored. Empty if that is missing, or is not ours."""
    try:
        results = json.loads((folder / "eval.json").read_bytes())
        columns = results["compared"].values() if "compared" in results else [results]
        return [
            Scoring(
                column["provenance"],
                column.get("sim"),
                column["seed"],
                column.get("device", "cpu"),
                column.get("other_robot"),
            )
            for column in columns
        ]
    except (OSError, ValueError, LookupError, TypeError, AttributeError):
        return []


def is_free_for(folder: Path, scorings: list[Scoring], is_policy_folder: bool = False) -> bool:
    """The policy's `own` folder may have a report of its training alone, which the new one repeats."""
    taken = any((folder / name).exists() for name in (["eval.json"] if is_policy_folder else FILES))
    return not taken or scorings_in(folder) == scorings


def folder_beneath(home: Path, scoring: Scoring) -> Path:
    """A subfolder for results that are not those of `home`'s own export."""
    return next(folder for folder in numbered(home / scoring.name) if is_free_for(folder, [scoring]))


def set_aside_stale(home: Path, provenance: Any) -> Path | None:
    """Moves results that are not of the export with this provenance into a folder beneath `home`, and returns that."""
    scorings = scorings_in(home)
    if not scorings or scorings[0].provenance == provenance:
        return None
    folder = folder_beneath(home, scorings[0])
    folder.mkdir(exist_ok=True)
    for file in filter(Path.exists, (home / name for name in FILES)):
        file.replace(folder / file.name)
    return folder
