"""Copies a run's config and latest weights to a new folder: enough for distill, export, eval and init=.

python scripts/keep_weights.py runs/teacher policies/go1_rough/teacher
"""

import sys
from pathlib import Path

from legged_rl.run.checkpoints import WEIGHTS_KEYS
from legged_rl.run.folder import RunFolder


def keep_weights(source: Path, target: Path) -> None:
    run, copy = RunFolder.open(source), RunFolder(target)
    checkpoint = run.load_checkpoint()
    curriculum = {"schedules": {"bin_weights": checkpoint["env"]["schedules"]["bin_weights"]}}
    copy.refuse_if_taken()
    copy.checkpoints.save({key: checkpoint[key] for key in WEIGHTS_KEYS} | {"env": curriculum})
    copy.save_config(run.config())


if __name__ == "__main__":
    keep_weights(*map(Path, sys.argv[1:]))
