"""Finding a standing pose, and the left-right mirror pairs in it."""

from itertools import permutations, product

import mujoco
import numpy as np
from mujoco.minimize import least_squares

from legged_rl.robot.importer.anatomy import Anatomy
from legged_rl.robot.importer.findings import listing
from legged_rl.robot.importer.posed import Limb, PosedRobot

# How far below its hip a foot is, as a share of the leg's length. A Go1's is 0.62. Straighter legs need less torque.
DEPTHS = (0.66, 0.72, 0.78, 0.84)
BIPED_DEPTHS = {True: (0.975,), False: (0.85, 0.92)}  # with soles, of the ankle; and on points
EASY_LOAD = 0.25  # of the torque limit, when standing. A trot doubles it
SPRAWL_OUT, SPRAWL_DOWN = 0.6, 0.42  # likewise, for a leg that sticks out sideways as an insect's does
NARROWEST = 0.25  # leg lengths from the middle to a foot
MARGIN = 0.2  # rad, from the joints' limits
MIRROR = np.array([1, -1, 1])
OVERLAP = 0.02  # of a leg's length


def unfit(posed: PosedRobot, pose: np.ndarray) -> str | None:
    """Why it is no pose to walk from."""
    posed.pose(pose)
    legs = [posed.points(leg) for leg in posed.legs]
    if np.ptp(posed.soles()[:, 2]) > 0.15 * posed.length:
        return "its feet are not level"
    if (
        posed.soles()[:, 2].max() > -0.1 * posed.length
        or max(leg[-1, 2] - leg[0, 2] for leg in legs) > -0.25 * posed.length
    ):
        return "it does not stand"
    if max(np.abs(posed.sole_turn(leg)[:2]).max(initial=0) for leg in posed.legs) > 0.05:
        return "its soles are tilted"
    if posed.on_soles:
        legs = [posed.points(leg)[posed.pitching(leg)] for leg in posed.legs]
    bends = [
        np.cross(*np.diff(leg[-3:], axis=0)) @ ([0, 1, 0] if posed.on_soles else posed.axes(limb)[-1])
        for leg, limb in zip(legs, posed.legs, strict=True)
        if len(leg) > 2
    ]
    return "its knees are straight" if bends and np.abs(bends).max() < 0.03 * posed.length**2 else None


def solve_stance(posed: PosedRobot, joint_range: np.ndarray, torque_limit: np.ndarray, rest: np.ndarray) -> np.ndarray:
    """The deepest crouch that the motors hold with ease. Limits that are not known are infinite.

    The held joints stay at `rest`.
    """
    for depth in BIPED_DEPTHS[posed.on_soles] if posed.biped else DEPTHS:
        pose = _crouch(posed, joint_range, depth, (rest * posed.held).clip(*joint_range))
        if (posed.holding_torque() <= EASY_LOAD * torque_limit).all():
            break
    return pose


def _crouch(posed: PosedRobot, joint_range: np.ndarray, depth: float, rest: np.ndarray) -> np.ndarray:
    """Solves for a pose with level feet around the centre of mass. Leaves the robot in the pose."""
    margin = np.minimum(MARGIN, 0.25 * (joint_range[1] - joint_range[0]))
    bounds = np.array(
        [np.maximum(joint_range[0] + margin, rest - np.pi), np.minimum(joint_range[1] - margin, rest + np.pi)]
    )
    posed.pose(rest)
    targets = np.array([_foothold(posed, leg, depth) for leg in posed.legs])
    targets[:, 2] = targets[:, 2].max()
    pose = rest.copy()
    for _ in range(2):  # bending the legs moves the centre of mass
        solved: list[np.ndarray] = []
        for leg, target in zip(posed.legs, targets, strict=True):
            pose[leg.joints] = _reach(posed, leg, target, rest, bounds, solved)
            posed.pose(pose)
            solved.append(posed.points(leg))
        targets[:, 0] += posed.centre_of_mass()[0] - targets[:, 0].mean()
    posed.pose(pose := pose.round(3))
    return pose


def _foothold(posed: PosedRobot, leg: Limb, depth: float) -> np.ndarray:
    points, axes = posed.points(leg), posed.axes(leg)
    pitching = posed.pitching(leg)
    hip, outwards = points[0], (points[-1] - points[0]) * [1, 1, 0]
    length = np.linalg.norm(np.diff(points, axis=0), axis=1).sum()
    if np.linalg.norm(outwards) > 0.2 * length and (abs(axes[0, 2]) > 0.7 or not len(pitching)):
        return hip + length * (SPRAWL_OUT * outwards / np.linalg.norm(outwards) - [0, 0, SPRAWL_DOWN])
    if len(pitching) < 2:
        return np.array([hip[0], points[-1, 1], hip[2] - length])
    if posed.on_soles:
        (_, y, sole), joints = points[-1], points[pitching]
        length = np.linalg.norm(np.diff(joints[:, ::2], axis=0), axis=1).sum()
        return np.array([joints[0, 0], y, joints[0, 2] - depth * length - (joints[-1, 2] - sole)])
    radius = posed.data.body(leg.foot).xpos[2] - points[-1, 2]
    bones = np.diff([*points[pitching], points[-1] + [0, 0, radius]], axis=0)
    length, (x, _, z) = np.linalg.norm(np.cross(bones, axes[pitching[0]]), axis=1).sum(), points[pitching[0]]
    across = points[-1, 1] if len(posed.legs) < 3 else np.sign(hip[1]) * max(abs(points[-1, 1]), NARROWEST * length)
    return np.array([x, across, z - depth * length - radius])


