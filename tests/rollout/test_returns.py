import math

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from legged_rl.rollout import EpisodeStats, gae, masked_mean, mean_by_bin, normalise
from tests.rollout.fill import one_env
from tests.support import close


@pytest.mark.parametrize(("event", "target"), [("T", 5.5), ("F", 1.0), ("B", 1.0)])
def test_s1_a_time_limit_bootstraps_from_the_final_observation(event, target):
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


@given(
    st.lists(st.sampled_from([".", ".", ".", "Fx", "Tx", "x"]), min_size=1, max_size=10),
    st.floats(0, 1),
    st.floats(0, 1),
)
def test_gae_is_the_discounted_sum_of_errors_within_an_episode(parts, gamma, lam):
    events = "".join(parts)[:12]
    rewards, values = torch.randn(len(events)).tolist(), torch.randn(len(events) + 1).tolist()
    expected = [0.0] * len(events)
    for first in range(len(events)):
        for t in range(first, len(events)):
            if events[t] == "x":
                break
            error = 0.5 * rewards[t] + gamma * values[t + 1] * (events[t] != "F") - values[t]
            expected[first] += (gamma * lam) ** (t - first) * error
    advantage, _ = gae(one_env(events, rewards, values[:-1]), torch.tensor(values[-1:]), gamma, lam, reward_scale=0.5)
    close(advantage.flatten(), expected, 1e-4)


def test_advantages_are_normalised_over_valid_samples_only():
    close(normalise(torch.tensor([1.0, 1e9, 3.0]), torch.tensor([True, False, True])), [-1, 0, 1])
    close(normalise(torch.tensor([4.0]), torch.tensor([True])), 0)
    close(normalise(torch.tensor([4.0]), torch.tensor([False])), 0)


def test_means_skip_invalid_samples():
    values, valid = torch.tensor([[1.0, 3.0], [math.nan, 8.0]]), torch.tensor([[True, True], [False, True]])
    assert masked_mean(values, valid) == 4
    by_bin = mean_by_bin(values, valid, torch.tensor([[0, 0], [1, 2]]), 3)
    assert (by_bin[0], by_bin[1].isnan(), by_bin[2]) == (2, True, 8)


def test_s6_statistics_change_neither_flags_nor_returns():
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
