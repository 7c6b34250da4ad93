"""Which of a file's links are the base, the legs and the feet."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from legged_rl.errors import UserError
from legged_rl.robot.importer.findings import Findings, listing
from legged_rl.robot.importer.shapes import FOOT_RADII, Ball, foot_ball, middle, surface, wheel_ball
from legged_rl.robot.importer.source import Source, unused_name
from legged_rl.robot.importer.tree import Tree
from legged_rl.robot.spec import matching

FOOT_WORDS = re.compile("foot|feet|toe|paw", re.IGNORECASE)
LIGHT = 0.005  # of the robot's mass. A joint outside the legs that carries less, such as a finger's, is welded
LEG_LENGTHS = (0.02, 3.0)  # m
DENSITIES = (0.3, 1e4)  # kg over the cube of a leg's length in m. A Go1's is 100


class Sole(NamedTuple):
    """A box along the base's axes, in its frame, with the joints at zero."""

    centre: np.ndarray
    half_sizes: np.ndarray


@dataclass
class Leg:
    joints: list[int]  # from the hip down, without any that it shares with another leg
    foot: str
    ball: Ball  # in the world
    length: float  # from the hip to the foot, by way of each joint
    shaped: bool  # or else the ball is a guess
    sole: Sole | None = None  # in place of the ball


