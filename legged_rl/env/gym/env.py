"""A Gymnasium vector env behind the learner's `Env` protocol."""

from collections.abc import Callable, Mapping
from typing import Any

import gymnasium
import numpy as np
import torch
from gymnasium.vector import AutoresetMode, VectorEnv
from torch import Tensor

from legged_rl.env.gym.spaces import GymSpaces
from legged_rl.errors import UserError, one_line
from legged_rl.rollout import Rollout, Slot
from legged_rl.rollout.fields import as_tensor, entries
from legged_rl.settings.schema import GymConfig


def make_gym_env(config: GymConfig) -> "GymEnv":
    if config.algo.privileged_actor:
        raise UserError("algo=teacher needs privileged observations, and a Gymnasium env has none")
    return GymEnv(make_vector_env(config.task.id, config.task.arguments, config.num_envs), config.device)


def make_vector_env(name: str, arguments: Mapping[str, Any], num_envs: int) -> VectorEnv:
    try:
        envs = gymnasium.make_vec(name, num_envs, **arguments)
    except (gymnasium.error.Error, ImportError, TypeError, ValueError) as error:
        raise UserError(f"Gymnasium cannot make '{name}': {one_line(error):.300}") from None
    mode = envs.metadata.get("autoreset_mode", AutoresetMode.NEXT_STEP)
    if mode not in (AutoresetMode.NEXT_STEP, AutoresetMode.NEXT_STEP.value):
        raise UserError(f"'{name}' has the autoreset mode {getattr(mode, 'name', mode)}, and legged-rl needs NEXT_STEP")
    return envs


class GymEnv:
    """Implements `legged_rl.learn.Env`, and steps on the host. `readings` are the last observation's entries."""

    num_bins, replayable, notes = 0, False, ()

    def __init__(self, envs: VectorEnv, device: str) -> None:
        self._envs, self.num_envs, self.device = envs, envs.num_envs, torch.device(device)
        self.spaces = spaces = GymSpaces(envs.single_observation_space, envs.single_action_space)
        self.action_size, self.discrete = spaces.action_size, spaces.discrete
        self.schema, self.images = {"observation": spaces.frame} | spaces.images, tuple(spaces.images)
        self.clipped = None if self.discrete else spaces.bounded.float().to(device)
        self.mirrors: dict[str, Tensor] = {}
        self.terms: dict[str, dict[str, int]] = {}
        self._ended = np.zeros(self.num_envs, dtype=bool)  # on the last step

    def reset(self, slot: Slot) -> None:
        self._ended[:] = False
        self._observe(self._envs.reset(seed=int(torch.randint(2**31, ())))[0], slot)

    def step(self, action: Tensor, slot: Slot) -> None:
        taken = self.spaces.action(action.cpu()).numpy().astype(self._envs.single_action_space.dtype)
        observation, reward, terminated, truncated, _ = self._envs.step(taken)
        _refuse_unless_finite("reward", as_tensor(reward))
        slot.write(reward=reward, terminated=terminated, truncated=truncated, valid=~self._ended)
        self._ended = np.logical_or(terminated, truncated)
        self._observe(observation, slot)

    def prepare(self, progress: float, total: Callable[[Tensor], Tensor]) -> None:
        """Does nothing, since a Gymnasium env has no schedules."""

    def report(self, rollout: Rollout) -> dict[str, Tensor]:
        return {}

    def state_dict(self) -> dict[str, Any]:
        """Gymnasium has no way to save an env but to pickle it, and a checkpoint must not run code."""
        return {}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        raise UserError(self.why_not_loadable(state))

    def why_not_loadable(self, state: dict[str, Any]) -> str:
        return "a Gymnasium env cannot be saved"

    def adopt_curriculum(self, state: dict[str, Any]) -> None:
        """Does nothing, since a Gymnasium env has no command curriculum."""

    def load_curricula(self, state: dict[str, Any]) -> None:
        """Does nothing, since a Gymnasium env has no curricula."""

    def _observe(self, observation: Any, slot: Slot) -> None:
        self.readings = {name: as_tensor(value) for name, value in entries("observation", observation)}
        for name, value in self.readings.items():
            _refuse_unless_finite(name, value)
        frame, images = self.spaces.observe(self.readings)
        slot.write(observation=frame, **dict(zip(self.images, images, strict=True)))


def _refuse_unless_finite(name: str, value: Tensor) -> None:
    if value.is_floating_point() and not value.isfinite().all():
        raise UserError(f"the env's {name} is not finite")
