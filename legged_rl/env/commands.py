"""Each env's command: drawn from the bins, scored while it lasts, and replaced when its time is up."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from legged_rl.config import CommandConfig, CommandsConfig, CrossingConfig
from legged_rl.env.curriculum import BinGrid
from legged_rl.env.gaits import VELOCITY_UNITS, Gaits
from legged_rl.env.randomisation import uniform
from legged_rl.env.rewards import bell
from legged_rl.errors import UserError
from legged_rl.robot.model import Robot


class Commands:
    _SAVED = ("value", "bin", "_time_left", "_margin", "_successes")

    def __init__(self, config: CommandsConfig, robot: Robot, num_envs: int, dt: float) -> None:
        self._config, self._dt, device = config, dt, robot.kp.device
        self.axes: dict[str, CommandConfig] = {name: getattr(config, name) for name in VELOCITY_UNITS}
        for name, axis in self.axes.items():
            if axis.start[0] > axis.range[1] or axis.start[1] < axis.range[0]:
                raise UserError(f"task.commands.{name}.start {axis.start} must overlap its range {axis.range}")
        self.gaits = gaits = Gaits(config.gaits, robot) if config.gaits else None
        self.grid = BinGrid(list(self.axes.values()), device, layers=len(gaits.names) if gaits else 1)
        self._zero_chance = torch.tensor([axis.zero_chance for axis in self.axes.values()], device=device)
        self._thresholds = torch.tensor([config.planar_threshold, config.yaw_threshold], device=device)
        self.value = torch.zeros(num_envs, len(self.axes) + (gaits.size if gaits else 0), device=device)
        self.bin = torch.zeros(num_envs, dtype=torch.long, device=device)
        self._time_left = torch.zeros(num_envs, device=device)
        self._margin = torch.zeros(num_envs, 2, device=device)  # scores less their thresholds, summed over time
        self._successes = torch.zeros(self.grid.size, device=device)  # since the grid last widened

    def draw_next(self, crossing: CrossingConfig | None = None, rough: Tensor | None = None) -> None:
        """The command, its bin and its duration, for each env to take when it next needs one.

        The envs in the mask `rough` may get a `crossing` command.
        """
        count, device = len(self.value), self.value.device
        keep = torch.rand(count, len(self.axes), device=device) >= self._zero_chance
        keep &= torch.rand(count, 1, device=device) >= self._config.stand_chance
        value, gait = self.grid.sample(count)
        value = value * keep
        if crossing and rough is not None:
            vx, yaw_rate = (uniform(low, high, count, device=device) for low, high in (crossing.vx, crossing.yaw_rate))
            chosen = rough & (torch.rand_like(vx) < crossing.chance)
            value = torch.where(chosen[:, None], torch.stack([vx, 0 * vx, yaw_rate * keep[:, 2]], 1), value)
        bin_id = self.grid.locate(value, gait)  # after the zeroing, so that errors count where they belong
        if self.gaits:
            value = torch.cat([value, self.gaits.sample(gait)], 1)
        low, high = self._config.duration
        self._next = value, bin_id, uniform(low, high, count, device=device)

    def replace(self, mask: Tensor) -> None:
        value, bin_id, duration = self._next
        self._next = value.roll(1, 0), bin_id.roll(1), duration.roll(1)  # an env that needs a second gets another
        self.value = torch.where(mask[:, None], value, self.value)
        self.bin = torch.where(mask, bin_id, self.bin)
        self._time_left = torch.where(mask, duration, self._time_left)
        self._margin = self._margin.masked_fill(mask[:, None], 0)

    def step(self, errors: Tensor, restarted: Tensor, ended: Tensor) -> Tensor:
        """Scores a step's planar and yaw `errors` [env, 2]. Returns the envs whose command ran out.

        Only a command that lasts its whole time can succeed.
        """
        self._margin = self._margin + (bell(errors, self._config.score_width) - self._thresholds)
        self._time_left = self._time_left - self._dt
        # An episode's last observation keeps its command, since the bootstrap is for that command.
        finished = (self._time_left <= 0) & ~restarted & ~ended
        self._successes.index_add_(0, self.bin, (finished & (self._margin > 0).all(1)).float())
        self.replace(finished | restarted)
        return finished

    def widen(self, total: Callable[[Tensor], Tensor] = torch.clone) -> None:
        """`total` sums over all ranks."""
        self.grid.widen(total(self._successes) > 0, self._config.weight_gain)
        self._successes.zero_()

    def describe(self) -> dict[str, Any]:
        """The manifest's entries. A velocity's range is as far as the curriculum has opened."""
        commands = [
            {"name": name, "unit": unit, "low": low, "high": high, "default": min(max(0.0, low), high)}
            for (name, unit), (low, high) in zip(VELOCITY_UNITS.items(), self.grid.reach(), strict=True)
        ]
        if not self.gaits:
            return {"commands": commands}
        return {"commands": commands + self.gaits.describe(), "gaits": self.gaits.named()}

    def state_dict(self) -> dict[str, Tensor]:
        return {"weights": self.grid.weights.clone()} | {
            name.lstrip("_"): getattr(self, name).clone() for name in self._SAVED
        }

    def load_state_dict(self, state: dict[str, Tensor]) -> None:
        self.grid.weights = state["weights"].to(self.value.device, copy=True).view(self.grid.size)
        for name in self._SAVED:
            setattr(self, name, state[name.lstrip("_")].to(self.value.device, copy=True))
