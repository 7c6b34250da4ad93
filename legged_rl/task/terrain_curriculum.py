"""Each robot's tile of the course, and the curriculum that moves it between levels."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from legged_rl.compiler import PerEnv, Table
from legged_rl.rollout import masked_mean
from legged_rl.settings.schema import TerrainConfig
from legged_rl.task.random import Random
from legged_rl.task.state import State
from legged_rl.terrain import Course

MIN_ASKED = 0.5  # m. An episode that asks for less says nothing about the robot


@dataclass(frozen=True)
class Tile(PerEnv):
    level: Tensor  # [env]
    distances: Tensor  # [env, 2], m that this episode has asked for, and that the robot has covered


class TerrainCurriculum:
    """Promotes and demotes a robot by the share of the commanded distance that it covered, step by step along its
    command.

    Where it ends up would not do: one that circles, or is asked to creep, ends near its start.
    """

    def __init__(
        self, course: Course, config: TerrainConfig, num_envs: int, block: int, dt: float, device: torch.device
    ) -> None:
        self._config, self._dt = config, dt
        self._names, self._count = list(course.shares), course.centres.shape[1]
        self._ends = np.cumsum(list(course.shares.values()))
        self._kind = Table(torch.tensor(self._kinds(num_envs), device=device), block)
        self._centres, self._difficulty, self._start, self._finish = (
            torch.tensor(values, dtype=torch.float32, device=device)
            for values in (course.centres.reshape(-1, 2), course.difficulty.ravel(), course.start, course.finish)
        )

    @property
    def kind(self) -> Tensor:
        """The index [env] of each robot's kind of tile."""
        return self._kind.read()

    def first_tiles(self) -> Tile:
        level = torch.randint_like(self.kind, min(self._config.start_level + 1, self._count))
        return Tile(level, self._start.new_zeros(len(level), 2))

    def difficulty(self, level: Tensor) -> Tensor:
        """The difficulty [env] of each robot's tile: 0 on flat ground, and 1 on the hardest tile of its kind."""
        return self._difficulty.index_select(0, self.kind * self._count + level)

    def centre(self, level: Tensor) -> Tensor:
        """The centre [env, 2] of each robot's tile."""
        return self._centres.index_select(0, self.kind * self._count + level)

    def draw_start(self, random: Random, tile: Tile) -> Tensor:
        """Draws a start position [env, 2] on each robot's tile."""
        return self.centre(tile.level) + random.uniform(-1, 1, 2) * self._start

    def crossed(self, tile: Tile, state: State) -> Tensor:
        return ((state.base_pos[:, :2] - self.centre(tile.level)).abs() > self._finish).any(1)

    def step(
        self,
        random: Random,
        tile: Tile,
        state: State,
        restarted: Tensor,
        fallen: Tensor,
        crossed: Tensor,
        ended: Tensor,
    ) -> Tile:
        """Counts a step, and moves the robots whose episode it ended."""
        gains = torch.stack([state.command[:, :2].norm(dim=1), state.speed_along_command], 1) * self._dt
        distances = (tile.distances + gains).masked_fill(restarted[:, None], 0)
        asked, covered = distances.unbind(1)
        up = crossed & ~fallen & (covered >= self._config.promote_above * asked) & (asked > MIN_ASKED)
        down = fallen | ((covered < self._config.demote_below * asked) & (asked > MIN_ASKED))
        level = (tile.level + ((up.long() - down.long()) * ended)).clamp(min=0)
        # Past the top, any level will do, so that the easier ones are not forgotten.
        share, chance = random.rand(2).unbind(1)
        anywhere = (level >= self._count) | (ended & (chance < self._config.shuffle))
        return Tile(torch.where(anywhere, (share * self._count).long(), level), distances)

    def report(self, level: Tensor) -> dict[str, Tensor]:
        """Mean levels, counted from 0."""
        kinds = {name: self.kind == index for index, name in enumerate(self._names) if name != "flat"}
        return {"terrain_level": masked_mean(level.float(), self.difficulty(level) > 0)} | {
            f"terrain_level/{name}": masked_mean(level.float(), mask).masked_fill(~mask.any(), torch.nan)
            for name, mask in kinds.items()
        }

    def adopted(self, others: Tensor, current: Tensor) -> Tensor:
        """Takes over the levels of any number of other robots.

        Each robot gets that of one on its kind of tile, if any.
        """
        saved, levels = others.cpu().numpy(), current.cpu().numpy().copy()
        before, now = self._kinds(len(saved)), self._kinds(len(levels))
        for kind in np.intersect1d(before, now):
            levels[now == kind] = np.resize(saved[before == kind], np.count_nonzero(now == kind))
        return current.new_tensor(levels)

    def _kinds(self, num_envs: int) -> np.ndarray:
        return np.searchsorted(self._ends / self._ends[-1], (np.arange(num_envs) + 0.5) / num_envs)
