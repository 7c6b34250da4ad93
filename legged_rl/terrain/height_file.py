"""Reading a user's grid of heights, from PNG or NumPy."""

import warnings
from pathlib import Path

import numpy as np
from PIL import Image

from legged_rl.errors import UserError

SUFFIXES = (".png", ".npy")
MAX_SIDE = 4096  # points
MAX_HEIGHT = 1000.0  # m, above or below 0


def read_heights(path: Path, white: float) -> np.ndarray:
    """Reads heights [x, y] in m.

    An array is taken as it is. A picture is a map: x to the right, y up, and black at 0.
    """
    if path.suffix.lower() not in SUFFIXES:
        raise UserError(f"{path} must be a {' or a '.join(SUFFIXES)} file")
    if not path.is_file():
        raise UserError(f"no such file: {path}")
    try:
        heights = _read_array(path) if path.suffix.lower() == ".npy" else white * _read_picture(path)[::-1].T
    except UserError:
        raise
    except Image.DecompressionBombError:
        raise UserError(f"{path} is larger than the limit of {MAX_SIDE} points a side") from None
    except Exception as error:  # the two parsers' errors share no base class
        raise UserError(f"{path} cannot be read as {path.suffix}: {str(error).partition('. ')[0]}") from None
    if len(bad := np.argwhere(~(np.abs(heights) <= MAX_HEIGHT))):
        value = heights[tuple(bad[0])]
        fault = f"beyond the limit of {MAX_HEIGHT:g} m" if np.isfinite(value) else "not finite"
        raise UserError(f"{path} has a height that is {fault}: {value:g} at {bad[0].tolist()}")
    return heights


def _read_array(path: Path) -> np.ndarray:
    array = np.lib.format.open_memmap(path, "r")  # reads only the header, and never unpickles
    _check_shape(path, array.shape)
    if array.dtype.kind not in "fiub":
        raise UserError(f"{path} must hold real numbers, not {array.dtype}")
    return np.array(array, dtype=float)


def _read_picture(path: Path) -> np.ndarray:
    """Brightness from 0 to 1."""
    with (
        warnings.catch_warnings(action="ignore", category=Image.DecompressionBombWarning),
        Image.open(path, formats=["PNG"]) as picture,
    ):
        _check_shape(path, picture.size)
        if picture.mode.startswith("I"):  # 16 bits, which a conversion would clip
            return np.asarray(picture) / 65535
        return np.asarray(picture.convert("RGBA").convert("L")) / 255


def _check_shape(path: Path, shape: tuple[int, ...]) -> None:
    if len(shape) != 2 or min(shape) < 2:
        raise UserError(f"{path} must be a grid of at least 2 by 2 heights, and its shape is {list(shape)}")
    if max(shape) > MAX_SIDE:
        raise UserError(f"{path} has {shape[0]} by {shape[1]} points, and the limit is {MAX_SIDE} a side")
