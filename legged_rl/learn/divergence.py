"""Stopping a run that keeps diverging, or whose reward stays clipped at its floor."""

import math
from collections.abc import Mapping
from typing import Any

from torch import Tensor

from legged_rl.errors import UserError

TOLERATED = 0.1  # of an iteration's steps. Beyond it, episodes last ten steps, which teaches nothing
PATIENCE = 5  # iterations in a row
CAUSE = "divergences/"  # before a quantity's name, in the metrics
# With over this share of the steps at the reward's floor, a run may go this many iterations without lessening it.
FLOORED_PATIENCE = {0.5: 25, 0.9: 5}
LESSENED = 0.02  # of the steps


class DivergenceGuard:
    """Stops a run that keeps diverging.

    It needs no `state_dict`, since a run is saved only while there is no `trouble`.
    """

    def __init__(self) -> None:
        self.trouble: str | None = None  # what went bad first, for as long as iterations go bad
        self._count = 0
        self._least_floored, self._stalled = math.inf, 0

    def watch(self, metrics: Mapping[str, Any], steps: int, updates: int) -> None:
        """Takes an iteration's metrics, and how many env steps and optimiser steps it had."""
        found = None
        if metrics.get("divergences", 0) > TOLERATED * steps:
            found = describe(metrics)
        elif 2 * metrics["skipped_updates"] > updates:
            bad = (name for name, value in metrics.items() if name.startswith("loss/") and value is None)
            found = f"{next(bad, 'the gradient')} was not finite in iteration {metrics['iteration']}"
        self.trouble, self._count = (self.trouble or found, self._count + 1) if found else (None, 0)
        if self._count >= PATIENCE:
            self.refuse_trouble()
        self._watch_floor(metrics)

    def _watch_floor(self, metrics: Mapping[str, Any]) -> None:
        """Stops a run whose reward stays at the floor. Costs often win at first, so a run goes on while it improves."""
        share = metrics.get("floored") or 0
        if not (patience := [count for limit, count in FLOORED_PATIENCE.items() if share > limit]):
            self._least_floored = math.inf
        elif share < self._least_floored - LESSENED:
            self._least_floored, self._stalled = share, 1
        else:
            self._stalled += 1
            if self._stalled >= min(patience):
                mean, name = min((mean or 0, name) for name, mean in metrics.items() if name.startswith("reward/"))
                raise UserError(
                    f"the reward is at its floor on {share:.0%} of the steps, which teach nothing. The largest cost is "
                    f"'{name.removeprefix('reward/')}', at {mean:.3g} a step. Lower its weight, or turn the floor off "
                    "with task.reward_floor=null"
                )

    def refuse_trouble(self) -> None:
        if self.trouble:
            raise UserError(f"training diverged, and did not recover. First, {self.trouble}")


def causes(metrics: Mapping[str, Any]) -> dict[str, int]:
    return {name.removeprefix(CAUSE): count for name, count in metrics.items() if name.startswith(CAUSE)}


def describe(metrics: Mapping[str, Any], cause: str | None = None) -> str:
    """Describes a cause of divergence: the given one, or else the commonest."""
    counts = causes(metrics)
    cause = cause or max(counts, key=counts.__getitem__)
    return f"{cause} was not finite or out of bounds on {counts[cause]:,} steps of iteration {metrics['iteration']}"


def refuse_bad_weights(weights: Mapping[str, Tensor], iteration: int) -> None:
    """Raises if a weight is not finite, from which training never recovers. It waits for the device."""
    for name, values in weights.items():
        if not values.isfinite().all():
            raise UserError(f"training diverged: {name} was not finite after iteration {iteration}")
