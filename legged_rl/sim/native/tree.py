"""A MuJoCo model as a tree with one link for each hinge. Bodies that have no joint join the link that carries them."""

from dataclasses import dataclass, replace
from itertools import product

import mujoco
import numpy as np

from legged_rl.errors import UserError
from legged_rl.sim.native.algebra import IDENTITY, ZERO, Matrix, Scalar, Vector, constant, rotation_matrix

Shape = mujoco.mjtGeom
BASE_DOFS = 6
DEFAULT_SOLREF, DEFAULT_SOLIMP = (0.02, 1.0), (0.9, 0.95)  # MuJoCo's, which the ground has


@dataclass(frozen=True)
class Softness:
    """MuJoCo's constraint model: a force f gives the acceleration -damping v - stiffness r - compliance f."""

    stiffness: float  # 1/s^2
    damping: float  # 1/s
    compliance: float  # 1/kg, or 1/(kg m^2) at a joint

    @staticmethod
    def of(solref: np.ndarray, impedance: float, inverse_weight: float, dt: float) -> "Softness":
        """The impedance is taken as constant, where MuJoCo's rises over the first millimetre."""
        impedance = float(np.clip(impedance, mujoco.mjMINIMP, mujoco.mjMAXIMP))
        if solref[0] > 0:
            time_constant, ratio = max(solref[0], 2 * dt), solref[1]
            stiffness, damping = 1 / (time_constant * ratio) ** 2, 2 / time_constant
        else:
            stiffness, damping = -solref
        compliance = (1 - impedance) / impedance * inverse_weight
        return Softness(float(stiffness / impedance), float(damping / impedance), float(compliance))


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
class Point:
    """A place that is fixed in a link."""

    link: int
    offset: Vector


@dataclass(frozen=True)
class Collider:
    """The unit ball about `centre`, stretched by `extent`: a sphere, a disc, an ellipsoid, or a bare corner."""

    centre: Point
    extent: float | Matrix  # a radius, or the semi-axes as columns, in the link's frame
    foot: int | None
    softness: Softness


@dataclass(frozen=True)
class Tree:
    """Link 0 is the base. Hinge j carries link j + 1, and is degree of freedom j + 6."""

    hinges: tuple[Hinge, ...]
    masses: tuple[tuple[Mass, ...], ...]  # for each link. The first of the base's is the base body's own
    feet: tuple[Point, ...]
    colliders: tuple[Collider, ...]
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
        """With a mass added to the base body, and its centre of mass moved."""
        (own, *welded), *others = self.masses
        base = Mass(own.mass + payload, own.centre + shift, own.inertia)
        return replace(self, masses=((base, *welded), *others))


def build_tree(model: mujoco.MjModel, feet: tuple[str, ...], all_shapes: bool, dt: float) -> Tree:
    """`model` has one free body, and hinges below it."""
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

    foot_bodies, colliders = [model.body(foot).id for foot in feet], []
    for geom, body in enumerate(model.geom_bodyid):
        if all_shapes or body in foot_bodies:
            link, origin, axes = places[body]
            centre, axes = origin + axes @ model.geom_pos[geom], axes @ _matrix(model.geom_quat[geom])
            foot = foot_bodies.index(body) if body in foot_bodies else None
            for offset, extent in _outline(Shape(model.geom_type[geom]), model.geom_size[geom]):
                extent = constant(axes @ extent) if isinstance(extent, np.ndarray) else float(extent)
                point = Point(link, constant(centre + axes @ offset))
                colliders.append(Collider(point, extent, foot, _contact_softness(model, geom, dt)))
    masses = [_merged(parts[0][:1]) + _merged(parts[0][1:]), *map(_merged, parts[1:])]
    points = [Point(places[body][0], constant(places[body][1])) for body in foot_bodies]
    return Tree(tuple(hinges), tuple(masses), tuple(points), tuple(colliders))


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


def _contact_softness(model: mujoco.MjModel, geom: int, dt: float) -> Softness:
    """The shape's settings, averaged with the ground's unless it has priority."""
    share = 1 if model.geom_priority[geom] else 0.5
    own = model.geom_solref[geom]
    solref = share * own + (1 - share) * np.array(DEFAULT_SOLREF) if own[0] > 0 else own
    impedance = share * model.geom_solimp[geom, 1] + (1 - share) * DEFAULT_SOLIMP[1]
    return Softness.of(solref, impedance, model.body_invweight0[model.geom_bodyid[geom], 0], dt)


def _outline(shape: mujoco.mjtGeom, size: np.ndarray) -> list[tuple[np.ndarray, float | np.ndarray]]:
    """The centres and extents of balls whose lowest points are those at which the shape can meet a plane."""
    ends = [np.array([0, 0, sign * size[1]]) for sign in (-1, 1)]
    match shape:
        case Shape.mjGEOM_SPHERE:
            return [(np.zeros(3), size[0])]
        case Shape.mjGEOM_CAPSULE:
            return [(end, size[0]) for end in ends]
        case Shape.mjGEOM_BOX:
            return [(size * signs, 0.0) for signs in product((-1, 1), repeat=3)]
        case Shape.mjGEOM_ELLIPSOID:
            return [(np.zeros(3), np.diag(size))]
        case Shape.mjGEOM_CYLINDER:  # each rim rolls, and three points on it let the cylinder stand on its end
            rim = [size[0] * np.array([np.cos(angle), np.sin(angle), 0]) for angle in np.radians([0, 120, 240])]
            discs = [(end, np.diag([size[0], size[0], 0])) for end in ends]
            return [*discs, *((end + point, 0.0) for end, point in product(ends, rim))]
    raise UserError(f"robot.mjcf has a shape of the type {shape.name}, and sim=native takes only primitive ones")


def _merged(parts: list[Mass]) -> tuple[Mass, ...]:
    """As one rigid body, or as none if they weigh nothing."""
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
