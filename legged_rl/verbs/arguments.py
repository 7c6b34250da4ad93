"""What the verbs share: reading their settings, and the console."""

from collections.abc import Sequence
from pathlib import Path

from rich.console import Console

from legged_rl.errors import UserError, unknown


class Settings:
    """A verb takes its own keys out as plain text, so that any path is fine, and leaves the rest for Hydra."""

    def __init__(self, arguments: Sequence[str]) -> None:
        self.rest = list(arguments)

    def peek(self, key: str) -> str | None:
        values = [text.partition("=")[2] for text in self.rest if text.startswith(f"{key}=")]
        if values and not values[-1]:
            raise UserError(f"{key}= needs a value")
        return values[-1] if values else None

    def take(self, key: str) -> str | None:
        value = self.peek(key)
        self.rest = [text for text in self.rest if not text.startswith(f"{key}=")]
        return value

    def take_path(self, key: str) -> Path | None:
        value = self.take(key)
        if value and len(value) > 2 and value[0] == value[-1] and value[0] in "'\"":  # quoted, as Hydra would want it
            value = value[1:-1]
        return Path(value).expanduser() if value else None

    def take_flag(self, key: str) -> bool:
        if (value := (self.take(key) or "false").lower()) not in ("true", "false"):
            raise UserError(f"{key} must be true or false, not {value!r}")
        return value == "true"

    def take_base(self) -> bool | None:
        """Whether `base=` says that the robot's base is held, if it is given."""
        if (value := self.take("base")) and value.lower() not in ("fixed", "free"):
            raise UserError(f"base must be fixed or free, not {value!r}")
        return value.lower() == "fixed" if value else None

    def only(self, kind: str, *keys: str) -> None:
        for text in self.rest:
            if (key := text.partition("=")[0]) not in keys:
                raise unknown(kind, key, keys)


def plain_console(quiet: bool = False) -> Console:
    """Prints users' text as it is, and never breaks a path across lines."""
    return Console(markup=False, emoji=False, highlight=False, soft_wrap=True, quiet=quiet)
