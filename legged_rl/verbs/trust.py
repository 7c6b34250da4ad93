"""Whose code may be imported. A run or an export can name Python modules, and importing one runs it.

What the user names in a command of their own, or allows with `trust=true`, is remembered by name.
"""

import json
import os
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from legged_rl.config import Config, GymConfig
from legged_rl.deploy import Policy
from legged_rl.errors import UserError
from legged_rl.learn.run_folder import RunFolder
from legged_rl.task.own import import_functions


def named_code(config: Config | GymConfig) -> list[str]:
    """Functions, the folders in which they are looked for, and a Gymnasium id that begins with a module."""
    if isinstance(config, GymConfig):
        return _in_gym_id(config.task.id)
    return [*config.own_functions(), *config.task.module_folders]


def trusted_config(run: RunFolder, trust: bool) -> Config | GymConfig:
    config = run.config()
    allow(named_code(config), run.path, trust)
    return config


def import_for(policy: Policy, run: RunFolder | None, trust: bool) -> None:
    """Readies the code that scoring or driving the policy needs. Only a run can supply the user's terms."""
    if "gym" in policy.manifest:
        allow(_in_gym_id(str(policy.manifest["gym"]["id"])), policy.folder, trust)
    elif "own_inputs" in policy.manifest and run and isinstance(config := trusted_config(run, trust), Config):
        import_functions(config)


def allow(names: Iterable[str], source: Path, trust: bool) -> None:
    if trust:
        remember(names)
    elif strangers := _unknown(names):
        raise UserError(
            f"{source} names Python code that would run: {', '.join(map(ascii, strangers)):.300}. "
            "If you trust whoever made it, add trust=true"
        )


def remember(names: Iterable[str]) -> None:
    if strangers := _unknown(names):
        with suppress(OSError, RuntimeError):  # without a home to write to, trust=true is needed each time
            _file().parent.mkdir(parents=True, exist_ok=True)
            with _file().open("a", encoding="utf-8") as file:
                file.writelines(f"{json.dumps(name)}\n" for name in strangers)


def _unknown(names: Iterable[str]) -> list[str]:
    known = []
    with suppress(OSError, RuntimeError):
        known = _file().read_text(encoding="utf-8-sig", errors="replace").splitlines()
    return [name for name in names if json.dumps(name) not in known]


def _file() -> Path:
    return Path(os.environ.get("XDG_STATE_HOME") or Path.home() / ".local/state") / "legged-rl/trusted"


def _in_gym_id(name: str) -> list[str]:
    return [name] if ":" in name else []
