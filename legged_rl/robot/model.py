"""The robot as the rest of the package sees it: MJCF text, names, and per-joint and per-foot tensors."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import mujoco
import numpy as np
import torch
from torch import Tensor

from legged_rl.config import RobotConfig
from legged_rl.errors import UserError, one_line, unknown
from legged_rl.robot.quadruped import Shape
from legged_rl.robot.scale import Scale
from legged_rl.robot.spec import build_spec, matching

GAITS = ("trot", "pace", "bound", "pronk")
BELLY_GAP = 0.05  # of the standing height, between the base's shapes and the ground
CONTACT_FORCE = 1.0  # N, for a robot of a Go1's mass


@dataclass(frozen=True)
class Robot:
    """Joints are in the model's order, which every engine keeps; feet are in the order of `feet`."""

    name: str
    mjcf: str  # the robot alone: no ground, actuators or sensors
    base: str
    body_names: tuple[str, ...]  # the base first
    joint_names: tuple[str, ...]
    feet: tuple[str, ...]
    foot_joints: tuple[str, ...]  # the last joint that moves each foot
    mass: float
    base_mass: float
    height: float  # of the base, when the feet just touch the ground in the default pose
    belly_height: float  # a level base that is lower than this lies on the ground
    stance_size: tuple[float, float]  # length and width between the feet, in the default pose
    reach: float  # from the base to the farthest that any part can get
    contact_force: float  # a foot pressed harder than this is on the ground
    scale: Scale
    action_scale: float
    power_limit: float | None
    latency: float
    default_joint_pos: Tensor  # [joint]
    joint_range: Tensor  # [2, joint]: low, high
    target_range: Tensor  # [2, joint]
    torque_limit: Tensor
    motor_strength: Tensor
    joint_friction: Tensor
    kp: Tensor
    kd: Tensor
    sideways: Tensor  # [joint]: 1 where the joint moves its leg out of the forward plane, else 0
    joint_mirror: Tensor  # [joint, joint]: joint values @ this are those of the left-right mirror image
    foot_mirror: Tensor  # [foot, foot]
    foot_radius: Tensor  # [foot]: how far its sole lies below its origin, in the default pose
    foot_place: Tensor  # [foot, 2]: x and y in the default pose, as shares of `stance_size`
    gait_phases: Tensor  # [gait, foot]: cycles by which each foot leads the first, in each of GAITS
    speed_limit: Tensor | None = None  # [joint]

    def to(self, device: torch.device | str) -> "Robot":
        moved: dict[str, Any] = {key: value.to(device) for key, value in vars(self).items() if torch.is_tensor(value)}
        return replace(self, **moved)

    def bodies(self, patterns: str | Sequence[str]) -> list[int]:
        """The places in `body_names` of those that match a name or a pattern such as `*_thigh`, or any of several."""
        patterns = [patterns] if isinstance(patterns, str) else patterns
        names = (name for pattern in patterns for name in matching(pattern, self.body_names, "body"))
        return [self.body_names.index(name) for name in dict.fromkeys(names)]


def load_robot(config: RobotConfig) -> Robot:
    spec, names, values = build_spec(config)
    try:
        model = spec.compile()
    except ValueError as error:
        raise UserError(f"robot '{config.name}' is not a valid model: {one_line(error)}") from None
    bodies = tuple(model.body(index).name for index in range(1, model.nbody))
    feet = _find_feet(config, model, bodies)

    data = mujoco.MjData(model)
    data.qpos[7:] = values["default_joint_pos"]
    mujoco.mj_kinematics(model, data)
    foot_pos = np.array([data.body(foot).xpos for foot in feet])
    length, width = stance_size = np.ptp(foot_pos[:, :2], axis=0)
    axes = data.xaxis[1:]
    # An axis of rotation reflects as (-x, y, -z). A joint changes sign if its partner's axis opposes that.
    signs = np.sign((axes * [-1, 1, -1]) @ axes.T)
    values |= {
        "sideways": np.abs(axes[:, 1]) < 0.5,
        "joint_mirror": _swap_matrix(names, config.mirror, feet) * signs,
        "foot_mirror": _swap_matrix(feet, config.mirror, names),
        "foot_radius": np.array([_sole_depth(model, data, foot) for foot in feet]),
        "foot_place": foot_pos[:, :2] / stance_size.clip(min=1e-6),
        "gait_phases": _gait_phases(foot_pos),
    }
    mass, base_mass = float(model.body_mass.sum()), float(model.body(config.base).mass[0])
    if (height := float((values["foot_radius"] - foot_pos[:, 2]).max())) <= 0:
        raise UserError("robot.default_joint_pos must put the feet below the base")
    scale = Scale.of(height, mass, base_mass, len(names), len(feet))
    return Robot(
        name=config.name,
        mjcf=spec.to_xml(),
        base=config.base,
        body_names=bodies,
        joint_names=names,
        feet=feet,
        foot_joints=tuple(_last_joint(model, foot) for foot in feet),
        mass=mass,
        base_mass=base_mass,
        height=height,
        belly_height=min(_sole_depth(model, data, config.base) + BELLY_GAP * height, 0.9 * height),
        stance_size=(float(length), float(width)),
        reach=_reach(model),
        contact_force=CONTACT_FORCE * scale.mass,
        scale=scale,
        action_scale=config.action_scale,
        power_limit=config.power_limit,
        latency=config.latency,
        **{key: torch.tensor(value, dtype=torch.float32) for key, value in values.items()},
    )


