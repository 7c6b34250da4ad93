"""A pose to stand in."""

from itertools import permutations, product

import numpy as np
from mujoco.minimize import least_squares

from legged_rl.importer.figure import Figure, Limb

# How far below its hip a foot is, as a share of the leg's length. A Go1's is 0.62. Straighter legs need less torque.
DEPTHS = (0.66, 0.72, 0.78, 0.84)
BIPED_DEPTHS = {True: (0.975,), False: (0.85, 0.92)}  # with soles, of the ankle; and on points
EASY_LOAD = 0.25  # of the torque limit, when standing. A trot doubles it
SPRAWL_OUT, SPRAWL_DOWN = 0.6, 0.42  # likewise, for a leg that sticks out sideways as an insect's does
NARROWEST = 0.25  # leg lengths from the middle to a foot
MARGIN = 0.2  # rad, from the joints' limits
MIRROR = np.array([1, -1, 1])


def unfit(figure: Figure, pose: np.ndarray) -> str | None:
    """Why it is no pose to walk from."""
    figure.pose(pose)
    legs = [figure.points(leg) for leg in figure.legs]
    if np.ptp(figure.soles()[:, 2]) > 0.15 * figure.length:
        return "its feet are not level"
    if (
        figure.soles()[:, 2].max() > -0.1 * figure.length
        or max(leg[-1, 2] - leg[0, 2] for leg in legs) > -0.25 * figure.length
    ):
        return "it does not stand"
    if max(np.abs(figure.sole_turn(leg)[:2]).max(initial=0) for leg in figure.legs) > 0.05:
        return "its soles are tilted"
    if figure.on_soles:
        legs = [figure.points(leg)[figure.pitching(leg)] for leg in figure.legs]
    bends = [
        np.cross(*np.diff(leg[-3:], axis=0)) @ ([0, 1, 0] if figure.on_soles else figure.axes(own)[-1])
        for leg, own in zip(legs, figure.legs, strict=True)
        if len(leg) > 2
    ]
    return "its knees are straight" if bends and np.abs(bends).max() < 0.03 * figure.length**2 else None


def solve_stance(figure: Figure, joint_range: np.ndarray, torque_limit: np.ndarray, rest: np.ndarray) -> np.ndarray:
    """The deepest crouch that the motors hold with ease. Limits that are not known are infinite.

    The held joints stay at `rest`.
    """
    for depth in BIPED_DEPTHS[figure.on_soles] if figure.biped else DEPTHS:
        pose = _crouch(figure, joint_range, depth, (rest * figure.held).clip(*joint_range))
        if (figure.holding_torque() <= EASY_LOAD * torque_limit).all():
            break
    return pose


def _crouch(figure: Figure, joint_range: np.ndarray, depth: float, rest: np.ndarray) -> np.ndarray:
    """Level feet, around the centre of mass. Leaves the figure in the pose."""
    margin = np.minimum(MARGIN, 0.25 * (joint_range[1] - joint_range[0]))
    bounds = np.array(
        [np.maximum(joint_range[0] + margin, rest - np.pi), np.minimum(joint_range[1] - margin, rest + np.pi)]
    )
    figure.pose(rest)
    targets = np.array([_foothold(figure, leg, depth) for leg in figure.legs])
    targets[:, 2] = targets[:, 2].max()
    pose = rest.copy()
    for _ in range(2):  # bending the legs moves the centre of mass
        solved: list[np.ndarray] = []
        for leg, target in zip(figure.legs, targets, strict=True):
            pose[leg.joints] = _reach(figure, leg, target, rest, bounds, solved)
            figure.pose(pose)
            solved.append(figure.points(leg))
        targets[:, 0] += figure.centre_of_mass()[0] - targets[:, 0].mean()
    figure.pose(pose := pose.round(3))
    return pose


def _foothold(figure: Figure, leg: Limb, depth: float) -> np.ndarray:
    points, axes = figure.points(leg), figure.axes(leg)
    pitching = figure.pitching(leg)
    hip, outwards = points[0], (points[-1] - points[0]) * [1, 1, 0]
    length = np.linalg.norm(np.diff(points, axis=0), axis=1).sum()
    if np.linalg.norm(outwards) > 0.2 * length and (abs(axes[0, 2]) > 0.7 or not len(pitching)):
        return hip + length * (SPRAWL_OUT * outwards / np.linalg.norm(outwards) - [0, 0, SPRAWL_DOWN])
    if len(pitching) < 2:
        return np.array([hip[0], points[-1, 1], hip[2] - length])
    if figure.on_soles:
        (_, y, sole), joints = points[-1], points[pitching]
        length = np.linalg.norm(np.diff(joints[:, ::2], axis=0), axis=1).sum()
        return np.array([joints[0, 0], y, joints[0, 2] - depth * length - (joints[-1, 2] - sole)])
    radius = figure.data.body(leg.foot).xpos[2] - points[-1, 2]
    bones = np.diff([*points[pitching], points[-1] + [0, 0, radius]], axis=0)
    length, (x, _, z) = np.linalg.norm(np.cross(bones, axes[pitching[0]]), axis=1).sum(), points[pitching[0]]
    across = points[-1, 1] if len(figure.legs) < 3 else np.sign(hip[1]) * max(abs(points[-1, 1]), NARROWEST * length)
    return np.array([x, across, z - depth * length - radius])


