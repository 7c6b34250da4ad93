"""A user's model of the motors, in place of the engine's PD control."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor

from legged_rl.compiler import PerEnv, inline_or_beside
from legged_rl.errors import UserError
from legged_rl.robot.model import Robot
from legged_rl.sim.protocol import Physics
from legged_rl.task.randomisation import DomainParams
from legged_rl.task.terms import Registry

ACTUATORS = Registry("actuator", ("env", "joint"))
MAX_HISTORY = 100


@dataclass(frozen=True)
class Drive(PerEnv):
    """What an actuator model is given before each physics step."""

    robot: Robot
    dt: float  # of a physics step
    target: Tensor  # [env, joint], after the latency
    joint_pos: Tensor
    joint_vel: Tensor
    kp: Tensor  # with this env's randomisation
    kd: Tensor
    errors: Tensor  # [env, joint, history]: target less position at the last physics steps, newest first
    speeds: Tensor  # likewise, of `joint_vel`. Both are 0 before the episode's start


class ActuatorModel:
    """Runs a user's actuator model, which is tried at once on `trial_envs` envs.

    Its history is [env, 2, joint, history]: the position errors, and the speeds.
    """

    def __init__(self, settings: Mapping[str, Any], robot: Robot, dt: float, trial_envs: int) -> None:
        function, common = ACTUATORS.bind("model", settings, {"history": 1})
        if common["history"] not in range(1, MAX_HISTORY + 1):
            raise UserError(f"task.actuator.history must be a whole number from 1 to {MAX_HISTORY}")
        self._robot, self._dt, self._length = robot, dt, int(common["history"])
        self.label = ACTUATORS.label("model", settings["fn"])
        pose, kp, kd = (values.repeat(trial_envs, 1) for values in (robot.default_joint_pos, robot.kp, robot.kd))
        like = function(Drive(robot, dt, pose, pose, 0 * pose, kp, kd, *self.no_history(trial_envs).unbind(1)))
        self._function = inline_or_beside(function, self.label, like)

    def no_history(self, num_envs: int) -> Tensor:
        return self._robot.kp.new_zeros(num_envs, 2, len(self._robot.kp), self._length)

    def torque(
        self, variation: DomainParams, target: Tensor, physics: Physics, history: Tensor
    ) -> tuple[Tensor, Tensor]:
        """Returns the torque of one physics step, and the history after it."""
        robot, position, speed = self._robot, physics.joint_pos, physics.joint_vel
        history = torch.cat([torch.stack([target - position, speed], 1)[..., None], history[..., :-1]], -1)
        gains = robot.kp * variation.stiffness, robot.kd * variation.damping
        torque = self._function(Drive(robot, self._dt, target, position, speed, *gains, *history.unbind(1)))
        return torque * variation.strength(robot), history
