"""Choosing where to write, so that nothing is overwritten."""

from datetime import datetime
from itertools import count
from pathlib import Path

from legged_rl.errors import UserError


def refuse_if_taken(folder: Path, advice: str = "") -> None:
    """Raises unless writing a folder here would overwrite nothing."""
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise UserError(f"{folder} is not empty, and is left as it is. Choose another out={advice}")


def unused_path(name: str) -> Path:
    """`runs/NAME_TIME`, with a number if that is taken."""
    name = Path(f"{name}_{datetime.now():%Y%m%d_%H%M%S}").name
    paths = (Path("runs") / (f"{name}_{number}" if number else name) for number in count())
    return next(path for path in paths if not path.exists())
