"""Clocks that wait for the device."""

import statistics
import time
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from typing import Any
from unittest.mock import patch

import torch

MIN_ROUNDS = 3


def now() -> float:
    if torch.cuda.is_initialized():
        torch.cuda.synchronize()
    return time.perf_counter()


def median_seconds(contenders: Mapping[str, Callable[[], object]], seconds: float) -> dict[str, float]:
    """Returns the median time of one call of each contender.

    After one call to warm up, they take turns, so that a busy spell slows them all.
    """
    times: dict[str, list[float]] = {name: [] for name in contenders}
    for contender in contenders.values():
        contender()
    deadline, rounds = now() + seconds, 0
    while rounds < MIN_ROUNDS or now() < deadline:
        for name, contender in contenders.items():
            started = now()
            contender()
            times[name].append(now() - started)
        rounds += 1
    return {name: statistics.median(taken) for name, taken in times.items()}


def steps_per_second(contenders: Mapping[str, tuple[Callable[[], object], int]], seconds: float) -> dict[str, float]:
    """Returns each contender's rate, timed for `seconds` each. A contender is a function and its steps per call."""
    taken = median_seconds({name: call for name, (call, _) in contenders.items()}, seconds * len(contenders))
    return {name: steps / taken[name] for name, (_, steps) in contenders.items()}


@contextmanager
def time_spent_in(methods: Mapping[str, tuple[object, str]]) -> Iterator[dict[str, float]]:
    """Yields the seconds spent so far in each (object, name of a method)."""
    spent: dict[str, float] = defaultdict(float)

    def timed(key: str, method: Callable[..., Any]) -> Callable[..., Any]:
        def call(*args: Any, **kwargs: Any) -> Any:
            started = now()
            result = method(*args, **kwargs)
            spent[key] += now() - started
            return result

        return call

    with ExitStack() as stack:
        for key, (owner, name) in methods.items():
            stack.enter_context(patch.object(owner, name, timed(key, getattr(owner, name))))
        yield spent
