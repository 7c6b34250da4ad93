"""The export, and the runtime that runs it. Importing the runtime does not import torch."""

from legged_rl.deploy.runtime import Policy

__all__ = ["Policy"]
