"""PPO's update: advantages, minibatches and their gradients."""

import math
from collections.abc import Mapping
from functools import partial

import numpy as np
import torch
from torch import Tensor

from legged_rl.compiler.replay import Replay, in_parallel, parts
from legged_rl.errors import UserError
from legged_rl.learn.agent import Agent
from legged_rl.learn.distributed import SINGLE_PROCESS, Distributed
from legged_rl.learn.losses import Losses
from legged_rl.learn.optimiser import Optimiser
from legged_rl.models import MLP
from legged_rl.rollout import Batch, Rollout, gae, masked_mean, normalise
from legged_rl.rollout.batches import Samples, Sequences
from legged_rl.settings.schema import AlgoConfig

NEIGHBOURS = 32  # envs whose samples are shuffled as one. Envs are independent, and memory is quicker read in order
SCHEDULED = ("target_kl", "calm_emphasis", "regression_rate", "curiosity", "adapting")
POLICY = ("actor.policy.", "actor.trunk.", "actor.log_std", "encoder.")  # how the names of its weights begin


def scheduled(values: list[float], progress: float) -> float:
    """Interpolates linearly through `values`, which are spread evenly from a progress of 0 to 1."""
    return float(np.interp(progress, np.linspace(0, 1, len(values)), values))


def choose_batching(agent: Agent, config: AlgoConfig, num_envs: int) -> str:
    recurrent = agent.actor.state_size or agent.critic.state_size
    batching = config.batching or ("sequences" if recurrent else "flat")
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
    """The PPO update. Each of its stages is recorded and replayed, so every scheduled value is a tensor."""

    def __init__(
        self, agent: Agent, config: AlgoConfig, rollout: Rollout, distributed: Distributed = SINGLE_PROCESS
    ) -> None:
        self.agent, self.config, self._rollout, self._distributed = agent, config, rollout, distributed
        self._batching, device = choose_batching(agent, config, rollout.num_envs), rollout.device
        self.losses = Losses(agent, config)
        weights = {name: weight for name, weight in agent.named_parameters() if weight.requires_grad}
        policy = {name: weight for name, weight in weights.items() if name.startswith(POLICY)}
        others = {name: weight for name, weight in weights.items() if name not in policy}
        matrices = {weight for mlp in agent.modules() if isinstance(mlp, MLP) for weight in mlp.hidden_weights()}
        self.optimiser = Optimiser(policy, others, [name for name in weights if weights[name] in matrices], config)

        self._settings = torch.zeros(len(SCHEDULED) + len(self.losses.names), device=device)
        self._scheduled = dict(zip(SCHEDULED, self._settings, strict=False))
        self._totals = torch.zeros(len(self.losses.names) + 1, device=device)  # of the losses, and of skipped steps
        self._chosen = torch.empty(rollout.steps * rollout.num_envs, dtype=torch.long, device=device)  # a minibatch
        self._begin, self._end = Replay(self._targets, device), Replay(self._conclude, device)
        self._step = Replay(self._minibatch_step, device, eager=self._batching == "trajectories")  # their number varies
        self.schedule(0.0)

    def schedule(self, progress: float) -> None:
        """Sets the scheduled values before a rollout, given the share of the run that is done."""
        agent, config = self.agent, self.config
        if config.adaptation:
            agent.handover.fill_(scheduled(config.adaptation.handover, progress))
        imitate = agent.teacher is not None and progress < agent.teacher.imitation
        regression_rate = config.regression_rate * scheduled(config.regression_decay, progress)
        numbers = [scheduled(config.target_kl, progress), scheduled(config.calm_emphasis, progress), regression_rate]
        numbers += [scheduled(config.curiosity.weight, progress), float(not imitate)]
        numbers += self.losses.weights(scheduled(config.entropy_weight, progress), imitate)
        for setting, number in zip(self._settings, numbers, strict=True):
            setting.fill_(number)  # unlike a copy from the host, this does not wait for the device

    def update(self) -> dict[str, Tensor]:
        """Runs all the epochs on the full rollout, and returns the update's metrics."""
        phase = self._rollout.phase
        pieces = self.pieces(self._begin(phase))
        for _ in range(self.config.epochs):
            for chosen in pieces.shuffled(self.config.minibatches, NEIGHBOURS):
                self._minibatch = self._chosen[: len(chosen)].copy_(chosen)
                self._step((phase, len(chosen)))
        return self._end(phase)

    @torch.no_grad()
    def targets(self, calm_emphasis: Tensor | float = 0.0) -> dict[str, Tensor]:
        agent, rollout, config, total = self.agent, self._rollout, self.config, self._distributed.sum
        normaliser, valid = agent.critic.value_normaliser, rollout["valid"]
        last_value, _, _ = agent.value(agent.latest(rollout))
        # The jump in value at a push or a new command would drown the effect of the actions just before it.
        skip = rollout["disturbed"] if "disturbed" in rollout.schema else None
        advantage, value_target = gae(
            rollout, last_value, config.gamma, config.lam, config.reward_scale, skip, config.time_limits, normaliser
        )
        if normaliser:
            normaliser.update(value_target[..., None], valid, total)
            value_target = normaliser(value_target)
        # Advantages are scaled by sigma(s)^-p, where sigma is the critic's predicted error and p is `calm_emphasis`.
        # Near a fall they are many times larger, and their noise would drown those of steady walking.
        weight = (rollout["spread"].log() * -calm_emphasis).exp()
        advantage = normalise(advantage * weight, valid if skip is None else valid & ~skip, total)
        weight /= masked_mean(weight, valid).clamp(min=1e-12)
        return {"advantage": advantage, "value_target": value_target, "weight": weight}

    def pieces(self, targets: Mapping[str, Tensor]) -> Samples:
        source = self._rollout, self.agent.batch_fields, targets
        if self._batching == "flat":
            return Samples(*source)
        if self._batching == "trajectories":
            return Sequences.trajectories(*source)
        return Sequences.chunks(
            *source, self.config.chunk_length if self._batching == "chunks" else self._rollout.steps
        )

    def batch(self, pieces: Samples, chosen: Tensor) -> Batch:
        """Gathers a minibatch.

        Sequences are laid end to end, so that only the recurrent layers need to know of them.
        """
        batch = pieces.take(chosen)
        if self._batching == "flat":
            return batch
        kept = {"episode_start", *(name for name, field in self._rollout.schema.items() if field.recurrent)}
        return {name: part if name in kept else part.flatten(0, 1) for name, part in batch.items()}

    def _targets(self) -> dict[str, Tensor]:
        self._totals.zero_()
        if self.agent.curiosity:
            self.agent.curiosity.reward(self._rollout, self._scheduled["curiosity"], self._distributed.sum)
        return self.targets(self._scheduled["calm_emphasis"])

    def _minibatch_step(self) -> None:
        """Takes one optimiser step. Each job takes a part of the minibatch, as each rank does."""
        pieces = self.pieces(self._begin.results)  # again, since the tensors that `update` made for them do not last
        chosen, now = self._minibatch, self._scheduled
        shares = parts(len(chosen), chosen.device, pieces.width)
        total, *others = in_parallel([partial(self._gradient, pieces, chosen[share]) for share in shares])
        for other in others:
            total += other
        count = len(self.losses.names)
        losses, gradient = self._distributed.mean(total.div_(len(shares))).tensor_split([count])
        kl = losses[self.losses.names.index("kl")] * now["adapting"]  # imitation needs no trust region
        skipped = self.optimiser.step(gradient, losses, kl, now["target_kl"], now["regression_rate"])
        self._totals += torch.cat([losses, skipped[None]])

    @torch.enable_grad()
    def _gradient(self, pieces: Samples, chosen: Tensor) -> Tensor:
        """The losses, and then the gradient of their weighted sum."""
        losses, weights = self.losses(self.batch(pieces, chosen)), list(self.optimiser.weights.values())
        gradients = torch.autograd.grad(losses @ self._settings[len(SCHEDULED) :], weights)
        return torch.cat([losses.detach(), *(gradient.flatten() for gradient in gradients)])

    def _conclude(self) -> dict[str, Tensor]:
        rollout, config = self._rollout, self.config
        # Only now, or the stored log-probabilities would belong to other inputs than the update's.
        self.agent.update_normalisers(rollout, self._distributed.sum)
        metrics = dict(zip(self.losses.names, self._totals / (config.epochs * config.minibatches), strict=False))
        if self.agent.curiosity:
            metrics["intrinsic_reward"] = self._distributed.mean(
                masked_mean(rollout["intrinsic_reward"], rollout["valid"])
            )
        if "action_std" in rollout.schema:
            metrics["action_std"] = rollout["action_std"][0, 0].mean()
        return metrics | {"skipped_updates": self._totals[-1].long(), "learning_rate": self.optimiser.rate}
