"""Scaling a task's numbers from a Go1 to another robot. Terms scale themselves, by `state.robot.scale`."""

from dataclasses import replace
from typing import Any, TypeVar

from legged_rl.robot.model import Robot
from legged_rl.robot.scale import Scale
from legged_rl.settings.schema import TaskConfig, TerrainConfig

Section = TypeVar("Section")


def fit(task: TaskConfig, robot: Robot) -> tuple[TaskConfig, Robot]:
    """The task as it is run, and the robot with the scale that its terms use."""
    robot = robot if task.scale_to_robot else replace(robot, scale=Scale())
    return _with_known_latency(_scaled(task, robot.scale), robot.latency), robot


def fit_terrain(terrain: TerrainConfig, scale: Scale) -> TerrainConfig:
    """Scales the speeds of the crossing commands. `make_course` scales the tiles."""
    return replace(terrain, crossing=_times(terrain.crossing, vx=scale.pace, yaw_rate=scale.turn))


def _with_known_latency(task: TaskConfig, known: float) -> TaskConfig:
    """The task's range stands for a latency that is not known, and comes on top of the robot's.

    So the robot's takes the place of as much of the range, but leaves half of it as a margin.
    """
    low, high = task.randomisation.latency
    return replace(task, randomisation=replace(task.randomisation, latency=[low, max(high - known, (low + high) / 2)]))


def _scaled(task: TaskConfig, scale: Scale) -> TaskConfig:
    """Scales lengths, speeds and masses. Angles, the control step and the episode's length stay as they are."""
    length, speed, rate, commands = scale.length, scale.pace, 1 / scale.time, task.commands
    commands = replace(
        _times(commands, score_width=speed),
        vx=_times(commands.vx, range=speed, start=speed),
        vy=_times(commands.vy, range=speed, start=speed),
        yaw_rate=_times(commands.yaw_rate, range=scale.turn, start=scale.turn),
        gaits=_times(commands.gaits, frequency=rate, swing_height=length),
    )
    return replace(
        _times(task, gait_frequency=rate),
        commands=commands,
        randomisation=_times(task.randomisation, payload=scale.payload, com_shift=length),
        pushes=_times(task.pushes, speed=scale.push),
        camera=_times(task.camera, position=length, range=length),
    )


def _times(section: Section, **factors: float) -> Section:
    def product(value: Any, factor: float) -> Any:
        return [product(end, factor) for end in value] if isinstance(value, list) else value and value * factor

    if section is None:
        return section
    changes = {key: product(getattr(section, key), factor) for key, factor in factors.items()}
    return replace(section, **changes)  # type: ignore[type-var]
