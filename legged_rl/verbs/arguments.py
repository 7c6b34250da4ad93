"""What the verbs share: reading their settings, and the console."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import TypeVar

from rich.console import Console

from legged_rl import hardware
from legged_rl.config import Config, GymConfig
from legged_rl.env.observer import why_no_mirror
from legged_rl.errors import UserError, unknown
from legged_rl.settings import compose, is_gym_task

AnyConfig = TypeVar("AnyConfig", bound=Config | GymConfig)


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

    def only(self, kind: str, *keys: str) -> None:
        for text in self.rest:
            if (key := text.partition("=")[0]) not in keys:
                raise unknown(kind, key, keys)


def new_config(settings: Settings, inherited: Sequence[str] = ()) -> Config | GymConfig:
    """The engine, the preset and the precision follow the device, unless they are given."""
    device = hardware.choose_device(settings.peek("device"))
    defaults = ["device=cuda", "preset=gpu"] if device == "cuda" else []
    if not is_gym_task(settings.peek("task")):
        defaults += ["sim=genesis" if device == "cuda" else "sim=mujoco", default_precision(device)]
    return fit_symmetry(compose([*defaults, *inherited, *settings.rest]), settings)


def fit_symmetry(config: AnyConfig, settings: Settings) -> AnyConfig:
    """Without a mirror image, symmetry is off unless it is asked for."""
    if isinstance(config, Config) and not settings.peek("algo.symmetry") and why_no_mirror(config):
        return replace(config, algo=replace(config.algo, symmetry=False))
    return config


def default_precision(device: str) -> str:
    return f"algo.precision={'bfloat16' if device == 'cpu' and hardware.cpu_has_bfloat16() else 'float32'}"


def plain_console(quiet: bool = False) -> Console:
    """Prints users' text as it is, and never breaks a path across lines."""
    return Console(markup=False, emoji=False, highlight=False, soft_wrap=True, quiet=quiet)
