"""The robot as the rest of the package sees it: MJCF text, names, and per-joint and per-foot tensors."""

from dataclasses import dataclass, replace
from typing import Any

import mujoco
import numpy as np
import torch
from torch import Tensor

from legged_rl.config import RobotConfig
from legged_rl.errors import UserError, unknown
from legged_rl.robot.spec import build_spec

GAITS = ("trot", "pace", "bound", "pronk")


@dataclass(frozen=True)
class Robot:
    """Joints are in the model's order, which both engines keep; feet are in the order of `feet`."""

    name: str
    mjcf: str  # the robot alone: no ground, actuators or sensors
    base: str
    joint_names: tuple[str, ...]
    feet: tuple[str, ...]
    mass: float
    base_mass: float
    height: float  # of the base, when the feet just touch the ground in the default pose
    stance_size: tuple[float, float]  # length and width between the feet, in the default pose
    action_scale: float
    power_limit: float | None
    default_joint_pos: Tensor  # [joint]
    joint_range: Tensor  # [2, joint]: low, high
    target_range: Tensor  # [2, joint]
    torque_limit: Tensor
    joint_friction: Tensor
    kp: Tensor
    kd: Tensor
    sideways: Tensor  # [joint]: 1 where the joint moves its leg out of the forward plane, else 0
    joint_mirror: Tensor  # [joint, joint]: joint values @ this are those of the left-right mirror image
    foot_mirror: Tensor  # [foot, foot]
    foot_radius: Tensor  # [foot]
    foot_place: Tensor  # [foot, 2]: x and y in the default pose, as shares of `stance_size`
    gait_phases: Tensor  # [gait, foot]: cycles by which each foot leads the first, in each of GAITS
    speed_limit: Tensor | None = None  # [joint]

    def to(self, device: torch.device | str) -> "Robot":
        moved: dict[str, Any] = {key: value.to(device) for key, value in vars(self).items() if torch.is_tensor(value)}
        return replace(self, **moved)


def load_robot(config: RobotConfig) -> Robot:
    spec, names, values = build_spec(config)
    try:
        model = spec.compile()
    except ValueError as error:
        raise UserError(f"robot '{config.name}' is not a valid model: {' '.join(str(error).split())}") from None
    _check_bodies(config, model)

    data = mujoco.MjData(model)
    data.qpos[7:] = values["default_joint_pos"]
    mujoco.mj_kinematics(model, data)
    foot_pos = np.array([data.body(foot).xpos for foot in config.feet])
    length, width = stance_size = np.ptp(foot_pos[:, :2], axis=0)
    axes = data.xaxis[1:]
    # An axis of rotation reflects as (-x, y, -z). A joint changes sign if its partner's axis opposes that.
    signs = np.sign((axes * [-1, 1, -1]) @ axes.T)
    values |= {
        "sideways": np.abs(axes[:, 1]) < 0.5,
        "joint_mirror": _swap_matrix(names, config.mirror) * signs,
        "foot_mirror": _swap_matrix(tuple(config.feet), config.mirror),
        "foot_radius": np.array([model.geom_rbound[model.body(foot).geomadr[0]] for foot in config.feet]),
        "foot_place": foot_pos[:, :2] / stance_size.clip(min=1e-6),
        "gait_phases": _gait_phases(foot_pos),
    }
    return Robot(
        name=config.name,
        mjcf=spec.to_xml(),
        base=config.base,
        joint_names=names,
        feet=tuple(config.feet),
        mass=float(model.body_mass.sum()),
        base_mass=float(model.body(config.base).mass[0]),
        height=float((values["foot_radius"] - foot_pos[:, 2]).max()),
        stance_size=(float(length), float(width)),
        action_scale=config.action_scale,
        power_limit=config.power_limit,
        **{key: torch.tensor(value, dtype=torch.float32) for key, value in values.items()},
    )


def _check_bodies(config: RobotConfig, model: mujoco.MjModel) -> None:
    bodies = [model.body(index).name for index in range(1, model.nbody)]
    for name in (config.base, *config.feet):
        if name not in bodies:
            raise unknown("body", name, bodies)
    if config.base != bodies[0]:
        raise UserError(f"robot.base must be the body that floats freely, '{bodies[0]}'")
    if not config.feet or len(set(config.feet)) < len(config.feet):
        raise UserError("robot.feet must name at least one body, and each only once")


def _swap_matrix(names: tuple[str, ...], pairs: dict[str, str]) -> np.ndarray:
    """The permutation that takes each name to its partner. A name on neither side is its own."""
    swaps = pairs | {left: right for right, left in pairs.items()}
    partners = [next((name.replace(a, b, 1) for a, b in swaps.items() if a in name), name) for name in names]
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
