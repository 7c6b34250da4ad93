"""Observation terms. Each is declared once, and training and the export run that same function.

A term returns [env, size]. An export computes one that takes `Sensors`, and takes any other as an input.
"""

from collections.abc import Callable
from dataclasses import dataclass

import torch
from torch import Tensor

from legged_rl.robot.model import Robot
from legged_rl.task.state import Sensors, State
from legged_rl.task.terms import Function, Registry

MirrorImage = Callable[[Tensor, Robot], Tensor]  # linear, from a term's raw values to those of the mirrored robot

# Steps are in standing heights. Rows count from the base, and each ring is twice as wide as the one before.
SCAN_STEP, SCAN_ROWS, SCAN_COLUMNS = 0.5, (-2, 6), 5
RING_STEP, RINGS, RING_POINTS = 0.17, 3, 4
SCAN_LIMIT = 1.0  # m up or down, for a Go1


@dataclass(frozen=True)
class Declaration:
    scale: float
    noise: float  # half-width of uniform noise, in the term's own units
    mirror: MirrorImage | None
    sensed: bool  # by a real robot
    given: bool  # to an export, as an input of its own
    per: str | None = None  # the factor of the robot's `Scale` by which `scale` is divided


OBSERVATIONS = Registry("observation", ("env", "size"))
DECLARATIONS: dict[Callable[..., Tensor], Declaration] = {}


def sensed(mirror: MirrorImage | None = None, scale: float = 1.0, noise: float = 0.0) -> Callable[[Function], Function]:
    """A term that the export computes from `Sensors`."""
    return _declare(Declaration(scale, noise, mirror, sensed=True, given=False))


def extra_sensor(mirror: MirrorImage | None = None) -> Callable[[Function], Function]:
    """A term for which the robot has a sensor, whose reading the export takes as an input."""
    return _declare(Declaration(1.0, 0.0, mirror, sensed=True, given=True))


def privileged(
    mirror: MirrorImage | None = None, scale: float = 1.0, per: str | None = None
) -> Callable[[Function], Function]:
    """A term that only a simulator knows."""
    return _declare(Declaration(scale, 0.0, mirror, sensed=False, given=True, per=per))


def _declare(declaration: Declaration) -> Callable[[Function], Function]:
    def register(function: Function) -> Function:
        DECLARATIONS[function] = declaration
        return OBSERVATIONS(function) if function.__module__ == __name__ else function

    return register


def signs(*factors: int) -> MirrorImage:
    return lambda values, robot: values * values.new_tensor(factors)


def unchanged(values: Tensor, robot: Robot) -> Tensor:
    return values


def swap_joints(values: Tensor, robot: Robot) -> Tensor:
    return values @ robot.joint_mirror


def swap_feet(values: Tensor, robot: Robot) -> Tensor:
    """Mirrors one or more runs of values that have one entry for each foot."""
    return (values.unflatten(-1, (-1, len(robot.feet))) @ robot.foot_mirror).flatten(-2)


def flip_rows(width: int) -> MirrorImage:
    """Mirrors rows of `width` values that run from right to left."""
    return lambda values, robot: values.unflatten(-1, (-1, width)).flip(-1).flatten(-2)


@sensed(signs(-1, 1, -1), scale=0.25, noise=0.2)
def base_ang_vel(state: Sensors) -> Tensor:
    return state.base_ang_vel


@sensed(signs(1, -1, 1), noise=0.04)
def projected_gravity(state: Sensors) -> Tensor:
    return state.projected_gravity


@sensed(swap_joints, noise=0.01)
def joint_pos(state: Sensors) -> Tensor:
    """The joint angles relative to the default pose."""
    return state.joint_pos - state.robot.default_joint_pos


@sensed(swap_joints, scale=0.05, noise=1.0)
def joint_vel(state: Sensors) -> Tensor:
    return state.joint_vel


@sensed(swap_joints)
def last_action(state: Sensors) -> Tensor:
    return state.action


@sensed(signs(1, -1, -1))
def command(state: Sensors) -> Tensor:
    """The velocity alone."""
    return state.command[:, :3]