def _find_feet(config: RobotConfig, model: mujoco.MjModel, bodies: tuple[str, ...]) -> tuple[str, ...]:
    if config.base not in bodies:
        raise unknown("body", config.base, bodies)
    if config.base != bodies[0]:
        raise UserError(f"robot.base must be the body that floats freely, '{bodies[0]}'")
    feet = tuple(name for pattern in config.feet for name in matching(pattern, bodies, "body"))
    if not feet or len(set(feet)) < len(feet):
        raise UserError("robot.feet must name at least one body, and each only once")
    for foot in feet:
        if not model.body(foot).geomnum[0]:
            raise UserError(f"the foot '{foot}' has no collision shape")
    return feet


def _last_joint(model: mujoco.MjModel, foot: str) -> str:
    link = model.body(model.body(foot).weldid[0])
    return model.joint(link.jntadr[0] + link.jntnum[0] - 1).name


def _sole_depth(model: mujoco.MjModel, data: mujoco.MjData, name: str) -> float:
    """From the body's origin down to the lowest point of its shapes."""
    body, depths = model.body(name), []
    for geom in range(body.geomadr[0], body.geomadr[0] + body.geomnum[0]):
        size, up = model.geom_size[geom], np.abs(data.geom_xmat[geom, 6:])  # in the shape's own axes
        below_centre = {
            Shape.mjGEOM_CAPSULE: size[0] + up[2] * size[1],
            Shape.mjGEOM_CYLINDER: np.hypot(*up[:2]) * size[0] + up[2] * size[1],
            Shape.mjGEOM_BOX: up @ size,
            Shape.mjGEOM_ELLIPSOID: np.linalg.norm(up * size),
        }.get(Shape(model.geom_type[geom]), size[0])
        depths.append(data.xpos[body.id, 2] - data.geom_xpos[geom, 2] + below_centre)
    return float(max(depths, default=0))


def _reach(model: mujoco.MjModel) -> float:
    distance = np.zeros(model.nbody)  # with the legs stretched out
    for body in range(2, model.nbody):
        distance[body] = distance[model.body_parentid[body]] + np.linalg.norm(model.body_pos[body])
    return float((distance[model.geom_bodyid] + np.linalg.norm(model.geom_pos, axis=1) + model.geom_rbound).max())


def _swap_matrix(names: tuple[str, ...], pairs: dict[str, str], others: tuple[str, ...]) -> np.ndarray:
    """The permutation that takes each name to its partner. A name on neither side is its own.

    A side of a pair is a whole name, among `names` or `others`, or else a part of names.
    """
    swaps = pairs | {left: right for right, left in pairs.items()}
    parts = {a: b for a, b in swaps.items() if a not in (*names, *others)}
    partners = [
        swaps.get(name) or next((name.replace(a, b, 1) for a, b in parts.items() if a in name), name) for name in names
    ]
    for partner in partners:
        if partner not in names:
            raise unknown("partner from robot.mirror:", partner, names)
    return np.eye(len(names))[[names.index(partner) for partner in partners]]


def _gait_phases(foot_pos: np.ndarray) -> np.ndarray:
    """Feet alternate from side to side in a pace, from front to back in a bound, and both ways in a trot."""
    left = foot_pos[:, 1] > 0
    feet_ahead = ((left[:, None] == left) & (foot_pos[:, 0] > foot_pos[:, :1])).sum(1)
    half_cycles = np.stack([feet_ahead + left, left, feet_ahead, 0 * left])
    return (half_cycles - half_cycles[:, :1]) % 2 / 2
