"""What the verbs share: reading their settings, and the console."""

from collections.abc import Sequence
from pathlib import Path

from rich.console import Console

from legged_rl import hardware
from legged_rl.config import Config, GymConfig
from legged_rl.env import make_env
from legged_rl.errors import UserError, unknown
from legged_rl.learn.agent import Agent
from legged_rl.learn.ppo import choose_batching
from legged_rl.settings import compose, is_gym_task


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

    def only(self, kind: str, *keys: str) -> None:
        for text in self.rest:
            if (key := text.partition("=")[0]) not in keys:
                raise unknown(kind, key, keys)


def new_config(settings: Settings) -> Config | GymConfig:
    """The engine, the preset and the precision follow the device, unless they are given."""
    device = hardware.choose_device(settings.peek("device"))
    defaults = ["device=cuda", "preset=gpu"] if device == "cuda" else []
    if not is_gym_task(settings.peek("task")):
        defaults += ["sim=genesis" if device == "cuda" else "sim=mujoco", default_precision(device)]
    return compose([*defaults, *settings.rest])


def default_precision(device: str) -> str:
    return f"algo.precision={'bfloat16' if device == 'cpu' and hardware.cpu_has_bfloat16() else 'float32'}"


def refuse_mistakes(config: Config | GymConfig) -> None:
    """Finds those that only show when the env and the networks are built, before Genesis compiles for minutes."""
    choose_batching(Agent(make_env(config.miniature()), config.model, config.algo), config.algo, config.num_envs)


def plain_console(quiet: bool = False) -> Console:
    """Prints users' text as it is, and never breaks a path across lines."""
    return Console(markup=False, emoji=False, highlight=False, soft_wrap=True, quiet=quiet)
