"""The processes of one torchrun job. Each has its own engine and envs, and all hold the same learner."""

import os
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import timedelta
from functools import partial
from typing import Any, TypeVar

import torch
import torch.distributed as dist
from torch import Tensor

from legged_rl.errors import UserError
from legged_rl.replay import outside

Result = TypeVar("Result")
PATIENCE = timedelta(minutes=10)  # for a rank that has gone silent; Genesis alone may compile for minutes
SEED_STRIDE = 1_000_003  # so that no rank repeats a run with a neighbouring seed


@dataclass(frozen=True)
class Ranks:
    """Every rank must make the same calls in the same order. With one rank, none of them does any work."""

    rank: int = 0
    size: int = 1
    short_of_gpus: bool = False  # this node has more ranks than GPUs

    @property
    def leads(self) -> bool:
        """Whether this is the one rank that reads and writes the run folder."""
        return self.rank == 0

    def seed(self, seed: int) -> int:
        return (seed + self.rank * SEED_STRIDE) % 2**32

    def total(self, tensor: Tensor) -> Tensor:
        """The sum over all ranks."""
        if self.size > 1:
            tensor = tensor.clone(memory_format=torch.contiguous_format)
            outside(partial(_communicate, dist.all_reduce), tensor)
        return tensor

    def mean(self, tensor: Tensor) -> Tensor:
        return self.total(tensor) / self.size if self.size > 1 else tensor

    def share(self, function: Callable[[], Result]) -> Result:
        """The leader alone calls `function`. All get its result, or the mistake that it found."""
        if self.size == 1:
            return function()
        outcome: list[Any] = [None, None]
        if self.leads:
            try:
                outcome[0] = function()
            except (UserError, OSError) as error:
                outcome[1] = error
        _communicate(dist.broadcast_object_list, outcome, src=0)
        if outcome[1]:
            raise outcome[1]
        return outcome[0]

    def gather(self, value: Result) -> list[Result]:
        """Every rank's value for the leader, and an empty list for the others."""
        if self.size == 1:
            return [value]
        values: list[Any] | None = [None] * self.size if self.leads else None
        _communicate(dist.gather_object, value, values, dst=0)
        return values or []


ALONE = Ranks()


def world_size() -> int:
    return int(os.environ.get("WORLD_SIZE") or 1)


def local_size() -> int:
    """The ranks on this node."""
    return int(os.environ.get("LOCAL_WORLD_SIZE") or 1)


@contextmanager
def join_ranks() -> Iterator[Ranks]:
    """Joins the job that torchrun describes in the environment, if any. Call it before anything uses CUDA."""
    size = world_size()
    if size == 1:
        yield ALONE
        return
    local_rank = int(os.environ.get("LOCAL_RANK", "0"))
    if gpus := torch.cuda.device_count():
        # Genesis cannot be told which GPU to use, so each rank sees only its own.
        visible = os.environ.get("CUDA_VISIBLE_DEVICES")
        own = visible.split(",")[local_rank % gpus] if visible else str(local_rank % gpus)
        os.environ["CUDA_VISIBLE_DEVICES"] = os.environ["QD_VISIBLE_DEVICE"] = own
    if local_size() == size and sys.platform == "linux":  # one node: nothing outside it needs to connect
        os.environ.setdefault("GLOO_SOCKET_IFNAME", "lo")
        os.environ.setdefault("NCCL_SOCKET_IFNAME", "lo")
    try:
        dist.init_process_group("cpu:gloo,cuda:nccl" if gpus else "gloo", timeout=PATIENCE)
    except (ValueError, RuntimeError) as error:
        raise UserError(f"WORLD_SIZE is {size}, but the ranks cannot meet: {str(error).splitlines()[0]}") from None
    try:
        yield Ranks(dist.get_rank(), size, short_of_gpus=local_size() > gpus)
    finally:
        dist.destroy_process_group()


def _communicate(function: Callable[..., Any], *args: Any, **kwargs: Any) -> None:
    try:
        function(*args, **kwargs)
    except RuntimeError as error:
        cause = str(error).splitlines()[0]
        raise ConnectionError(f"lost another rank ({cause})") from None
