"""The video's camera, which follows the robot."""

import numpy as np

from legged_rl.robot.model import Robot

Pixels = tuple[int, int]  # a picture's width and height
AZIMUTH, ELEVATION, FIELD_OF_VIEW = 76.0, -22.0, 36.0  # degrees, as MuJoCo counts them
DISTANCE = 5.2  # sizes
SMOOTHING = 13  # frames


def size_of(robot: Robot) -> float:
    """Its standing height, or more for a robot that is low and wide, and less for a biped, which is narrow."""
    return max(robot.height * (0.75 if robot.biped else 1), 0.7 * max(robot.stance_size))


def aims(poses: np.ndarray, height: float) -> np.ndarray:
    """[frame, 3]: a little below the base, without the sway of its steps."""
    padded = np.pad(poses[:, :3], ((SMOOTHING // 2,) * 2, (0, 0)), "reflect", reflect_type="odd")
    return np.lib.stride_tricks.sliding_window_view(padded, SMOOTHING, 0).mean(-1) - [0, 0, 0.2 * height]


def project(points: np.ndarray, aim: np.ndarray, height: float, size: Pixels) -> np.ndarray:
    """Points [..., 3] as pixels [..., 2], from the top left."""
    azimuth, elevation = np.radians([AZIMUTH, ELEVATION])
    ahead = np.array([np.cos(elevation) * np.cos(azimuth), np.cos(elevation) * np.sin(azimuth), np.sin(elevation)])
    right = np.array([np.sin(azimuth), -np.cos(azimuth), 0])
    seen = (points - aim) @ np.stack([right, np.cross(ahead, right), ahead], 1)
    focal_length = size[1] / 2 / np.tan(np.radians(FIELD_OF_VIEW / 2))
    return np.array(size) / 2 + focal_length * seen[..., :2] / (seen[..., 2:] + DISTANCE * height)
