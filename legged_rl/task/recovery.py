"""The reset, the rewards and the measure of `task=recover`. They use nothing that a user's own functions cannot."""

import math

import torch
from torch import Tensor

from legged_rl.task.random import Random
from legged_rl.task.resets import RESETS, Start
from legged_rl.task.rewards import REWARDS
from legged_rl.task.state import State
from legged_rl.task.terminations import SUCCESSES

LEVEL = 0.5  # rad of tilt, beyond which rising earns next to nothing


@RESETS
def fallen(start: Start, random: Random, on_back: float, unchanged: float) -> dict[str, Tensor]:
    """Starts in a random orientation, with random joint angles.

    The share `on_back` is flat on its back, and the share `unchanged` starts as it would without this reset.
    """
    choice, (w, _, _, z) = random.rand(1), start.base_quat.unbind(1)
    upside_down = torch.stack([0 * w, w, z, 0 * w], 1)  # half a roll, after the heading
    quat = torch.where(choice < on_back, upside_down + 0.05 * random.normal(4), random.normal(4))
    low, high = start.robot.joint_range
    joints, keep = random.uniform(low, high, len(low)), choice >= 1 - unchanged
    return {"base_quat": start.base_quat.where(keep, quat), "joint_pos": start.joint_pos.where(keep, joints)}


@REWARDS
def upright(state: State) -> Tensor:
    """How upright the base is: 0 on its back and 1 when level, in proportion to the angle."""
    return 1 - _tilt(state) / math.pi


@REWARDS
def rise(state: State) -> Tensor:
    """The share of the standing height that a level base has reached."""
    return (state.base_height / state.robot.height).clamp(0, 1) * _level(state)


@REWARDS
def regain_pose(state: State, width: float) -> Tensor:
    """exp(-d / width) for a level base, where d is the joints' mean distance in rad from the default pose."""
    return (-(state.joint_pos - state.robot.default_joint_pos).abs().mean(1) / width).exp() * _level(state)


@REWARDS
def feet_down(state: State) -> Tensor:
    """The share of the feet that are on the ground, for a level base."""
    return state.foot_contact.mean(1) * _level(state)


@SUCCESSES
def standing(state: State, angle: float, fraction: float) -> Tensor:
    """It is on all its feet, tilted by less than `angle` rad, and above this fraction of its standing height."""
    high = state.base_height > fraction * state.robot.height
    return high & (_tilt(state) < angle) & (state.foot_contact > 0).all(1)


def _tilt(state: State) -> Tensor:
    return torch.atan2(state.projected_gravity[:, :2].norm(dim=1), -state.projected_gravity[:, 2])


def _level(state: State) -> Tensor:
    return (-(_tilt(state) / LEVEL).square()).exp()
