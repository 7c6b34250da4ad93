"""Reward terms. Each returns [env]; a cost is positive, and the task gives it a negative weight.

Each is measured against `state.robot.scale`, so that a similar gait earns a robot of any size what it earns a Go1.
"""

import math
from collections.abc import Sequence

import torch
from torch import Tensor

from legged_rl.task.actuators import speed_limit
from legged_rl.task.state import State
from legged_rl.task.terms import Registry, remembers

REWARDS = Registry("reward")
SWING_REACH = 0.35  # s at the commanded velocity: how far ahead of a foot, at lift-off, an obstacle counts
WALKING_ABOVE = 0.1  # m/s of commanded speed


def bell(error: Tensor, width: float) -> Tensor:
    """1 without error, and 1/e at an error of `width`."""
    return (error.square() * (-1 / width**2)).exp()


@REWARDS
def track_velocity(state: State, width: float) -> Tensor:
    return bell(state.planar_error, width * state.robot.scale.pace)


@REWARDS
def track_yaw_rate(state: State, width: float) -> Tensor:
    return bell(state.yaw_error, width)


@REWARDS
def velocity_error(state: State) -> Tensor:
    return state.planar_error / state.robot.scale.pace


@REWARDS
def shortfall(state: State) -> Tensor:
    """The amount by which the speed along the command is too low. Under it, a rough climb costs less than stopping."""
    asked = state.command[:, :2].norm(dim=1)
    return (asked - state.speed_along_command).clamp(min=0) / state.robot.scale.pace


@REWARDS
def yaw_rate_error(state: State) -> Tensor:
    return state.yaw_error


@REWARDS
def foot_swing(state: State, height: float, width: float, gentleness: float = 0.0) -> Tensor:
    """How well each foot follows a half-sine on its own clock. Scoring feet apart rewards the first step tried.

    At a `gentleness` of 1 the curve is the sine's square, which leaves and meets the ground at no speed.
    """
    length, lift = state.robot.scale.length, state.foot_lift.lerp(state.foot_lift.square(), gentleness)
    return bell(state.foot_height - height * length * lift, width * length).mean(-1)


@REWARDS
def foot_clearance(state: State, height: float, slack: float, width: float) -> Tensor:
    """How well each foot's swing clears whatever stands in its way. Up to `slack` higher than the curve is as good."""
    scale = state.robot.scale
    height, slack, width = (scale.length * metres for metres in (height, slack, width))
    seconds = SWING_REACH * scale.time * (1 + state.foot_angle.cos()[..., None]) / 2  # down to 0 at touchdown
    ahead = seconds * torch.linspace(0, 1, 4, device=seconds.device)
    way = state.ground_near(state.foot_pos, *(ahead * speed for speed in state.command[:, None, None, :2].unbind(-1)))
    obstacle = way.amax(-1) - way[..., 0]
    excess = state.foot_height - (height + obstacle) * state.foot_lift
    return bell(excess.clamp(max=0) + (excess - slack * state.foot_lift).clamp(min=0), width).mean(-1)


@REWARDS
def foot_drag(state: State) -> Tensor:
    """Feet on the ground, each counted by how far up it should be."""
    return (state.foot_contact * state.foot_lift).sum(-1) / state.robot.scale.feet


@REWARDS
def track_swing(state: State, width: float) -> Tensor:
    """How well each foot follows a half-sine that peaks at the commanded swing height."""
    error = state.foot_height - state.gait.swing_height * state.foot_lift
    return bell(error, width * state.robot.scale.length).mean(-1)


@REWARDS
def swing_error(state: State) -> Tensor:
    """Mean distance of the feet from that curve, counted by how far up each should be."""
    error = state.foot_height - state.gait.swing_height * state.foot_lift
    return (error.abs() * state.foot_lift).mean(-1) / state.robot.scale.length


@REWARDS
def track_contacts(state: State) -> Tensor:
    """The share of feet that are on the ground or off it as their clocks ask."""
    return (state.foot_contact - (state.foot_lift > 0).float()).abs().mean(-1)


@REWARDS
def stance_emphasis(state: State) -> Tensor:
    """The share of feet on the ground beyond those asked for, times the stance fraction's excess over a half.

    Timing is never exact, and under `track_contacts` alone a robot errs towards a half, which takes the least effort.
    """
    surplus = state.foot_contact - (state.foot_lift <= 0).float()
    return (surplus * (state.gait.stance_fraction - 0.5) * state.moving).mean(-1)


@REWARDS
def foot_placement(state: State) -> Tensor:
    """Mean distance of the feet from strides that are centred on the commanded stance: along the heading plus across.

    In a straight-line distance, a stride that is too short would hide a stance that is too wide.
    """
    return _misplacement(state).abs().sum(-1).mean(-1)


@REWARDS
def stance_error(state: State) -> Tensor:
    """Half the error in the stance's length, plus half the error in its width. What all the feet miss alike cancels."""
    return (_misplacement(state) * state.robot.foot_place.sign()).mean(1).abs().sum(-1)


