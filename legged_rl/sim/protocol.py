"""What an engine must offer. Tensors are float32 on `Simulator.device`; quaternions are w, x, y, z."""

from dataclasses import dataclass
from typing import Protocol

import torch
from torch import Tensor

from legged_rl.compiler import PerEnv
from legged_rl.robot.model import Robot

# MuJoCo and Genesis take the larger friction of a pair. With ground this slippery, the robot's own value decides.
GROUND_FRICTION = 0.01
# m/s or rad/s. A state that moves faster has diverged, even if it is still finite.
MAX_SPEED = 1000.0


@dataclass(frozen=True)
class Physics:
    """The physical state now. Torques and forces are those of the last physics step, and zero after a reset.

    With `sim.lagged_feet`, the feet's poses and velocities may be those at the start of that step.
    """

    base_pos: Tensor  # [env, 3]
    base_quat: Tensor  # [env, 4]
    base_world_vel: Tensor  # [env, 3], world frame
    base_ang_vel: Tensor  # [env, 3], body frame
    joint_pos: Tensor  # [env, joint]
    joint_vel: Tensor
    joint_torque: Tensor
    foot_pos: Tensor  # [env, foot, 3], world frame, like those below
    foot_vel: Tensor
    foot_force: Tensor  # of the ground on the foot. Genesis adds that of another leg
    body_force: Tensor  # [env, body, 3], likewise
    foot_axes: Tensor  # [env, foot, 3, 3], whose columns are the axes of the foot's body
    foot_ang_vel: Tensor  # [env, foot, 3]
    every_joint_pos: Tensor  # [env, every joint], with those that are held

    def pose(self) -> Tensor:
        """[env, 7 + every joint]: the qpos of the robot's model."""
        return torch.cat([self.base_pos, self.base_quat, self.every_joint_pos], 1)


@dataclass(frozen=True)
class Dynamics(PerEnv):
    """The physical parameters that may differ between envs."""

    friction: Tensor  # [env, 1], between the robot and the ground
    payload: Tensor  # [env, 1], kg added to the base
    com_shift: Tensor  # [env, 3], m added to the base's centre of mass
    kp: Tensor  # [env, every joint], with those that are held
    kd: Tensor
    joint_friction: Tensor  # N m

    @staticmethod
    def nominal(robot: Robot, num_envs: int) -> "Dynamics":
        robot = robot.whole
        return Dynamics(
            friction=robot.kp.new_ones(num_envs, 1),
            payload=robot.kp.new_zeros(num_envs, 1),
            com_shift=robot.kp.new_zeros(num_envs, 3),
            kp=(robot.kp * robot.motor_strength).repeat(num_envs, 1),
            kd=(robot.kd * robot.motor_strength).repeat(num_envs, 1),
            joint_friction=robot.joint_friction.repeat(num_envs, 1),
        )


class Simulator(Protocol):
    """A batched physics engine.

    A mask is a bool tensor [env]. Values always have a row for every env; rows outside the mask are ignored.
    """

    num_envs: int
    device: torch.device
    dt: float  # of one physics step
    compiled: bool  # whether its methods can be traced into a `Program`

    @property
    def takes_dynamics(self) -> bool:
        """Whether an env should call `set_dynamics` on this step. Where that is costly, it holds on only some."""

    def set_dynamics(self, mask: Tensor, dynamics: Dynamics) -> None:
        """Sets the masked envs' dynamics, which outlast resets. It may wait for the device."""

    def reset(self, mask: Tensor, qpos: Tensor, qvel: Tensor) -> None:
        """Sets the masked envs' state.

        `qpos` is the base's position and quaternion, and the joint angles. `qvel` is the base's world-frame linear and
        body-frame angular velocity, and the joint speeds.
        """

    def skip_envs(self, mask: Tensor) -> None:
        """Tells the engine that it need not step these envs until they are reset."""

    def push(self, velocity: Tensor) -> None:
        """Adds [env, 3] to the base's world velocity."""

    def step(self, targets: Tensor, min_torque: Tensor, max_torque: Tensor) -> Tensor:
        """Takes a physics step for each of `targets` [step, env, joint], with the PD torque bounded by [env, joint].

        Returns the mask of envs that diverged. What is read of those means nothing until they are reset.
        """

    def read(self) -> Physics:
        """Tensors that later calls leave as they are."""

    def state_dict(self) -> dict[str, Tensor]:
        """The motion. Dynamics belong to whoever set them."""

    def load_state_dict(self, state: dict[str, Tensor]) -> None: ...
