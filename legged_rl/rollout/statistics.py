"""Statistics of a rollout. All shapes are fixed, so none of them makes the host wait for the device."""

import torch
from torch import Tensor

from legged_rl.rollout.storage import Rollout


def masked_mean(values: Tensor, valid: Tensor) -> Tensor:
    """The mean over the leading axes, which `valid` spans. It is 0 if nothing is valid."""
    _refuse_misfit(values, valid)
    rows = values.flatten(0, valid.ndim - 1)
    return rows.masked_fill(~valid.reshape(-1, *[1] * (rows.ndim - 1)), 0).sum(0) / valid.sum().clamp(min=1)


def mean_by_bin(values: Tensor, valid: Tensor, bins: Tensor, num_bins: int) -> Tensor:
    """The mean [bin, ...] of the valid values in each bin. It is NaN for a bin without samples."""
    _refuse_misfit(values, valid)
    sums, counts = sums_by_bin(values.reshape(valid.numel(), -1).T, valid, bins, num_bins)
    return (sums / counts).T.reshape(num_bins, *values.shape[valid.ndim :])


def sums_by_bin(rows: Tensor, valid: Tensor, bins: Tensor, num_bins: int) -> tuple[Tensor, Tensor]:
    """Sums the valid samples of `rows` [quantity, sample] by bin. Returns the sums [quantity, bin] and counts [bin]."""
    if bins.shape != valid.shape:
        raise ValueError(f"bins must be {list(valid.shape)}, as valid is, not {list(bins.shape)}")
    places = bins.long().where(valid, num_bins).flatten()  # the others go to a spare bin
    rows = torch.cat([rows, valid.reshape(1, -1).to(rows.dtype)])
    sums = rows.new_zeros(len(rows), num_bins + 1).scatter_add_(1, places.expand_as(rows), rows)[:, :-1]
    return sums[:-1], sums[-1]


def _refuse_misfit(values: Tensor, valid: Tensor) -> None:
    if values.shape[: valid.ndim] != valid.shape:
        raise ValueError(f"values must begin with the axes {list(valid.shape)} of valid, not be {list(values.shape)}")


class EpisodeStats:
    def __init__(self, num_envs: int, device: torch.device | str = "cpu") -> None:
        self._running = torch.zeros(2, num_envs, device=device)  # return and length so far

    def update(self, rollout: Rollout) -> dict[str, Tensor]:
        """Adds a rollout to the running episodes, and must be called once for each.

        Means are over the episodes that ended in it, and NaN if none did.
        """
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