def _misplacement(state: State) -> Tensor:
    """[env, foot, 2]: how far ahead and to the left each foot is of its place in the commanded stride."""
    gait, (vx, vy, yaw_rate), (x, y) = state.gait, state.command[:, :3].split(1, 1), state.robot.foot_place.T
    x, y = x * gait.stance_length, y * gait.stance_width
    # From half a stance's time behind at lift-off, to as much ahead at touchdown.
    seconds = (0.5 - (2 * state.foot_cycle - 1).abs()) * (gait.stance_fraction / gait.frequency * state.moving)
    (cos, sin), (dx, dy, _) = state.heading.split(1, 1), (state.foot_pos - state.base_pos[:, None]).unbind(-1)
    ahead = cos * dx + sin * dy - x - seconds * (vx - yaw_rate * y)
    left = cos * dy - sin * dx - y - seconds * (vy + yaw_rate * x)
    return torch.stack([ahead, left], -1) / state.robot.scale.length


@REWARDS
def height_error(state: State) -> Tensor:
    """Absolute error of the base's height. A square would punish a pronk's bounce, and hardly mind a steady 2 cm."""
    return (state.base_height - state.gait.body_height[:, 0]).abs() / state.robot.scale.length


@REWARDS
def pitch_error(state: State) -> Tensor:
    """Absolute difference between the sines of the base's pitch and of the commanded pitch."""
    return (state.projected_gravity[:, 0] - state.gait.pitch[:, 0].sin()).abs()


@REWARDS
def roll(state: State) -> Tensor:
    """Squared sine of the base's sideways tilt."""
    return state.projected_gravity[:, 1].square()


@REWARDS
def alive(state: State) -> Tensor:
    return torch.ones_like(state.base_height)


@REWARDS
def tilt(state: State) -> Tensor:
    """Squared sine of the base's tilt."""
    return state.projected_gravity[:, :2].square().sum(-1)


@REWARDS
def base_height(state: State) -> Tensor:
    """Squared distance from the standing height."""
    return (state.base_height - state.robot.height).square() / state.robot.scale.length**2


@REWARDS
def excess_height(state: State, share: float) -> Tensor:
    """How far the base is above this share of its standing height."""
    return (state.base_height - share * state.robot.height).clamp(min=0) / state.robot.scale.length


@REWARDS
def leg_spread(state: State) -> Tensor:
    """Squared offsets of the joints that move the legs sideways."""
    return _over_joints(state, (state.joint_pos - state.robot.default_joint_pos).square() * state.robot.sideways)


@REWARDS
def upper_body_pose(state: State) -> Tensor:
    """Squared offsets of the driven joints that move no foot, such as those of a waist and of arms."""
    return _over_joints(state, (state.joint_pos - state.robot.default_joint_pos).square() * (1 - state.robot.in_leg))


@REWARDS
def joint_limits(state: State, margin: float) -> Tensor:
    """How far, in rad, the joints have come within `margin` of their limits."""
    low, high = state.robot.joint_range
    return _over_joints(state, (margin - torch.minimum(state.joint_pos - low, high - state.joint_pos)).clamp(min=0))


@REWARDS
def vertical_speed(state: State) -> Tensor:
    """Squared vertical speed of the base."""
    return state.base_lin_vel[:, 2].square() / state.robot.scale.speed**2


@REWARDS
def roll_pitch_rate(state: State) -> Tensor:
    """Squared roll and pitch rates of the base."""
    return state.base_ang_vel[:, :2].square().sum(-1) * state.robot.scale.time**2


@REWARDS
def action_rate(state: State) -> Tensor:
    """Squared change of the action."""
    return _over_joints(state, (state.action - state.previous_action).square())


@REWARDS
def power(state: State) -> Tensor:
    """Summed absolute joint power, in W for a Go1."""
    return state.power / state.robot.scale.power


@REWARDS
def excess_power(state: State, share: float) -> Tensor:
    """The power beyond this share of the robot's cut-off, as a share of the cut-off. Zero for a robot without one."""
    return (state.power / (state.robot.power_limit or math.inf) - share).clamp(min=0)


@REWARDS
def power_surge(state: State, share: float) -> Tensor:
    """The excess power, with each torque raised by the step that the last change of action gave it.

    Power peaks as a new target arrives, and has mostly fallen again by the end of the control step.
    """
    robot = state.robot
    step = robot.kp * robot.action_scale * (state.action - state.previous_action).abs()
    torque = torch.minimum(state.joint_torque.abs() + step, robot.torque_limit)
    return ((torque * state.joint_vel.abs()).sum(-1) / (robot.power_limit or math.inf) - share).clamp(min=0)


@REWARDS
def foot_slip(state: State) -> Tensor:
    """Squared horizontal speed of the feet that touch the ground."""
    scale = state.robot.scale
    return state.squared_slip.sum(-1) / (scale.speed**2 * scale.feet)


