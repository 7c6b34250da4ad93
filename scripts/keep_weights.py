"""Copies a run's config and latest weights to a new folder: enough for distill, export, eval and init=.

python scripts/keep_weights.py runs/teacher policies/go1_rough/teacher
"""

import sys
from pathlib import Path

from legged_rl.learn.run_folder import RunFolder

KEPT = ("iteration", "steps", "seconds", "provenance", "model")


def keep_weights(source: Path, target: Path) -> None:
    run, copy = RunFolder.open(source), RunFolder(target)
    checkpoint = run.load_checkpoint()
    curriculum = {"commands": {"weights": checkpoint["env"]["commands"]["weights"]}}
    copy.create(run.config())
    copy.save_checkpoint({key: checkpoint[key] for key in KEPT} | {"env": curriculum})


if __name__ == "__main__":
    keep_weights(*map(Path, sys.argv[1:]))
