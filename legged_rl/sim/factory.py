"""Making a simulator from a config, for a robot whose policy drives all its joints or only some."""

from dataclasses import replace
from pkgutil import resolve_name

import torch
from torch import Tensor

from legged_rl.robot.model import Robot
from legged_rl.settings.schema import SimConfig
from legged_rl.sim.engines import ENGINES
from legged_rl.sim.protocol import Dynamics, Physics, Simulator
from legged_rl.terrain import Terrain


class HeldJoints:
    """Wraps an engine so that it takes and gives only the driven joints.

    The `engine` has them all, and its PD control holds the others.
    """

    def __init__(self, engine: Simulator, robot: Robot) -> None:
        self._engine, self._robot, whole = engine, robot, robot.whole
        self.num_envs, self.device, self.dt, self.compiled = engine.num_envs, engine.device, engine.dt, engine.compiled
        self._pose, self._limit = whole.default_joint_pos, whole.torque_limit * whole.motor_strength

    @property
    def takes_dynamics(self) -> bool:
        return self._engine.takes_dynamics

    def set_dynamics(self, mask: Tensor, dynamics: Dynamics) -> None:
        self._engine.set_dynamics(mask, dynamics)

    def reset(self, mask: Tensor, qpos: Tensor, qvel: Tensor) -> None:
        qpos = torch.cat([qpos[:, :7], self._robot.with_held(qpos[:, 7:], self._pose)], 1)
        qvel = torch.cat([qvel[:, :6], self._robot.with_held(qvel[:, 6:], 0 * self._pose)], 1)
        self._engine.reset(mask, qpos, qvel)

    def skip_envs(self, mask: Tensor) -> None:
        self._engine.skip_envs(mask)

    def push(self, velocity: Tensor) -> None:
        self._engine.push(velocity)

    def step(self, targets: Tensor, min_torque: Tensor, max_torque: Tensor) -> Tensor:
        held = self._pose, -self._limit, self._limit
        return self._engine.step(*map(self._robot.with_held, (targets, min_torque, max_torque), held))

    def read(self) -> Physics:
        now, driven = self._engine.read(), self._robot.driven_of
        return replace(
            now, joint_pos=driven(now.joint_pos), joint_vel=driven(now.joint_vel), joint_torque=driven(now.joint_torque)
        )

    def state_dict(self) -> dict[str, Tensor]:
        return self._engine.state_dict()

    def load_state_dict(self, state: dict[str, Tensor]) -> None:
        self._engine.load_state_dict(state)


def make_simulator(
    config: SimConfig, robot: Robot, terrain: Terrain, num_envs: int, device: torch.device | str
) -> Simulator:
    """Robots start in their default pose at the origin, with nominal dynamics."""
    engine = resolve_name(ENGINES[config.name].simulator)
    sim: Simulator = engine(config, robot.whole, terrain, num_envs, torch.device(device))
    robot = robot.to(device)
    sim = HeldJoints(sim, robot) if robot.held else sim
    everyone = torch.ones(num_envs, dtype=torch.bool, device=device)
    sim.set_dynamics(everyone, Dynamics.nominal(robot, num_envs))
    pose = torch.cat([torch.tensor([0, 0, robot.height, 1, 0, 0, 0], device=device), robot.default_joint_pos])
    sim.reset(everyone, pose.repeat(num_envs, 1), torch.zeros(num_envs, len(pose) - 1, device=device))
    return sim
