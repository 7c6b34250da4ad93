"""Building a checked `Config` from YAML files and command-line overrides."""

from legged_rl.settings.compose import (
    DeviceDefaults,
    compose,
    compose_for,
    compose_resumed,
    compose_student,
    load_config,
    load_robot_file,
    to_yaml,
)
from legged_rl.settings.merge import Change
from legged_rl.settings.overrides import expand_sweep, parse_overrides
from legged_rl.settings.validate import build

__all__ = [
    "Change",
    "DeviceDefaults",
    "build",
    "compose",
    "compose_for",
    "compose_resumed",
    "compose_student",
    "expand_sweep",
    "load_config",
    "load_robot_file",
    "parse_overrides",
    "to_yaml",
]
