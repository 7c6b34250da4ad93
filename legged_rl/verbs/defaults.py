"""The settings that follow from the hardware and the task, unless they are given."""

from collections.abc import Sequence
from dataclasses import replace
from typing import TypeVar

from legged_rl import hardware
from legged_rl.config import Config, GymConfig
from legged_rl.settings import Change, Hardware, compose_for
from legged_rl.task.observer import why_no_mirror
from legged_rl.verbs.arguments import Settings

AnyConfig = TypeVar("AnyConfig", bound=Config | GymConfig)


def new_config(settings: Settings, inherited: Sequence[Change] = ()) -> Config | GymConfig:
    """`inherited` goes before the user's settings."""
    return fit_symmetry(compose_for(settings.rest, probe_hardware, inherited), settings)


def fit_symmetry(config: AnyConfig, settings: Settings) -> AnyConfig:
    """Without a mirror image, symmetry is off unless it is asked for."""
    if isinstance(config, Config) and not settings.peek("algo.symmetry") and why_no_mirror(config):
        return replace(config, algo=replace(config.algo, symmetry=False))
    return config


def probe_hardware(asked: str | None) -> Hardware:
    if (device := hardware.choose_device(asked)) != "cuda":
        return Hardware(device)
    return Hardware(device, "gpu", "bfloat16" if hardware.gpu_has_bfloat16() else "float32")