def _reach(
    figure: Figure, leg: Limb, target: np.ndarray, rest: np.ndarray, bounds: np.ndarray, solved: list[np.ndarray]
) -> np.ndarray:
    """A knee may bend either way. It mirrors one of the `solved` legs, or else takes the way that is nearer to rest."""
    pose, (low, high), start = rest.copy(), bounds[:, leg.joints], rest[leg.joints]

    def points(angles: np.ndarray) -> np.ndarray:
        pose[leg.joints] = angles
        figure.pose(pose)
        return figure.points(leg)

    def miss(angles: np.ndarray) -> np.ndarray:
        return np.array([*(points(angles)[-1] - target) * [1, 1, 5] / figure.length, *figure.sole_turn(leg)])

    def residuals(columns: np.ndarray) -> np.ndarray:
        return np.array([[*miss(angles), *0.005 * (angles - start)] for angles in columns.T]).T

    hip = points(start)[0]
    twins = [own * MIRROR for own in solved if len(own) == len(start) + 1]
    twins = [own for own in twins if np.linalg.norm(own[0] - hip) < 0.1 * figure.length]

    def dislike(angles: np.ndarray) -> float:
        own = points(angles) / figure.length
        if twins:
            return float(np.abs(own - twins[0] / figure.length).sum())
        backwards = -5 if figure.on_soles else 0.2  # knees point up, and back unless it stands as a person does
        return float(np.abs(angles - start).sum() + backwards * own[:, 0].sum() - 5 * own[:, 2].sum())

    shares = [[0.5] * len(start[:-2]) + list(last[-len(start) :]) for last in product((0.2, 0.5, 0.8), repeat=2)]
    guesses = [low + (high - low) * own for own in shares]
    if figure.on_soles:
        bends = np.eye(len(start))[figure.pitching(leg)]
        guesses = [(start + bend).clip(low, high) for bend in (*bends / 2, *bends / -2, 0)]
    found = [least_squares(guess, residuals, [low, high], verbose=0, max_iter=40)[0] for guess in guesses]
    misses = [np.linalg.norm(miss(angles)) for angles in found]
    return min((angles for angles, own in zip(found, misses, strict=True) if own < min(misses) + 0.02), key=dislike)


def mirror_pairs(figure: Figure) -> dict[str, str]:
    """Right name -> left name, of joints and feet, in the figure's pose. Empty unless every leg has its image."""
    pairs: dict[str, str] = {}
    for leg in figure.legs:
        image = next((other for other in figure.legs if _mirrors(figure, leg, other)), None)
        if image is None:
            return {}
        if figure.points(leg)[-1, 1] < figure.points(image)[-1, 1]:
            pairs |= {figure.names[a]: figure.names[b] for a, b in zip(leg.joints, image.joints, strict=True)}
            pairs[leg.foot] = image.foot
    places, axes = figure.data.xanchor[1:], figure.data.xaxis[1:]
    for right, left in permutations(np.flatnonzero(figure.held), 2):
        gap, aligned = np.linalg.norm(places[right] * MIRROR - places[left]), abs(axes[right] * MIRROR @ axes[left])
        if places[right, 1] < -gap and gap < 0.01 * figure.length and aligned > 0.97:
            pairs[figure.names[right]] = figure.names[left]
    return pairs


def _mirrors(figure: Figure, leg: Limb, other: Limb) -> bool:
    """A joint may sit anywhere along its axis."""
    if len(leg.joints) != len(other.joints):
        return False
    gaps, axes = figure.points(leg) * MIRROR - figure.points(other), figure.axes(other)
    distances = np.linalg.norm([*np.cross(gaps[:-1], axes), gaps[-1]], axis=1)
    return distances.max() < 0.06 * figure.length and np.abs((figure.axes(leg) * MIRROR * axes).sum(1)).min() > 0.97
