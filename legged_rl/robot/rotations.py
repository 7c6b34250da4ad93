"""Quaternion maths on the last axis. Quaternions are w, x, y, z."""

import torch
from torch import Tensor


def to_matrix(quat: Tensor) -> Tensor:
    """The rotation matrices [..., 3, 3], whose columns are the body's axes in the world."""
    parts = quat.movedim(-1, 0)
    (_, wx, wy, wz), (_, xx, xy, xz), (_, _, yy, yz), (*_, zz) = parts[:, None] * parts
    halves = [
        *(0.5 - yy - zz, xy - wz, xz + wy),
        *(xy + wz, 0.5 - xx - zz, yz - wx),
        *(xz - wy, yz + wx, 0.5 - xx - yy),
    ]
    return 2 * torch.stack(halves).movedim(0, -1).unflatten(-1, (3, 3))


def into_frame(frame: Tensor, vector: Tensor) -> Tensor:
    """The vector's components along the columns of `frame`."""
    return (frame * vector[..., None]).sum(-2)


def from_rotation_vector(vector: Tensor) -> Tensor:
    """The quaternion that turns about `vector` by its length."""
    half = vector.norm(dim=-1, keepdim=True) / 2
    return torch.cat([half.cos(), vector * torch.sinc(half / torch.pi) / 2], -1)


def tilt_frame(roll_pitch: Tensor) -> Tensor:
    """The frame of a sensor that is mounted askew by [..., 2] about the body's x and y."""
    return to_matrix(from_rotation_vector(torch.nn.functional.pad(roll_pitch, (0, 1))))
