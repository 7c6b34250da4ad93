"""A recording on CUDA: one graph, or several with calls of Python between them."""

import gc
from collections.abc import Callable, Sequence
from functools import partial
from typing import TypeVar

import torch
from torch import Tensor

Result = TypeVar("Result")


class Graphs:
    """The CUDA graphs of one recording. They share a memory pool, so a tensor that one makes is there for the next."""

    def __init__(self) -> None:
        self._steps: list[Callable[[], object]] = []
        self._pool = torch.cuda.graph_pool_handle()

    def record(self, function: Callable[[], None]) -> None:
        """Capturing runs nothing, so this ends with a replay."""
        torch.cuda.synchronize()
        gc.collect()  # an older graph that was freed during the capture would void it
        with torch.cuda.stream(torch.cuda.Stream()):  # the default stream cannot be captured
            self._begin()
            try:
                function()
            finally:
                self._graph.capture_end()
        self.replay()

    def replay(self) -> None:
        for step in self._steps:
            step()

    def fork(self, jobs: Sequence[Callable[[], Result]]) -> list[Result]:
        return [job() for job in jobs]

    def call(self, function: Callable[[Tensor], object], tensor: Tensor) -> None:
        self._graph.capture_end()
        self._steps.append(partial(function, tensor))
        self._begin()

    def _begin(self) -> None:
        self._graph = torch.cuda.CUDAGraph()
        self._steps.append(self._graph.replay)
        self._graph.capture_begin(self._pool, capture_error_mode="thread_local")  # NCCL has a thread that polls
