"""One physics step of a robot."""

from collections.abc import Mapping
from functools import partial

import numpy as np

from legged_rl.compiler.graph import Buffer, Graph
from legged_rl.compiler.maths import clamp, where
from legged_rl.settings.schema import SimConfig
from legged_rl.sim.native.algebra import ZERO, Vector, constant, rotation_matrix, turned, vector
from legged_rl.sim.native.composite_bodies import mass_matrix
from legged_rl.sim.native.constraints import Contact, JointRow
from legged_rl.sim.native.factorisation import Factor
from legged_rl.sim.native.ground import Ground
from legged_rl.sim.native.ground_contacts import contact_counts, ground_sites
from legged_rl.sim.native.kinematics import forward_kinematics, jacobian, placed_masses, position, velocity
from legged_rl.sim.native.leg_contacts import leg_pairs, leg_sites
from legged_rl.sim.native.newton_euler import bias_forces
from legged_rl.sim.native.solver import rounds, solve
from legged_rl.sim.native.tree import BASE_DOFS, Tree


def physics_step(
    graph: Graph,
    tree: Tree,
    ground: Ground,
    config: SimConfig,
    motion: Mapping[str, Buffer],
    dynamics: Mapping[str, Buffer],
    target: Vector,
    min_torque: Vector,
    max_torque: Vector,
) -> None:
    """Moves `motion` on by semi-implicit Euler. Damping is implicit, as in MuJoCo's `implicitfast`."""
    dt, qpos, qvel = config.dt, motion["qpos"].read(), motion["qvel"].read()
    base_pos, quat, joint_pos, spin, joint_vel = qpos[:3], qpos[3:7], qpos[7:], qvel[3:6], qvel[6:]
    frame = rotation_matrix(quat)  # its rows are the world's axes in the base's frame
    tree = tree.loaded(dynamics["payload"][0], dynamics["com_shift"].read())

    poses = forward_kinematics(tree, joint_pos)
    masses = placed_masses(tree, poses)
    forces = [-force for force in bias_forces(tree, poses, masses, spin, joint_vel, constant(config.gravity) @ frame)]
    matrix = mass_matrix(tree, poses, masses)
    for joint, hinge in enumerate(tree.hinges):
        dof, kd = BASE_DOFS + joint, dynamics["kd"][joint]
        wanted = dynamics["kp"][joint] * (target[joint] - joint_pos[joint]) - kd * joint_vel[joint]
        motion["torque"][joint] = torque = clamp(wanted, min_torque[joint], max_torque[joint])
        spring = hinge.stiffness * (hinge.spring_reference - joint_pos[joint])
        forces[dof] += torque + spring - hinge.damping * joint_vel[joint]
        unbounded = (wanted > min_torque[joint]) & (wanted < max_torque[joint])  # a motor at its bound does not damp
        matrix[dof][dof] += dt * (where(unbounded, kd, 0) + hinge.damping)
    if tree.fixed:  # no force then reaches the base, and no joint can move it
        forces[:BASE_DOFS] = [0.0] * BASE_DOFS
        for dof, row in enumerate(matrix):
            row |= {column: float(column == dof) for column in row if column < BASE_DOFS}
    factor = Factor(matrix)
    free = factor.whiten({dof: force * dt for dof, force in enumerate(forces)})

    def joint_row(joint: int, sharing: int) -> JointRow:
        state = joint_pos[joint], joint_vel[joint], dynamics["joint_friction"][joint]
        return JointRow.of(tree.hinges[joint], joint, *state, factor, motion["joint_impulse"], sharing, dt)

    speeds, friction, impulses = [*(qvel[:3] @ frame), *qvel[3:]], dynamics["friction"][0], motion["contact_impulse"]
    sites = [*ground_sites(graph, tree, poses, base_pos, frame, ground, dt), *leg_sites(graph, tree, poses, frame, dt)]

    def last_impulse(index: int) -> Vector:
        return vector(*(impulses[3 * index + axis] for axis in range(3)))

    def keep(index: int, impulse: Vector) -> None:
        for axis in range(3):
            impulses[3 * index + axis] = impulse[axis]

    def contact(index: int, sharing: int) -> Contact:
        return Contact.of(sites[index], frame, speeds, friction, factor, last_impulse(index), sharing, dt)

    on_feet = {index: site.sole_of for index, site in enumerate(sites) if site.sole_of is not None}
    joints = [
        [joint_row(joint, len(group)) for joint in group]
        for group in rounds(tree, {joint: joint + 1 for joint in range(len(tree.hinges))})
    ]
    feet = [{index: contact(index, len(group)) for index in group} for group in rounds(tree, on_feet)]
    others = {  # one that has just lifted off is needed once more, to clear its impulse
        index: ((site.gap < 0) | (sum(abs(last_impulse(index))) > 0), partial(contact, index, 1))
        for index, site in enumerate(sites)
        if index not in on_feet
    }
    u = solve(graph, [free[dof] for dof in range(tree.dofs)], joints, feet, others, keep, config.solver_iterations)

    change = vector(*factor.velocity(u))
    qvel = qvel + np.concatenate([frame @ change[:3], change[3:]])
    motion["qvel"].write(qvel)
    motion["qpos"].write([*(base_pos + qvel[:3] * dt), *turned(quat, qvel[3:6] * dt), *(joint_pos + qvel[6:] * dt)])


def bodies_of_contacts(tree: Tree, ground: Ground) -> list[int | None]:
    """The body that the ground pushes at each place in `contact_impulse`. None where two legs meet."""
    bodies = [solid.body for solid in tree.solids for _ in range(sum(contact_counts(solid, ground)))]
    return [*bodies, *[None] * len(leg_pairs(tree))]


def ground_forces(tree: Tree, ground: Ground, motion: Mapping[str, Buffer], bodies: int, dt: float) -> np.ndarray:
    """The ground's force on each body [body, 3], in the last step."""
    impulses, totals = motion["contact_impulse"].read().reshape(-1, 3), [ZERO] * bodies
    for impulse, body in zip(impulses, bodies_of_contacts(tree, ground), strict=True):
        if body is not None:
            totals[body] = totals[body] + impulse
    return np.array(totals, dtype=object) * (1 / dt)


def feet_in_the_world(tree: Tree, motion: Mapping[str, Buffer]) -> dict[str, np.ndarray]:
    """The fields of `Physics` that hold the feet's motion, each [foot, ...]."""
    qpos, qvel = motion["qpos"].read(), motion["qvel"].read()
    frame, poses = rotation_matrix(qpos[3:7]), forward_kinematics(tree, qpos[7:])
    speeds = [*ZERO, *qvel[3:]]  # the base's linear velocity is added in the world's frame
    feet = []
    for foot in tree.feet:
        place = position(poses, foot)
        relative = velocity(jacobian(tree, poses, foot.link, place), speeds)
        spin = sum(
            (poses[hinge + 1].hinge_axis * qvel[BASE_DOFS + hinge] for hinge in tree.chain(foot.link)), qvel[3:6]
        )
        axes = frame @ poses[foot.link].axes @ foot.axes
        feet.append((qpos[:3] + frame @ place, qvel[:3] + frame @ relative, axes, frame @ spin))
    fields = zip(("foot_pos", "foot_vel", "foot_axes", "foot_ang_vel"), zip(*feet, strict=True), strict=True)
    return {name: np.array(values, dtype=object) for name, values in fields}
