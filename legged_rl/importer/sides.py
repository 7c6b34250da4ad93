"""Where the names of a robot's legs say that its front and its left are."""

import re
from collections.abc import Sequence

import numpy as np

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
