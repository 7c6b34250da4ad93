"""The exported controller that maps a Gymnasium env's observation to its action."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict
from typing import Any

import torch
from torch import Tensor

from legged_rl.env.gym.env import GymEnv
from legged_rl.models.controller import Controller
from legged_rl.settings.schema import GymConfig


class GymController(Controller):
    output = "action"

    def __init__(self, config: GymConfig, env: GymEnv, actor: Any) -> None:
        readings = {name: field.shape for name, field in env.spaces.entries.items()}
        super().__init__(actor, env.spaces.frame.shape[0], readings)
        self._config, self._env, self.tolerance = config, env, 1e-4 * env.spaces.action_unit

    def read(self, env: Any, frame: Tensor, images: Sequence[Tensor]) -> dict[str, Tensor]:
        return {name: env.readings[name].float() for name in self.readings}

    def convert(self, action: Tensor, readings: Mapping[str, Tensor]) -> Tensor:
        return self._env.spaces.action(action)

    def forward(self, *inputs: Tensor) -> Tensor | tuple[Tensor, Tensor]:
        given = dict(zip(self.inputs, inputs, strict=True))
        action, kept = self.act(*self._env.spaces.observe(given), given.get("state"))
        output = self.convert(action, {})
        return (output, torch.cat(kept, 1)) if kept else output

    def describe(self) -> dict[str, Any]:
        return {"gym": {key: value for key, value in asdict(self._config.task).items() if key != "name"}}
