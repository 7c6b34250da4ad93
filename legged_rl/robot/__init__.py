"""A robot description, turned into one model for both engines."""

from legged_rl.robot.model import Robot, load_robot

__all__ = ["Robot", "load_robot"]
