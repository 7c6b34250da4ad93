"""Our env as a Gymnasium vector env. Needs the `gymnasium` extra."""

from typing import Any

import numpy as np
import torch
from gymnasium.spaces import Box
from gymnasium.vector import AutoresetMode, VectorEnv
from gymnasium.vector.utils import batch_space
from torch import Tensor

from legged_rl.env.adapters.stepper import Stepper
from legged_rl.errors import UserError


class GymnasiumAdapter(VectorEnv[Tensor, Any, Any]):
    """The observation is the actor's, and `info` holds the other groups."""

    def __init__(self, stepper: Stepper) -> None:
        self._stepper, self.env = stepper, stepper.env
        self.num_envs, self.device, task = self.env.num_envs, self.env.device, self.env.task
        self.metadata = {"autoreset_mode": AutoresetMode.NEXT_STEP, "render_modes": []}
        self._at_start, self._seeds = self.env.state_dict(), np.random.default_rng(int(torch.randint(2**31, ())))
        stepper.reset()
        self.single_observation_space = Box(-np.inf, np.inf, stepper.observations["actor"].shape[1:])
        self.single_action_space = Box(-task.config.action_limit, task.config.action_limit, (task.action_size,))
        self.observation_space = batch_space(self.single_observation_space, self.num_envs)
        self.action_space = batch_space(self.single_action_space, self.num_envs)

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> tuple[Tensor, dict[str, Any]]:
        """Starts new episodes.

        A seed also takes the ramp and the curricula back to their start, so that a run repeats.
        """
        if options:
            raise UserError(f"reset takes no options, and was given {', '.join(options)}")
        if seed is not None:
            super().reset(seed=seed)
            self.env.load_state_dict(self._at_start)
            self._seeds, self._stepper.steps = self.np_random, 0
        with torch.random.fork_rng(devices=[self.device] * (self.device.type == "cuda")):  # the caller's numbers go on
            torch.manual_seed(self._seeds.integers(2**63))
            self._stepper.reset()
        return self._observed()

    def step(self, actions: Any) -> tuple[Tensor, Tensor, Tensor, Tensor, dict[str, Any]]:
        fields = self._stepper.step(actions)
        observation, info = self._observed()
        return observation, fields["reward"], fields["terminated"], fields["truncated"], info

    def _observed(self) -> tuple[Tensor, dict[str, Any]]:
        """Gymnasium pairs each entry of `info` with a mask of the envs that have it."""
        others = dict(self._stepper.observations)
        observation, everyone = others.pop("actor"), torch.ones(self.num_envs, dtype=torch.bool, device=self.device)
        return observation, others | {f"_{name}": everyone for name in others}
