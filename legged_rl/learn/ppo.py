"""PPO. The estimator, latent adaptation, imitation and curiosity each add a loss to the same steps."""

import math
from collections.abc import Callable, Iterator
from functools import partial

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import huber_loss

from legged_rl.config import AlgoConfig
from legged_rl.errors import UserError
from legged_rl.learn.agent import Agent
from legged_rl.learn.optimiser import Optimiser
from legged_rl.models import MLP
from legged_rl.ranks import ALONE, Ranks
from legged_rl.rollout import (
    Batch,
    Rollout,
    chunk_batches,
    flat_batches,
    gae,
    masked_mean,
    normalise,
    sequence_batches,
    trajectory_batches,
)

MIN_MISS = 0.005  # added to the critic's misses, so that no spread can learn to be 0
SPREAD_WEIGHT = 0.01  # of its loss beside the value's, whose layers it shares
ESTIMATOR_KNEE = 0.5  # a miss counts as its square below this, and in proportion above
OVERSHOOT_FROM, OVERSHOOT_WEIGHT = 1.5, 0.1  # for the mean of an action that is clipped at 1
ADDED_LOSSES = ("loss/estimator", "loss/overshoot", "loss/forward", "loss/inverse")


def scheduled(values: list[float], progress: float) -> float:
    """On straight lines through `values`, which are spread evenly from a progress of 0 to 1."""
    return float(np.interp(progress, np.linspace(0, 1, len(values)), values))


def choose_batching(agent: Agent, config: AlgoConfig, num_envs: int) -> str:
    recurrent = agent.actor.state_size or agent.critic.state_size
    batching = config.batching or ("trajectories" if recurrent else "flat")
    if recurrent and batching == "flat":
        raise UserError("a recurrent model needs algo.batching=trajectories, sequences or chunks")
    length = {"flat": 1, "chunks": config.chunk_length}.get(batching, config.rollout_steps)
    if length > config.rollout_steps:
        raise UserError(f"algo.chunk_length ({length}) must not exceed algo.rollout_steps ({config.rollout_steps})")
    if config.minibatches > (pieces := num_envs * math.ceil(config.rollout_steps / length)):
        raise UserError(
            f"algo.minibatches ({config.minibatches}) must not exceed the {pieces} "
            f"{'samples' if batching == 'flat' else batching} of a rollout. Lower it, or raise num_envs"
        )
    return batching


