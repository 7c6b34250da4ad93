"""The training loop's iteration: collect a rollout, update the networks, and compute the metrics."""

import math
import time
from functools import partial
from typing import Any

import torch
from torch import Tensor

from legged_rl.compiler.replay import Replay, ThreadTuner, in_parallel
from legged_rl.learn.agent import Agent
from legged_rl.learn.distributed import SINGLE_PROCESS, Distributed
from legged_rl.learn.divergence import CAUSE, DivergenceGuard
from legged_rl.learn.ppo import PPO
from legged_rl.learn.protocol import Env
from legged_rl.learn.teacher import Teacher
from legged_rl.learn.transfer import layout
from legged_rl.rollout import EpisodeStats, Rollout, masked_mean, mean_by_bin
from legged_rl.settings.schema import AlgoConfig, ModelConfig

Metrics = dict[str, Any]  # a number, or a list with a number for each bin; None where there was nothing to measure


class Learner:
    """Trains an agent on an env with PPO. It draws from torch's global generators, and saves them with its state."""

    def __init__(
        self,
        env: Env,
        model: ModelConfig,
        algo: AlgoConfig,
        iterations: int,
        distributed: Distributed = SINGLE_PROCESS,
        teacher: Teacher | None = None,
    ) -> None:
        self.env, self.iterations, self.distributed = env, iterations, distributed
        self.agent = Agent(env, model, algo, teacher)
        self.agent.load_state_dict(distributed.broadcast(self.agent.state_dict))
        self.rollout = Rollout(self.agent.schema, algo.rollout_steps, env.num_envs, env.device, "next_step")
        self.ppo = PPO(self.agent.to(env.device), algo, self.rollout, distributed)
        self._fill, self._report = Replay(self.step_all, env.device, not env.replayable), Replay(self._pack, env.device)
        self._update_metrics: dict[str, Tensor] = {}  # of the last update
        self._thread_tuner = ThreadTuner()
        self._episodes = EpisodeStats(env.num_envs, env.device)
        self.iteration, self.steps, self.seconds = 0, 0, 0.0
        self.guard = DivergenceGuard()
        env.reset(self.rollout.start())

    def iterate(self) -> Metrics:
        """Raises a `UserError` once divergence has lasted for several iterations."""
        started = time.perf_counter()
        progress = self.iteration / self.iterations
        with self._thread_tuner.round():
            self.env.prepare(progress, self.distributed.sum)
            self.ppo.schedule(progress)
            self.collect()
            self._update_metrics = self.ppo.update()
            metrics = _unpacked(self._report(self.rollout.phase)["numbers"].tolist(), self._metrics)
        seconds, steps = (
            time.perf_counter() - started,
            self.rollout.steps * self.env.num_envs * self.distributed.world_size,
        )
        self.iteration, self.steps, self.seconds = self.iteration + 1, self.steps + steps, self.seconds + seconds
        counts = {"iteration": self.iteration, "steps": self.steps, "seconds": round(self.seconds, 3)}
        row = counts | {name: value for name, value in metrics.items() if value or not name.startswith(CAUSE)}
        self.guard.watch(row, steps, self.ppo.config.epochs * self.ppo.config.minibatches)
        return row

    def collect(self) -> None:
        self.rollout.carry_over()
        self._fill(self.rollout.phase)
        self.rollout.skip_to_end()

    def step_all(self) -> None:
        """What `collect` replays."""
        while not self.rollout.full:
            self.env.step(self.agent.act(self.rollout), self.rollout.slot())
            self.rollout.advance()

    def measure(self) -> dict[str, Tensor]:
        """Computes the rollout's metrics. Call it once for each rollout, since it also counts the episodes."""
        rollout, valid = self.rollout, self.rollout["valid"]
        episodes, env_metrics = in_parallel(
            [partial(part, rollout) for part in (self._episodes.update, self.env.report)]
        )
        metrics = {"reward": masked_mean(rollout["reward"], valid)} | episodes
        if "residual" in rollout.schema:
            squares = rollout["residual"]
            metrics["adaptation_residual"] = masked_mean(squares, valid).sqrt()
            metrics["bins/adaptation_residual"] = mean_by_bin(squares, valid, rollout["bin"], self.env.num_bins).sqrt()
        return metrics | env_metrics

    def _pack(self) -> dict[str, Tensor]:
        """Packs all metrics into one vector, which crosses to the host in one transfer."""
        self._metrics = _pooled(self.measure(), self.distributed) | self._update_metrics
        return {"numbers": torch.cat([value.double().flatten() for value in self._metrics.values()])}

    def state_dict(self) -> dict[str, Any]:
        """Returns a checkpoint.

        All processes call it together, and only the main one's result holds the others' envs.
        """
        random = {"cpu": torch.get_rng_state()}
        if self.env.device.type == "cuda":
            random["cuda"] = torch.cuda.get_rng_state(self.env.device)
        local = {"random": random} | {name: part.state_dict() for name, part in self._local_parts().items()}
        counts = {"iteration": self.iteration, "steps": self.steps, "seconds": self.seconds}
        shared: dict[str, Any] = {"model": self.agent.state_dict(), "optimiser": self.ppo.optimiser.state_dict()}
        shared["layout"] = layout(self.agent, self.env)
        return counts | shared | local | {"other_ranks": self.distributed.gather(local)[1:]}

    def load_state_dict(self, state: dict[str, Any]) -> list[str]:
        """Loads the main process's checkpoint, from any engine, device, env count and number of processes.

        Returns what did not carry over.
        """
        self.iteration, self.steps, self.seconds = state["iteration"], state["steps"], state["seconds"]
        self.agent.load_weights(state["model"])
        self.ppo.optimiser.load_state_dict(state["optimiser"])
        self.guard, saved, notes = DivergenceGuard(), [state, *state["other_ranks"]], []
        local, is_new = saved[self.distributed.rank % len(saved)], self.distributed.rank >= len(saved)
        on_cuda = self.env.device.type == "cuda"
        if not is_new:
            torch.set_rng_state(local["random"]["cpu"])
            if on_cuda and "cuda" in local["random"]:
                torch.cuda.set_rng_state(local["random"]["cuda"], self.env.device)
        if on_cuda != ("cuda" in local["random"]):
            notes.append("the random numbers, since the device is another")
        if reason := self.env.why_not_loadable(local["env"]):
            notes.append(f"the episodes under way, since {reason}")
        elif len(saved) != self.distributed.world_size:
            fate = "are dropped" if len(saved) > self.distributed.world_size else "start new episodes"
            notes.append(f"the ranks, of which there were {len(saved)}: the envs of the extra ones {fate}")
        if reason or is_new:
            self.env.load_curricula(local["env"])
            self.env.reset(self.rollout.start())
            self._episodes.load_state_dict(EpisodeStats(self.env.num_envs).state_dict())
        else:
            for name, part in self._local_parts().items():
                part.load_state_dict(local[name])
        return notes

    def _local_parts(self) -> dict[str, Any]:
        """The parts of the state that differ between processes."""
        return {"rollout": self.rollout, "episodes": self._episodes, "env": self.env}


