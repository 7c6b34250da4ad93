"""The whole env step on each engine, beside engines that only step the physics."""

import os
import time
from collections.abc import Callable, Sequence
from importlib.util import find_spec

import torch

from legged_rl.bench.bare import ACTION_STD, EVERY_SHAPE, ROBOTS, STEPS, BareBatch
from legged_rl.bench.timing import steps_per_second
from legged_rl.env import make_env
from legged_rl.rollout import Rollout
from legged_rl.settings import compose
from legged_rl.settings.schema import Config
from legged_rl.sim.engines import REFERENCE_ENGINE

FEET = ("sim.dt=0.01", "sim.collisions=feet", "sim.self_collisions=false")  # the least that trains a walker
ROUGH = ("task=rough", "terrain.start_level=9")
NATIVE_CASES = {"native": EVERY_SHAPE, "native_feet": FEET, "native_rough": ROUGH}
COMPILED_ROLLOUTS = 20  # in one timed call, which then takes about as long as a call of the bare reference


def go1_config(engine: str, physics: Sequence[str], device: str) -> Config:
    config = compose([f"sim={engine}", *physics, f"device={device}", f"num_envs={ROBOTS}"])
    assert isinstance(config, Config)
    return config


class SteppedEnv:
    """A task at full strength, under the bare reference's random actions. A call takes `steps` steps in all."""

    def __init__(self, config: Config) -> None:
        torch.manual_seed(0)
        self.env = env = make_env(config)
        self.rollout = Rollout(env.schema, STEPS, env.num_envs, env.device, "next_step")
        self._rollouts = COMPILED_ROLLOUTS if env.program else 1
        self.steps = self._rollouts * STEPS * env.num_envs
        self._actions = ACTION_STD * torch.randn(STEPS, env.num_envs, env.action_size, device=env.device)
        env.reset(self.rollout.start())

    def __call__(self) -> None:
        for _ in range(self._rollouts):
            self.rollout.carry_over()
            for action in self._actions:
                self.env.step(action, self.rollout.slot())
                self.rollout.advance()

    def on_one_thread(self) -> None:
        threads = torch.get_num_threads()
        torch.set_num_threads(1)
        self()
        torch.set_num_threads(threads)


def compare_engines(device: str, others: Sequence[str], seconds: float) -> dict[str, float]:
    """Steps a second. `others` are the engines to measure beside ours, which may include `mujoco_warp`."""
    contenders: dict[str, tuple[Callable[[], object], int]] = {"bare": (BareBatch(), BareBatch.steps)}
    for name, physics in NATIVE_CASES.items():
        stepped = SteppedEnv(go1_config("native", physics, device))
        contenders[name] = stepped, stepped.steps
        if device == "cpu":
            contenders[f"{name}_one_thread"] = stepped.on_one_thread, stepped.steps
    stepped = SteppedEnv(go1_config(REFERENCE_ENGINE, ROUGH, device))
    contenders[f"{REFERENCE_ENGINE}_rough"] = stepped, stepped.steps
    for name in others:
        if name == "mujoco_warp":
            from legged_rl.bench.warp import BareWarp

            contenders[name] = BareWarp(device), BareBatch.steps
        else:
            stepped = SteppedEnv(go1_config(name, EVERY_SHAPE, device))
            contenders[name] = stepped, stepped.steps
    return steps_per_second(contenders, seconds)


def has_warp() -> bool:
    return find_spec("mujoco_warp") is not None


def build_seconds(physics: Sequence[str], device: str, cache: str) -> float:
    """Returns the seconds that making an env takes, with this folder as the kernel cache.

    Give it a process of its own.
    """
    os.environ["XDG_CACHE_HOME"] = cache
    config, started = go1_config("native", physics, device), time.perf_counter()
    make_env(config)
    return time.perf_counter() - started
