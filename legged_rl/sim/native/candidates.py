"""The native engine for fitting, where each env has its own armature and damping, and the base may be held still."""

from dataclasses import replace

import mujoco
import torch
from torch import Tensor

from legged_rl.compiler import Table, target_for
from legged_rl.robot.model import Robot
from legged_rl.settings.schema import SimConfig
from legged_rl.sim.native.simulator import NativeSimulator
from legged_rl.sim.native.tree import Tree
from legged_rl.terrain import Terrain


class CandidateSimulator(NativeSimulator):
    """A simulator whose armature and damping differ between envs. Training compiles them in, which is quicker."""

    def __init__(self, config: SimConfig, robot: Robot, num_envs: int, fixed: bool) -> None:
        self._fixed, cpu = fixed, torch.device("cpu")
        super().__init__(config, robot, Terrain(), num_envs, cpu)
        self._joints = Table(torch.zeros(num_envs, len(robot.joint_names), 2), target_for(cpu).block)

    def set_joints(self, armature: Tensor, damping: Tensor) -> None:
        self._joints.write(torch.stack([armature, damping], 2))

    def set_gains(self, kp: Tensor, kd: Tensor) -> None:
        self._dynamics["kp"], self._dynamics["kd"] = kp, kd

    def joint_pos(self) -> Tensor:
        return self._motion["qpos"][:, 7:]

    def _build_tree(self, model: mujoco.MjModel, robot: Robot) -> Tree:
        tree = super()._build_tree(model, robot)
        return replace(tree, solids=(), fixed=True) if self._fixed else tree

    def _tree_of_env(self) -> Tree:
        values = self._joints.buffer("").read().reshape(-1, 2)
        hinges = zip(self._tree.hinges, values, strict=True)
        return replace(self._tree, hinges=tuple(replace(motion, armature=a, damping=d) for motion, (a, d) in hinges))
