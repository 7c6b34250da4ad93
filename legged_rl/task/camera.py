"""A depth camera that casts rays at the height map, so it needs no OpenGL and is the same in every engine."""

import math
from itertools import pairwise

import numpy as np
import torch
from torch import Tensor

from legged_rl.config import CameraConfig
from legged_rl.errors import UserError
from legged_rl.sim import Physics
from legged_rl.task.rotations import to_matrix
from legged_rl.terrain import HeightMap

MARCHES, HALVINGS = 16, 4  # samples along a ray, and then within the stretch where it first met the ground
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
        self._position = torch.tensor(config.position, dtype=torch.float32, device=device)
        self._rays = self._position.new_tensor(_rays(config))
        self._depths = np.geomspace(near, far, MARCHES + 1).tolist()

    def holding(self, physics: Physics) -> Tensor:
        """The poses of robots that have always been where they are."""
        return _pose(physics).repeat(1, round(self.config.latency[1] / self._dt) + 1, 1)

    def follow(self, poses: Tensor, physics: Physics, restarted: Tensor) -> Tensor:
        """The poses one control step later."""
        pose = _pose(physics)
        return torch.where(restarted[:, None, None], pose, torch.cat([pose, poses[:, :-1]], 1))

    def frame(self, ground: HeightMap, poses: Tensor, latency: Tensor) -> Tensor:
        """[env, row, column], without noise. `latency` [env] is rounded to control steps."""
        age = (latency / self._dt).round().long().clamp(max=poses.shape[1] - 1)
        pose = poses.gather(1, age[:, None, None].expand(-1, 1, 7))[:, 0]
        frame = to_matrix(pose[:, 3:]).contiguous()
        origin = (pose[:, :3] + frame @ self._position).T[..., None]  # [axis, env, 1]
        return self._cast(ground, origin, frame.transpose(0, 1) @ self._rays).unflatten(1, self.shape)

    def expose(self, ground: HeightMap, poses: Tensor, noise: float) -> Tensor:
        """[env, row, column, 1], as it is stored. Its latency and its noise come from torch's generator."""
        latency = poses.new_empty(len(poses)).uniform_(*self.config.latency)
        return self.nearness(self.noisy(self.frame(ground, poses, latency), noise)).round_()[..., None]

    def noisy(self, depth: Tensor, strength: float) -> Tensor:
        noise = torch.empty_like(depth).uniform_(-1, 1) * (self.config.noise * strength)
        return depth * (1 + noise) * (torch.rand_like(depth) >= self.config.dropout * strength)

    def nearness(self, depth: Tensor) -> Tensor:
        """What a network reads: 0 at the far end of the range and for no reading, and `FULL_SCALE` at no distance."""
        far = self.config.range[1]
        return (far - depth).clamp(min=0) * (FULL_SCALE / far) * (depth > 0)

    def depth(self, nearness: Tensor) -> Tensor:
        return (1 - nearness / FULL_SCALE) * self.config.range[1] * (nearness > 0)

    def _cast(self, ground: HeightMap, origin: Tensor, rays: Tensor) -> Tensor:
        def free(depth: Tensor | float) -> Tensor:
            x, y, z = origin + rays * depth
            return z > ground(x, y)

        in_range = unblocked = free(self._depths[0])
        reached = torch.full_like(rays[0], self._depths[0])
        for before, depth in pairwise(self._depths):
            unblocked = unblocked & free(depth)
            reached.add_(unblocked, alpha=depth - before)
        step = reached * (self._depths[1] / self._depths[0] - 1) / 2
        for _ in range(HALVINGS):
            reached, step = reached + step * free(reached + step), step / 2
        return (reached + step) * (in_range & ~unblocked)


def _pose(physics: Physics) -> Tensor:
    return torch.cat([physics.base_pos, physics.base_quat], 1)[:, None]


def _rays(config: CameraConfig) -> np.ndarray:
    """[3, pixel] in the base's frame, through each pixel's centre. Each reaches 1 m along the optical axis."""
    left, up = (
        math.tan(angle / 2) * (1 - (2 * np.arange(count) + 1) / count)
        for angle, count in zip(config.field_of_view, (config.width, config.height), strict=True)
    )
    left, up = np.meshgrid(left, up)
    cos, sin = math.cos(config.pitch), math.sin(config.pitch)
    return np.stack([cos + sin * up, left, cos * up - sin]).reshape(3, -1)
