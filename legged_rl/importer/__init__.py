"""From a user's URDF or MJCF file to a robot's config, and to what is wrong with the robot."""

from legged_rl.importer.examine import Examination, examine, examine_edited

__all__ = ["Examination", "examine", "examine_edited"]
