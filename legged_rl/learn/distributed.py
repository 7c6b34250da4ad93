"""Data-parallel training over torchrun's processes. Each has its own envs, and all hold the same networks."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any, TypeVar

import torch
import torch.distributed as dist
from torch import Tensor

from legged_rl.compiler.replay import outside
from legged_rl.errors import UserError

Result = TypeVar("Result")
SEED_STRIDE = 1_000_003  # so that no rank repeats a run with a neighbouring seed


@dataclass(frozen=True)
class Distributed:
    """Collective operations.

    Every process must make the same calls in the same order. With one rank, none of them does any work.
    """

    rank: int = 0
    world_size: int = 1
    short_of_gpus: bool = False  # this node has more ranks than GPUs

    @property
    def is_main(self) -> bool:
        """Whether this is the one rank that reads and writes the run folder."""
        return self.rank == 0

    def seed(self, seed: int) -> int:
        return (seed + self.rank * SEED_STRIDE) % 2**32

    def sum(self, tensor: Tensor) -> Tensor:
        """The sum over all ranks."""
        if self.world_size > 1:
            tensor = tensor.clone(memory_format=torch.contiguous_format)
            outside(partial(_communicate, dist.all_reduce), tensor)
        return tensor

    def mean(self, tensor: Tensor) -> Tensor:
        return self.sum(tensor) / self.world_size if self.world_size > 1 else tensor

    def broadcast(self, function: Callable[[], Result]) -> Result:
        """The main process alone calls `function`. All get its result, or the mistake that it found."""
        if self.world_size == 1:
            return function()
        outcome: list[Any] = [None, None]
        if self.is_main:
            try:
                outcome[0] = function()
            except (UserError, OSError) as error:
                outcome[1] = error
        _communicate(dist.broadcast_object_list, outcome, src=0)
        if outcome[1]:
            raise outcome[1]
        return outcome[0]

    def gather(self, value: Result) -> list[Result]:
        """Returns every process's value on the main process, and an empty list on the others."""
        if self.world_size == 1:
            return [value]
        values: list[Any] | None = [None] * self.world_size if self.is_main else None
        _communicate(dist.gather_object, value, values, dst=0)
        return values or []


SINGLE_PROCESS = Distributed()


def _communicate(function: Callable[..., Any], *args: Any, **kwargs: Any) -> None:
    try:
        function(*args, **kwargs)
    except RuntimeError as error:
        cause = str(error).splitlines()[0]
        raise ConnectionError(f"lost another rank ({cause})") from None