def _reach(
    posed: PosedRobot, leg: Limb, target: np.ndarray, rest: np.ndarray, bounds: np.ndarray, solved: list[np.ndarray]
) -> np.ndarray:
    """Solves one leg's inverse kinematics, in which a knee may bend either way.

    It mirrors one of the `solved` legs, or else takes the way that is nearer to rest.
    """
    pose, (low, high), start = rest.copy(), bounds[:, leg.joints], rest[leg.joints]

    def points(angles: np.ndarray) -> np.ndarray:
        pose[leg.joints] = angles
        posed.pose(pose)
        return posed.points(leg)

    def miss(angles: np.ndarray) -> np.ndarray:
        return np.array([*(points(angles)[-1] - target) * [1, 1, 5] / posed.length, *posed.sole_turn(leg)])

    def residuals(columns: np.ndarray) -> np.ndarray:
        return np.array([[*miss(angles), *0.005 * (angles - start)] for angles in columns.T]).T

    hip = points(start)[0]
    twins = [other * MIRROR for other in solved if len(other) == len(start) + 1]
    twins = [twin for twin in twins if np.linalg.norm(twin[0] - hip) < 0.1 * posed.length]

    def dislike(angles: np.ndarray) -> float:
        places = points(angles) / posed.length
        if twins:
            return float(np.abs(places - twins[0] / posed.length).sum())
        backwards = -5 if posed.on_soles else 0.2  # knees point up, and back unless it stands as a person does
        return float(np.abs(angles - start).sum() + backwards * places[:, 0].sum() - 5 * places[:, 2].sum())

    shares = [[0.5] * len(start[:-2]) + list(last[-len(start) :]) for last in product((0.2, 0.5, 0.8), repeat=2)]
    guesses = [low + (high - low) * share for share in shares]
    if posed.on_soles:
        bends = np.eye(len(start))[posed.pitching(leg)]
        guesses = [(start + bend).clip(low, high) for bend in (*bends / 2, *bends / -2, 0)]
    found = [least_squares(guess, residuals, [low, high], verbose=0, max_iter=40)[0] for guess in guesses]
    misses = [np.linalg.norm(miss(angles)) for angles in found]
    return min((angles for angles, error in zip(found, misses, strict=True) if error < min(misses) + 0.02), key=dislike)


def mirror_pairs(posed: PosedRobot) -> dict[str, str]:
    """Right name -> left name, of joints and feet, in the robot's pose. Empty unless every leg has its image."""
    pairs: dict[str, str] = {}
    for leg in posed.legs:
        image = next((other for other in posed.legs if _mirrors(posed, leg, other)), None)
        if image is None:
            return {}
        if posed.points(leg)[-1, 1] < posed.points(image)[-1, 1]:
            pairs |= {posed.names[a]: posed.names[b] for a, b in zip(leg.joints, image.joints, strict=True)}
            pairs[leg.foot] = image.foot
    places, axes = posed.data.xanchor[1:], posed.data.xaxis[1:]
    for right, left in permutations(np.flatnonzero(posed.held), 2):
        gap, aligned = np.linalg.norm(places[right] * MIRROR - places[left]), abs(axes[right] * MIRROR @ axes[left])
        if places[right, 1] < -gap and gap < 0.01 * posed.length and aligned > 0.97:
            pairs[posed.names[right]] = posed.names[left]
    return pairs


def _mirrors(posed: PosedRobot, leg: Limb, other: Limb) -> bool:
    """Whether one leg is the other's mirror image. A joint may sit anywhere along its axis."""
    if len(leg.joints) != len(other.joints):
        return False
    gaps, axes = posed.points(leg) * MIRROR - posed.points(other), posed.axes(other)
    distances = np.linalg.norm([*np.cross(gaps[:-1], axes), gaps[-1]], axis=1)
    return distances.max() < 0.06 * posed.length and np.abs((posed.axes(leg) * MIRROR * axes).sum(1)).min() > 0.97


def overlaps(anatomy: Anatomy, joint_pos: dict[str, float]) -> list[str]:
    """Warns of the file's own shapes overlapping in this pose.

    Links of one leg with at most two joints between them meet by design.
    """
    model, data = anatomy.model, mujoco.MjData(anatomy.model)
    data.qpos[:] = anatomy.data.qpos
    for name, value in joint_pos.items():
        data.joint(name).qpos = value
    mujoco.mj_kinematics(model, data)
    depth, found = OVERLAP * max(leg.length for leg in anatomy.legs), []
    geoms = anatomy.shapes(anatomy.bodies)
    chains = {geom: set(anatomy.chain(model.geom_bodyid[geom])) for geom in geoms}
    centres, radii = data.geom_xpos[geoms], model.geom_rbound[geoms]
    near = np.triu(np.linalg.norm(centres[:, None] - centres, axis=2) < radii[:, None] + radii, 1)
    for one, other in np.array(geoms, dtype=int)[np.argwhere(near)].tolist():
        inner, outer = sorted((chains[one], chains[other]), key=len)
        adjacent = inner <= outer and len(outer - inner) <= 2
        if not adjacent and mujoco.mj_geomDistance(model, data, one, other, 0.0, None) < -depth:
            found.append(" with ".join(model.body(body).name for body in model.geom_bodyid[[one, other]]))
    advice = "Training collides only legs with other legs, so it would learn motions that the real one cannot make"
    return [f"Links overlap in the standing pose: {listing(found)}. {advice}."] if found else []
