"""The kinds of tile. Each is square, centred on the origin, and level in the middle, where robots start.

Stairs and blocks are boxes, since a height field would turn each riser into a ramp. A kind takes its size: a riser,
a block's or a bump's height in m, or a slope's gradient.
"""

from collections.abc import Callable

import numpy as np

from legged_rl.terrain.shapes import BOX_CELL, Box

HALF = 4.0  # m, from a tile's centre to its edge
PLATFORM = 0.8  # m, from the centre to the end of the level part
CELL = 0.1  # m, of a height field
STEPS, TREADS = 6, (0.25, 0.3, 0.3, 0.35)  # each flight has one of these treads
BLOCKS, BLOCK_WIDTHS = 24, (0.4, 1.4)

_AXIS = np.abs(np.linspace(-HALF, HALF, round(2 * HALF / CELL) + 1))


def flat(size: float, random: np.random.Generator) -> list[Box]:
    return []


def stairs_up(riser: float, random: np.random.Generator) -> list[Box]:
    """A pit, so that no way leads around the stairs."""
    boxes = []
    for step, (back, front, right, left) in enumerate(_edges(random), 1):
        sides = [((-HALF, -back), (-HALF, HALF)), ((front, HALF), (-HALF, HALF))]
        sides += [((-back, front), (-HALF, -right)), ((-back, front), (left, HALF))]
        boxes += [Box.standing(x, y, step * riser) for x, y in sides]
    return boxes


def stairs_down(riser: float, random: np.random.Generator) -> list[Box]:
    """A pyramid."""
    return [
        Box.standing((-back, front), (-right, left), (STEPS - step) * riser)
        for step, (back, front, right, left) in enumerate(_edges(random))
    ]


def blocks(height: float, random: np.random.Generator) -> list[Box]:
    """Scattered boxes, each from half of `height` to all of it."""
    boxes: list[Box] = []
    while len(boxes) < BLOCKS:
        centre, half = random.uniform(PLATFORM - HALF, HALF - PLATFORM, 2), random.uniform(*BLOCK_WIDTHS, 2) / 2
        if (np.abs(centre) - half).max() >= PLATFORM:
            x, y = (np.rint(np.stack([centre - half, centre + half], 1) / BOX_CELL) * BOX_CELL).tolist()
            boxes.append(Box.standing(x, y, height * random.uniform(0.5, 1)))
    return boxes


def slopes(gradient: float, random: np.random.Generator) -> np.ndarray:
    """A saddle: up along x, down along y, and across the slope in between."""
    ramp = gradient * (_AXIS - PLATFORM).clip(min=0)
    return ramp[:, None] - ramp


def noise(height: float, random: np.random.Generator) -> np.ndarray:
    outside = np.maximum(_AXIS[:, None], _AXIS) > PLATFORM + CELL / 2
    return random.uniform(-height / 2, height / 2, outside.shape) * outside


def _edges(random: np.random.Generator) -> list[list[float]]:
    """The distance of each step's edge from the centre, on each of the four sides."""
    return (PLATFORM + np.outer(np.arange(STEPS), random.permutation(TREADS))).tolist()


BOX_KINDS: dict[str, Callable[[float, np.random.Generator], list[Box]]] = {
    kind.__name__: kind for kind in (flat, blocks, stairs_down, stairs_up)
}
FIELD_KINDS: dict[str, Callable[[float, np.random.Generator], np.ndarray]] = {
    kind.__name__: kind for kind in (noise, slopes)
}
