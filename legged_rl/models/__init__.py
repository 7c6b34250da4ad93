"""Networks, distributions and normalisers. Needs torch alone."""

from legged_rl.models.actor_critic import Actor, Critic, Mirror
from legged_rl.models.gaussian import Gaussian
from legged_rl.models.normaliser import Normaliser

__all__ = ["Actor", "Critic", "Gaussian", "Mirror", "Normaliser"]
