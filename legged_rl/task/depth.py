"""Depth images from a kernel that casts rays at the height map, so they need no OpenGL and suit every engine."""

from functools import partial

import numpy as np
import torch
from torch import Tensor

from legged_rl.compiler import Program, live, target_for, when
from legged_rl.robot.rotations import to_matrix
from legged_rl.task.camera import Camera
from legged_rl.task.random import Random, draw_seeds
from legged_rl.terrain import HeightMap

MARCHES, HALVINGS = 16, 4  # samples along a ray, and then within the stretch where it first met the ground


class DepthRenderer:
    """Renders depth images by ray marching.

    Each pixel of each robot is an env to the kernel, so its code does not grow with the image.

    `noise` is the strength of the camera's noise and dropout.
    """

    def __init__(self, camera: Camera, ground: HeightMap, num_envs: int, noise: float) -> None:
        self.camera, self._ground, self._noise, device = camera, ground, noise, camera.rays.device
        self._position = camera.rays.new_tensor(camera.config.position)
        self._poses = torch.zeros(num_envs, 8, device=device)  # a spare column makes each row two quads
        self._seeds = torch.zeros(1, 2, dtype=torch.int32, device=device)
        self._pixels = torch.arange(num_envs * len(camera.rays), dtype=torch.int32, device=device)
        program = Program(self._pixel, len(self._pixels), target_for(device))
        self._program = self._pixel if self._pixels.is_meta else program  # a kernel needs tensors that have values
        if self._pixels.is_cuda:  # upright, from heights at which the ground is in range and out of it
            self._poses[:, 2], self._poses[:, 3] = torch.linspace(0, camera.config.range[1], num_envs, device=device), 1
            program.compare_with_cpu(self._pixels)

    def frame(self, poses: Tensor, latency: Tensor) -> Tensor:
        """Renders depth [env, row, column] in m, without noise."""
        return self._render(poses, latency, "depth")

    def expose(self, poses: Tensor) -> Tensor:
        """Renders the image [env, row, column, 1] as the rollout stores it.

        Its latency and its noise come from torch's generator.
        """
        self._seeds.copy_(draw_seeds(1, poses.device))
        latency = poses.new_empty(len(poses)).uniform_(*self.camera.config.latency)
        return self._render(poses, latency, "stored")[..., None]

    def _render(self, poses: Tensor, latency: Tensor, result: str) -> Tensor:
        self._poses[:, :7] = self.camera.pose_before(poses, latency)
        return self._program(self._pixels)[result].view(-1, *self.camera.shape)

    def _pixel(self, number: Tensor) -> dict[str, Tensor]:
        camera, env = self.camera, number // len(self.camera.rays)
        pose, ray = live(self._poses).index_select(0, env), camera.rays.index_select(0, number - env * len(camera.rays))
        frame = to_matrix(pose[:, 3:7])
        depth = self._cast(pose[:, :3] + frame @ self._position, (frame @ ray[..., None])[..., 0])
        error, chance = Random(live(self._seeds) ^ torch.stack([number, 0 * number], 1)).rand(2).unbind(1)
        noisy = depth * (1 + (2 * error - 1) * (camera.config.noise * self._noise))
        return {
            "depth": depth,
            "stored": camera.nearness(noisy * (chance >= camera.config.dropout * self._noise)).round(),
        }

    def _cast(self, origin: Tensor, ray: Tensor) -> Tensor:
        def free(depth: Tensor | float) -> Tensor:
            x, y, z = (start + way * depth for start, way in zip(origin.unbind(1), ray.unbind(1), strict=True))
            return z > self._ground(x, y)

        near, far = self.camera.config.range
        depths = np.geomspace(near, far, MARCHES + 1).tolist()
        in_range = unblocked = free(depths[0])
        reached = torch.full_like(ray[:, 0], depths[0])
        for depth in depths[1:]:
            unblocked = when(unblocked, partial(free, depth), unblocked)
            reached = reached.masked_fill(unblocked, depth)
        step = reached * (depths[1] / depths[0] - 1) / 2
        for _ in range(HALVINGS):
            reached, step = reached + step * free(reached + step), step / 2
        return (reached + step) * (in_range & ~unblocked)
