"""The controller's own arithmetic, which the env and the export both run."""

from dataclasses import dataclass

import torch
from torch import Tensor

from legged_rl.config import TaskConfig
from legged_rl.errors import UserError
from legged_rl.robot.model import Robot
from legged_rl.task.gaits import Gait


@dataclass(frozen=True)
class Control:
    task: TaskConfig
    robot: Robot

    def __post_init__(self) -> None:
        if (self.task.gait_frequency is None) == (self.task.commands.gaits is None):
            raise UserError("a task needs either task.gait_frequency or task.commands.gaits, whose command sets it")

    def limit(self, action: Tensor) -> Tensor:
        return action.clamp(-self.task.action_limit, self.task.action_limit)

    def target(self, action: Tensor) -> Tensor:
        """Joint targets for a limited action, clamped as the real robot clamps them."""
        target = self.robot.default_joint_pos + self.robot.action_scale * action
        return torch.minimum(torch.maximum(target, self.robot.target_range[0]), self.robot.target_range[1])

    def tick(self, phase: Tensor, command: Tensor) -> Tensor:
        """The gait clock, one control step later."""
        phase = phase + (self.task.gait_frequency or Gait.of(command).frequency) * self.task.control_dt
        return phase - phase.floor()
