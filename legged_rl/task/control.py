"""Action clipping, joint targets and the gait clock, which the env and the export both compute."""

from dataclasses import dataclass

import torch
from torch import Tensor

from legged_rl.errors import UserError
from legged_rl.robot.model import Robot
from legged_rl.settings.schema import TaskConfig
from legged_rl.task.gaits import Gait


@dataclass(frozen=True)
class Control:
    task: TaskConfig
    robot: Robot

    def __post_init__(self) -> None:
        if self.task.gait_frequency and self.task.commands.gaits:
            raise UserError("task.commands.gaits commands the frequency, so it needs task.gait_frequency=null")

    @property
    def has_clock(self) -> bool:
        return bool(self.task.gait_frequency or self.task.commands.gaits)

    def limit(self, action: Tensor) -> Tensor:
        return action.clamp(-self.task.action_limit, self.task.action_limit)

    def target(self, action: Tensor, joint_pos: Tensor) -> Tensor:
        """Joint targets for a limited action and the encoders' readings, clamped as the real robot clamps them."""
        origin = joint_pos if self.task.relative_actions else self.robot.default_joint_pos
        target = origin + self.robot.action_scale * action
        return torch.minimum(torch.maximum(target, self.robot.target_range[0]), self.robot.target_range[1])

    def tick(self, phase: Tensor, command: Tensor) -> Tensor:
        """The gait clock, one control step later."""
        if not self.has_clock:
            return phase
        phase = phase + (self.task.gait_frequency or Gait.of(command).frequency) * self.task.control_dt
        return phase - phase.floor()
