"""The settings that follow from the hardware and the task, unless they are given."""

from collections.abc import Sequence
from dataclasses import replace
from typing import TypeVar

from legged_rl import hardware
from legged_rl.config import Config, GymConfig
from legged_rl.engines import terrain_engine
from legged_rl.settings import compose_for, is_gym_task
from legged_rl.task.observer import why_no_mirror
from legged_rl.verbs.arguments import Settings

AnyConfig = TypeVar("AnyConfig", bound=Config | GymConfig)


def new_config(settings: Settings, inherited: Sequence[str] = ()) -> Config | GymConfig:
    """The preset, the precision and the engine for terrain follow the device. `inherited` goes before the user's."""
    device = hardware.choose_device(settings.peek("device"))
    defaults = ["device=cuda", "preset=gpu"] if device == "cuda" else []
    if not is_gym_task(settings.peek("task")):
        defaults += [default_precision(device)]
    return fit_symmetry(compose_for([*defaults, *inherited, *settings.rest], terrain_engine(device)), settings)


def fit_symmetry(config: AnyConfig, settings: Settings) -> AnyConfig:
    """Without a mirror image, symmetry is off unless it is asked for."""
    if isinstance(config, Config) and not settings.peek("algo.symmetry") and why_no_mirror(config):
        return replace(config, algo=replace(config.algo, symmetry=False))
    return config


def default_precision(device: str) -> str:
    return f"algo.precision={'bfloat16' if device == 'cuda' and hardware.gpu_has_bfloat16() else 'float32'}"
