import math
import re

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from legged_rl.rollout import EpisodeStats, Normaliser, gae, masked_mean, mean_by_bin, normalise
from tests.rollout.fill import one_env
from tests.support import close


@pytest.mark.parametrize(("event", "target"), [("T", 5.5), ("F", 1.0), ("B", 1.0)])
def test_a_time_limit_bootstraps_from_the_final_observation(event, target):
    _, targets = gae(one_env(event + "x.", [1, 0, 3], [2, 5, 100]), torch.tensor([50.0]), gamma=0.9, lam=0.95)
    close(targets[0], target)
    _, targets = gae(one_env(event, [1], [2]), torch.tensor([5.0]), gamma=0.9, lam=0.95)  # on a rollout's last step
    close(targets[0], target)


def test_a_diverged_step_poisons_nothing():
    advantage, targets = gae(one_env(".x.", [1, math.nan, 1], [2, 5, 3]), torch.tensor([4.0]), 0.5, 1.0)
    assert advantage.flatten().tolist() == [1.5, 0, 0]
    assert targets.flatten().tolist() == [3.5, 5, 3]


def test_a_skipped_step_cuts_the_trace_and_the_step_before_bootstraps():
    skip = torch.tensor([[False], [True], [False]])
    advantage, _ = gae(one_env("...", [1, -9, 2], [2, 4, 1]), torch.tensor([6.0]), 0.5, 1.0, skip=skip)
    assert advantage.flatten().tolist() == [1, 0, 4]


def naive_targets(events, rewards, values, gamma, lam, time_limits):
    """Each episode alone, from the definition: a weighted mean of the returns over 1, 2, ... steps."""
    targets = {}
    for episode in re.finditer(r"\.*[FTB]|\.+", events):
        end = episode.end()
        bootstraps = episode[0][-1] == "." or (episode[0][-1] == "T" and time_limits == "truncation")
        for first in range(*episode.span()):
            returns = [
                sum(gamma ** (t - first) * rewards[t] for t in range(first, stop))
                + gamma ** (stop - first) * values[stop] * (stop < end or bootstraps)
                for stop in range(first + 1, end + 1)
            ]
            shorter = sum((1 - lam) * lam**n * value for n, value in enumerate(returns[:-1]))
            targets[first] = shorter + lam ** (len(returns) - 1) * returns[-1]
    return [targets.get(step, values[step]) for step in range(len(events))]


@pytest.mark.parametrize("time_limits", ["truncation", "termination"])
@pytest.mark.parametrize("plain", [False, True], ids=["gae", "discounted"])
@pytest.mark.parametrize("normalised", [False, True], ids=["raw", "normalised"])
@given(
    st.lists(st.sampled_from([".", ".", ".", "Fx", "Tx", "Bx", "x"]), min_size=1, max_size=10),
    st.floats(0, 1),
    st.floats(0, 1),
    st.booleans(),
)
def test_every_return_mode_matches_a_naive_reference(time_limits, plain, normalised, parts, gamma, lam, curious):
    events, lam = "".join(parts)[:12], 1.0 if plain else lam
    rewards, bonus = torch.randn(2, len(events))
    outputs, normaliser = torch.randn(len(events) + 1), mean_5_std_2() if normalised else None
    rollout = one_env(events, rewards, outputs, bonus.tolist() if curious else None)
    advantage, targets = gae(
        rollout, outputs[-1:], gamma, lam, 0.5, time_limits=time_limits, value_normaliser=normaliser
    )
    values = outputs * 2 + 5 if normalised else outputs
    expected = naive_targets(
        events, (0.5 * (rewards + bonus * curious)).tolist(), values.tolist(), gamma, lam, time_limits
    )
    close(targets.flatten(), expected, 1e-4)
    close(advantage.flatten(), torch.tensor(expected) - values[:-1], 1e-4)


def mean_5_std_2():
    normaliser = Normaliser(1)
    normaliser.update(torch.tensor([[3.0], [7.0]]), torch.tensor([True, True]))
    return normaliser


@pytest.mark.parametrize(("lam", "targets"), [(1.0, [4.25, 6.5]), (0.5, [4.375, 6.5])])
def test_every_value_is_restored_before_use_and_so_is_the_last(lam, targets):
    rollout = one_env("..", [1, 1], [0, 1])  # values of 5 and 7, and 11 after them
    close(gae(rollout, torch.tensor([3.0]), 0.5, lam, value_normaliser=mean_5_std_2())[1].flatten(), targets)


def test_advantages_are_normalised_over_valid_samples_only():
    close(normalise(torch.tensor([1.0, 1e9, 3.0]), torch.tensor([True, False, True])), [-1, 0, 1])
    close(normalise(torch.tensor([4.0]), torch.tensor([True])), 0)
    close(normalise(torch.tensor([4.0]), torch.tensor([False])), 0)


def test_means_skip_invalid_samples():
    values, valid = torch.tensor([[1.0, 3.0], [math.nan, 8.0]]), torch.tensor([[True, True], [False, True]])
    assert masked_mean(values, valid) == 4
    by_bin = mean_by_bin(values, valid, torch.tensor([[0, 0], [1, 2]]), 3)
    assert (by_bin[0], by_bin[1].isnan(), by_bin[2]) == (2, True, 8)


def test_statistics_change_neither_flags_nor_returns():
    rollout = one_env(".Tx..", [1, 2, 0, 3, 4], [1, 2, 3, 4, 5])
    before = {name: rollout[name].clone() for name in rollout.schema}
    _, expected = gae(rollout, torch.ones(1), 0.9, 0.9)
    EpisodeStats(1).update(rollout)
    assert all(torch.equal(rollout[name], before[name]) for name in before)
    assert torch.equal(gae(rollout, torch.ones(1), 0.9, 0.9)[1], expected)


def test_episodes_span_rollouts_and_a_diverged_one_is_dropped():
    stats = EpisodeStats(1)
    first = stats.update(one_env("..", [1, 2], [0, 0]))
    assert first["episodes"] == 0
    assert first["episode_return"].isnan()
    second = stats.update(one_env("Fx.xT", [3, 9, 50, 9, 4], [0] * 5))
    expected = {"episodes": 2, "terminations": 1, "episode_return": 5, "episode_steps": 2}
    assert {name: value.item() for name, value in second.items()} == expected
