"""Each robot's tile of the course, and the curriculum that moves it between levels."""

import numpy as np
import torch
from torch import Tensor

from legged_rl.config import TerrainConfig
from legged_rl.env.randomisation import uniform
from legged_rl.env.state import State
from legged_rl.rollout import masked_mean
from legged_rl.terrain import Course

MIN_ASKED = 0.5  # m. An episode that asks for less says nothing about the robot


class Levels:
    """A robot is judged on the share of the commanded distance that it covered, step by step along its command.

    Where it ends up would not do: one that circles, or is asked to creep, ends near its start.
    """

    _SAVED = ("level", "_distances")

    def __init__(self, course: Course, config: TerrainConfig, num_envs: int, dt: float, device: torch.device) -> None:
        self._config, self._dt = config, dt
        self._names, self._count = list(course.shares), course.centres.shape[1]
        self._ends = np.cumsum(list(course.shares.values()))
        self.kind = torch.tensor(self._kinds(num_envs), device=device)
        self.level = torch.randint(min(config.start_level + 1, self._count), (num_envs,), device=device)
        self._centres, self._difficulty, self._start, self._finish = (
            torch.tensor(values, dtype=torch.float32, device=device)
            for values in (course.centres.reshape(-1, 2), course.difficulty.ravel(), course.start, course.finish)
        )
        self._distances = torch.zeros(num_envs, 2, device=device)  # asked for, and covered, in this episode

    @property
    def difficulty(self) -> Tensor:
        """[env]"""
        return self._difficulty.index_select(0, self.kind * self._count + self.level)

    @property
    def centre(self) -> Tensor:
        """[env, 2]"""
        return self._centres.index_select(0, self.kind * self._count + self.level)

    def draw_offsets(self) -> Tensor:
        """[env, 2], from the centre to a place to start."""
        return uniform(-1, 1, len(self.level), 2, device=self.level.device) * self._start

    def crossed(self, state: State) -> Tensor:
        return ((state.base_pos[:, :2] - self.centre).abs() > self._finish).any(1)

    def step(self, state: State, restarted: Tensor, fallen: Tensor, crossed: Tensor, ended: Tensor) -> None:
        """Counts a step, and moves the robots whose episode it ended."""
        speed = state.command[:, :2].norm(dim=1)
        along = (state.base_lin_vel[:, :2] * state.command[:, :2]).sum(1) / speed.clamp(min=1e-6)
        gains = torch.stack([speed, along], 1) * self._dt
        self._distances = (self._distances + gains).masked_fill(restarted[:, None], 0)
        asked, covered = self._distances.unbind(1)
        up = crossed & ~fallen & (covered >= self._config.promote_above * asked) & (asked > MIN_ASKED)
        down = fallen | ((covered < self._config.demote_below * asked) & (asked > MIN_ASKED))
        level = (self.level + ((up.long() - down.long()) * ended)).clamp(min=0)
        # Past the top, any level will do, so that the easier ones are not forgotten.
        self.level = torch.where(level < self._count, level, torch.randint_like(level, self._count))

    def report(self) -> dict[str, Tensor]:
        """Mean levels, counted from 0."""
        level = self.level.float()
        kinds = {name: self.kind == index for index, name in enumerate(self._names) if name != "flat"}
        return {"terrain_level": masked_mean(level, self.difficulty > 0)} | {
            f"terrain_level/{name}": masked_mean(level, own).masked_fill(~own.any(), torch.nan)
            for name, own in kinds.items()
        }

    def state_dict(self) -> dict[str, Tensor]:
        return {name.lstrip("_"): getattr(self, name) for name in self._SAVED}

    def load_state_dict(self, state: dict[str, Tensor]) -> None:
        for name in self._SAVED:
            setattr(self, name, state[name.lstrip("_")].to(self.level.device))

    def adopt(self, state: dict[str, Tensor]) -> None:
        """From any number of robots: each takes the level of one that was on its kind of tile, if there was any."""
        saved, levels = state["level"].cpu().numpy(), self.level.cpu().numpy().copy()
        before, now = self._kinds(len(saved)), self._kinds(len(levels))
        for kind in np.intersect1d(before, now):
            levels[now == kind] = np.resize(saved[before == kind], np.count_nonzero(now == kind))
        self.level = torch.tensor(levels, device=self.level.device)

    def _kinds(self, num_envs: int) -> np.ndarray:
        return np.searchsorted(self._ends / self._ends[-1], (np.arange(num_envs) + 0.5) / num_envs)