class Anatomy(Tree):
    """A robot's parts.

    Its `base` carries the legs, and its `joints` are the legs' and the `held` ones, such as an arm's.
    """

    def __init__(self, source: Source, feet: Sequence[str], findings: Findings) -> None:
        super().__init__(source)
        model = self.model
        self._wheels: dict[int, list[int]] = {}  # for the joint of each, its bodies
        self._stop_wheels()

        named = [self.names.index(name) for text in feet for name in matching(text, self.names[1:], "foot link")]
        self.legs = self._legs(named) if named else self._guess_legs(findings)
        lines = [self.line(model.jnt_bodyid[leg.joints[0]])[:-1] for leg in self.legs]
        self.base = [body for body in lines[0] if all(body in line for line in lines)][-1]
        used = {joint for leg in self.legs for joint in self.chain(model.jnt_bodyid[leg.joints[-1]])}
        self._above_base = self.chain(self.base)
        self.held = [joint for joint in self.joints if joint not in (*used, *self._above_base) and self._bears(joint)]
        self.joints = sorted(used.difference(self._above_base).union(self.held))
        self.pose()
        self.legs = [self._leg(leg.joints, named) for leg in self.legs]
        self.shapeless = [self.names.index(name) for name in source.missing]
        feet_links = [model.jnt_bodyid[leg.joints[-1]] for leg in self.legs]
        for body in self.shapeless:  # a biped touches the ground with its feet alone, so its other shapes may be rough
            if not self.biped or self.link_of(body) in feet_links:
                raise UserError(source.missing[self.names[body]])

    def _bears(self, joint: int) -> bool:
        """Whether it has stops, as a rotor does not, and carries enough to matter."""
        masses = self.model.body_subtreemass
        return self.model.jnt_limited[joint] and masses[self.model.jnt_bodyid[joint]] > LIGHT * masses[self.bodies[0]]

    @property
    def biped(self) -> bool:
        return len(self.legs) == 2

    def _stop_wheels(self) -> None:
        """A wheel, a rotor or a round toe turns about its own middle, and so moves no foot."""
        model, data = self.model, self.data
        for last in self.ends():
            parts = self.parts(int(model.jnt_bodyid[last]))
            points = np.concatenate([surface(model, data, self.shapes(parts)), data.xpos[parts], data.xipos[parts]])
            offset = middle(points) - data.xanchor[last]
            size = np.linalg.norm(np.ptp(points, axis=0))
            limb = np.linalg.norm(np.ptp(data.xanchor[self.chain(model.jnt_bodyid[last])], axis=0))
            across = np.ptp(points @ np.linalg.svd(data.xaxis[last][None])[2][1:].T, axis=0)
            if model.jnt_limited[last] and across.min() < 0.5 * across.max():
                continue  # a flat foot, whose ankle may well lie in its middle
            if np.linalg.norm(np.cross(offset, data.xaxis[last])) < 0.05 * size < limb and self.shapes(parts):
                self.joints.remove(last)
                self._wheels[last] = parts

    def _legs(self, named: list[int]) -> list[Leg]:
        """The legs that end in the `named` bodies, or else every limb."""
        chains = [self.chain(body) for body in named or self.model.jnt_bodyid[self.ends()]]
        chains = [list(chain) for chain in dict.fromkeys(map(tuple, chains))]
        uses = Counter(joint for chain in chains for joint in chain)
        unshared = [[joint for joint in chain if uses[joint] == 1] for chain in chains]
        if not unshared or not all(unshared):
            raise UserError("a foot must be at the end of a leg with revolute joints of its own")
        return [self._leg(joints, named) for joints in unshared]

    def _guess_legs(self, findings: Findings) -> list[Leg]:
        """Limbs with a link that is called a foot. Else those that have a like one, and reach as low as any."""
        limbs = self._legs([])
        parts = [self.parts(int(self.model.jnt_bodyid[limb.joints[-1]])) for limb in limbs]
        legs = [
            leg
            for leg, bodies in zip(limbs, parts, strict=True)
            if any(FOOT_WORDS.search(self.names[b]) for b in bodies)
        ]
        if len(legs) < 2:
            legs = [leg for leg in limbs if sum(_alike(leg, other) for other in limbs) > 1]
            longest = max((leg.length for leg in legs), default=0)
            lows = [self.data.xanchor[leg.joints[0], 2] - leg.length for leg in legs]
            legs = [leg for leg, low in zip(legs, lows, strict=True) if low < min(lows) + 0.4 * longest]
            roots = np.sort([self.data.xanchor[limb.joints[0], 2] for limb in limbs])
            upright = len(legs) == 2 and (roots[2:] > roots[1] + 0.1 * longest).all()  # with its arms above its hips
            if len(legs) < 3 <= len(limbs) and not upright and all(len(limb.joints) > 1 for limb in limbs):
                legs = limbs
        if len(legs) < 2:
            findings.problems.append(
                "No feet: the robot has no two legs that are alike, so the end of every limb is taken for one. "
                "Name the feet with feet=NAME,NAME."
            )
            return limbs
        return self._legs([int(self.model.jnt_bodyid[leg.joints[-1]]) for leg in legs])

    def _leg(self, joints: list[int], named: list[int]) -> Leg:
        model, data, link = self.model, self.data, int(self.model.jnt_bodyid[joints[-1]])
        parts, anchors = self.parts(link), data.xanchor[joints]
        upper, knee = float(np.linalg.norm(np.diff(anchors, axis=0), axis=1).sum()), anchors[-1]
        called = [body for body in parts[1:] if body in named]
        called = called or [body for body in parts[1:] if FOOT_WORDS.search(self.names[body])]

        def farthest(bodies: list[int]) -> float:
            return float(np.linalg.norm(surface(model, data, self.shapes(bodies)) - knee, axis=1).max(initial=0))

        def rank(body: int) -> tuple[float, float]:
            """Ranks a body as the foot. Of several that are called feet, the one whose shapes reach farthest wins."""
            reach = farthest([body])
            return reach if called else bool(reach), float(np.linalg.norm(data.xpos[body] - knee))

        marker, chosen = max(called or parts, key=rank), set(named) & set(parts[1:])
        for joint, wheel in self._wheels.items():
            if wheel[0] in parts and chosen <= set(wheel) and farthest(wheel) >= farthest(parts):
                ball = wheel_ball(surface(model, data, self.shapes(wheel)), data.xanchor[joint], data.xaxis[joint])
                foot = self.names[marker if marker in wheel else wheel[0]]
                return Leg(joints, foot, ball, max(upper + float(np.linalg.norm(ball.centre - knee)), 1e-3), True)
        geoms = self.shapes([marker] if called else []) or self.shapes(parts)
        tip = data.xpos[marker].copy()
        if not called and np.linalg.norm(tip - knee) < 0.2 * upper + 1e-9:
            tip = knee + 2 * (data.xipos[link] - knee)
        lower = np.linalg.norm(np.vstack([surface(model, data, geoms), tip]) - knee, axis=1).max()
        ball = Ball(tip, FOOT_RADII[1] * max(upper + lower, 1e-3))
        if geoms:
            fitted = foot_ball(model, data, geoms, knee, upper + lower)
            reach = np.linalg.norm(fitted.centre - knee) + fitted.radius
            ball = fitted if reach > 0.9 * np.linalg.norm(tip - knee) or not called else ball
        foot = self.names[marker] if marker != link else unused_name(f"{self.names[link]}_foot", set(self.names))
        return Leg(joints, foot, ball, max(upper + float(np.linalg.norm(ball.centre - knee)), 1e-3), bool(geoms))

    def report(self, findings: Findings) -> None:
        model = self.model
        below = [joint for joint in range(model.njnt) if self.base in self.line(model.jnt_bodyid[joint])[:-1]]
        stopped = [joint for joint in below if joint not in self.joints]
        of_legs = {joint for leg in self.legs for joint in leg.joints}
        within = [joint for joint in stopped if of_legs.intersection(self.chain(model.jnt_bodyid[joint]))]
        if within:
            names = listing(model.joint(joint).name for joint in within)
            findings.problems.append(f"Welded, since a leg may have only revolute joints that move its foot: {names}.")
        if held := [model.joint(joint).name for joint in self.held]:
            findings.repairs.append(f"Held by PD control, since they belong to no leg: {listing(held)}.")
        if others := [model.joint(joint).name for joint in stopped if joint not in within]:
            findings.repairs.append(f"Welded, since they slide, spin freely or carry little: {listing(others)}.")
        if above := [model.joint(joint).name for joint in self._above_base]:
            findings.problems.append(
                f"Welded, since they lie between the file's root and the link that carries the legs: {listing(above)}. "
                f"To have them held by PD control, make {self.names[self.base]} the root."
            )
        if bare := [leg.foot for leg in self.legs if not leg.shaped]:
            findings.problems.append(
                f"No feet to stand on: these have no collision shape, so each got a guessed ball: {listing(bare)}."
            )
        if added := [leg.foot for leg in self.legs if leg.shaped and leg.foot not in self.names]:
            findings.repairs.append(
                f"No links for the feet, so a ball is fitted to the end of each leg: {listing(added)}."
            )
        if loose := [name for body, name in enumerate(self.names) if body and body not in self.bodies]:
            findings.repairs.append(f"Left out, since they are not attached to the robot: {listing(loose)}.")
        if self.shapeless:
            names = listing(self.names[body] for body in self.shapeless)
            findings.repairs.append(f"Collision meshes are missing, so shapes are guessed from the inertias: {names}.")
        if self.biped and (sole := self.legs[0].sole):
            length, width, _ = 200 * sole.half_sizes
            findings.repairs.append(f"It is a biped. Each sole is taken as a box of {length:.1f} by {width:.1f} cm.")
        elif self.biped:
            findings.repairs.append("It is a biped on point feet, so it steps on the spot when it is asked to stand.")
        if (merged := len(self.bodies) - len({*model.jnt_bodyid[self.joints]}) - 1) > 0:
            findings.repairs.append(
                f"{merged} links on fixed joints are merged into those that carry them, with their mass."
            )


