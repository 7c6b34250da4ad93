"""Driving an export from a browser. Needs the `viser` extra."""

from legged_rl.evaluate.viewer.simulation import Viewer

__all__ = ["Viewer"]
