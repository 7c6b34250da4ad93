"""The ground, described once for the engines and for height look-up."""

from legged_rl.terrain.course import Course, make_course
from legged_rl.terrain.heights import HeightMap
from legged_rl.terrain.shapes import Box, HeightField, Terrain

__all__ = ["Box", "Course", "HeightField", "HeightMap", "Terrain", "make_course"]
