"""Each env's command: drawn from the bins, scored while it lasts, and replaced when its time is up."""

from dataclasses import dataclass, replace
from typing import Any

import torch
from torch import Tensor

from legged_rl.compiler import PerEnv
from legged_rl.errors import UserError
from legged_rl.robot.model import Robot
from legged_rl.settings.schema import CommandConfig, CommandsConfig, CrossingConfig
from legged_rl.task.command_curriculum import CommandGrid
from legged_rl.task.gaits import VELOCITY_UNITS, Gaits
from legged_rl.task.random import Random
from legged_rl.task.rewards import bell
from legged_rl.task.state import State
from legged_rl.task.user_commands import describe_user_commands


@dataclass(frozen=True)
class Command(PerEnv):
    value: Tensor  # [env, command]
    bin: Tensor  # [env]
    time_left: Tensor  # [env], s
    margin: Tensor  # [env, 2]: the planar and the yaw score less their thresholds, summed over its steps
    heading: Tensor | None = None  # [env, 2]: the direction to face in the world, or zeros to keep the drawn yaw rate
    own: Tensor | None = None  # [env, size]: what the task's own commands drew

    @property
    def succeeded(self) -> Tensor:
        return (self.margin > 0).all(1)


class Commands:
    def __init__(self, config: CommandsConfig, robot: Robot, dt: float) -> None:
        self._config, self._dt, device = config, dt, robot.kp.device
        self.axes: dict[str, CommandConfig] = {name: getattr(config, name) for name in VELOCITY_UNITS}
        for name, axis in self.axes.items():
            if axis.start[0] > axis.range[1] or axis.start[1] < axis.range[0]:
                raise UserError(f"task.commands.{name}.start {axis.start} must overlap its range {axis.range}")
        self.gaits = gaits = Gaits(config.gaits, robot) if config.gaits else None
        self.grid = CommandGrid(list(self.axes.values()), device, layers=len(gaits.names) if gaits else 1)
        self.has_velocity = any(end for axis in self.axes.values() for end in axis.range)
        self._zero_chance = torch.tensor([axis.zero_chance for axis in self.axes.values()], device=device)
        self._thresholds = torch.tensor([config.planar_threshold, config.yaw_threshold], device=device)

    def draw(
        self, random: Random, bin_totals: Tensor, crossing: CrossingConfig | None = None, rough: Tensor | None = None
    ) -> Command:
        """Draws a new command for every env. Those in the mask `rough` may get a `crossing` command."""
        zeroing, standing, lasting = random.rand(len(self.axes) + 2).split([len(self.axes), 1, 1], 1)
        keep = (zeroing >= self._zero_chance) & (standing >= self._config.stand_chance)
        value, gait = self.grid.sample(random, bin_totals)
        value = value * keep
        if crossing and rough is not None:
            asked = {"vx": crossing.vx, "vy": [0.0, 0.0], "yaw_rate": crossing.yaw_rate}
            vx, vy, yaw_rate = (
                random.uniform(*_within(asked[name], axis.range), 1) for name, axis in self.axes.items()
            )
            chosen = rough[:, None] & (random.rand(1) < crossing.chance)
            value = torch.where(chosen, torch.cat([vx, vy, yaw_rate * keep[:, 2:]], 1), value)
        bin_id = self.grid.locate(value, gait)  # after the zeroing, so that errors count where they belong
        if self.gaits:
            value = torch.cat([value, self.gaits.sample(random, gait)], 1)
        low, high = self._config.duration
        command = Command(value, bin_id, low + (high - low) * lasting[:, 0], torch.zeros_like(value[:, :2]))
        if not (heading := self._config.heading):
            return command
        angle, steered = random.uniform(-torch.pi, torch.pi, 1), keep[:, 2:] & (random.rand(1) < heading.chance)
        return replace(command, heading=torch.cat([angle.cos(), angle.sin()], 1) * steered)

    def steered(self, command: Command, state: State) -> Command:
        """Sets the yaw rate that turns each robot to its commanded heading, if it has one."""
        if command.heading is None or not self._config.heading:
            return command
        (x, y), (cos, sin) = command.heading.unbind(1), state.heading.unbind(1)
        rate = self._config.heading.gain * torch.atan2(cos * y - sin * x, cos * x + sin * y)
        rate = rate.clamp(*self.axes["yaw_rate"].range).where((command.heading != 0).any(1), command.value[:, 2])
        value = torch.cat([command.value[:, :2], rate[:, None], command.value[:, 3:]], 1)
        return replace(command, value=value, bin=self.grid.locate(value[:, :3], command.bin // self.grid.layer_size))

    def scored(self, command: Command, errors: Tensor) -> Command:
        """Adds one step with these planar and yaw `errors` [env, 2] to the command's score."""
        margin = command.margin + (bell(errors, self._config.score_width) - self._thresholds)
        return replace(command, time_left=command.time_left - self._dt, margin=margin)

    def describe(self, bin_weights: Tensor | None = None) -> dict[str, Any]:
        """The manifest's entries. A velocity's range is as far as the curriculum has opened, if that is given."""
        ranges = [axis.range for axis in self.axes.values()] if bin_weights is None else self.grid.reach(bin_weights)
        commands = [
            {"name": name, "unit": unit, "low": low, "high": high, "default": min(max(0.0, low), high)}
            for (name, unit), (low, high) in zip(VELOCITY_UNITS.items(), ranges, strict=True)
        ]
        commands += self.gaits.describe() if self.gaits else []
        commands += describe_user_commands(self._config.own, [str(entry["name"]) for entry in commands])
        return {"commands": commands} | ({"gaits": self.gaits.named()} if self.gaits else {})


def _within(asked: list[float], allowed: list[float]) -> tuple[float, float]:
    """The part of `asked` that is allowed, or else all that is allowed."""
    low, high = max(asked[0], allowed[0]), min(asked[1], allowed[1])
    return (low, high) if low <= high else (allowed[0], allowed[1])