@sensed(unchanged)
def gait_command(state: Sensors) -> Tensor:
    """The phases have no linear mirror image. In their place stands their likeness to each named gait, from 0 to 1."""
    angle = 2 * torch.pi * (state.gait.phases[:, None] - state.robot.gait_phases)
    return torch.cat([*state.gait[:-1], angle.cos().mean(2).square() + angle.sin().mean(2).square()], 1)


@sensed(swap_feet)
def gait_clock(state: Sensors, standing: float = 0.0) -> Tensor:
    """The sine and cosine of each foot's clock. When the robot is asked to stand, they are `standing` times that."""
    return torch.cat([state.foot_angle.sin(), state.foot_angle.cos()], -1) * state.moving.clamp(min=standing)


@sensed(unchanged)
def moving(state: Sensors) -> Tensor:
    """1 when asked to move, and 0 when asked to stand."""
    return state.moving


@privileged(signs(1, -1, 1), scale=2.0, per="speed")
def base_lin_vel(state: State) -> Tensor:
    return state.base_lin_vel


@privileged(unchanged, scale=10.0, per="length")
def base_height(state: State) -> Tensor:
    """The base's height relative to the standing height."""
    return state.base_height[:, None] - state.robot.height


@privileged(swap_feet, scale=10.0, per="length")
def foot_height(state: State) -> Tensor:
    return state.foot_height


@privileged(flip_rows(SCAN_COLUMNS), scale=5.0, per="length")
def height_scan(state: State) -> Tensor:
    """The ground on a level grid that turns with the base, above where it would be if the robot stood on it."""
    step, device = SCAN_STEP * state.robot.height, state.base_pos.device
    ahead = step * torch.arange(*SCAN_ROWS, device=device)
    left = step * (torch.arange(SCAN_COLUMNS, device=device) - SCAN_COLUMNS // 2)
    heights = state.ground_near(state.base_pos[:, None], *torch.cartesian_prod(ahead, left).unbind(1))
    return _limited(heights[:, 0] + state.robot.height, state.robot)


def _limited(heights: Tensor, robot: Robot) -> Tensor:
    return heights.clamp(-SCAN_LIMIT * robot.scale.length, SCAN_LIMIT * robot.scale.length)


def _mirror_rings(values: Tensor, robot: Robot) -> Tensor:
    return swap_feet(values.unflatten(-1, (RING_POINTS, -1)).flip(-2).roll(1, -2).flatten(-2), robot)


PER_FOOT = (swap_feet, _mirror_rings)  # the mirrors of terms whose values come in runs of one for each foot


@privileged(_mirror_rings, scale=5.0, per="length")
def foot_scan(state: State) -> Tensor:
    """The ground above each sole, on rings around it: [direction, ring, foot], from straight ahead to the left."""
    device = state.base_pos.device
    angle = torch.arange(RING_POINTS, device=device)[:, None] * (2 * torch.pi / RING_POINTS)
    radius = RING_STEP * state.robot.height * 2 ** torch.arange(RINGS, device=device)
    heights = state.ground_near(state.foot_pos, (radius * angle.cos()).flatten(), (radius * angle.sin()).flatten())
    return _limited((heights.transpose(1, 2) + state.robot.foot_radius).flatten(1), state.robot)


@extra_sensor(swap_feet)
def foot_contact(state: State) -> Tensor:
    return state.foot_contact


@privileged(unchanged, scale=0.5)
def friction(state: State) -> Tensor:
    return state.variation.friction


@privileged(unchanged, scale=0.1, per="payload")
def payload(state: State) -> Tensor:
    return state.variation.payload


@privileged(signs(1, -1, 1), scale=10.0, per="length")
def com_shift(state: State) -> Tensor:
    return state.variation.com_shift


@privileged(unchanged)
def motor(state: State) -> Tensor:
    """The factors on stiffness, damping and joint friction, and then those on the gains of any held joints."""
    params = state.variation
    factors = params.stiffness, params.damping, params.joint_friction, params.held_stiffness, params.held_damping
    return torch.cat([factor for factor in factors if factor is not None], -1)


@privileged(unchanged, scale=20.0)
def latency(state: State) -> Tensor:
    return state.variation.latency
