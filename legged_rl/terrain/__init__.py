"""The ground, described once for both engines."""

from legged_rl.terrain.shapes import Box, HeightField, Terrain

__all__ = ["Box", "HeightField", "Terrain"]
