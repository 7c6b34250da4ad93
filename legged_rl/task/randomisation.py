"""Domain randomisation: how each env's robot differs from the nominal one."""

from dataclasses import dataclass

import torch
from torch import Tensor

from legged_rl.compiler import PerEnv, live
from legged_rl.errors import UserError
from legged_rl.robot.model import Robot
from legged_rl.settings.schema import RandomisationConfig
from legged_rl.sim.protocol import Dynamics
from legged_rl.task.random import Random


@dataclass(frozen=True)
class DomainParams(PerEnv):
    """Each env's randomised parameters. A field is [env, width], in the units of the setting of the same name."""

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
    held_stiffness: Tensor | None = None  # only a robot with held joints has these two
    held_damping: Tensor | None = None

    @staticmethod
    def nominal(robot: Robot, num_envs: int) -> "DomainParams":
        joints = len(robot.joint_names)
        factors = {"friction": 1, "stiffness": 1, "damping": 1, "motor_strength": joints, "joint_friction": 1}
        factors |= {"held_stiffness": 1, "held_damping": 1} if robot.held else {}
        offsets = {"payload": 1, "com_shift": 3, "encoder_offset": joints, "imu_tilt": 2, "gyro_bias": 3, "latency": 1}
        values = {name: robot.kp.new_ones(num_envs, width) for name, width in factors.items()}
        return DomainParams(**values, **{name: robot.kp.new_zeros(num_envs, width) for name, width in offsets.items()})

    def strength(self, robot: Robot) -> Tensor:
        """[env, joint]: the share of the asked torque, and of its limit, that each motor gives."""
        return robot.motor_strength * self.motor_strength

    def delay(self, robot: Robot) -> Tensor:
        """[env, 1]: the seconds from a target to the motors."""
        return robot.latency + self.latency

    def dynamics(self, robot: Robot, pd_control: bool = True) -> Dynamics:
        """The engine's parameters. They always start from the nominal values, so that redraws cannot drift.

        Under an actuator model there is no `pd_control`, or Genesis would go on damping by kd.
        """
        strength = self.strength(robot) if pd_control else 0 * self.motor_strength
        whole, kp, kd = robot.whole, robot.kp * self.stiffness * strength, robot.kd * self.damping * strength
        if self.held_stiffness is not None and self.held_damping is not None:
            kp = robot.with_held(kp, whole.kp * whole.motor_strength * self.held_stiffness)
            kd = robot.with_held(kd, whole.kd * whole.motor_strength * self.held_damping)
        return Dynamics(
            friction=self.friction,
            payload=self.payload,
            com_shift=self.com_shift,
            kp=kp,
            kd=kd,
            joint_friction=whole.joint_friction * self.joint_friction,
        )


class Randomisation:
    """The ranges from which each robot's `DomainParams` is drawn."""

    def __init__(self, config: RandomisationConfig, robot: Robot) -> None:
        if config.payload[0] <= -robot.base_mass:
            raise UserError(f"task.randomisation.payload must leave some of the base's {robot.base_mass:g} kg")
        nominal = vars(DomainParams.nominal(robot, 1))
        self._widths = {name: value.shape[1] for name, value in nominal.items() if value is not None}
        names = [name for name, width in self._widths.items() for _ in range(width)]
        self._ranges = robot.kp.new_tensor([getattr(config, name) for name in names])
        # A policy that seldom meets the shortest latency comes to rely on some, and falls where there is none.
        self._squared = torch.tensor([name == "latency" for name in names], device=robot.kp.device)

    def draw(self, random: Random) -> DomainParams:
        shares, (low, high) = random.rand(len(self._ranges)), live(self._ranges).unbind(1)
        values = low + (high - low) * torch.where(self._squared, shares.square(), shares)
        return DomainParams(*values.split(list(self._widths.values()), 1))
