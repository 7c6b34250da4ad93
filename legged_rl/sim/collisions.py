"""The choice of collision shapes, made once for both engines."""

import mujoco

from legged_rl.robot import Robot


def robot_spec(robot: Robot, collisions: str) -> mujoco.MjSpec:
    """The robot with only its feet, or all its shapes, colliding: with the ground, never with each other."""
    spec = mujoco.MjSpec.from_string(robot.mjcf)
    for geom in list(spec.geoms):
        if collisions == "all" or geom.parent.name in robot.feet:
            geom.contype, geom.conaffinity = 1, 0
        else:
            spec.delete(geom)
    return spec
