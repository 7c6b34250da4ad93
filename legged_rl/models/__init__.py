"""Networks and distributions."""

from legged_rl.models.actor import Actor, ActorOutput, Mirror
from legged_rl.models.critic import Critic
from legged_rl.models.distributions import Categorical, Distribution, Gaussian
from legged_rl.models.encoder import Encoder
from legged_rl.models.mlp import MLP
from legged_rl.models.trunk import Trunk, TrunkPlan

__all__ = [
    "MLP",
    "Actor",
    "ActorOutput",
    "Categorical",
    "Critic",
    "Distribution",
    "Encoder",
    "Gaussian",
    "Mirror",
    "Trunk",
    "TrunkPlan",
]