def _pooled(metrics: dict[str, Tensor], distributed: Distributed) -> dict[str, Tensor]:
    """Combines the metrics of all processes.

    Counts are summed. Other numbers are averaged over those that had something to measure.
    """
    if distributed.world_size == 1:
        return metrics
    numbers = torch.cat([value.double().flatten() for value in metrics.values()])
    totals = distributed.sum(torch.stack([numbers.nan_to_num(0, 0, 0), numbers.isfinite().double()]))
    parts = totals.split([value.numel() for value in metrics.values()], 1)
    return {
        name: (sums / counts if like.is_floating_point() else sums).to(like.dtype).view(like.shape)
        for (name, like), (sums, counts) in zip(metrics.items(), parts, strict=True)
    }


def _unpacked(packed: list[float], metrics: dict[str, Tensor]) -> Metrics:
    """Unpacks numbers into the shapes of `metrics`.

    Counts stay integers; other numbers keep the six digits that float32 has.
    """
    numbers = iter(packed)

    def take(like: Tensor) -> float | None:
        number = next(numbers)
        if not math.isfinite(number):
            return None
        return float(f"{number:.6g}") if like.is_floating_point() else int(number)

    return {
        name: [take(value) for _ in range(value.numel())] if value.ndim else take(value)
        for name, value in metrics.items()
    }
