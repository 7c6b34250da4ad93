"""The composite rigid body algorithm."""

from collections.abc import Sequence

from legged_rl.sim.native.algebra import IDENTITY, ZERO, Scalar, cross, skew, symmetric_product
from legged_rl.sim.native.kinematics import Pose, Row
from legged_rl.sim.native.tree import BASE_DOFS, Mass, Tree


def mass_matrix(tree: Tree, poses: Sequence[Pose], masses: Sequence[Sequence[Mass]]) -> list[Row]:
    """M up to its diagonal, with the armature."""
    # Of each subtree: its mass m, its first moment h = m c, and its rotational inertia about the base's origin.
    m: list[Scalar] = [0.0] * len(poses)
    h, inertia = [ZERO] * len(poses), [0 * IDENTITY] * len(poses)
    # Each degree of freedom's motion: its angular velocity, and the velocity that it gives to the base's origin.
    motions = [(pose.hinge_axis, cross(pose.origin, pose.hinge_axis)) for pose in poses]
    rows: list[Row] = []
    for link in reversed(range(len(poses))):
        for part in masses[link]:
            moment = part.centre * part.mass
            m[link], h[link] = m[link] + part.mass, h[link] + moment
            inertia[link] = symmetric_product(skew(moment), skew(part.centre), inertia[link] + part.inertia)
        if not link:
            break
        hinge, (w, v) = tree.hinges[link - 1], motions[link]
        linear, angular = v * m[link] + cross(w, h[link]), inertia[link] @ w + cross(h[link], v)  # momentum
        row = dict(enumerate([*linear, *angular]))
        for other in tree.chain(link):
            row[BASE_DOFS + other] = motions[other + 1][0] @ angular + motions[other + 1][1] @ linear
        row[BASE_DOFS + link - 1] += hinge.armature
        rows.append(row)
        for totals in (m, h, inertia):
            totals[hinge.parent] = totals[hinge.parent] + totals[link]
    base = [*(IDENTITY * m[0]), *([*left, *right] for left, right in zip(skew(h[0]), inertia[0], strict=True))]
    return [*(dict(enumerate(row[: dof + 1])) for dof, row in enumerate(base)), *reversed(rows)]
