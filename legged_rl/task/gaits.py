"""What a command holds: a velocity and, in a task with gaits, how to step and how to carry the body."""

from typing import Any, NamedTuple

import torch
from torch import Tensor

from legged_rl.errors import UserError, unknown
from legged_rl.robot.model import GAITS, Robot
from legged_rl.settings.schema import GaitsConfig
from legged_rl.task.random import Random

VELOCITY_UNITS = {"vx": "m/s", "vy": "m/s", "yaw_rate": "rad/s"}
GAIT_UNITS = {
    "frequency": "Hz",
    "stance_fraction": "cycles",
    "swing_height": "m",
    "body_height": "m",
    "pitch": "rad",
    "stance_length": "m",
    "stance_width": "m",
}
MIN_SHARE = 0.05  # of a cycle, for the swing and for the stance, whatever is asked


def has_gait(command: Tensor) -> bool:
    return command.shape[1] > len(VELOCITY_UNITS)


class Gait(NamedTuple):
    """The columns of a command, each [env, 1] but the last."""

    frequency: Tensor
    stance_fraction: Tensor
    swing_height: Tensor  # of the sole, in mid-swing
    body_height: Tensor
    pitch: Tensor  # about y, so the nose goes down
    stance_length: Tensor  # from the rear feet to the front feet
    stance_width: Tensor
    phases: Tensor  # [env, foot], cycles by which each foot leads the first

    @staticmethod
    def of(command: Tensor) -> "Gait":
        if not has_gait(command):
            raise UserError("it reads the commanded gait, so the task needs task.commands.gaits")
        count, columns = len(GAIT_UNITS), command[:, len(VELOCITY_UNITS) :]
        phases = torch.cat([torch.zeros_like(columns[:, :1]), columns[:, count:]], 1)
        return Gait._make([*columns[:, :count].split(1, 1), phases])

    def foot_cycle(self, phase: Tensor) -> Tensor:
        """[env, foot]: each foot's clock, stretched so that it swings from 0 to 0.5 and stands from 0.5 to 1."""
        cycle = phase + self.phases
        cycle, stance = cycle - cycle.floor(), self.stance_fraction.clamp(MIN_SHARE, 1 - MIN_SHARE)
        return ((cycle / (1 - stance)).clamp(max=1) + ((cycle - 1) / stance + 1).clamp(min=0)) / 2


class Gaits:
    """A task's gaits and ranges, fitted to a robot."""

    def __init__(self, config: GaitsConfig, robot: Robot) -> None:
        for name in set(config.names).difference(GAITS):
            raise unknown("gait", name, GAITS)
        if not config.names or len(set(config.names)) < len(config.names):
            raise UserError("task.commands.gaits.names must name at least one gait, and each only once")
        self.names = config.names
        length, width = robot.stance_size
        scales = {"body_height": robot.height, "stance_length": length, "stance_width": width}
        self._ranges = {name: [end * scales.get(name, 1) for end in getattr(config, name)] for name in GAIT_UNITS}
        self._low, self._high = robot.kp.new_tensor(list(self._ranges.values())).T
        self._phases = robot.gait_phases[[GAITS.index(name) for name in self.names], 1:]
        self._phase_names = [f"phase_{foot.removesuffix('_foot')}" for foot in robot.feet[1:]]

    def sample(self, random: Random, gaits: Tensor) -> Tensor:
        """Draws gait commands [env, size] for the gait indices [env].

        Drawn evenly, a range's ends would be followed worst.
        """
        shares = (1 - (torch.pi * random.rand(len(GAIT_UNITS))).cos()) / 2
        return torch.cat([self._low.lerp(self._high, shares), self._phases.index_select(0, gaits)], 1)

    def named(self) -> dict[str, dict[str, float]]:
        """Gait -> the phase commands that ask for it."""
        rows = zip(self.names, self._phases.tolist(), strict=True)
        return {name: dict(zip(self._phase_names, phases, strict=True)) for name, phases in rows}

    def describe(self) -> list[dict[str, Any]]:
        """The default is the first gait, in the middle of every range."""
        rows = [(name, GAIT_UNITS[name], low, high, (low + high) / 2) for name, (low, high) in self._ranges.items()]
        columns = zip(self._phase_names, self._phases.T.tolist(), strict=True)
        rows += [(name, "cycles", min(phases), max(phases), phases[0]) for name, phases in columns]
        return [
            {"name": name, "unit": unit, "low": round(low, 4), "high": round(high, 4), "default": round(default, 4)}
            for name, unit, low, high, default in rows
        ]
