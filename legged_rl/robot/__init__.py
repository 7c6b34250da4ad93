"""A robot description, turned into one model for both engines."""

from legged_rl.robot.model import GAITS, Robot, load_robot

__all__ = ["GAITS", "Robot", "load_robot"]
