"""What the verbs share: their help, their `key=value` arguments, and the console."""

import ast
import re
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from legged_rl.errors import UserError, unknown
from legged_rl.sim.engines import ENGINES, EVAL_ENGINES

if TYPE_CHECKING:
    from rich.console import Console


class Help(NamedTuple):
    summary: str
    details: str
    path: str | None  # the name of its positional argument, if it has one
    keys: list[str]  # "KEY" among them stands for any key of a config
    several_paths: bool


def read_help(verb: str) -> Help:
    """Reads the verb's docstring without importing it. Each row of its table names a path or some keys."""
    source = Path(__file__).with_name(f"{verb}.py").read_text(encoding="utf-8")
    text = (ast.get_docstring(ast.parse(source)) or "").format(
        ENGINES="|".join(ENGINES), EVAL_ENGINES="|".join(EVAL_ENGINES)
    )
    summary, _, details = text.partition("\n\n")
    rows = re.findall(r"^  (\S.*?)  ", details, re.MULTILINE)
    path, _, more = next((row for row in rows if "=" not in row), "").partition(" ")
    return Help(summary, details, path or None, re.findall(r"([\w.]+)=", " ".join(rows)), bool(more))


class Arguments:
    """A verb's `key=value` arguments. It takes its own keys out as plain text, and leaves the rest for Hydra."""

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

    def take_paths(self) -> list[str]:
        """The arguments that are no settings. The name of a folder that exists may hold an equals sign."""
        paths = [text for text in self.rest if "=" not in text or Path(text).exists()]
        self.rest = [text for text in self.rest if text not in paths]
        return paths

    def refuse_unknown_keys(self, verb: str, text: Help) -> None:
        """A verb that takes a config's keys leaves them to the schema."""
        settings = Arguments(self.rest)
        if text.several_paths:
            settings.take_paths()
        for key in (word.partition("=")[0] for word in settings.rest):
            if key not in text.keys and "KEY" not in text.keys:
                raise unknown(f"key for {verb}:", key, text.keys)


def plain_console(quiet: bool = False) -> "Console":
    """A console that prints users' text as it is, and never breaks a path across lines."""
    from rich.console import Console

    return Console(markup=False, emoji=False, highlight=False, soft_wrap=True, quiet=quiet)
