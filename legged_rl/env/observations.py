"""Observation terms. Each is declared once, and training and the export run that same function.

A term returns [env, size]. One that takes `Sensors` is one that a real robot can sense.
"""

from collections.abc import Callable
from dataclasses import dataclass

import torch
from torch import Tensor

from legged_rl.env.state import Sensors, State
from legged_rl.env.terms import Function, Registry
from legged_rl.robot import Robot

MirrorImage = Callable[[Tensor, Robot], Tensor]  # linear, from a term's raw values to those of the mirrored robot


@dataclass(frozen=True)
class Declaration:
    scale: float
    noise: float  # half-width of uniform noise, in the term's own units
    mirror: MirrorImage
    sensed: bool


OBSERVATIONS = Registry("observation")
DECLARATIONS: dict[Callable[..., Tensor], Declaration] = {}


def sensed(mirror: MirrorImage, scale: float = 1.0, noise: float = 0.0) -> Callable[[Function], Function]:
    return _declare(Declaration(scale, noise, mirror, sensed=True))


def privileged(mirror: MirrorImage, scale: float = 1.0) -> Callable[[Function], Function]:
    return _declare(Declaration(scale, 0.0, mirror, sensed=False))


def _declare(declaration: Declaration) -> Callable[[Function], Function]:
    def register(function: Function) -> Function:
        DECLARATIONS[function] = declaration
        return OBSERVATIONS(function)

    return register


def signs(*factors: int) -> MirrorImage:
    return lambda values, robot: values * values.new_tensor(factors)


def unchanged(values: Tensor, robot: Robot) -> Tensor:
    return values


def swap_joints(values: Tensor, robot: Robot) -> Tensor:
    return values @ robot.joint_mirror


def swap_feet(values: Tensor, robot: Robot) -> Tensor:
    """For one or more runs of a value a foot."""
    return (values.unflatten(-1, (-1, len(robot.feet))) @ robot.foot_mirror).flatten(-2)


@sensed(signs(-1, 1, -1), scale=0.25, noise=0.2)
def base_ang_vel(state: Sensors) -> Tensor:
    return state.base_ang_vel


@sensed(signs(1, -1, 1), noise=0.04)
def projected_gravity(state: Sensors) -> Tensor:
    return state.projected_gravity


@sensed(swap_joints, noise=0.01)
def joint_pos(state: Sensors) -> Tensor:
    """From the default pose."""
    return state.joint_pos - state.robot.default_joint_pos


@sensed(swap_joints, scale=0.05, noise=1.0)
def joint_vel(state: Sensors) -> Tensor:
    return state.joint_vel


@sensed(swap_joints)
def last_action(state: Sensors) -> Tensor:
    return state.action


@sensed(signs(1, -1, -1))
def command(state: Sensors) -> Tensor:
    return state.command


@sensed(swap_feet)
def gait_clock(state: Sensors) -> Tensor:
    """The sine and cosine of each foot's clock. They read zero when the robot is asked to stand."""
    return torch.cat([state.foot_angle.sin(), state.foot_angle.cos()], -1) * state.moving


@privileged(signs(1, -1, 1), scale=2.0)
def base_lin_vel(state: State) -> Tensor:
    return state.base_lin_vel


@privileged(unchanged, scale=10.0)
def base_height(state: State) -> Tensor:
    """Above the standing height."""
    return state.base_height[:, None] - state.robot.height


@privileged(swap_feet, scale=10.0)
def foot_height(state: State) -> Tensor:
    return state.foot_height


@privileged(swap_feet)
def foot_contact(state: State) -> Tensor:
    return state.foot_contact


@privileged(unchanged, scale=0.5)
def friction(state: State) -> Tensor:
    return state.variation.friction


@privileged(unchanged, scale=0.1)
def payload(state: State) -> Tensor:
    return state.variation.payload


@privileged(signs(1, -1, 1), scale=10.0)
def com_shift(state: State) -> Tensor:
    return state.variation.com_shift


@privileged(unchanged)
def motor(state: State) -> Tensor:
    """The factors on stiffness, damping and joint friction."""
    return torch.cat([state.variation.stiffness, state.variation.damping, state.variation.joint_friction], -1)


@privileged(unchanged, scale=20.0)
def latency(state: State) -> Tensor:
    return state.variation.latency
