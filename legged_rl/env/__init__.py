"""The locomotion env: state, terms, commands, actuators and randomisation."""

from legged_rl.env.locomotion import LocomotionEnv

__all__ = ["LocomotionEnv"]
