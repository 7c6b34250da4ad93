"""Mistakes that the user can put right."""

from collections.abc import Iterable
from difflib import get_close_matches
from pathlib import Path


class UserError(ValueError):
    """The command line prints the message, without a traceback, and exits 2."""


def unknown(kind: str, name: object, choices: Iterable[str]) -> UserError:
    """The error for a name that is not among `choices`. It points to the nearest one."""
    names = sorted(choices)
    message = f"unknown {kind} '{name}'."
    if nearest := get_close_matches(str(name), names, n=1, cutoff=0.5):
        message += f" Did you mean '{nearest[0]}'?"
    if 0 < len(names) <= 20:
        message += f" Choices: {', '.join(names)}."
    return UserError(message)


def check_format_version(path: Path, found: object, readable: int) -> None:
    if found != readable:
        raise UserError(f"{path} has format version {found}, and this release reads {readable}. Upgrade legged-rl.")
