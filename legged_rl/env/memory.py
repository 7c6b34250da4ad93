"""All that an env remembers, apart from its physics. A checkpoint saves whatever is declared here."""

from dataclasses import dataclass

import torch
from torch import Tensor

from legged_rl.compiler import PerEnv
from legged_rl.task.command_curriculum import running_totals
from legged_rl.task.commands import Command
from legged_rl.task.randomisation import DomainParams
from legged_rl.task.state import EpisodeState
from legged_rl.task.terms import TermMemory
from legged_rl.task.terrain_curriculum import Tile


@dataclass(frozen=True)
class Episode(EpisodeState):
    """The part of the memory that is reset with each episode."""

    steps_left: Tensor  # [env]
    settling: Tensor  # [env], s for which the tracking errors are still left out of the metrics
    sent_targets: Tensor  # [env, age, joint], the delay line's queue
    actuator_history: Tensor | None
    term_memory: TermMemory


@dataclass(frozen=True)
class EnvMemory(PerEnv):
    episode: Episode
    command: Command
    variation: DomainParams
    ended: Tensor  # [env]: the episode ended on the last step, so the next one only resets
    redraw_due: Tensor  # [env]: an episode has begun since the variation was drawn
    random_seeds: Tensor  # [env, 2]
    tile: Tile | None  # on terrain
    camera_poses: Tensor | None  # [env, age, 7], newest first


@dataclass(frozen=True)
class Schedules:
    """What all envs share, and changes during a run. Each tensor changes in place, so a kernel sees it."""

    ramp: Tensor  # [1], from 0 to 1
    bin_weights: Tensor  # [bin]
    bin_totals: Tensor  # [bin + 1], the sum of the weights before each bin
    bin_successes: Tensor  # [bin], 1 where a command has succeeded since the bins last widened

    @staticmethod
    def at_start(bin_weights: Tensor) -> "Schedules":
        totals = running_totals(bin_weights)
        return Schedules(bin_weights.new_ones(1), bin_weights.clone(), totals, torch.zeros_like(bin_weights))

    def set_bin_weights(self, weights: Tensor) -> None:
        self.bin_weights.copy_(weights)
        self.bin_totals.copy_(running_totals(self.bin_weights))
