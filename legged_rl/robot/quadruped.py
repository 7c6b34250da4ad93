"""A quadruped of primitive shapes, with Unitree's layout and names, built from a table of figures."""

import mujoco
import numpy as np

from legged_rl.settings.schema import LinkConfig, QuadrupedConfig

LEGS = {"FR": (1, -1), "FL": (1, 1), "RR": (-1, -1), "RL": (-1, 1)}  # signs of x and y
# Genesis reports contact by body, so a foot is a body of its own. Its token mass comes out of the calf's.
FOOT_MASS = 0.001

Shape = mujoco.mjtGeom


def build_quadruped(dimensions: QuadrupedConfig) -> mujoco.MjSpec:
    spec = mujoco.MjSpec()
    spec.compiler.degree = False
    trunk = _add_link(spec.worldbody, "trunk", np.zeros(3), dimensions.trunk, np.ones(3))
    trunk.add_freejoint(name="root")
    trunk.add_geom(type=Shape.mjGEOM_BOX, size=np.array(dimensions.trunk_size) / 2)
    for leg, (x, y) in LEGS.items():
        corner, side = np.array([x, y, 1]), np.array([1, y, 1])
        knee, ankle = np.array([0, 0, -dimensions.thigh_length]), np.array([0, 0, -dimensions.calf_length])

        hip = _add_link(trunk, f"{leg}_hip", corner * dimensions.hip_offset, dimensions.hip, corner)
        hip.add_joint(name=f"{leg}_hip_joint", axis=[1, 0, 0])
        hip.add_geom(
            type=Shape.mjGEOM_SPHERE, size=[dimensions.hip_radius, 0, 0], pos=side * dimensions.thigh_offset / 2
        )

        thigh = _add_link(hip, f"{leg}_thigh", side * dimensions.thigh_offset, dimensions.thigh, side)
        thigh.add_joint(name=f"{leg}_thigh_joint", axis=[0, 1, 0])
        thigh.add_geom(type=Shape.mjGEOM_CAPSULE, size=[dimensions.thigh_radius, 0, 0], fromto=[0, 0, 0, *knee])

        calf = _add_link(thigh, f"{leg}_calf", knee, dimensions.calf, side)
        calf.mass -= FOOT_MASS
        calf.add_joint(name=f"{leg}_calf_joint", axis=[0, 1, 0])
        # The shin stops short of the foot, so that a foot pressed into the ground still carries the load alone.
        calf.add_geom(type=Shape.mjGEOM_CAPSULE, size=[dimensions.calf_radius, 0, 0], fromto=[0, 0, 0, *0.9 * ankle])

        ball = LinkConfig(FOOT_MASS, [0, 0, 0], [0.4 * FOOT_MASS * dimensions.foot_radius**2] * 3)
        foot = _add_link(calf, f"{leg}_foot", ankle, ball, side)
        foot.add_geom(type=Shape.mjGEOM_SPHERE, size=[dimensions.foot_radius, 0, 0])
    return spec


def _add_link(
    parent: mujoco.MjsBody, name: str, pos: np.ndarray, link: LinkConfig, signs: np.ndarray
) -> mujoco.MjsBody:
    return parent.add_body(
        name=name, pos=pos, mass=link.mass, ipos=signs * link.com, inertia=link.inertia, explicitinertial=True
    )
