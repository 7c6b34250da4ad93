"""A function that is recorded once, and what it may do apart from torch's operations."""

import math
from collections import Counter
from collections.abc import Callable, Hashable, Mapping, Sequence
from contextvars import ContextVar
from typing import TypeVar

import torch
from torch import Tensor

from legged_rl.compiler.replay import cores
from legged_rl.compiler.replay.graphs import Graphs
from legged_rl.compiler.replay.tape import Tape

Result = TypeVar("Result")
RECORDINGS: dict[str, type[Tape] | type[Graphs]] = {"cpu": Tape, "cuda": Graphs}
SMALLEST_SHARED, JOB_ROWS, MAX_JOBS = 256, 1024, 64  # a job's activations should fit in its core's cache
_RECORDING: ContextVar[Tape | Graphs | None] = ContextVar("recording", default=None)


class Replay:
    """The first call runs `function`, which may then compile and allocate. The second records it, and the rest replay.

    So it must read no tensor's values on the host, and all that changes between calls must be in tensors that keep
    their addresses. Its results are copied to such tensors, which the next call writes again.
    With `eager`, every call is like the first.
    """

    def __init__(
        self, function: Callable[[], Mapping[str, Tensor] | None], device: torch.device, eager: bool = False
    ) -> None:
        self._function, self._kind = function, None if eager else RECORDINGS.get(device.type)
        self._calls: Counter[Hashable] = Counter()
        self.recordings: dict[Hashable, Tape | Graphs] = {}
        self.results: dict[str, Tensor] = {}

    def __call__(self, case: Hashable = None) -> dict[str, Tensor]:
        """Runs the function, or replays it. Calls whose operations differ need different values of `case`."""
        self._calls[case] += 1
        if recording := self.recordings.get(case):
            recording.replay()
        elif self._kind and self._calls[case] > 1:
            token = _RECORDING.set(recording := self._kind())
            try:
                recording.record(self._run)
            finally:
                _RECORDING.reset(token)
            self.recordings[case] = recording
        else:
            self._run()
        return self.results

    def _run(self) -> None:
        results = self._function() or {}
        if not self.results:
            self.results.update({name: torch.empty_like(value) for name, value in results.items()})
        if results:
            torch._foreach_copy_([self.results[name] for name in results], list(results.values()))


def parts(count: int, device: torch.device, width: int = 1) -> list[slice]:
    """Equal shares of `count` pieces, each `width` rows, for a job each. They depend on no count of threads."""
    rows, jobs = count * width, 1
    if device.type == "cpu" and rows >= SMALLEST_SHARED:
        jobs = min(2 * math.ceil(rows / (2 * JOB_ROWS)), MAX_JOBS, count)
    return [slice(count * job // jobs, count * (job + 1) // jobs) for job in range(jobs)]


def in_parallel(jobs: Sequence[Callable[[], Result]]) -> list[Result]:
    """The results of jobs that may run at once: none draws random numbers, or writes what another uses."""
    recording = _RECORDING.get()
    return recording.fork(jobs) if recording else cores.run(jobs)


def taping() -> Tape | None:
    recording = _RECORDING.get()
    return recording if isinstance(recording, Tape) else None


def outside(function: Callable[[Tensor], object], tensor: Tensor) -> None:
    """Calls Python that changes `tensor` in place, as does each replay."""
    if recording := _RECORDING.get():
        recording.call(function, tensor)
    else:
        function(tensor)
