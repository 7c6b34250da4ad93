"""A list of observation terms, joined into one vector."""

import torch
from torch import Tensor

from legged_rl.config import Terms
from legged_rl.env.observations import DECLARATIONS, OBSERVATIONS
from legged_rl.env.state import Sensors
from legged_rl.errors import UserError


class Observer:
    """`example` is any state, from which the terms' sizes are read. Only a `sensed` group has noise and a mirror."""

    def __init__(self, group: str, terms: Terms, example: Sensors, sensed: bool = False) -> None:
        if not terms:
            raise UserError(f"task.observations.{group} needs at least one term")
        self._robot = example.robot
        self._functions, self._mirrors = [], []
        self.slices: dict[str, slice] = {}
        scales: list[float] = []
        noises: list[float] = []
        for name, settings in terms.items():
            declared = DECLARATIONS[OBSERVATIONS.find(name, settings)]
            if sensed and not declared.sensed:
                raise UserError(
                    f"a real robot cannot sense '{name}', so the {group} may not read it. "
                    "List it in task.observations.estimated to feed the actor an estimate."
                )
            defaults = {"scale": declared.scale} | ({"noise": declared.noise} if sensed else {})
            function, own = OBSERVATIONS.bind(name, settings, defaults)
            size = function(example).shape[-1]
            self._functions.append(function)
            if declared.mirror:
                self._mirrors.append((declared.mirror, size))
            self.slices[name] = slice(len(scales), len(scales) + size)
            scales += [own["scale"]] * size
            noises += [own.get("noise", 0.0)] * size
        self.size = len(scales)
        self.scale = example.joint_pos.new_tensor(scales)
        self.noise = example.joint_pos.new_tensor(noises) * self.scale

    def __call__(self, state: Sensors, out: Tensor | None = None) -> Tensor:
        """[env, size], scaled and without noise."""
        return torch.cat([function(state) for function in self._functions], -1, out=out).mul_(self.scale)

    def mirror(self) -> Tensor:
        """The matrix that takes a sensed vector to its mirror image."""
        device = self.scale.device
        return torch.block_diag(*(image(torch.eye(size, device=device), self._robot) for image, size in self._mirrors))
