"""A user's model of the motors, in place of the engine's PD control."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor

from legged_rl.env.actuators import Motors
from legged_rl.env.randomisation import Variation
from legged_rl.env.terms import Registry
from legged_rl.errors import UserError
from legged_rl.robot.model import Robot
from legged_rl.sim.protocol import Simulator

ACTUATORS = Registry("actuator", ("env", "joint"))
MAX_HISTORY = 100


@dataclass(frozen=True)
class Drive:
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
    def __init__(self, settings: Mapping[str, Any], robot: Robot, num_envs: int) -> None:
        self._robot = robot
        self._function, common = ACTUATORS.bind("model", settings, {"history": 1})
        if common["history"] not in range(1, MAX_HISTORY + 1):
            raise UserError(f"task.actuator.history must be a whole number from 1 to {MAX_HISTORY}")
        self.label = ACTUATORS.label("model", settings["fn"])
        self.past = robot.kp.new_zeros(2, num_envs, len(robot.kp), int(common["history"]))  # errors, and speeds
        self.failed = torch.zeros(num_envs, dtype=torch.bool, device=robot.kp.device)  # gave no finite torque

    def reset(self, mask: Tensor) -> None:
        self.past = self.past.masked_fill(mask[:, None, None], 0)

    def drive(self, sim: Simulator, targets: Tensor, motors: Motors, variation: Variation) -> Tensor:
        """As `Motors.drive`. Equal bounds make either engine apply exactly that torque."""
        gains = self._robot.kp * variation.stiffness, self._robot.kd * variation.damping
        diverged, self.failed = torch.zeros_like(self.failed), torch.zeros_like(self.failed)
        for target in targets:
            physics = sim.read()
            position, speed = physics.joint_pos, physics.joint_vel
            self.past = torch.cat([torch.stack([target - position, speed])[..., None], self.past[..., :-1]], -1)
            torque = self._function(Drive(self._robot, sim.dt, target, position, speed, *gains, *self.past))
            self.failed |= ~diverged & ~torque.isfinite().all(1)
            torque = (torque.nan_to_num() * variation.motor_strength).clamp(*motors.bounds(speed.nan_to_num()))
            diverged |= sim.step(target[None], torque, torque)
        return diverged | self.failed
