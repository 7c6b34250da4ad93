"""The locomotion env, which steps a task over an engine, its adapters, and the names that users' terms need."""

from typing import TYPE_CHECKING, Any, overload

from legged_rl.env.adapters.stepper import Stepper
from legged_rl.env.locomotion import LocomotionEnv
from legged_rl.errors import UserError, import_extra
from legged_rl.settings.schema import AnyConfig, Config, GymConfig
from legged_rl.sim.factory import make_simulator
from legged_rl.task.actuator_model import Drive
from legged_rl.task.description import Task
from legged_rl.task.observations import extra_sensor, privileged, sensed, signs, swap_feet, swap_joints, unchanged
from legged_rl.task.random import Random
from legged_rl.task.resets import Start
from legged_rl.task.state import Sensors, State
from legged_rl.task.terms import remembers
from legged_rl.task.user_commands import command
from legged_rl.terrain import Terrain, make_course

if TYPE_CHECKING:
    from legged_rl.env.adapters.gymnasium import GymnasiumAdapter
    from legged_rl.env.adapters.rsl_rl import RslRlAdapter
    from legged_rl.env.gym.env import GymEnv

__all__ = [
    "Drive",
    "LocomotionEnv",
    "Random",
    "Sensors",
    "Start",
    "State",
    "as_gymnasium",
    "as_rsl_rl",
    "command",
    "extra_sensor",
    "make_env",
    "privileged",
    "remembers",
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
def make_env(config: AnyConfig) -> Any:
    if isinstance(config, GymConfig):
        from legged_rl.env.gym.env import make_gym_env

        return make_gym_env(config)
    task = Task(config, config.device)
    course = make_course(task.terrain, task.robot.scale.obstacle)
    ground = course.terrain if course else Terrain()
    sim = make_simulator(config.sim, task.robot.to("cpu"), ground, config.num_envs, config.device)
    return LocomotionEnv(task, sim, course)


def as_gymnasium(env: LocomotionEnv, history: int = 1, run_steps: int | None = None) -> "GymnasiumAdapter":
    """The actor's observation holds `history` frames. The task's ramp is spread as for a run of `run_steps` steps of
    each env, which by default is the run of the env's config. With 0, everything is at full strength from the start.
    """
    import_extra("gymnasium", "as_gymnasium")
    from legged_rl.env.adapters.gymnasium import GymnasiumAdapter

    return GymnasiumAdapter(Stepper(env, history, run_steps))


def as_rsl_rl(
    env: LocomotionEnv, history: int = 1, run_steps: int | None = None, reward_scale: float | None = None
) -> "RslRlAdapter":
    """Wraps the env as an rsl_rl `VecEnv`.

    `history` and `run_steps` are as for `as_gymnasium`. Rewards are multiplied by `reward_scale`, which by default is
    the control step, as in legged_gym.
    """
    try:
        from legged_rl.env.adapters.rsl_rl import RslRlAdapter
    except ImportError as error:
        raise UserError(f"as_rsl_rl needs rsl_rl ({error}): use `make install`, or pip install rsl-rl-lib") from None
    return RslRlAdapter(Stepper(env, history, run_steps), reward_scale)
