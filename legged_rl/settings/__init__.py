"""From YAML files and command-line overrides to a checked `Config`."""

from legged_rl.settings.compose import (
    compose,
    compose_for,
    compose_resumed,
    compose_student,
    is_gym_task,
    load_config,
    load_robot_config,
    to_yaml,
)
from legged_rl.settings.overrides import expand_sweep, parse_overrides
from legged_rl.settings.task_file import as_overrides
from legged_rl.settings.validate import build

__all__ = [
    "as_overrides",
    "build",
    "compose",
    "compose_for",
    "compose_resumed",
    "compose_student",
    "expand_sweep",
    "is_gym_task",
    "load_config",
    "load_robot_config",
    "parse_overrides",
    "to_yaml",
]
