"""Teacher-student PPO."""

from legged_rl.learn.learner import Learner
from legged_rl.learn.protocol import Env, Shapes

__all__ = ["Env", "Learner", "Shapes"]
