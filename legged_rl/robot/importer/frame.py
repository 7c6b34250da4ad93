"""The base's frame, which must have x forward, y to the left and z up, whatever the file's has."""

import re
from collections.abc import Sequence
from itertools import permutations, product
from typing import NamedTuple

import numpy as np

from legged_rl.errors import UserError
from legged_rl.robot.importer.anatomy import Anatomy
from legged_rl.robot.importer.findings import Findings

_SIGNED = (np.eye(3)[:, order] * signs for order in permutations(range(3)) for signs in product((1, -1), repeat=3))
TURNS = [turn for turn in _SIGNED if np.linalg.det(turn) > 0]
WORDS = {  # -> x and y
    **dict.fromkeys(("front", "fore"), (1, 0)),
    **dict.fromkeys(("rear", "hind", "back"), (-1, 0)),
    **{"left": (0, 1), "right": (0, -1)},
    **dict.fromkeys(("fl", "lf"), (1, 1)),
    **dict.fromkeys(("fr", "rf"), (1, -1)),
    **dict.fromkeys(("rl", "lr", "hl", "lh", "bl", "lb"), (-1, 1)),
    **dict.fromkeys(("rr", "hr", "rh", "br", "rb"), (-1, -1)),
}
ALONG = 0.7  # the cosine within which a direction counts as lying along an axis


class Frame(NamedTuple):
    """A coordinate frame in the source model's world."""

    origin: np.ndarray
    axes: np.ndarray  # as columns

    def place(self, points: np.ndarray) -> np.ndarray:
        return (points - self.origin) @ self.axes


def base_frame(anatomy: Anatomy, findings: Findings, forward: str | None = None) -> Frame:
    """The base link's own, turned by right angles and moved between the hips only if the legs leave no doubt.

    `forward` names an axis of the base link, such as -y, in place of a guess.
    """
    data, legs = anatomy.data, anatomy.legs
    hips, length = data.xanchor[[leg.joints[0] for leg in legs]], np.mean([leg.length for leg in legs])
    down = np.mean([leg.ball.centre for leg in legs], 0) - hips.mean(0)

    joints = [anatomy.model.joint(leg.joints[0]) for leg in legs]
    named = named_directions([(joint.name, anatomy.names[joint.bodyid[0]]) for joint in joints], hips)

    def merit(axes: np.ndarray) -> tuple[float, ...]:
        long, wide, high = np.ptp(hips @ axes, axis=0)
        rolling, pitching, _ = (np.abs(data.xaxis[anatomy.joints] @ axes) > 0.9).sum(0)
        level = high <= min(long, wide) + 0.01 * length or len(legs) < 3
        sideways = wide > long and rolling > pitching and len(legs) > 2
        front, left = agreement(named, axes)
        return level, front, not sideways, axes[2, 2] > 0.7, down @ axes[:, 2] < 0, left, np.trace(axes)

    link_axes, origin = data.xmat[anatomy.base].reshape(3, 3), data.xpos[anatomy.base].copy()
    turn = max(TURNS, key=lambda turn: merit(link_axes @ turn))
    if forward:
        turns = [other for other in TURNS if (other[:, 2] == turn[:, 2]).all()]
        choices = {_axis_name(other[:, 0]): other for other in turns}
        if (name := forward.lower().rjust(2, "+")) not in choices:
            raise UserError(f"forward= takes a level axis of the base link: {', '.join(sorted(choices))}")
        turn = choices[name]
    if np.trace(turn) < 3:
        findings.repairs.append(
            f"The base link's {_axis_name(turn[:, 0])} is taken as forward and its {_axis_name(turn[:, 2])} as up. The "
            "policy needs its IMU readings in that frame: x forward, y left, z up. forward= chooses another axis."
        )
    for side, agrees in zip(("front", "left"), agreement(named, link_axes @ turn), strict=True):
        if not agrees:
            findings.problems.append(
                f"The names and the frame disagree: with {_axis_name(turn[:, 0])} as forward, the legs that are called "
                f"{side} are not at the {side}. Choose the axis with forward=, or rename the legs."
            )
    frame = Frame(origin, link_axes @ turn)
    _, beside, above = np.abs(frame.place(hips.mean(0))) / length
    if len(legs) > 2 and (beside > 0.05 or above > 0.3):
        findings.repairs.append(
            "The base's origin is moved to the middle of the hips, where speed and height are measured."
        )
        return frame._replace(origin=hips.mean(0))
    return frame


def _axis_name(axis: np.ndarray) -> str:
    return f"{'+-'[int(axis.sum() < 0)]}{'xyz'[np.abs(axis).argmax()]}"


def named_directions(legs: Sequence[Sequence[str]], places: np.ndarray) -> list[np.ndarray | None]:
    """Unit vectors to the front and to the left, or None where the names do not say.

    Each leg has the names of its parts, and a place [leg, 3].
    """
    sides = np.array([_side(names) for names in legs])
    directions: list[np.ndarray | None] = []
    for side in sides.T:
        way = places[side > 0].mean(0) - places[side < 0].mean(0) if side.max() > 0 > side.min() else np.zeros(3)
        directions.append(way / length if (length := np.linalg.norm(way)) > 1e-6 else None)
    return directions


def agreement(directions: Sequence[np.ndarray | None], axes: np.ndarray) -> tuple[bool, ...]:
    """Whether the first two columns of `axes` point to the named front, and to the named left."""
    return tuple(way is None or way @ axis > ALONG for way, axis in zip(directions, axes.T, strict=False))


def _side(names: Sequence[str]) -> np.ndarray:
    words = [word.lower() for name in names for word in re.findall("[A-Z]+(?![a-z])|[A-Z]?[a-z]+", name)]
    return np.sign(np.sum([(0, 0), *(WORDS[word] for word in words if word in WORDS)], 0))
