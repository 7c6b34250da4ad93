"""Small vectors and matrices whose entries are numbers, or scalars of a program that is being traced."""

import math
from typing import Any

import numpy as np

from legged_rl.compiler.maths import sqrt, where

Scalar = Any
Vector = np.ndarray  # of objects, like a matrix
Matrix = np.ndarray
ROUNDING = 1e-12  # entries this near to a whole number are that number, so that they fold away
TINY = 1e-20  # added to a square, so that its root can be divided by


def vector(*entries: Scalar) -> Vector:
    return np.array(entries, dtype=object)


def constant(numbers: Any) -> np.ndarray:
    numbers = np.asarray(numbers, dtype=float)
    return np.where(np.abs(numbers - numbers.round()) < ROUNDING, numbers.round(), numbers).astype(object)


ZERO, IDENTITY = constant(np.zeros(3)), constant(np.eye(3))
UP = IDENTITY[2]


def cross(a: Vector, b: Vector) -> Vector:
    return vector(a[1] * b[2] - a[2] * b[1], a[2] * b[0] - a[0] * b[2], a[0] * b[1] - a[1] * b[0])


def skew(a: Vector) -> Matrix:
    """skew(a) @ b is the cross product of a and b."""
    return np.array([[0.0, -a[2], a[1]], [a[2], 0.0, -a[0]], [-a[1], a[0], 0.0]], dtype=object)


def normalised(a: Vector) -> Vector:
    return a * (1 / sqrt(a @ a))


def choose(condition: Any, chosen: Vector, other: Vector) -> Vector:
    return vector(*(where(condition, *pair) for pair in zip(chosen, other, strict=True)))


def axes_about(normal: Vector) -> Matrix:
    """Rows that are orthonormal, of which the last is `normal`, by the formula of Duff et al. (2017)."""
    x, y, z = normal
    sign = math.copysign(1, z) if isinstance(z, float) else where(z < 0, -1, 1)
    a = -1 / (sign + z)
    b = x * y * a
    return np.array([[1 + sign * x * x * a, sign * b, -sign * x], [b, sign + y * y * a, -y], [x, y, z]], dtype=object)


def symmetric_product(a: Matrix, b: Matrix, start: Matrix) -> Matrix:
    """start + a @ b.T, where that is known to be symmetric."""
    result = np.empty((3, 3), dtype=object)
    for row in range(3):
        for column in range(row + 1):
            result[row, column] = result[column, row] = sum(a[row] * b[column], start[row, column])
    return result


def rotation_matrix(quat: Vector) -> Matrix:
    w, axis = quat[0], quat[1:]
    turn = skew(axis * 2)
    return IDENTITY + turn * w + turn @ skew(axis)


def turned(quat: Vector, rotation: Vector) -> Vector:
    """The orientation after a further turn by the small vector `rotation`, in the body's own axes."""
    square = rotation @ rotation
    half = rotation * (0.5 + square * (1 / 24 + square / 240))  # the axis times tan(angle / 2)
    w, axis = quat[0], quat[1:]
    return normalised(vector(w - axis @ half, *(axis + half * w + cross(axis, half))))
