"""A MuJoCo model as a tree with one link for each hinge. Bodies that have no joint join the link that carries them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import mujoco
import numpy as np

from legged_rl.errors import UserError
from legged_rl.sim.collisions import Role
from legged_rl.sim.native.algebra import IDENTITY, ZERO, Matrix, Scalar, Vector, constant, rotation_matrix
from legged_rl.sim.native.softness import Softness
from legged_rl.sim.native.solids import Solid

BASE_DOFS = 6


@dataclass(frozen=True)
class Mass:
    mass: Scalar
    centre: Vector  # in the link's frame
    inertia: Matrix  # about the centre


@dataclass(frozen=True)
class Hinge:
    parent: int  # link
    offset: Vector  # of the hinge, in its parent's frame
    rest: Matrix  # its link's axes in its parent's, at the angle `reference`
    axis: Vector  # in its link's frame
    reference: float
    armature: Scalar
    damping: Scalar
    stiffness: float
    spring_reference: float
    limits: tuple[float, float]  # infinite where it has none
    stop: Softness
    friction: Softness


@dataclass(frozen=True)
class Mount:
    """A frame that is fixed in a link."""

    link: int
    offset: Vector
    axes: Matrix


@dataclass(frozen=True)
class Tree:
    """Link 0 is the base. Hinge j carries link j + 1, and is degree of freedom j + 6."""

    hinges: tuple[Hinge, ...]
    masses: tuple[tuple[Mass, ...], ...]  # for each link. The first of the base's is the base body's own
    feet: tuple[Mount, ...]
    solids: tuple[Solid, ...]
    fixed: bool = False  # whether the base is held still

    @property
    def dofs(self) -> int:
        return BASE_DOFS + len(self.hinges)

    def chain(self, link: int) -> list[int]:
        """The hinges from the base to the link."""
        return [*self.chain(self.hinges[link - 1].parent), link - 1] if link else []

    def ancestors(self, dof: int) -> list[int]:
        """The degrees of freedom before this one whose entry in its row of the mass matrix is not always 0."""
        if dof < BASE_DOFS:
            return list(range(dof))
        return [*range(BASE_DOFS), *(BASE_DOFS + hinge for hinge in self.chain(dof - BASE_DOFS + 1)[:-1])]

    def loaded(self, payload: Scalar, shift: Vector) -> "Tree":
        """The tree with a mass added to the base body, and its centre of mass moved."""
        (main_mass, *welded), *others = self.masses
        base = Mass(main_mass.mass + payload, main_mass.centre + shift, main_mass.inertia)
        return replace(self, masses=((base, *welded), *others))


def build_tree(model: mujoco.MjModel, feet: Mapping[str, np.ndarray], roles: Sequence[Role], dt: float) -> Tree:
    """Builds the tree of a `model` with one free body and hinges below it.

    `feet` gives the up axis in each foot's frame.
    """
    _refuse_unmodelled(model)
    hinges: list[Hinge] = []
    parts: list[list[Mass]] = [[]]
    places = {1: (0, np.zeros(3), np.eye(3))}  # for each body, its link, and its origin and axes there
    for body in range(1, model.nbody):
        if body > 1:
            link, origin, axes = places[model.body_parentid[body]]
            origin, axes = origin + axes @ model.body_pos[body], axes @ _matrix(model.body_quat[body])
            for joint in np.flatnonzero(model.jnt_bodyid == body).tolist():
                hinges.append(_hinge(model, joint, link, origin + axes @ model.jnt_pos[joint], axes, dt))
                parts.append([])
                link, origin, axes = len(hinges), -model.jnt_pos[joint], np.eye(3)
            places[body] = link, origin, axes
        link, origin, axes = places[body]
        principal = axes @ _matrix(model.body_iquat[body])
        inertia = principal @ np.diag(model.body_inertia[body]) @ principal.T
        parts[link].append(Mass(float(model.body_mass[body]), origin + axes @ model.body_ipos[body], inertia))

    foot_bodies, solids = [model.body(foot).id for foot in feet], []
    for geom, (body, role) in enumerate(zip(model.geom_bodyid, roles, strict=True)):
        if role.meets_ground or role.leg is not None:
            link, origin, axes = places[body]
            up = axes @ feet[model.body(body).name] if body in foot_bodies else None
            centre, axes = origin + axes @ model.geom_pos[geom], axes @ _matrix(model.geom_quat[geom])
            solids.append(Solid.of(model, geom, link, centre, axes, up, role))
    masses = [_merged(parts[0][:1]) + _merged(parts[0][1:]), *map(_merged, parts[1:])]
    mounts = [Mount(places[body][0], *map(constant, places[body][1:])) for body in foot_bodies]
    return Tree(tuple(hinges), tuple(masses), tuple(mounts), tuple(solids))


def _refuse_unmodelled(model: mujoco.MjModel) -> None:
    used = {
        "gravcomp": model.body_gravcomp.any(),
        "margin": model.geom_margin.any() or model.jnt_margin.any(),
        "adhesion or surfacevel": model.geom_adhesion.any() or model.geom_surfacevel.any(),
        "a joint's spring or damper that is not linear": any(
            field.any() for field in (model.jnt_stiffnesspoly, model.dof_dampingpoly, model.jnt_springyield)
        ),
        "condim above 3": (model.geom_condim > 3).any(),
        "priority below 0": (model.geom_priority < 0).any(),
        "actuatorfrcrange": model.jnt_actfrclimited.any(),
        "damping, stiffness, friction or armature on the free joint": model.jnt_stiffness[0]
        or any(field[:BASE_DOFS].any() for field in (model.dof_damping, model.dof_frictionloss, model.dof_armature)),
    }
    for name in filter(used.__getitem__, used):
        raise UserError(f"robot.mjcf has {name}, which sim=native does not model. Remove it, or pass sim=mujoco")


def _hinge(model: mujoco.MjModel, joint: int, parent: int, offset: np.ndarray, axes: np.ndarray, dt: float) -> Hinge:
    dof, position = model.jnt_dofadr[joint], model.jnt_qposadr[joint]
    low, high = model.jnt_range[joint] if model.jnt_limited[joint] else (-np.inf, np.inf)
    weight, (least, most) = model.dof_invweight0[dof], model.dof_solimp[dof, :2]
    friction = Softness.of(model.dof_solref[dof], most, weight, dt)
    return Hinge(
        parent=parent,
        offset=constant(offset),
        rest=constant(axes),
        axis=constant(model.jnt_axis[joint]),
        reference=float(model.qpos0[position]),
        armature=float(model.dof_armature[dof]),
        damping=float(model.dof_damping[dof]),
        stiffness=float(model.jnt_stiffness[joint]),
        spring_reference=float(model.qpos_spring[position]),
        limits=(float(low), float(high)),
        stop=Softness.of(model.jnt_solref[joint], model.jnt_solimp[joint, 1], weight, dt),
        # Friction has no depth, so its impedance stays at the least.
        friction=replace(friction, compliance=Softness.of(model.dof_solref[dof], least, weight, dt).compliance),
    )


def _merged(parts: list[Mass]) -> tuple[Mass, ...]:
    """Merges masses into one rigid body, or into none if they weigh nothing."""
    if not (mass := sum(part.mass for part in parts)):
        return (Mass(0.0, ZERO, 0 * IDENTITY),) if parts else ()
    centre = sum(part.mass * part.centre for part in parts) / mass
    arms = [part.centre - centre for part in parts]
    inertia = sum(
        part.inertia + part.mass * (arm @ arm * np.eye(3) - np.outer(arm, arm))
        for part, arm in zip(parts, arms, strict=True)
    )
    return (Mass(mass, constant(centre), constant(inertia)),)


def _matrix(quat: np.ndarray) -> np.ndarray:
    return rotation_matrix(quat.astype(object)).astype(float)
