"""Stages of recorded jobs, dealt out to a team of threads. Each runs one script, and they meet between two stages."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any

import torch
from torch import Tensor

from legged_rl.compiler.replay import cores
from legged_rl.compiler.replay.scratch import Scratch
from legged_rl.compiler.replay.script import Operation, Script

MEET = cores.native_operation("meet", "() -> ()", cores.address_of("GOMP_barrier"))


@dataclass
class Stage:
    jobs: list[list[Operation]]
    for_all: bool = False  # every thread runs the one job, whose kernel then takes that thread's share


class Team:
    def __init__(self, stages: list[Stage]) -> None:
        self._stages = [stage for stage in stages if any(stage.jobs)]
        self._shared = any(stage.for_all or len(stage.jobs) > 1 for stage in self._stages)
        self._scripts: dict[tuple[int, int], Script] = {}
        self._scratch: dict[int, Scratch] = defaultdict(Scratch)  # of each thread
        self._meetings: dict[int, Tensor] = {}  # that each thread has been to, in this call

    def __call__(self, mail: Any) -> None:
        if self._shared:
            cores.together(partial(self._take_part, mail))
        else:
            self._take_part(mail, 0, 1)

    def _take_part(self, mail: Any, thread: int, threads: int) -> None:
        if thread not in self._meetings:
            self._meetings[thread] = torch.zeros(())
        try:
            if (thread, threads) not in self._scripts:
                self._scripts[thread, threads] = Script(self._share(thread, threads))
            self._scripts[thread, threads](mail)
        except BaseException:  # the others would wait for this thread for ever
            for _ in range(int(self._meetings[thread]), len(self._stages) - 1 if threads > 1 else 0):
                cores.TORCH.GOMP_barrier()
            self._meetings[thread].zero_()
            raise

    def _share(self, thread: int, threads: int) -> Iterator[Operation]:
        """Jobs are dealt forwards and then backwards, which evens out the threads' work if the longest come first."""
        meetings, one = self._meetings[thread], torch.ones(())
        for place, stage in enumerate(self._stages):
            if place and threads > 1:
                yield Operation(MEET._schema, [], [])
                yield Operation(torch.ops.aten.add_.Tensor._schema, [meetings, one, 1], [None])
            for number, job in enumerate(stage.jobs):
                if stage.for_all or number % (2 * threads) in (thread, 2 * threads - 1 - thread):
                    yield from self._scratch[thread].place(job)
        yield Operation(torch.ops.aten.zero_.default._schema, [meetings], [None])
