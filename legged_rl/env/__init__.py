"""The locomotion env: state, terms, commands, actuators and randomisation."""

from legged_rl.config import Config
from legged_rl.env.locomotion import LocomotionEnv
from legged_rl.robot import load_robot
from legged_rl.sim import make_simulator
from legged_rl.terrain import Terrain

__all__ = ["LocomotionEnv", "make_env"]


def make_env(config: Config) -> LocomotionEnv:
    robot = load_robot(config.robot)
    sim = make_simulator(config.sim, robot, Terrain(), config.num_envs, config.device)
    return LocomotionEnv(config.task, robot, sim)
