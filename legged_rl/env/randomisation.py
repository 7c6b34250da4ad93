"""How each env's robot differs from the nominal one."""

from dataclasses import dataclass

import torch
from torch import Tensor

from legged_rl.config import RandomisationConfig
from legged_rl.errors import UserError
from legged_rl.robot.model import Robot
from legged_rl.sim.protocol import Dynamics


def uniform(low: float, high: float, *shape: int, device: torch.device) -> Tensor:
    return torch.empty(shape, device=device).uniform_(low, high)


@dataclass(frozen=True)
class Variation:
    """Each field is [env, width], in the units of the setting of the same name."""

    friction: Tensor
    payload: Tensor
    com_shift: Tensor
    stiffness: Tensor
    damping: Tensor
    motor_strength: Tensor
    joint_friction: Tensor
    encoder_offset: Tensor
    imu_tilt: Tensor
    gyro_bias: Tensor
    latency: Tensor

    @staticmethod
    def nominal(robot: Robot, num_envs: int) -> "Variation":
        joints = len(robot.joint_names)
        factors = {"friction": 1, "stiffness": 1, "damping": 1, "motor_strength": joints, "joint_friction": 1}
        offsets = {"payload": 1, "com_shift": 3, "encoder_offset": joints, "imu_tilt": 2, "gyro_bias": 3, "latency": 1}
        values = {name: robot.kp.new_ones(num_envs, width) for name, width in factors.items()}
        return Variation(**values, **{name: robot.kp.new_zeros(num_envs, width) for name, width in offsets.items()})

    @staticmethod
    def draw(config: RandomisationConfig, robot: Robot, num_envs: int) -> "Variation":
        if config.payload[0] <= -robot.base_mass:
            raise UserError(f"task.randomisation.payload must leave some of the base's {robot.base_mass:g} kg")
        shares = {name: torch.rand_like(value) for name, value in vars(Variation.nominal(robot, num_envs)).items()}
        # A policy that seldom meets the shortest latency comes to rely on some, and falls where there is none.
        shares["latency"].square_()
        return Variation(**{name: low + (high - low) * shares[name] for name, (low, high) in vars(config).items()})

    def updated(self, mask: Tensor, new: "Variation") -> "Variation":
        return Variation(
            **{name: torch.where(mask[:, None], getattr(new, name), old) for name, old in vars(self).items()}
        )

    def dynamics(self, robot: Robot) -> Dynamics:
        """Always from the nominal values, so that redraws cannot drift."""
        return Dynamics(
            friction=self.friction,
            payload=self.payload,
            com_shift=self.com_shift,
            kp=robot.kp * self.stiffness * self.motor_strength,
            kd=robot.kd * self.damping * self.motor_strength,
            joint_friction=robot.joint_friction * self.joint_friction,
        )
