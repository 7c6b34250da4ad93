"""The robot as the rest of the package sees it: MJCF text, names, and per-joint and per-foot tensors."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import mujoco
import numpy as np
import torch
from torch import Tensor

from legged_rl.errors import UserError, one_line, unknown
from legged_rl.robot.scale import Scale
from legged_rl.robot.soles import depth_below, sole_corners
from legged_rl.robot.spec import build_spec, driven_joints, matching
from legged_rl.settings.schema import RobotConfig, is_biped

GAITS = ("trot", "pace", "bound", "pronk")
BELLY_GAP = 0.05  # of the standing height, between the base's shapes and the ground
CONTACT_FORCE = 1.0  # N, for a robot of a Go1's mass
ANKLE_HEIGHT = 0.2  # of the standing height. Joints that are lower than this above a sole only tilt it
PER_JOINT = (
    *("default_joint_pos", "joint_range", "target_range", "torque_limit", "speed_limit", "motor_strength"),
    *("joint_friction", "kp", "kd", "action_scale", "sideways", "in_leg"),
)


@dataclass(frozen=True)
class Robot:
    """A robot's constants.

    Its joints are those that the policy drives, in the model's order. Feet are in the order of `feet`.
    """

    name: str
    mjcf: str  # the robot alone: no ground, actuators or sensors
    base: str
    body_names: tuple[str, ...]  # the base first
    joint_names: tuple[str, ...]
    feet: tuple[str, ...]
    biped: bool
    foot_joints: tuple[str, ...]  # the last joint that moves each foot
    mass: float
    base_mass: float
    height: float  # of the base, when the feet just touch the ground in the default pose
    belly_height: float  # a level base that is lower than this lies on the ground
    stance_size: tuple[float, float]  # length and width between the feet, in the default pose
    reach: float  # from the base to the farthest that any part can get
    contact_force: float  # a foot pressed harder than this is on the ground
    scale: Scale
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
    action_scale: Tensor
    sideways: Tensor  # [joint]: 1 where the joint moves its leg out of the forward plane, else 0
    in_leg: Tensor  # [joint]: 1 where the joint moves a foot, else 0
    joint_mirror: Tensor  # [joint, joint]: joint values @ this are those of the left-right mirror image
    foot_mirror: Tensor  # [foot, foot]
    foot_radius: Tensor  # [foot]: how far its sole lies below its origin, in the default pose
    foot_axes: Tensor  # [foot, 3, 3]: the columns are its body's axes, in the default pose
    foot_place: Tensor  # [foot, 2]: x and y in the default pose, as shares of `stance_size`
    gait_phases: Tensor  # [gait, foot]: cycles by which each foot leads the first, in each of GAITS
    speed_limit: Tensor | None = None  # [joint]
    sole_corners: Tensor | None = None  # [foot, 4, 3] in each foot's frame, if all the feet have soles
    held: "Held | None" = None

    @property
    def whole(self) -> "Robot":
        """The same robot with every joint of the model, held ones included, as an engine steps it."""
        return self.held.whole if self.held else self

    def with_held(self, driven: Tensor, every: Tensor) -> Tensor:
        """[..., every joint]: the values of the `driven` joints, and those in `every` for the held ones."""
        if not self.held:
            return driven
        return torch.cat([driven, every.expand(*driven.shape[:-1], -1)], -1).index_select(-1, self.held.sources)

    def driven_of(self, every: Tensor) -> Tensor:
        """Selects the driven joints [..., joint] from values [..., every joint]."""
        return every.index_select(-1, self.held.driven) if self.held else every

    def to(self, device: torch.device | str) -> "Robot":
        moved: dict[str, Any] = {key: value.to(device) for key, value in vars(self).items() if torch.is_tensor(value)}
        return replace(self, **moved, held=self.held and self.held.to(device))

    def bodies(self, patterns: str | Sequence[str]) -> list[int]:
        """The places in `body_names` of those that match a name or a pattern such as `*_thigh`, or any of several."""
        patterns = [patterns] if isinstance(patterns, str) else patterns
        names = (name for pattern in patterns for name in matching(pattern, self.body_names, "body"))
        return [self.body_names.index(name) for name in dict.fromkeys(names)]


class Held(NamedTuple):
    """The joints that PD control holds at their default angles."""

    names: tuple[str, ...]
    whole: Robot
    driven: Tensor  # [joint]: each driven joint's place in the whole robot
    sources: Tensor  # [every joint]: where `with_held` finds each value

    def to(self, device: torch.device | str) -> "Held":
        return Held(self.names, self.whole.to(device), self.driven.to(device), self.sources.to(device))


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
        "joint_mirror": _swap_matrix(names, config.mirror, feet) * signs,
        "foot_mirror": _swap_matrix(feet, config.mirror, names),
        "foot_radius": np.array([depth_below(model, data, foot) for foot in feet]),
        "foot_axes": np.array([data.body(foot).xmat.reshape(3, 3) for foot in feet]),
        "foot_place": foot_pos[:, :2] / np.where(stance_size > 1e-3, stance_size, np.inf),
        "gait_phases": _gait_phases(foot_pos),
    }
    mass, base_mass = float(model.body_mass.sum()), float(model.body(config.base).mass[0])
    if (height := float((values["foot_radius"] - foot_pos[:, 2]).max())) <= 0:
        raise UserError("robot.default_joint_pos must put the feet below the base")
    values["in_leg"] = _moves_a_foot(model, feet)
    values["sideways"] = values["in_leg"] & (np.abs(axes[:, 1]) < 0.5)
    soles = [corners for foot in feet if (corners := sole_corners(model, data, foot, height)) is not None]
    if len(soles) == len(feet):
        values["sole_corners"] = np.array(soles) @ values["foot_axes"]
        values["sideways"] &= data.xanchor[1:, 2] > (ANKLE_HEIGHT - 1) * height
    driven, biped = driven_joints(config, names), is_biped(config.feet, config.mjcf)
    scale = Scale.of(height, mass, base_mass, len(driven), len(feet), biped)
    whole = Robot(
        name=config.name,
        mjcf=spec.to_xml(),
        base=config.base,
        body_names=bodies,
        joint_names=names,
        feet=feet,
        biped=biped,
        foot_joints=tuple(_last_joint(model, foot) for foot in feet),
        mass=mass,
        base_mass=base_mass,
        height=height,
        belly_height=min(depth_below(model, data, config.base) + BELLY_GAP * height, 0.9 * height),
        stance_size=(float(length), float(width)),
        reach=_reach(model),
        contact_force=CONTACT_FORCE * scale.mass,
        scale=scale,
        power_limit=config.power_limit,
        latency=config.latency,
        held=None,
        **{key: torch.tensor(value, dtype=torch.float32) for key, value in values.items()},
    )
    return whole if driven == names else _driving(whole, driven)


def _driving(whole: Robot, names: tuple[str, ...]) -> Robot:
    every = whole.joint_names
    driven = torch.tensor([every.index(name) for name in names])
    sources = torch.arange(len(every)) + len(names)
    sources[driven] = torch.arange(len(names))
    mirror = whole.joint_mirror[driven][:, driven]
    if lonely := [name for name, row in zip(names, mirror, strict=True) if not row.any()]:
        raise UserError(f"robot.driven_joints has {lonely[0]} without its mirror image. Add it, or empty robot.mirror")
    per_joint: dict[str, Any] = {
        key: values[..., driven] for key in PER_JOINT if (values := getattr(whole, key)) is not None
    }
    held = Held(tuple(name for name in every if name not in names), whole, driven, sources)
    return replace(whole, joint_names=names, joint_mirror=mirror, held=held, **per_joint)


def _moves_a_foot(model: mujoco.MjModel, feet: tuple[str, ...]) -> np.ndarray:
    carriers = set()
    for body in (model.body(foot).id for foot in feet):
        while body:
            carriers.add(body)
            body = model.body_parentid[body]
    return np.isin(model.jnt_bodyid[1:], list(carriers))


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
