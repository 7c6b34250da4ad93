"""The losses that are added to PPO's: the bound on actions, imitation, curiosity and the estimator."""

import math
from typing import TYPE_CHECKING

import torch
from torch import Tensor, nn

from legged_rl.compiler import fused
from legged_rl.learn.protocol import EnvSpec
from legged_rl.models import ActorOutput
from legged_rl.rollout import Batch
from legged_rl.settings.schema import AlgoConfig

if TYPE_CHECKING:
    from legged_rl.learn.agent import Agent

# Each is an `AddedLoss`, named as module:Class.
ADDED_LOSSES = [
    "legged_rl.learn.added_losses:ActionBoundLoss",
    "legged_rl.learn.added_losses:ImitationLoss",
    "legged_rl.learn.added_losses:CuriosityLoss",
    "legged_rl.learn.added_losses:EstimatorLoss",
]
SOFT_BOUND, BOUND_WEIGHT = 1.5, 0.1  # for the mean of an action that the env clips at 1
ESTIMATOR_SHARE = 0.5  # of a rollout's samples, over all epochs. The estimator learns no better from more
HUBER_DELTA = 0.5


class AddedLoss(nn.Module):
    """A loss beside PPO's. Any networks that it holds are trained and saved with the agent's."""

    names: tuple[str, ...]  # its metrics, one for each tensor that `forward` returns
    fields: tuple[str, ...] = ()  # the rollout fields that it reads, beyond those of the actor and the critic

    def __init__(self, env: EnvSpec, algo: AlgoConfig) -> None:
        super().__init__()
        self.algo = algo

    @staticmethod
    def applies_to(agent: "Agent", algo: AlgoConfig) -> bool:
        return True

    def weight(self, imitating: bool) -> float:
        """The networks share no weights, and the optimiser normalises each step, so most losses need only 1."""
        return 1.0

    def forward(self, agent: "Agent", batch: Batch, output: ActorOutput) -> list[Tensor]:
        """Returns each loss as [sample]. A shorter tensor stands for the batch's first samples."""
        raise NotImplementedError


class ActionBoundLoss(AddedLoss):
    """Keeps the mean action near the env's bounds. Far beyond one, all samples clip alike, and exploration ends."""

    names = ("loss/overshoot",)

    @staticmethod
    def applies_to(agent: "Agent", algo: AlgoConfig) -> bool:
        return agent.clipped is not None

    def forward(self, agent: "Agent", batch: Batch, output: ActorOutput) -> list[Tensor]:
        assert agent.clipped is not None
        overshoot = (output.policy.mode.abs() - SOFT_BOUND).clamp(min=0) * agent.clipped
        return [BOUND_WEIGHT * overshoot.square().sum(1)]


class ImitationLoss(AddedLoss):
    """Distillation from the teacher. It is off once PPO takes over."""

    names = ("loss/imitation",)

    @staticmethod
    def applies_to(agent: "Agent", algo: AlgoConfig) -> bool:
        return agent.teacher is not None

    def weight(self, imitating: bool) -> float:
        return float(imitating)

    def forward(self, agent: "Agent", batch: Batch, output: ActorOutput) -> list[Tensor]:
        assert agent.teacher
        return [agent.teacher.loss(batch, output.policy)]


class CuriosityLoss(AddedLoss):
    """Trains the forward and the inverse model of the curiosity module."""

    names = ("loss/forward", "loss/inverse")

    @staticmethod
    def applies_to(agent: "Agent", algo: AlgoConfig) -> bool:
        return agent.curiosity is not None

    def forward(self, agent: "Agent", batch: Batch, output: ActorOutput) -> list[Tensor]:
        assert agent.curiosity
        return list(agent.curiosity.losses(batch).values())


class EstimatorLoss(AddedLoss):
    """Regresses the estimator onto the true state or, with RMA, onto the encoder's latent."""

    names = ("loss/estimator",)

    @staticmethod
    def applies_to(agent: "Agent", algo: AlgoConfig) -> bool:
        return agent.actor.estimator is not None

    def forward(self, agent: "Agent", batch: Batch, output: ActorOutput) -> list[Tensor]:
        assert output.estimates is not None
        part = slice(math.ceil(len(batch["valid"]) * ESTIMATOR_SHARE / self.algo.epochs))
        truth = output.estimates[:, 0].detach() if agent.encoder else batch["estimator_target"]
        return [_huber(agent.actor.estimate(batch["observation"][part]), truth[part])]


@fused
def _huber(estimate: Tensor, truth: Tensor) -> Tensor:
    """A squared error would be dominated by the moments after a push, which no estimator can get right."""
    error = (estimate - truth).abs()
    return torch.where(error < HUBER_DELTA, error.square(), HUBER_DELTA * (2 * error - HUBER_DELTA)).mean(-1)
