"""A list of observation terms, joined into one vector."""

from collections.abc import Callable, Mapping

import torch
from torch import Tensor

from legged_rl.config import Terms
from legged_rl.env.observations import DECLARATIONS, OBSERVATIONS
from legged_rl.env.state import Sensors
from legged_rl.errors import UserError


def sensed_terms(terms: Terms) -> Terms:
    """Those that a real robot can sense."""
    return {name: own for name, own in terms.items() if DECLARATIONS[OBSERVATIONS.find(name, own)].sensed}


class Observer:
    """`example` is any state, from which the terms' sizes are read. Only a `noisy` group's terms take `noise`."""

    def __init__(self, group: str, terms: Terms, example: Sensors, noisy: bool = False) -> None:
        if not terms:
            raise UserError(f"task.observations.{group} needs at least one term")
        self._robot = example.robot
        self._functions, self._mirrors = [], []
        self.slices: dict[str, slice] = {}
        self.given: dict[str, Callable[[Sensors], Tensor]] = {}  # by the name of the function
        self.privileged: list[str] = []  # those of them that a robot cannot sense
        scales: list[float] = []
        noises: list[float] = []
        for name, settings in terms.items():
            declared = DECLARATIONS[OBSERVATIONS.find(name, settings)]
            defaults = {"scale": declared.scale} | ({"noise": declared.noise} if noisy else {})
            function, own = OBSERVATIONS.bind(name, settings, defaults)
            size = function(example).shape[-1]
            self._functions.append((function.func.__name__, function))
            self._mirrors.append((declared.mirror, size))
            if declared.given and function.func.__name__ not in self.given:
                self.given[function.func.__name__] = function
                self.privileged += [] if declared.sensed else [function.func.__name__]
            self.slices[name] = slice(len(scales), len(scales) + size)
            scales += [own["scale"]] * size
            noises += [own.get("noise", 0.0)] * size
        self.size = len(scales)
        self.scale = example.joint_pos.new_tensor(scales)
        self.noise = example.joint_pos.new_tensor(noises) * self.scale

    def __call__(self, state: Sensors, out: Tensor | None = None, given: Mapping[str, Tensor] = {}) -> Tensor:
        """[env, size], scaled and without noise. The values of terms may be `given`."""
        values = [given[name] if name in given else function(state) for name, function in self._functions]
        return torch.cat(values, -1, out=out).mul_(self.scale)

    def mirror(self) -> Tensor:
        """The matrix that takes a vector to its mirror image."""
        device = self.scale.device
        return torch.block_diag(*(image(torch.eye(size, device=device), self._robot) for image, size in self._mirrors))
