"""Deciding whose code may be imported. A run or an export can name Python modules, and importing one runs it.

What the user names in a command of their own, or allows with `trust=true`, is remembered by the file that holds it.
"""

import json
import os
from collections.abc import Collection, Iterable
from contextlib import suppress
from pathlib import Path

from legged_rl.errors import UserError
from legged_rl.run.folder import RunFolder
from legged_rl.settings.modules import Place
from legged_rl.settings.schema import AnyConfig

Code = dict[str, Place]  # by a function's `module.name`, or by a Gymnasium id that begins with a module


def trusted_config(run: RunFolder, trust: bool) -> AnyConfig:
    config = run.config()
    allow(config.user_code(), run.path, trust)
    return config


def allow(code: Code, source: Path, trust: bool) -> None:
    if trust:
        remember(code)
    elif strangers := _unknown(code):
        files = dict.fromkeys(str(code[name].file) for name in strangers)
        raise UserError(
            f"{source} names Python code that would run: {_listed(strangers)}, in {_listed(files)}. "
            "If you wrote it, or trust whoever did, add trust=true"
        )


def remember(code: Code) -> None:
    if strangers := _unknown(code):
        with suppress(OSError, RuntimeError):  # without a home to write to, trust=true is needed each time
            _file().parent.mkdir(parents=True, exist_ok=True)
            with _file().open("a", encoding="utf-8") as file:
                file.writelines(f"{_line(name, code[name])}\n" for name in strangers)


def _unknown(code: Code) -> list[str]:
    known: Collection[str] = ()
    with suppress(OSError, RuntimeError):
        known = _file().read_text(encoding="utf-8-sig", errors="replace").splitlines()
    return [name for name, place in code.items() if _line(name, place) not in known]


def _line(name: str, place: Place) -> str:
    """The line that records trust. It has the folder, since a link to a trusted file would import other neighbours."""
    folder = place.folder if place.folder and not place.file.is_relative_to(place.folder) else None
    return json.dumps([str(place.file), name, folder])


def _listed(names: Iterable[str]) -> str:
    return f"{', '.join(map(repr, names)):.400}"


def _file() -> Path:
    return Path(os.environ.get("XDG_STATE_HOME") or Path.home() / ".local/state") / "legged-rl/trusted"
