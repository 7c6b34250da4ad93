"""The `Sensors` and the `State` that reward, observation and termination terms take."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import torch
from torch import Tensor
from torch.nn.functional import normalize

from legged_rl.compiler import PerEnv
from legged_rl.errors import UserError
from legged_rl.robot.model import Robot
from legged_rl.robot.rotations import into_frame, to_matrix
from legged_rl.sim.protocol import Physics
from legged_rl.task.feet import Soles
from legged_rl.task.gaits import Gait, has_gait
from legged_rl.task.randomisation import DomainParams
from legged_rl.terrain import HeightMap

SENSOR_READINGS = ("joint_pos", "joint_vel", "base_ang_vel", "projected_gravity", "command")
STAND_BELOW = 0.05  # a velocity command with no entry this large means standing still
STAGGER = 0.1  # m/s, for a Go1's size, which a biped cannot stop with its ankles


@dataclass(frozen=True)
class TaskInfo:
    """What a state needs to know of its task."""

    dt: float  # of a control step
    has_clock: bool = True
    only_feet_collide: bool = False
    user_commands: Mapping[str, slice] = field(default_factory=dict)  # their columns, which are a command's last


@dataclass(frozen=True)
class EpisodeState(PerEnv):
    """What a state holds of its episode so far."""

    action: Tensor  # [env, joint], the last one, after its limit
    previous_action: Tensor
    phase: Tensor  # [env, 1], of the gait clock, in cycles
    steps: Tensor  # [env]
    previous_joint_vel: Tensor  # [env, joint], a control step ago
    terminated: Tensor  # [env]

    @staticmethod
    def at_start(joint_vel: Tensor) -> "EpisodeState":
        zeros = torch.zeros_like(joint_vel)
        return EpisodeState(zeros, zeros, zeros[:, :1], zeros[:, 0].int(), joint_vel, zeros[:, 0].bool())


@dataclass
class Sensors(PerEnv):
    """What the controller of a real robot knows: its readings, its command, and its own memory."""

    robot: Robot
    setup: TaskInfo
    joint_pos: Tensor  # [env, joint]
    joint_vel: Tensor
    base_ang_vel: Tensor  # [env, 3], body frame
    projected_gravity: Tensor  # [env, 3], unit vector in the body frame
    command: Tensor  # [env, command]: vx, vy, yaw rate, and then those of a gait and the task's own, if it has any
    action: Tensor  # [env, joint], the last one taken
    previous_action: Tensor  # the one before that
    phase: Tensor  # [env, 1], of the gait clock, in cycles. It stays 0 in a task without a clock

    @property
    def dt(self) -> float:
        """Seconds from one call of a term to the next."""
        return self.setup.dt

    @property
    def commands(self) -> dict[str, Tensor]:
        """[env, size]: each of the task's own, by its name."""
        return {name: self.command[:, columns] for name, columns in self.setup.user_commands.items()}

    @property
    def _velocity_and_gait(self) -> Tensor:
        return self.command[:, : min((columns.start for columns in self.setup.user_commands.values()), default=None)]

    @cached_property
    def moving(self) -> Tensor:
        """[env, 1]: 1 when asked to move, 0 when asked to stand. A biped on point feet must step even then."""
        if self.robot.biped and self.robot.sole_corners is None:
            return torch.ones_like(self.phase)
        return (self.command[:, :3].abs().amax(-1, keepdim=True) >= STAND_BELOW).float()

    @cached_property
    def gait(self) -> Gait:
        return Gait.of(self._velocity_and_gait)

    @cached_property
    def foot_cycle(self) -> Tensor:
        """Each foot's own gait clock [env, foot], in cycles. Without a commanded gait, that of a trot."""
        if has_gait(self._velocity_and_gait):
            return self.gait.foot_cycle(self.phase)
        if not self.setup.has_clock:
            raise UserError("it reads the gait clock, so the task needs task.gait_frequency or task.commands.gaits")
        return self.phase + self.robot.gait_phases[0]

    @cached_property
    def foot_angle(self) -> Tensor:
        """Each foot's gait clock as an angle [env, foot], in rad. The foot should swing while its sine is positive."""
        return 2 * torch.pi * self.foot_cycle


