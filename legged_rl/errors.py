"""Mistakes that the user can put right."""

from collections.abc import Iterable
from difflib import get_close_matches
from importlib import import_module
from pathlib import Path
from typing import Any


class UserError(ValueError):
    """The command line prints the message, without a traceback, and exits 2."""


def unknown(kind: str, name: object, choices: "Iterable[str]") -> UserError:
    """The error for a name that is not among `choices`. It points to the nearest one."""
    names = sorted(choices)
    message = f"unknown {kind} '{name}'."
    for nearest in get_close_matches(str(name), names, n=1, cutoff=0.5):
        message += f" Did you mean '{nearest}'?"
    if 0 < len(names) <= 20:
        message += f" Choices: {', '.join(names)}."
    return UserError(message)


def one_line(error: Exception) -> str:
    """Puts another library's message on one line, to be quoted in ours."""
    return " ".join(str(error).split())


def printable(text: str) -> str:
    """Text from a file, without what would steer a terminal or begin a new line."""
    return "".join(letter if letter.isprintable() else " " for letter in text)


def exhausted_memory(error: Exception) -> "str | None":
    """Whose memory ran out, if that is what the error says. torch and MuJoCo have no class for the host's."""
    if type(error).__name__ == "OutOfMemoryError":
        return "the GPU"
    words = ("DefaultCPUAllocator", "bad_alloc", "ould not allocate memory")
    return "the host" if isinstance(error, MemoryError) or any(word in str(error) for word in words) else None


def known_cause(error: Exception) -> "str | None":
    """What to tell the user, unless the error is a fault of ours, which deserves its traceback."""
    if isinstance(error, (UserError, OSError)):
        return str(error)
    whose = exhausted_memory(error)
    return whose and f"{whose} ran out of memory. Close other programs, or lower num_envs"


def import_extra(name: str, user: str) -> Any:
    """The package of the extra that has its name. `user` is what needs it."""
    try:
        return import_module(name)
    except ImportError as error:
        raise UserError(f"{user} needs {name} ({error}): use `make install`, or pip install {name}") from None


def check_format_version(path: Path, found: object, readable: int) -> None:
    if isinstance(found, int) and found > readable:
        raise UserError(
            f"{path} is from a newer legged-rl: it has format version {found}, and this release reads up to "
            f"{readable}. Upgrade legged-rl to open it"
        )
    if found != readable:
        raise UserError(f"{path} has format version {found!r}, which no release has written")
