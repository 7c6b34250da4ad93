"""It is told made-up times: no test measures any."""

import random

import pytest

from legged_rl.compiler.replay import ThreadTuner


def lost_share(governor, free_cores, rounds=400):
    """Of the time, against the best number of threads. More threads than free cores wait long for each other."""
    noise, total = random.Random(0), 0
    for _ in range(rounds):
        seconds = (
            1 / governor.threads if governor.threads <= free_cores else (2 + governor.threads - free_cores) / free_cores
        )
        governor.note(seconds * noise.uniform(0.9, 1.1))
        total += seconds
    return 1 - rounds / free_cores / total


@pytest.mark.parametrize("threads", [1, 2, 16])
def test_on_a_free_machine_its_trials_cost_under_3_percent(threads):
    assert lost_share(ThreadTuner(threads), threads) < 0.03


@pytest.mark.parametrize(("threads", "free_cores", "lost"), [(2, 1, 0.1), (4, 3, 0.1), (4, 1, 0.15), (16, 15, 0.15)])
@pytest.mark.parametrize("from_the_start", [True, False])
def test_it_gives_up_busy_cores_and_takes_them_back(threads, free_cores, lost, from_the_start):
    governor = ThreadTuner(threads)
    if not from_the_start:
        lost_share(governor, threads)
    assert lost_share(governor, free_cores) < lost
    lost_share(governor, threads)
    assert lost_share(governor, threads) < 0.03
