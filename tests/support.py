"""Helpers that several test modules share."""

from contextlib import contextmanager
from functools import cache, wraps

import mujoco
import numpy as np
import pytest
import torch

from legged_rl.env import make_env
from legged_rl.learn import Learner
from legged_rl.learn.distributed import SINGLE_PROCESS
from legged_rl.robot.model import load_robot
from legged_rl.rollout import Rollout
from legged_rl.run.folder import RunFolder
from legged_rl.run.runner import make_teacher
from legged_rl.settings import compose, compose_student
from legged_rl.sim.mujoco import build_model
from legged_rl.task.observations import DECLARATIONS
from legged_rl.task.random import Random, draw_seeds

# Episodes and commands are short, so that a few iterations see resets, redraws and the curriculum.
TINY = [
    *("device=cpu", "num_envs=8", "evaluate=false", "algo.rollout_steps=8", "algo.minibatches=2", "algo.epochs=2"),
    *("model.actor=[16]", "model.critic=[16]", "model.estimator=[16]"),
    *("sim.dt=0.01", "task.episode_length=0.3", "task.commands.duration=[0.06,0.1]"),
]
NOMINAL = {
    **dict.fromkeys(("friction", "stiffness", "damping", "motor_strength", "joint_friction"), 1),
    **dict.fromkeys(("payload", "com_shift", "encoder_offset", "imu_tilt", "gyro_bias", "latency"), 0),
}
# Nothing random but the heading and the commands.
QUIET = [
    *(f"task.randomisation.{name}=[{value},{value}]" for name, value in NOMINAL.items()),
    *("task.sensor_noise=0", "task.pushes.speed=0", "task.spawn.joint_pos=0", "task.spawn.velocity=0"),
    *("task.episode_length=1e5", "task.commands.duration=[1e5,1e5]"),
]
ENGINES = ["native", "mujoco", pytest.param("genesis", marks=pytest.mark.genesis)]


@contextmanager
def on_threads(count):
    usual = torch.get_num_threads()
    torch.set_num_threads(count)
    try:
        yield
    finally:
        torch.set_num_threads(usual)


def make_learner(*overrides, distributed=SINGLE_PROCESS):
    return learner_for(compose([*TINY, "sim=mujoco", *overrides]), distributed)


def make_student(teachers, *overrides, make_env=make_env):
    """Of an untrained teacher with the overrides `teachers`."""
    config = compose_student(compose([*TINY, "sim=mujoco", "algo=teacher", *teachers]), overrides)
    return learner_for(config, env=make_env(config))


def entries_of(module):
    """A function that gives the overrides which name one of the module's functions as a task's term."""

    def entry(key, function, **settings):
        return [f"task.{key}.{name}={value}" for name, value in {"fn": f"{module}.{function}", **settings}.items()]

    return entry


def rows_of(path):
    return list(RunFolder(path).metrics)


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def toy(name):
    return ["task=gym", "device=cpu", f"task.id=tests.toys:{name}-v0"]


def make_gym_learner(name, *overrides):
    return learner_for(compose([*toy(name), *overrides]))


def learner_for(config, distributed=SINGLE_PROCESS, env=None):
    return Learner(
        env or make_env(config), config.model, config.algo, config.iterations, distributed, make_teacher(config)
    )


class Driver:
    """Steps an env by hand, into a rollout of its own. It is in MuJoCo, which starts at once, unless sim= is given."""

    def __init__(self, *overrides, steps=200):
        torch.manual_seed(0)
        self.env = make_env(compose(["num_envs=8", "sim=mujoco", "sim.dt=0.01", *overrides]))
        self.rollout = Rollout(self.env.schema, steps, self.env.num_envs)
        self.env.reset(self.rollout.start())

    def step(self, action=0.0, times=1):
        for _ in range(times):
            self.env.step(torch.zeros(self.env.num_envs, self.env.action_size) + action, self.rollout.slot())
            self.rollout.advance()

    def last(self, name):
        return self.rollout[name][-1]

    def seen(self, term):
        """What the actor reads of one term now, without its scale."""
        group = self.env.task.actor_group
        return (self.rollout.latest("observation") / group.scale)[:, group.slices[term]]

    def place(self, env, quat=(1, 0, 0, 0), height=2.0, qvel=()):
        mask = torch.arange(self.env.num_envs) == env
        place(self.env.sim, self.env.robot, mask, (0, 0, height), quat, qvel)


class Rays:
    """MuJoCo's own ray casting, at the ground that it collides with."""

    def __init__(self, terrain):
        self._model = build_model(*_plain(), terrain)
        self._data = mujoco.MjData(self._model)
        self._data.qpos[0] = 1e4  # the robot, out of the way
        mujoco.mj_kinematics(self._model, self._data)

    def cast(self, origin, ray):
        """In lengths of the ray, and -1 for a miss."""
        length = np.linalg.norm(ray)
        return mujoco.mj_ray(self._model, self._data, origin, ray / length, None, True, -1, None) / length

    def heights(self, points):
        return [50 - self.cast(np.array([x, y, 50]), np.array([0, 0, -1.0])) for x, y in points]


@cache
def _plain():
    config = compose(["sim=mujoco"])
    return config.sim, load_robot(config.robot)


def place(sim, robot, mask=None, pos=(0, 0, 2), quat=(1, 0, 0, 0), qvel=()):
    """Puts robots in their default pose. `pos` is one position, or one for each env."""
    count = sim.num_envs
    parts = [
        torch.as_tensor(part, dtype=torch.float32).expand(count, -1) for part in (pos, quat, robot.default_joint_pos)
    ]
    velocity = torch.zeros(count, 6 + len(robot.joint_names))
    velocity[:, : len(qvel)] = torch.tensor(qvel)
    sim.reset(torch.ones(count, dtype=torch.bool) if mask is None else mask, torch.cat(parts, 1), velocity)


def random_numbers(count):
    return Random(draw_seeds(count, "cpu"))


def close(actual, expected, tolerance=1e-5):
    expected = torch.as_tensor(expected, dtype=actual.dtype).expand_as(actual)
    torch.testing.assert_close(actual, expected, atol=tolerance, rtol=0)


def spoil(monkeypatch, registry, term, addition):
    """Adds `addition()`, a number for each env or for all, to a built-in term of the envs that are made from now on."""
    function = registry.functions[term]

    @wraps(function)
    def spoilt(state, **parameters):
        value = function(state, **parameters)
        return value + addition().view(-1, *[1] * (value.ndim - 1))[: len(value)]

    monkeypatch.setitem(registry.functions, term, spoilt)
    if function in DECLARATIONS:
        monkeypatch.setitem(DECLARATIONS, spoilt, DECLARATIONS[function])


def minibatches(learner, count=None):
    """One epoch of its full rollout."""
    ppo = learner.ppo
    pieces = ppo.pieces(ppo.targets())
    return [ppo.batch(pieces, chosen) for chosen in pieces.shuffled(count or ppo.config.minibatches)]


def losses(learner, batch, entropy_weight=0.0):
    """Their weighted sum, and each by its name."""
    own = learner.ppo.losses
    means = own(batch)
    total = means @ torch.tensor(own.weights(entropy_weight, imitate=False))
    return total, dict(zip(own.names, means.detach(), strict=True))
