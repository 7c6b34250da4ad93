"""Training while another process keeps a core busy."""

import subprocess
import sys
import time

import torch

from legged_rl.bench.training import seeded_learner, warmed_up
from legged_rl.config import Config

TURNS = 4
# It ends by itself if its parent does.
SPIN = "import os\nparent = os.getppid()\nwhile os.getppid() == parent:\n    sum(range(100_000))"


def compare_sharing(config: Config, seconds: float) -> dict[str, float]:
    """Steps a second, as means, so that the trials of other numbers of threads count. The cases take turns."""
    threads = torch.get_num_threads()
    free = warmed_up(seeded_learner(config))
    torch.set_num_threads(1)
    alone = warmed_up(seeded_learner(config))
    torch.set_num_threads(threads)
    cases = {"every_core": (free, False), "one_thread": (alone, False), "one_core_busy": (free, True)}
    cases["one_thread_and_one_core_busy"] = alone, True  # two cores may be two threads of one, and slow each other
    steps, taken = dict.fromkeys(cases, 0), dict.fromkeys(cases, 0.0)
    for _ in range(TURNS):
        for name, (learner, busy) in cases.items():
            rival = subprocess.Popen([sys.executable, "-c", SPIN]) if busy else None
            before, started = learner.steps, time.perf_counter()
            try:
                while learner.steps == before or time.perf_counter() < started + seconds / TURNS:
                    learner.iterate()
            finally:
                if rival:
                    rival.kill()
                    rival.wait()
            steps[name] += learner.steps - before
            taken[name] += time.perf_counter() - started
    return {name: steps[name] / taken[name] for name in cases}
