"""rsl_rl's PPO, driving our env. Needs the `bench` extra."""

import io
from contextlib import redirect_stdout
from dataclasses import dataclass
from typing import Any

import torch
from rsl_rl.runners import OnPolicyRunner
from rsl_rl.storage import RolloutStorage
from tensordict import TensorDict
from torch import Tensor, nn

from legged_rl.env import as_rsl_rl, make_env
from legged_rl.models import ActorOutput, Gaussian
from legged_rl.models.mlp import ACTIVATION
from legged_rl.rollout import Rollout
from legged_rl.settings.schema import Config


@dataclass(frozen=True)
class Recipe:
    actor: tuple[int, ...]
    critic: tuple[int, ...]
    history: int  # frames that the actor reads, since it has no estimator
    initial_std: float
    rollout_steps: int
    activation: type[nn.Module]
    algorithm: dict[str, Any]  # rsl_rl's own keys, where they differ from its defaults

    @staticmethod
    def like(config: Config) -> "Recipe":
        """Our layers, precision and batches, for comparing speed."""
        model, algo = config.model, config.algo
        algorithm = {"num_learning_epochs": algo.epochs, "num_mini_batches": algo.minibatches}
        algorithm["use_mixed_precision"] = algo.precision == "bfloat16"
        layers = tuple(model.actor), tuple(model.critic)
        return Recipe(*layers, model.history, model.initial_std, algo.rollout_steps, ACTIVATION, algorithm)

    @staticmethod
    def tuned() -> "Recipe":
        """The settings of the manual's example, with which rsl_rl learns to walk."""
        algorithm = {"gamma": 0.96, "lam": 0.92, "num_learning_epochs": 3, "entropy_coef": 0.005, "desired_kl": 0.02}
        return Recipe((128, 64), (128, 64), 3, 0.5, 24, nn.ELU, algorithm)


class RslLearner:
    """Trains with rsl_rl. A call is one iteration, of `steps` control steps in all."""

    def __init__(self, config: Config, recipe: Recipe, run_steps: int | None = None) -> None:
        self.adapter = as_rsl_rl(make_env(config), recipe.history, run_steps, config.algo.reward_scale)
        # The first episodes are cut short at random, as in our own runs.
        self.adapter.episode_length_buf = torch.randint(self.adapter.max_episode_length, (config.num_envs,))
        self.steps = config.num_envs * recipe.rollout_steps
        network = {"class_name": "MLPModel", "activation": "elu", "obs_normalization": True}
        distribution = {"class_name": "GaussianDistribution", "init_std": recipe.initial_std}
        settings: dict[str, Any] = {
            "num_steps_per_env": recipe.rollout_steps,
            "obs_groups": {"actor": ["actor"], "critic": ["critic"]},
            "actor": network | {"hidden_dims": recipe.actor, "distribution_cfg": distribution},
            "critic": network | {"hidden_dims": recipe.critic},
            "algorithm": {"class_name": "PPO", **recipe.algorithm},
        }
        with redirect_stdout(io.StringIO()):  # it prints its networks
            self._runner = OnPolicyRunner(self.adapter, settings, device=config.device)
        for mlp in (self._runner.alg.actor.mlp, self._runner.alg.critic.mlp):  # its config has no name for ours
            for index in range(1, len(mlp), 2):
                mlp[index] = recipe.activation()
        self.actor = _Actor(self._runner.alg.get_policy(), recipe.history)

    def __call__(self) -> None:
        self._runner.learn(1)


def storage_like(rollout: Rollout) -> RolloutStorage:
    """rsl_rl's storage, with the contents of a full rollout of `legged_rl.bench.batches.SCHEMA`."""
    shape = [rollout.steps, rollout.num_envs]
    observations = TensorDict({name: rollout[name] for name in ("observation", "privileged")}, shape)
    storage = RolloutStorage("rl", shape[1], shape[0], observations[0], rollout["action"].shape[2:], rollout.device)
    storage.observations.update_(observations)
    storage.actions, storage.dones = rollout["action"], (~rollout["valid"]).byte()[..., None]
    storage.distribution_params = (rollout["action_mean"], rollout["action_std"])
    storage.saved_hidden_state_a = [rollout["actor_state"][:, None]]
    storage.saved_hidden_state_c = [rollout["critic_state"][:, None]]
    return storage


class _Actor(nn.Module):
    """rsl_rl's actor, as the export's controller calls ours."""

    state_size = 0

    def __init__(self, model: Any, history: int) -> None:
        super().__init__()
        self.normaliser, self.mlp, self.history = model.obs_normalizer, model.mlp, history

    def forward(self, history: Tensor, *_: object) -> ActorOutput:
        mean = self.mlp(self.normaliser(history.flatten(1)))
        return ActorOutput(Gaussian(mean, torch.zeros_like(mean)), None, None)
