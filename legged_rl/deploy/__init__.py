"""The runtime that runs an export, and the link to a robot. Importing it does not import torch."""

from legged_rl.deploy.runtime import Policy

__all__ = ["Policy"]