def _alike(one: Leg, other: Leg) -> bool:
    return len(one.joints) == len(other.joints) and abs(one.length - other.length) < 0.1 * one.length


def wrong_units(anatomy: Anatomy) -> list[str]:
    """Warns of a file that is not in metres and kilograms. It converts nothing, since cm cannot be told from inches."""
    model, length = anatomy.model, float(np.median([leg.length for leg in anatomy.legs]))
    span, mass = np.ptp(anatomy.data.xpos[anatomy.bodies], axis=0).max(), model.body_mass[anatomy.bodies].sum()
    span = max(span, np.ptp(anatomy.data.xanchor[anatomy.joints], axis=0).max())
    huge = [
        model.body(model.geom_bodyid[geom]).name
        for geom in anatomy.shapes(anatomy.bodies)
        if model.geom_rbound[geom] > 5 * span > 0
    ]
    if huge:
        sign = f'shapes dwarf the robot: {listing(huge)}. A mesh in millimetres needs scale="0.001 0.001 0.001"'
    elif not LEG_LENGTHS[0] <= length <= LEG_LENGTHS[1]:
        sign = f"a leg is {length:.3g} m long. Lengths must be in metres, not millimetres, centimetres or inches"
    elif not DENSITIES[0] <= mass / length**3 <= DENSITIES[1]:
        sign = f"it weighs {mass:.3g} kg, on legs of {length:.2g} m. Masses must be in kilograms, not grams or tonnes"
    else:
        return []
    return [f"Wrong units: {sign}."]
