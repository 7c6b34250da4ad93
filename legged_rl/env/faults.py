"""Finding the envs whose numbers went bad on a step, and counting what went bad first in each."""

from collections.abc import Sequence

import torch
from torch import Tensor

BOUND = 1e9  # a larger value is as bad as one that is not finite: its square would overflow a loss or a normaliser


class Faults:
    """`widths` are the columns that each quantity takes, in the order in which a step computes them."""

    def __init__(self, widths: Sequence[tuple[str, int]], device: torch.device) -> None:
        self._names = list(dict.fromkeys(name for name, _ in widths))[::-1]
        # The earlier a quantity, the higher its code, so that a maximum finds the first. 0 is for none.
        codes = [self._names.index(name) + 1.0 for name, width in widths for _ in range(width)]
        self._codes = torch.tensor(codes, device=device)

    def find(self, values: Sequence[Tensor], out: Tensor) -> Tensor:
        """Of the last few quantities, or all. Writes each env's code to `out`, and returns those that have one."""
        beyond = torch.cat(list(values), 1).abs_().nan_to_num_(BOUND, BOUND).ge_(BOUND)
        return torch.amax(beyond.mul_(self._codes[-beyond.shape[1] :]), 1, out=out) > 0

    def count(self, codes: Tensor) -> dict[str, Tensor]:
        codes = codes.flatten().long()
        counts = codes.new_zeros(len(self._names) + 1).index_add_(0, codes, torch.ones_like(codes))[1:]
        each = {f"divergences/{name}": count for name, count in zip(self._names, counts, strict=True)}
        return {"divergences": counts.sum()} | each