@REWARDS
def hard_landing(state: State, height: float) -> Tensor:
    """Mean squared downward speed of the feet, counted by how near they are to the ground: 1/e at `height`."""
    scale = state.robot.scale
    near = bell(state.foot_height.clamp(min=0), height * scale.length)
    return (state.foot_vel[..., 2].clamp(max=0).square() * near).mean(-1) / scale.speed**2


@REWARDS
def sole_tilt(state: State) -> Tensor:
    """Mean squared sine of the soles' tilt. Zero for a robot that stands on points."""
    return state.foot_frame[..., :2, 2].square().sum(-1).mean(-1) * float(state.robot.sole_corners is not None)


@REWARDS
def feet_crossing(state: State, share: float) -> Tensor:
    """How much closer the left and the right feet are than this share of their distance in the default pose."""
    (cos, sin), (x, y, _) = state.heading.split(1, 1), (state.foot_pos - state.base_pos[:, None]).unbind(-1)
    usual = state.robot.foot_place[:, 1] * state.robot.stance_size[1]
    return (share - ((cos * y - sin * x) * usual.sign()).sum(1) / usual.abs().sum().clamp(min=1e-3)).clamp(min=0)


@REWARDS
def stand_pose(state: State) -> Tensor:
    """Summed distance of the joints from the default pose, when asked to stand."""
    return _over_joints(state, (state.joint_pos - state.robot.default_joint_pos).abs() * (1 - state.stepping))


@REWARDS
def stand_motion(state: State) -> Tensor:
    """Summed absolute speed of the joints, when asked to stand."""
    return _over_joints(state, state.joint_vel.abs() * (1 - state.stepping)) * state.robot.scale.time


@REWARDS
@remembers(2, "foot")
def feet_air_time(state: State, memory: Tensor, threshold: float = 0.5) -> tuple[Tensor, Tensor]:
    """At each touchdown, the seconds by which the foot's swing was longer than `threshold`. Zero when asked to stand.

    A foot that loses contact for a single step has not swung.
    """
    scale, (air_time, touched) = state.robot.scale, memory.unbind(1)
    down = torch.maximum(state.foot_contact, touched)
    earned = ((air_time + state.dt) / scale.time - threshold) * (air_time > 0) * down
    walking = state.command[:, :2].norm(dim=1) > WALKING_ABOVE * scale.pace
    return earned.sum(1) * walking / scale.feet, torch.stack(
        [(air_time + state.dt) * (1 - down), state.foot_contact], 1
    )


@REWARDS
def collision(state: State, bodies: Sequence[str], force: float = 0.1) -> Tensor:
    """How many of these bodies the ground presses on with more than `force` N."""
    return (state.contact_force(bodies).norm(dim=-1) > force * state.robot.scale.mass).float().sum(1)


@REWARDS
def impact(state: State, bodies: Sequence[str], force: float) -> Tensor:
    """The summed N by which the ground's force on each of these bodies exceeds `force`."""
    return (state.contact_force(bodies).norm(dim=-1) / state.robot.scale.mass - force).clamp(min=0).sum(1)


@REWARDS
def stumble(state: State, ratio: float = 5.0) -> Tensor:
    """1 if any foot is pushed sideways `ratio` times as hard as it is pushed up, as by a riser."""
    return (state.foot_force[..., :2].norm(dim=-1) > ratio * state.foot_force[..., 2].abs()).any(1).float()


@REWARDS
def torques(state: State) -> Tensor:
    """Squared joint torques, in N m for a Go1."""
    return _over_joints(state, (state.joint_torque / state.robot.scale.torque).square())


@REWARDS
def torque_limits(state: State, share: float) -> Tensor:
    """The amount, in N m for a Go1, by which the torques exceed this share of their limits."""
    excess = (state.joint_torque.abs() - share * state.robot.torque_limit).clamp(min=0)
    return _over_joints(state, excess / state.robot.scale.torque)


@REWARDS
def joint_vel(state: State) -> Tensor:
    """Squared joint speeds."""
    return _over_joints(state, state.joint_vel.square()) * state.robot.scale.time**2


@REWARDS
def joint_vel_limits(state: State, share: float) -> Tensor:
    """The amount by which the joints' speeds exceed this share of their limits, up to 1 rad/s each."""
    excess = state.joint_vel.abs() - share * speed_limit(state.robot)
    return _over_joints(state, (excess * state.robot.scale.time).clamp(0, 1))


@REWARDS
def joint_acc(state: State) -> Tensor:
    """Squared joint accelerations."""
    return _over_joints(state, state.joint_acc.square()) * state.robot.scale.time**4


@REWARDS
def termination(state: State) -> Tensor:
    """1 on the step of a fall. A time limit is no fall."""
    return state.terminated.float()


def _over_joints(state: State, costs: Tensor) -> Tensor:
    return costs.sum(-1) / state.robot.scale.joints