class PPO:
    def __init__(self, agent: Agent, config: AlgoConfig, num_envs: int, ranks: Ranks = ALONE) -> None:
        self.agent, self.config, self._ranks = agent, config, ranks
        self._batching = choose_batching(agent, config, num_envs)
        actor = agent.actor
        deciders = [network for network in (actor.policy, actor.trunk, agent.encoder) if network is not None]
        regressors = [network for network in (agent.critic, actor.estimator, agent.curiosity) if network is not None]
        policy, others = ([w for network in group for w in network.parameters()] for group in (deciders, regressors))
        mlps = [part for network in deciders + regressors for part in network.modules() if isinstance(part, MLP)]
        hidden = [weight for mlp in mlps for weight in mlp.hidden_weights()]
        policy += [] if actor.log_std is None else [actor.log_std]
        self.optimiser = Optimiser(policy, others, hidden, config, ranks)

    def update(self, rollout: Rollout, progress: float) -> dict[str, Tensor]:
        agent, config, figures = self.agent, self.config, {}
        schedules = (config.entropy_weight, config.target_kl, config.calm_emphasis)
        entropy_weight, target_kl, calm_emphasis = (scheduled(values, progress) for values in schedules)
        imitate = agent.teacher is not None and progress < agent.teacher.imitation
        if agent.curiosity:
            agent.curiosity.reward(rollout, scheduled(config.curiosity.weight, progress), self._ranks.total)
            figures["intrinsic_reward"] = masked_mean(rollout["intrinsic_reward"], rollout["valid"])
        targets = self.targets(rollout, calm_emphasis)
        reports, skipped = [], []
        for _ in range(config.epochs):
            for batch in self.batches(rollout, targets):
                loss, report = self.loss(batch, entropy_weight, imitate)
                # Imitation needs no trust region, and a KL of 0 leaves the rate as it is.
                skipped.append(self.optimiser.step(loss, report["kl"] * (not imitate), target_kl))
                reports.append(report)
        # Only now, or the stored log-probabilities would belong to other inputs than the update's.
        agent.update_normalisers(rollout, self._ranks.total)
        figures |= {name: torch.stack([report[name] for report in reports]).mean() for name in reports[0]}
        self._ranks.average(list(figures.values()))
        if "action_std" in rollout.schema:
            figures["action_std"] = rollout["action_std"][0, 0].mean()
        return figures | {
            "skipped_updates": torch.stack(skipped).sum().long(),
            "learning_rate": self.optimiser.rate.clone(),
        }

    @torch.no_grad()
    def targets(self, rollout: Rollout, calm_emphasis: float = 0.0) -> dict[str, Tensor]:
        config, normaliser = self.config, self.agent.critic.value_normaliser
        last_value, _, _ = self.agent.value(self.agent.latest(rollout))
        # The jump in value at a push or a new command would drown the effect of the actions just before it.
        skip = rollout["disturbed"] if "disturbed" in rollout.schema else None
        advantage, value_target = gae(
            rollout, last_value, config.gamma, config.lam, config.reward_scale, skip, config.time_limits, normaliser
        )
        if normaliser:
            normaliser.update(value_target[..., None], rollout["valid"], self._ranks.total)
            value_target = normaliser(value_target)
        # Where a fall is near, advantages are many times larger. Unweighted, their noise drowns the finer points.
        weight = rollout["spread"] ** -calm_emphasis
        advantage = normalise(advantage * weight, rollout["valid"], self._ranks.total)
        return {"advantage": advantage, "value_target": value_target, "weight": weight}

    def batches(self, rollout: Rollout, targets: dict[str, Tensor]) -> Iterator[Batch]:
        """One epoch. Sequences are laid end to end, so that only the memories need know of them."""
        draws: dict[str, Callable[..., Iterator[Batch]]] = {
            "flat": flat_batches,
            "trajectories": trajectory_batches,
            "sequences": sequence_batches,
            "chunks": partial(chunk_batches, length=self.config.chunk_length),
        }
        kept = {"episode_start", *(name for name, field in rollout.schema.items() if field.recurrent)}
        draw = draws[self._batching]
        for batch in draw(rollout, count=self.config.minibatches, fields=self.agent.batch_fields, **targets):
            yield {
                name: part if name in kept or draw is flat_batches else part.flatten(0, 1)
                for name, part in batch.items()
            }

    def loss(self, batch: Batch, entropy_weight: float, imitate: bool = False) -> tuple[Tensor, dict[str, Tensor]]:
        """The loss over the batch's valid samples, and its parts."""
        agent, clip, valid = self.agent, self.config.clip, batch["valid"]
        policy, estimates, _ = decision = agent.decide(batch)
        ratio = (policy.log_prob(batch["action"]) - batch["log_prob"]).exp()
        surrogate = -torch.minimum(ratio * batch["advantage"], ratio.clamp(1 - clip, 1 + clip) * batch["advantage"])

        (value, log_spread, _), target = agent.value(batch), batch["value_target"]
        clipped = batch["value"] + (value - batch["value"]).clamp(-clip, clip)
        weight = batch["weight"] / masked_mean(batch["weight"], valid).clamp(min=1e-12)
        value_loss = weight * torch.maximum((value - target).square(), (clipped - target).square())
        # A Laplace likelihood, which is best where the spread is the mean miss.
        spread_loss = ((target - batch["value"]).abs() + MIN_MISS) * (-log_spread).exp() + log_spread

        with torch.no_grad():
            kl = agent.kl(batch, decision)
        parts = {"loss/surrogate": surrogate, "loss/value": value_loss, "loss/spread": spread_loss, "kl": kl}
        if agent.clipped is not None:  # far beyond a bound, every draw is clipped alike, and exploration ends
            overshoot = (policy.mode.abs() - OVERSHOOT_FROM).clamp(min=0) * agent.clipped
            parts["loss/overshoot"] = OVERSHOOT_WEIGHT * overshoot.square().sum(1)
        if agent.teacher:
            parts["loss/imitation"] = agent.teacher.loss(batch, policy)
        if agent.curiosity:
            parts |= agent.curiosity.losses(batch)
        means = {name: masked_mean(part, valid) for name, part in parts.items()}
        if estimates is not None:
            truth = estimates[:, 0].detach() if agent.encoder else batch["estimator_target"]
            means["loss/estimator"] = self._estimator_loss(batch, truth)
        entropy = policy.entropy()
        means["entropy"] = masked_mean(entropy, valid) if entropy.ndim else entropy

        # The networks share no weights, and the optimiser normalises each step, so their losses need no weighting.
        loss = means["loss/imitation"] if imitate else means["loss/surrogate"] - entropy_weight * means["entropy"]
        loss = loss + means["loss/value"] + SPREAD_WEIGHT * means["loss/spread"]
        loss = sum((means[name] for name in ADDED_LOSSES if name in means), loss)
        return loss, {name: mean.detach() for name, mean in means.items()}

    def _estimator_loss(self, batch: Batch, truth: Tensor) -> Tensor:
        # Regression gains little from seeing a sample again, so the estimator takes one epoch's worth in all.
        part = slice(math.ceil(len(truth) / self.config.epochs))
        estimate = self.agent.actor.estimate(batch["observation"][part])
        # Squares alone would attend only to the moments after a push, which no estimator can get right.
        misses = 2 * huber_loss(estimate, truth[part], reduction="none", delta=ESTIMATOR_KNEE)
        return masked_mean(misses.mean(-1), batch["valid"][part])
