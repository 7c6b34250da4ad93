"""The recursive Newton-Euler algorithm, at zero acceleration."""

from collections.abc import Sequence

from legged_rl.sim.native.algebra import ZERO, Scalar, Vector, cross
from legged_rl.sim.native.kinematics import Pose
from legged_rl.sim.native.tree import Mass, Tree


def bias_forces(
    tree: Tree,
    poses: Sequence[Pose],
    masses: Sequence[Sequence[Mass]],
    spin: Vector,
    joint_vel: Vector,
    gravity: Vector,
) -> list[Scalar]:
    """C in M a + C = f: the Coriolis, centrifugal and gravity forces on each degree of freedom."""
    # Each link's angular velocity w, and the angular and linear acceleration of its origin. Gravity is a rising base.
    motions = [(spin, ZERO, -gravity)]
    for hinge, pose, speed in zip(tree.hinges, poses[1:], joint_vel, strict=True):
        (w, alpha, _), turning = motions[hinge.parent], pose.hinge_axis * speed
        acceleration = _acceleration_at(pose.origin - poses[hinge.parent].origin, *motions[hinge.parent])
        motions.append((w + turning, alpha + cross(w, turning), acceleration))

    forces, torques = [ZERO] * len(poses), [ZERO] * len(poses)  # on each subtree, and about the base's origin
    at_joints = []
    for link in reversed(range(len(poses))):
        pose, (w, alpha, _) = poses[link], motions[link]
        for part in masses[link]:
            force = _acceleration_at(part.centre - pose.origin, *motions[link]) * part.mass
            moment = part.inertia @ alpha + cross(w, part.inertia @ w)
            forces[link], torques[link] = forces[link] + force, torques[link] + moment + cross(part.centre, force)
        if link:
            at_joints.append(pose.hinge_axis @ torques[link] + cross(pose.origin, pose.hinge_axis) @ forces[link])
            parent = tree.hinges[link - 1].parent
            forces[parent], torques[parent] = forces[parent] + forces[link], torques[parent] + torques[link]
    return [*forces[0], *torques[0], *reversed(at_joints)]


def _acceleration_at(arm: Vector, w: Vector, alpha: Vector, at_origin: Vector) -> Vector:
    return at_origin + cross(alpha, arm) + cross(w, cross(w, arm))
