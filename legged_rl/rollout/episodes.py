"""Returns and lengths of episodes, which span rollouts."""

import torch
from torch import Tensor

from legged_rl.rollout.storage import Rollout


class EpisodeStats:
    def __init__(self, num_envs: int, device: torch.device | str = "cpu") -> None:
        self._running = torch.zeros(2, num_envs, device=device)  # return and length so far

    def update(self, rollout: Rollout) -> dict[str, Tensor]:
        """Counts a rollout, once. Means are over the episodes that ended in it, and NaN if none did."""
        valid = rollout["valid"]
        ended = (rollout["terminated"] | rollout["truncated"]) & valid
        gains = torch.stack([rollout["reward"].masked_fill(~valid, 0), valid.float()], 1)
        goes_on = valid & ~ended
        totals = torch.zeros_like(self._running)
        for step in range(rollout.cursor):
            self._running += gains[step]
            totals += self._running * ended[step]
            self._running *= goes_on[step]
        episodes = ended.sum()
        mean_return, mean_length = totals.sum(1) / episodes
        return {
            "episodes": episodes,
            "terminations": (rollout["terminated"] & valid).sum(),
            "episode_return": mean_return,
            "episode_steps": mean_length,
        }

    def state_dict(self) -> dict[str, Tensor]:
        return {"running": self._running.clone()}

    def load_state_dict(self, state: dict[str, Tensor]) -> None:
        self._running.copy_(state["running"])
