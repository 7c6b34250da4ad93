"""One iteration: fill the rollout, update, measure."""

import math
import time
from functools import partial
from typing import Any

import torch
from torch import Tensor

from legged_rl.config import AlgoConfig, ModelConfig
from legged_rl.learn.agent import Agent
from legged_rl.learn.ppo import PPO
from legged_rl.learn.protocol import Env
from legged_rl.learn.teacher import Teacher
from legged_rl.learn.transfer import layout
from legged_rl.learn.watchdog import CAUSE, Watchdog
from legged_rl.ranks import ALONE, Ranks
from legged_rl.replay import Governor, Replay, side_by_side
from legged_rl.rollout import EpisodeStats, Rollout, masked_mean, mean_by_bin

Metrics = dict[str, Any]  # a number, or a list with a number for each bin; None where there was nothing to measure


class Learner:
    """Draws from torch's global generators, and saves them with its state."""

    def __init__(
        self,
        env: Env,
        model: ModelConfig,
        algo: AlgoConfig,
        iterations: int,
        ranks: Ranks = ALONE,
        teacher: Teacher | None = None,
    ) -> None:
        self.env, self.iterations, self.ranks = env, iterations, ranks
        self.agent = Agent(env, model, algo, teacher)
        self.agent.load_state_dict(ranks.share(self.agent.state_dict))
        self.rollout = Rollout(self.agent.schema, algo.rollout_steps, env.num_envs, env.device, "next_step")
        self.ppo = PPO(self.agent.to(env.device), algo, self.rollout, ranks)
        self._fill, self._report = Replay(self.step_all, env.device, not env.replayable), Replay(self._pack, env.device)
        self._figures: dict[str, Tensor] = {}  # of the last update
        self._governor = Governor()
        self._episodes = EpisodeStats(env.num_envs, env.device)
        self.iteration, self.steps, self.seconds = 0, 0, 0.0
        self.watchdog = Watchdog()
        env.reset(self.rollout.start())

    def iterate(self) -> Metrics:
        """Raises a `UserError` once divergence has lasted for several iterations."""
        started = time.perf_counter()
        progress = self.iteration / self.iterations
        with self._governor.round():
            self.env.prepare(progress, self.ranks.total)
            self.ppo.schedule(progress)
            self.collect()
            self._figures = self.ppo.update()
            metrics = _unpacked(self._report(self.rollout.phase)["numbers"].tolist(), self._metrics)
        seconds, steps = time.perf_counter() - started, self.rollout.steps * self.env.num_envs * self.ranks.size
        self.iteration, self.steps, self.seconds = self.iteration + 1, self.steps + steps, self.seconds + seconds
        counts = {"iteration": self.iteration, "steps": self.steps, "seconds": round(self.seconds, 3)}
        row = counts | {name: value for name, value in metrics.items() if value or not name.startswith(CAUSE)}
        self.watchdog.watch(row, steps, self.ppo.config.epochs * self.ppo.config.minibatches)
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
        """Once for each rollout."""
        rollout, valid = self.rollout, self.rollout["valid"]
        episodes, own = side_by_side([partial(part, rollout) for part in (self._episodes.update, self.env.report)])
        metrics = {"reward": masked_mean(rollout["reward"], valid)} | episodes
        if "residual" in rollout.schema:
            squares = rollout["residual"]
            metrics["adaptation_residual"] = masked_mean(squares, valid).sqrt()
            metrics["bins/adaptation_residual"] = mean_by_bin(squares, valid, rollout["bin"], self.env.num_bins).sqrt()
        return metrics | own

    def _pack(self) -> dict[str, Tensor]:
        """All metrics in one vector, which crosses to the host in one transfer."""
        self._metrics = _pooled(self.measure(), self.ranks) | self._figures
        return {"numbers": torch.cat([value.double().flatten() for value in self._metrics.values()])}

    def state_dict(self) -> dict[str, Any]:
        """All ranks call it together. Only the leader's holds the others' envs."""
        random = {"cpu": torch.get_rng_state()}
        if self.env.device.type == "cuda":
            random["cuda"] = torch.cuda.get_rng_state(self.env.device)
        own = {"random": random} | {name: part.state_dict() for name, part in self._own_parts().items()}
        counts = {"iteration": self.iteration, "steps": self.steps, "seconds": self.seconds}
        shared: dict[str, Any] = {"model": self.agent.state_dict(), "optimiser": self.ppo.optimiser.state_dict()}
        shared["layout"] = layout(self.agent, self.env)
        return counts | shared | own | {"other_ranks": self.ranks.gather(own)[1:]}

    def load_state_dict(self, state: dict[str, Any]) -> list[str]:
        """`state` is the leader's, from any engine, device, env count and ranks. Returns what did not carry over."""
        self.iteration, self.steps, self.seconds = state["iteration"], state["steps"], state["seconds"]
        self.agent.load_weights(state["model"])
        self.ppo.optimiser.load_state_dict(state["optimiser"])
        self.watchdog, saved, notes = Watchdog(), [state, *state["other_ranks"]], []
        own, is_new = saved[self.ranks.rank % len(saved)], self.ranks.rank >= len(saved)
        on_cuda = self.env.device.type == "cuda"
        if not is_new:
            torch.set_rng_state(own["random"]["cpu"])
            if on_cuda and "cuda" in own["random"]:
                torch.cuda.set_rng_state(own["random"]["cuda"], self.env.device)
        if on_cuda != ("cuda" in own["random"]):
            notes.append("the random numbers, since the device is another")
        if reason := self.env.why_not_loadable(own["env"]):
            notes.append(f"the episodes under way, since {reason}")
        elif len(saved) != self.ranks.size:
            fate = "are dropped" if len(saved) > self.ranks.size else "start new episodes"
            notes.append(f"the ranks, of which there were {len(saved)}: the envs of the extra ones {fate}")
        if reason or is_new:
            self.env.load_curricula(own["env"])
            self.env.reset(self.rollout.start())
            self._episodes.load_state_dict(EpisodeStats(self.env.num_envs).state_dict())
        else:
            for name, part in self._own_parts().items():
                part.load_state_dict(own[name])
        return notes

    def _own_parts(self) -> dict[str, Any]:
        """Those that differ between ranks."""
        return {"rollout": self.rollout, "episodes": self._episodes, "env": self.env}


def _pooled(metrics: dict[str, Tensor], ranks: Ranks) -> dict[str, Tensor]:
    """Counts are summed over the ranks. Other numbers are averaged over those that had something to measure."""
    if ranks.size == 1:
        return metrics
    numbers = torch.cat([value.double().flatten() for value in metrics.values()])
    totals = ranks.total(torch.stack([numbers.nan_to_num(0, 0, 0), numbers.isfinite().double()]))
    parts = totals.split([value.numel() for value in metrics.values()], 1)
    return {
        name: (sums / counts if like.is_floating_point() else sums).to(like.dtype).view(like.shape)
        for (name, like), (sums, counts) in zip(metrics.items(), parts, strict=True)
    }


def _unpacked(packed: list[float], metrics: dict[str, Tensor]) -> Metrics:
    """Shaped as `metrics` are. Counts stay integers; other numbers keep the six digits that float32 has."""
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
