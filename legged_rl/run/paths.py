"""Choosing where to write, so that nothing is overwritten."""

from collections.abc import Iterator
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
    return next(path for path in numbered(Path("runs") / name) if not path.exists())


def numbered(path: Path) -> "Iterator[Path]":
    """The path itself, and then PATH_1, PATH_2 and so on."""
    return (path.with_name(f"{path.name}_{number}") if number else path for number in count())
