"""The native engine behind the `Simulator` protocol."""

from dataclasses import dataclass, fields
from typing import Any

import mujoco
import torch
from torch import Tensor

from legged_rl.compiler import PerEnv, Program, Table, target_for
from legged_rl.compiler.graph import FLOAT, Buffer
from legged_rl.compiler.shadow import each
from legged_rl.compiler.trace import active_tracer
from legged_rl.robot.model import Robot
from legged_rl.settings.schema import SimConfig
from legged_rl.sim.collisions import roles
from legged_rl.sim.native.dynamics import bodies_of_contacts, feet_in_the_world, ground_forces, physics_step
from legged_rl.sim.native.ground import Ground
from legged_rl.sim.native.tree import Tree, build_tree
from legged_rl.sim.protocol import MAX_SPEED, Dynamics, Physics
from legged_rl.terrain import Terrain


@dataclass(frozen=True)
class Motion(PerEnv):
    qpos: Tensor  # as `Simulator.reset` takes it, like qvel
    qvel: Tensor
    torque: Tensor  # [env, joint]. This and the impulses are those of the last physics step
    joint_impulse: Tensor  # [env, joint], of friction and the stops
    contact_impulse: Tensor  # [env, contact, 3], world frame


class NativeSimulator:
    """Our own engine. Inside a `Program` its methods become part of that kernel, and otherwise they run their own."""

    compiled, takes_dynamics = True, True

    def __init__(self, config: SimConfig, robot: Robot, terrain: Terrain, num_envs: int, device: torch.device) -> None:
        self.num_envs, self.device, self.dt, self._config = num_envs, device, config.dt, config
        model = mujoco.MjModel.from_xml_string(robot.mjcf)
        self._body_count, self._foot_bodies = len(robot.body_names), robot.bodies(robot.feet)
        self._tree = tree = self._build_tree(model, robot)
        reach = max((solid.radius for solid in tree.solids if solid.role.meets_ground), default=0)
        self._ground = Ground(terrain, reach, device)
        target, contacts = target_for(device), len(bodies_of_contacts(tree, self._ground))
        shapes = (model.nq,), (model.nv,), (len(tree.hinges),), (len(tree.hinges),), (contacts, 3)
        self._motion = Table(Motion(*(torch.zeros(num_envs, *shape, device=device) for shape in shapes)), target.block)
        self._dynamics = Table(Dynamics.nominal(robot.to(device), num_envs), target.block)
        self._physics_step = Program(self._trace_step, num_envs, target)
        self._sensors = Program(self._trace_sensors, num_envs, target)

    def set_dynamics(self, mask: Tensor, dynamics: Dynamics) -> None:
        for name, value in vars(dynamics).items():
            self._dynamics[name] = torch.where(mask[:, None], value, self._dynamics[name])

    def reset(self, mask: Tensor, qpos: Tensor, qvel: Tensor) -> None:
        quat = torch.nn.functional.normalize(qpos[:, 3:7], dim=1)
        new: dict[str, Any] = {"qpos": torch.cat([qpos[:, :3], quat, qpos[:, 7:]], 1), "qvel": qvel}
        for name, old in vars(self._motion.read()).items():
            self._motion[name] = torch.where(mask.view(-1, *[1] * (old.ndim - 1)), new.get(name, 0.0), old)

    def skip_envs(self, mask: Tensor) -> None:
        """Does nothing, since the kernel steps all envs as one."""

    def push(self, velocity: Tensor) -> None:
        qvel = self._motion["qvel"]
        self._motion["qvel"] = torch.cat([qvel[:, :3] + velocity, qvel[:, 3:]], 1)

    def step(self, targets: Tensor, min_torque: Tensor, max_torque: Tensor) -> Tensor:
        diverged = torch.zeros_like(targets[0, :, 0], dtype=torch.bool)
        for target in targets:
            diverged = diverged | self._physics_step(target, min_torque, max_torque)["diverged"]
        return diverged

    def read(self) -> Physics:
        qpos, qvel, torque = (self._motion[name] for name in ("qpos", "qvel", "torque"))
        motion = qpos[:, :3], qpos[:, 3:7], qvel[:, :3], qvel[:, 3:6], qpos[:, 7:], qvel[:, 6:]
        return Physics(*motion, torque, **self._sensors(), every_joint_pos=qpos[:, 7:])

    def state_dict(self) -> dict[str, Tensor]:
        return self._motion.state_dict()

    def load_state_dict(self, state: dict[str, Tensor]) -> None:
        self._motion.load_state_dict(state)

    def _build_tree(self, model: mujoco.MjModel, robot: Robot) -> Tree:
        feet = dict(zip(robot.feet, robot.foot_axes[:, 2].numpy(force=True), strict=True))
        return build_tree(model, feet, roles(model, robot, self._config), self.dt)

    def _tree_of_env(self) -> Tree:
        """While a step is traced."""
        return self._tree

    def _trace_step(self, *controls: Tensor) -> dict[str, Tensor]:
        tracer, buffers = active_tracer(), (_buffers(self._motion, Motion), _buffers(self._dynamics, Dynamics))
        tree = self._tree_of_env()
        physics_step(tracer.graph, tree, self._ground, self._config, *buffers, *map(tracer.scalars, controls))
        sound = (self._motion["qvel"].abs() < MAX_SPEED).all(1) & self._motion["qpos"][:, :3].sum(1).isfinite()
        return {"diverged": ~sound}

    def _trace_sensors(self) -> dict[str, Tensor]:
        tracer, motion = active_tracer(), _buffers(self._motion, Motion)
        forces = ground_forces(self._tree, self._ground, motion, self._body_count, self.dt)
        forces = each(lambda force: tracer.graph.cast(force, FLOAT), forces)  # a plain 0 where nothing can touch
        found = feet_in_the_world(self._tree, motion) | {"foot_force": forces[self._foot_bodies], "body_force": forces}
        return {name: tracer.tensor(value[None], torch.float32) for name, value in found.items()}


def _buffers(table: Table[Any], contents: type) -> dict[str, Buffer]:
    return {field.name: table.buffer(field.name) for field in fields(contents)}
