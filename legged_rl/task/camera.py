"""A depth camera: its rays, its delay, and how its pixels are stored."""

import math

import numpy as np
import torch
from torch import Tensor

from legged_rl.errors import UserError
from legged_rl.settings.schema import CameraConfig
from legged_rl.sim.protocol import Physics

FULL_SCALE = 255  # a stored pixel is one byte


class Camera:
    """A frame shows the ground as it was seen a latency ago. The ground stands still, so only the base's poses are
    kept, as [env, age, 7], newest first.

    A pixel is the distance from the image plane in m, or 0 where nothing is within range. The robot is invisible.
    """

    def __init__(self, config: CameraConfig, control_dt: float, device: torch.device | str) -> None:
        self.config, self._dt = config, control_dt
        self.shape = (config.height, config.width)
        self.period = round(1 / (config.frame_rate * control_dt))  # control steps
        if not math.isclose(self.period * control_dt * config.frame_rate, 1, rel_tol=0.01):
            raise UserError(
                f"the camera's frame_rate must be the control rate of {1 / control_dt:g} Hz divided by a whole "
                f"number, not {config.frame_rate:g}"
            )
        near, far = config.range
        if near == far:
            raise UserError(f"the camera's range must go from near to far, not {config.range}")
        self.rays = torch.tensor(_rays(config), dtype=torch.float32, device=device)

    def holding(self, physics: Physics) -> Tensor:
        """The poses of robots that have always been where they are."""
        return _pose(physics).repeat(1, round(self.config.latency[1] / self._dt) + 1, 1)

    def follow(self, poses: Tensor, physics: Physics, restarted: Tensor) -> Tensor:
        """The poses one control step later."""
        pose = _pose(physics)
        return torch.where(restarted[:, None, None], pose, torch.cat([pose, poses[:, :-1]], 1))

    def pose_before(self, poses: Tensor, latency: Tensor) -> Tensor:
        """The base poses [env, 7] of `latency` [env] seconds ago. `latency` [env] is rounded to control steps."""
        age = (latency / self._dt).round().long().clamp(max=poses.shape[1] - 1)
        return poses.gather(1, age[:, None, None].expand(-1, 1, 7))[:, 0]

    def nearness(self, depth: Tensor) -> Tensor:
        """What a network reads: 0 at the far end of the range and for no reading, and `FULL_SCALE` at no distance."""
        far = self.config.range[1]
        return (far - depth).clamp(min=0) * (FULL_SCALE / far) * (depth > 0)

    def depth(self, nearness: Tensor) -> Tensor:
        return (1 - nearness / FULL_SCALE) * self.config.range[1] * (nearness > 0)


def _pose(physics: Physics) -> Tensor:
    return torch.cat([physics.base_pos, physics.base_quat], 1)[:, None]


def _rays(config: CameraConfig) -> np.ndarray:
    """The rays [pixel, 3] through the pixels' centres, in the base's frame. Each reaches 1 m along the optical axis."""
    left, up = (
        math.tan(angle / 2) * (1 - (2 * np.arange(count) + 1) / count)
        for angle, count in zip(config.field_of_view, (config.width, config.height), strict=True)
    )
    left, up = np.meshgrid(left, up)
    cos, sin = math.cos(config.pitch), math.sin(config.pitch)
    return np.stack([cos + sin * up, left, cos * up - sin], -1).reshape(-1, 3)