@dataclass
class State(Sensors):
    """The true state of each robot, which only a simulator knows."""

    base_pos: Tensor  # [env, 3], world frame
    base_frame: Tensor  # [env, 3, 3], whose columns are the base's axes in the world
    base_lin_vel: Tensor  # [env, 3], body frame
    base_height: Tensor  # [env], above the mean of the ground under the feet
    joint_torque: Tensor  # [env, joint]
    joint_acc: Tensor  # [env, joint], rad/s^2, the mean over the last control step
    foot_pos: Tensor  # [env, foot, 3], world frame
    _foot_axes: Tensor  # [env, foot, 3, 3], of its body
    foot_ang_vel: Tensor  # [env, foot, 3], world frame
    foot_vel: Tensor  # [env, foot, 3], world frame
    foot_contact: Tensor  # [env, foot], 1 or 0
    foot_force: Tensor  # [env, foot, 3], N, world frame: of the ground on each foot in the last physics step
    _body_force: Tensor  # [env, body, 3], likewise
    time: Tensor  # [env], s since the episode began
    terminated: Tensor  # [env], bool: a termination term has ended the episode on this step
    variation: DomainParams
    ground: HeightMap

    @staticmethod
    def read(
        robot: Robot,
        setup: TaskInfo,
        physics: Physics,
        ground: HeightMap,
        variation: DomainParams,
        command: Tensor,
        past: EpisodeState,
    ) -> "State":
        frame = to_matrix(physics.base_quat)
        under_feet = ground(physics.foot_pos[..., 0], physics.foot_pos[..., 1])
        return State(
            robot=robot,
            setup=setup,
            joint_pos=physics.joint_pos,
            joint_vel=physics.joint_vel,
            base_ang_vel=physics.base_ang_vel,
            projected_gravity=-frame[:, 2],
            command=command,
            action=past.action,
            phase=past.phase,
            previous_action=past.previous_action,
            base_pos=physics.base_pos,
            base_frame=frame,
            base_lin_vel=into_frame(frame, physics.base_world_vel),
            base_height=physics.base_pos[:, 2] - under_feet.mean(1),
            joint_torque=physics.joint_torque,
            joint_acc=(physics.joint_vel - past.previous_joint_vel) / setup.dt,
            foot_pos=physics.foot_pos,
            _foot_axes=physics.foot_axes,
            foot_ang_vel=physics.foot_ang_vel,
            foot_vel=physics.foot_vel,
            foot_contact=(physics.foot_force.square().sum(-1) > robot.contact_force**2).float(),
            foot_force=physics.foot_force,
            _body_force=physics.body_force,
            time=past.steps * setup.dt,
            terminated=past.terminated,
            variation=variation,
            ground=ground,
        )

    def contact_force(self, bodies: str | Sequence[str] = "*") -> Tensor:
        """The ground's force [env, body, 3] in N on each body that matches a name or a pattern, or any of several."""
        places = self.robot.bodies(bodies)
        for name in (self.robot.body_names[place] for place in places if self.setup.only_feet_collide):
            if name not in self.robot.feet:
                raise UserError(f"it reads the force on {name}, which needs sim.collisions=all")
        return torch.stack([self._body_force[:, place] for place in places], 1)

    @cached_property
    def foot_frame(self) -> Tensor:
        """The feet's rotation matrices [env, foot, 3, 3]. In the default pose they are the base's."""
        return (self._foot_axes[..., None, :] * self.robot.foot_axes[:, None]).sum(-1)

    @cached_property
    def _soles(self) -> Soles:
        return Soles.of(self.robot, self.foot_pos, self.foot_vel, self._foot_axes, self.foot_ang_vel)

    @cached_property
    def sole_heights(self) -> Tensor:
        """[env, foot, point]: of a sole's four corners, or of a ball's lowest point, above the ground under each."""
        x, y, z = self._soles.pos.unbind(-1)
        return z - self.ground(x, y)

    @cached_property
    def foot_height(self) -> Tensor:
        """The height [env, foot] of each foot's lowest point above the ground."""
        return self.sole_heights.amin(-1)

    @cached_property
    def squared_slip(self) -> Tensor:
        """The squared horizontal speed [env, foot] of each foot where it touches the ground. It is 0 in the air."""
        return self._soles.squared_slip(self.sole_heights, self.robot) * self.foot_contact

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
        return self.foot_angle.sin().clamp(min=0) * self.stepping

    @cached_property
    def stepping(self) -> Tensor:
        """[env, 1]: as `moving`, but a biped that is asked to stand should also step while it staggers."""
        if not self.robot.biped:
            return self.moving
        return self.moving.masked_fill(self.planar_error[:, None] > STAGGER * self.robot.scale.speed, 1)

    @cached_property
    def planar_error(self) -> Tensor:
        """The distance [env] in m/s between the planar velocity and the commanded one."""
        return (self.command[:, :2] - self.base_lin_vel[:, :2]).square().sum(-1).sqrt()

    @cached_property
    def speed_along_command(self) -> Tensor:
        """The speed [env] in m/s along the commanded direction."""
        command = self.command[:, :2]
        return (self.base_lin_vel[:, :2] * command).sum(1) / command.norm(dim=1).clamp(min=1e-6)

    @cached_property
    def yaw_error(self) -> Tensor:
        """The distance [env] in rad/s between the yaw rate and the commanded one."""
        return (self.command[:, 2] - self.base_ang_vel[:, 2]).abs()

    @cached_property
    def power(self) -> Tensor:
        """The summed absolute joint power [env], in W."""
        return (self.joint_torque * self.joint_vel).abs().sum(-1)

    def readings(self) -> dict[str, Tensor]:
        """What every export takes."""
        return {name: getattr(self, name) for name in SENSOR_READINGS}

    def measured(self, imu_frame: Tensor) -> "State":
        """The state as this env's encoders and IMU read it, with their offsets but no noise yet."""
        return replace(
            self,
            joint_pos=self.joint_pos + self.variation.encoder_offset,
            base_ang_vel=into_frame(imu_frame, self.base_ang_vel) + self.variation.gyro_bias,
            projected_gravity=into_frame(imu_frame, self.projected_gravity),
        )
