"""What terms are functions of."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property

import torch
from torch import Tensor
from torch.nn.functional import normalize

from legged_rl.compiler import PerEnv
from legged_rl.robot.model import Robot
from legged_rl.sim.protocol import Physics
from legged_rl.task.gaits import Gait, has_gait
from legged_rl.task.randomisation import Variation
from legged_rl.task.rotations import into_frame, to_matrix
from legged_rl.terrain import HeightMap

SENSOR_READINGS = ("joint_pos", "joint_vel", "base_ang_vel", "projected_gravity", "command")
STAND_BELOW = 0.05  # a velocity command with no entry this large means standing still


@dataclass
class Sensors(PerEnv):
    """What the controller of a real robot knows: its readings, its command, and its own memory."""

    robot: Robot
    joint_pos: Tensor  # [env, joint]
    joint_vel: Tensor
    base_ang_vel: Tensor  # [env, 3], body frame
    projected_gravity: Tensor  # [env, 3], unit vector in the body frame
    command: Tensor  # [env, command]: vx, vy, yaw rate, and then those of the gait, if the task has any
    action: Tensor  # [env, joint], the last one taken
    previous_action: Tensor  # the one before that
    phase: Tensor  # [env, 1], of the gait clock, in cycles

    @cached_property
    def moving(self) -> Tensor:
        """[env, 1]: 1 when asked to move, 0 when asked to stand."""
        return (self.command[:, :3].abs().amax(-1, keepdim=True) >= STAND_BELOW).float()

    @cached_property
    def gait(self) -> Gait:
        return Gait.of(self.command)

    @cached_property
    def foot_cycle(self) -> Tensor:
        """[env, foot], cycles: each foot's own clock. Without a commanded gait, that of a trot."""
        return self.gait.foot_cycle(self.phase) if has_gait(self.command) else self.phase + self.robot.gait_phases[0]

    @cached_property
    def foot_angle(self) -> Tensor:
        """[env, foot], rad. The foot should swing while its sine is positive."""
        return 2 * torch.pi * self.foot_cycle


@dataclass
class State(Sensors):
    """The truth, which only a simulator knows."""

    base_pos: Tensor  # [env, 3], world frame
    base_frame: Tensor  # [env, 3, 3], whose columns are the base's axes in the world
    base_lin_vel: Tensor  # [env, 3], body frame
    base_height: Tensor  # [env], above the mean of the ground under the feet
    joint_torque: Tensor  # [env, joint]
    foot_pos: Tensor  # [env, foot, 3], world frame
    foot_height: Tensor  # [env, foot], of the sole above the ground under it
    foot_vel: Tensor  # [env, foot, 3], world frame
    foot_contact: Tensor  # [env, foot], 1 or 0
    variation: Variation
    ground: HeightMap

    @staticmethod
    def read(
        robot: Robot,
        physics: Physics,
        ground: HeightMap,
        variation: Variation,
        command: Tensor,
        action: Tensor,
        previous_action: Tensor,
        phase: Tensor,
    ) -> "State":
        frame = to_matrix(physics.base_quat)
        under_feet = ground(physics.foot_pos[..., 0], physics.foot_pos[..., 1])
        return State(
            robot=robot,
            joint_pos=physics.joint_pos,
            joint_vel=physics.joint_vel,
            base_ang_vel=physics.base_ang_vel,
            projected_gravity=-frame[:, 2],
            command=command,
            action=action,
            phase=phase,
            previous_action=previous_action,
            base_pos=physics.base_pos,
            base_frame=frame,
            base_lin_vel=into_frame(frame, physics.base_world_vel),
            base_height=physics.base_pos[:, 2] - under_feet.mean(1),
            joint_torque=physics.joint_torque,
            foot_pos=physics.foot_pos,
            foot_height=physics.foot_pos[..., 2] - robot.foot_radius - under_feet,
            foot_vel=physics.foot_vel,
            foot_contact=(physics.foot_force.square().sum(-1) > robot.contact_force**2).float(),
            variation=variation,
            ground=ground,
        )

    @cached_property
    def heading(self) -> Tensor:
        """[env, 2]: the level unit vector that the base points along."""
        return normalize(self.base_frame[:, :2, 0], dim=1)

    def ground_near(self, points: Tensor, ahead: Tensor, left: Tensor) -> Tensor:
        """[env, point, offset]: the ground's height above `points` [env, point, 3], at offsets along the heading."""
        (cos, sin), (x, y, z) = self.heading[:, None, None].unbind(-1), points[:, :, None].unbind(-1)
        return self.ground(x + (cos * ahead - sin * left), y + (sin * ahead + cos * left)) - z

    @cached_property
    def foot_lift(self) -> Tensor:
        """[env, foot]: how far up each foot should be, from 0 in stance to 1 in mid-swing."""
        return self.foot_angle.sin().clamp(min=0) * self.moving

    @cached_property
    def planar_error(self) -> Tensor:
        """[env], m/s from the commanded velocity."""
        return (self.command[:, :2] - self.base_lin_vel[:, :2]).square().sum(-1).sqrt()

    @cached_property
    def speed_along_command(self) -> Tensor:
        """[env], m/s."""
        command = self.command[:, :2]
        return (self.base_lin_vel[:, :2] * command).sum(1) / command.norm(dim=1).clamp(min=1e-6)

    @cached_property
    def yaw_error(self) -> Tensor:
        """[env], rad/s from the commanded yaw rate."""
        return (self.command[:, 2] - self.base_ang_vel[:, 2]).abs()

    @cached_property
    def power(self) -> Tensor:
        """[env], W: summed absolute joint power."""
        return (self.joint_torque * self.joint_vel).abs().sum(-1)

    def readings(self, given: Mapping[str, Callable[["State"], Tensor]]) -> dict[str, Tensor]:
        """What an export takes: the sensors' readings, and the value of each term that it is given."""
        sensed = {name: getattr(self, name) for name in SENSOR_READINGS}
        return sensed | {name: term(self) for name, term in given.items()}

    def measured(self, imu_frame: Tensor) -> "State":
        """With the readings of this env's own encoders and IMU, which have their offsets but no noise yet."""
        return replace(
            self,
            joint_pos=self.joint_pos + self.variation.encoder_offset,
            base_ang_vel=into_frame(imu_frame, self.base_ang_vel) + self.variation.gyro_bias,
            projected_gravity=into_frame(imu_frame, self.projected_gravity),
        )
