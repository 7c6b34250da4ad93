"""Teacher-student PPO."""

from legged_rl.learn.learner import Learner
from legged_rl.learn.protocol import Env, EnvSpec

__all__ = ["Env", "EnvSpec", "Learner"]
