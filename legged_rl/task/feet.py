"""The points at which the feet can touch the ground, and how fast they slide on it."""

from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn.functional import pad

from legged_rl.robot.model import Robot

BEARING = 0.002  # m, for a Go1. A corner that is less above the sole's lowest one shares the load


class Soles(NamedTuple):
    """The feet's contact points [env, foot, point, 3], in the world frame.

    A sole has its four corners, and a ball has the one point below it.
    """

    pos: Tensor
    vel: Tensor  # a ball's is that of its centre

    @staticmethod
    def of(robot: Robot, foot_pos: Tensor, foot_vel: Tensor, foot_axes: Tensor, foot_ang_vel: Tensor) -> "Soles":
        """Computes the points from the motion of the feet's bodies, as `Physics` has it."""
        if robot.sole_corners is None:
            return Soles((foot_pos - pad(robot.foot_radius[:, None], (2, 0)))[:, :, None], foot_vel[:, :, None])
        arms = (foot_axes[:, :, None] * robot.sole_corners[:, :, None]).sum(-1)
        turning = torch.linalg.cross(foot_ang_vel[:, :, None].expand_as(arms), arms)
        return Soles(foot_pos[:, :, None] + arms, foot_vel[:, :, None] + turning)

    def squared_slip(self, heights: Tensor, robot: Robot) -> Tensor:
        """[env, foot]: the squared level speed of the lowest points, given their `heights` above the ground.

        So a sole that rolls over its toes does not slip, and one that twists on the spot does.
        """
        squares = self.vel[..., :2].square().sum(-1)
        if robot.sole_corners is None:
            return squares[..., 0]
        bearing = (heights < heights.amin(-1, keepdim=True) + BEARING * robot.scale.length).float()
        return (squares * bearing).sum(-1) / bearing.sum(-1).clamp(min=1)
