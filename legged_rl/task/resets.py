"""How an episode starts: near standing, and then as the task's resets change that."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import normalize, pad

from legged_rl.compiler import PerEnv
from legged_rl.errors import UserError, unknown
from legged_rl.robot.model import Robot
from legged_rl.robot.outline import Outline
from legged_rl.robot.rotations import from_rotation_vector, to_matrix
from legged_rl.settings.schema import SpawnConfig, Terms
from legged_rl.task.random import Random
from legged_rl.task.terms import Registry
from legged_rl.task.user_code import checked
from legged_rl.terrain import HeightMap

SPAWN_HEIGHT = 1.1  # times the standing height, which leaves room for the legs' random offsets
FOOTPRINT = 0.9  # standing heights from the base. A robot starts above all the ground that near, or between its feet


@dataclass(frozen=True)
class Start(PerEnv):
    """What a reset is given. It returns the fields that it changes, by name."""

    robot: Robot
    position: Tensor  # [env, 2]: the base's x and y in the world
    clearance: Tensor  # [env], m between the ground and the robot's lowest point
    base_quat: Tensor  # [env, 4]: w, x, y, z, of any length
    joint_pos: Tensor  # [env, joint]. The env holds it within the joints' ranges
    base_world_vel: Tensor  # [env, 3]
    base_ang_vel: Tensor  # [env, 3], body frame
    joint_vel: Tensor


def _checked_changes(label: str, changes: Any, start: Start, random: Random) -> dict[str, Tensor]:
    fields = {name: ("env", *value.shape[1:]) for name, value in vars(start).items() if torch.is_tensor(value)}
    if not isinstance(changes, Mapping) or not changes:
        raise UserError(f"{label} must return a dict with some of {', '.join(fields)}, not {type(changes).__name__}")
    for name in changes.keys() - fields:
        raise unknown(f"field from {label}:", name, fields)
    return {name: checked(f"{label}, as {name},", value, start, fields[name]) for name, value in changes.items()}


RESETS = Registry("reset", check=_checked_changes, draws=True)


class Resets:
    """Draws the states in which episodes start. Each reset function is tried at once, on `trial_envs` envs."""

    def __init__(self, spawn: SpawnConfig, resets: Terms, robot: Robot, trial_envs: int) -> None:
        self._spawn, self._robot = spawn, robot
        example = self._standing(Random(robot.kp.new_zeros(trial_envs, 2).int()), None)
        self._functions = [RESETS.drawing(name, settings, example) for name, settings in resets.items()]
        self._outline = Outline(robot) if resets else None

    def draw(
        self, random: Random, ground: HeightMap | None = None, place: Callable[[], Tensor] | None = None
    ) -> tuple[Tensor, Tensor]:
        """Returns a qpos and a qvel for `Simulator.reset`.

        On a `ground` that is not flat, `place` draws a position [env, 2].
        """
        robot, start = self._robot, self._standing(random, place)
        height = torch.full_like(start.clearance, SPAWN_HEIGHT * robot.height)
        footprint = max(FOOTPRINT * robot.height, math.hypot(*robot.stance_size) / 2)
        for function in self._functions:
            start = replace(start, **function(start, random))
        if self._outline:
            joints = start.joint_pos.clamp(*robot.joint_range)
            start = replace(start, joint_pos=joints, base_quat=normalize(start.base_quat, dim=1))
            height = start.clearance.clamp(min=0) + self._outline.depth(to_matrix(start.base_quat)[:, 2], joints)
            footprint = robot.reach
        if ground:
            height = height + ground.highest(start.position, footprint)
        qpos = torch.cat([start.position, height[:, None], start.base_quat, start.joint_pos], 1)
        return qpos, torch.cat([start.base_world_vel, start.base_ang_vel, start.joint_vel], 1)

    def _standing(self, random: Random, place: Callable[[], Tensor] | None) -> Start:
        robot, spawn = self._robot, self._spawn
        joints = robot.default_joint_pos + random.uniform(-spawn.joint_pos, spawn.joint_pos, len(robot.joint_names))
        zeros = torch.zeros_like(joints)
        position = place() if place else pad(zeros[:, :1], (0, 1))
        heading = from_rotation_vector(pad(random.uniform(-math.pi, math.pi, 1), (2, 0)))
        linear, angular = random.uniform(-spawn.velocity, spawn.velocity, 6).split(3, 1)
        clearance = zeros[:, 0] + (SPAWN_HEIGHT - 1) * robot.height
        return Start(robot, position, clearance, heading, joints.clamp(*robot.joint_range), linear, angular, zeros)
