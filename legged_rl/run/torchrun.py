"""Joining the process group of a torchrun job."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import timedelta

import torch
import torch.distributed as dist

from legged_rl.errors import UserError
from legged_rl.learn.distributed import SINGLE_PROCESS, Distributed

PATIENCE = timedelta(minutes=10)  # for a rank that has gone silent; Genesis alone may compile for minutes


def world_size() -> int:
    return int(os.environ.get("WORLD_SIZE") or 1)


def local_size() -> int:
    """The ranks on this node."""
    return int(os.environ.get("LOCAL_WORLD_SIZE") or 1)


@contextmanager
def join_process_group() -> Iterator[Distributed]:
    """Joins the job that torchrun describes in the environment, if any. Call it before anything uses CUDA."""
    size = world_size()
    if size == 1:
        yield SINGLE_PROCESS
        return
    local_rank = int(os.environ.get("LOCAL_RANK", "0"))
    if gpus := torch.cuda.device_count():
        # Genesis cannot be told which GPU to use, so each rank sees only its own.
        visible = os.environ.get("CUDA_VISIBLE_DEVICES")
        gpu = visible.split(",")[local_rank % gpus] if visible else str(local_rank % gpus)
        os.environ["CUDA_VISIBLE_DEVICES"] = os.environ["QD_VISIBLE_DEVICE"] = gpu
    if local_size() == size and sys.platform == "linux":  # one node: nothing outside it needs to connect
        os.environ.setdefault("GLOO_SOCKET_IFNAME", "lo")
        os.environ.setdefault("NCCL_SOCKET_IFNAME", "lo")
    try:
        dist.init_process_group("cpu:gloo,cuda:nccl" if gpus else "gloo", timeout=PATIENCE)
    except (ValueError, RuntimeError) as error:
        raise UserError(f"WORLD_SIZE is {size}, but the ranks cannot meet: {str(error).splitlines()[0]}") from None
    try:
        yield Distributed(dist.get_rank(), size, short_of_gpus=local_size() > gpus)
    finally:
        dist.destroy_process_group()
