"""One protocol over three physics engines, which `legged_rl.engines` lists."""

from importlib import import_module

import torch

from legged_rl.config import SimConfig
from legged_rl.engines import ENGINES
from legged_rl.robot.model import Robot
from legged_rl.sim.held import HeldJoints
from legged_rl.sim.protocol import Dynamics, Physics, Simulator
from legged_rl.terrain import Terrain

__all__ = ["Dynamics", "Physics", "Simulator", "make_simulator"]


def make_simulator(
    config: SimConfig, robot: Robot, terrain: Terrain, num_envs: int, device: torch.device | str
) -> Simulator:
    """Robots start in their default pose at the origin, with nominal dynamics."""
    module, name = ENGINES[config.name].simulator.split(".")
    engine = getattr(import_module(f"{__name__}.{module}"), name)
    sim: Simulator = engine(config, robot.whole, terrain, num_envs, torch.device(device))
    robot = robot.to(device)
    sim = HeldJoints(sim, robot) if robot.held else sim
    everyone = torch.ones(num_envs, dtype=torch.bool, device=device)
    sim.set_dynamics(everyone, Dynamics.nominal(robot, num_envs))
    pose = torch.cat([torch.tensor([0, 0, robot.height, 1, 0, 0, 0], device=device), robot.default_joint_pos])
    sim.reset(everyone, pose.repeat(num_envs, 1), torch.zeros(num_envs, len(pose) - 1, device=device))
    return sim
