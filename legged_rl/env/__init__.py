"""The locomotion env, which steps a task over an engine, and the names that users' terms need. Also, Gymnasium's."""

from typing import TYPE_CHECKING, Any, overload

from legged_rl.config import Config, GymConfig
from legged_rl.env.locomotion import LocomotionEnv
from legged_rl.errors import UserError, import_extra
from legged_rl.sim import make_simulator
from legged_rl.task.actuator_model import Drive
from legged_rl.task.description import Task
from legged_rl.task.observations import extra_sensor, privileged, sensed, signs, swap_feet, swap_joints, unchanged
from legged_rl.task.state import Sensors, State
from legged_rl.terrain import Terrain, make_course

if TYPE_CHECKING:
    from legged_rl.env.gym import GymEnv

__all__ = [
    "Drive",
    "LocomotionEnv",
    "Sensors",
    "State",
    "extra_sensor",
    "make_env",
    "privileged",
    "sensed",
    "signs",
    "swap_feet",
    "swap_joints",
    "unchanged",
]


@overload
def make_env(config: Config) -> LocomotionEnv: ...
@overload
def make_env(config: GymConfig) -> "GymEnv": ...
def make_env(config: Config | GymConfig) -> Any:
    if isinstance(config, GymConfig):
        import_extra("gymnasium", "task=gym")
        from legged_rl.env.gym import GymEnv, make_vector_env

        if config.algo.privileged_actor:
            raise UserError("algo=teacher needs privileged observations, and a Gymnasium env has none")
        return GymEnv(make_vector_env(config.task.id, config.task.arguments, config.num_envs), config.device)
    task = Task(config, config.device)
    course = make_course(task.terrain, task.robot.scale.length)
    ground = course.terrain if course else Terrain()
    sim = make_simulator(config.sim, task.robot.to("cpu"), ground, config.num_envs, config.device)
    return LocomotionEnv(task, sim, course)
