import math

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch.distributions import Normal, kl_divergence

from legged_rl.models import Actor, Gaussian, Mirror, Normaliser
from tests.support import close

MIRROR = Mirror(torch.tensor([[0.0, 1, 0], [1, 0, 0], [0, 0, -1]]), torch.tensor([[0.0, -1], [-1, 0]]))


def make_actor(mirror=MIRROR):
    sizes = {"observation_size": 3, "action_size": 2, "estimate_size": 2, "history": 4, "policy_history": 2}
    actor = Actor(**sizes, policy_layers=[8], estimator_layers=[8], initial_std=0.5, mirror=mirror)
    actor.normaliser.update(torch.randn(20, 3) + torch.tensor([5, 0, 1]), torch.ones(20, dtype=torch.bool))
    return actor


def test_gaussian_agrees_with_torch():
    a, b, value = (
        Gaussian(torch.randn(5, 3), torch.rand(3) + 0.1),
        Gaussian(torch.randn(5, 3), torch.rand(3) + 0.5),
        torch.randn(5, 3),
    )
    torch.testing.assert_close(a.log_prob(value), Normal(*a).log_prob(value).sum(-1))
    torch.testing.assert_close(a.kl(b), kl_divergence(Normal(*a), Normal(*b)).sum(-1))
    close(Normal(*a).entropy().sum(-1), a.entropy())
    draws = Gaussian(torch.full((20_000,), 3.0), torch.tensor(0.5)).sample()
    close(torch.stack([draws.mean(), draws.std()]), [3, 0.5], 0.02)


@given(st.lists(st.integers(0, 20), min_size=1, max_size=5))
def test_normaliser_holds_the_statistics_of_all_valid_finite_rows(sizes):
    normaliser, kept = Normaliser(2), []
    for size in [*sizes, 2]:
        rows = torch.randn(size, 2) * 3 + size
        junk = torch.tensor([[1e9, 1e9], [math.nan, 0]])
        normaliser.update(torch.cat([rows, junk]), torch.tensor([True] * size + [False, True]))
        kept.append(rows)
    torch.testing.assert_close(normaliser.mean, torch.cat(kept).mean(0), atol=1e-4, rtol=1e-4)
    torch.testing.assert_close(normaliser.var, torch.cat(kept).var(0, correction=0), atol=1e-4, rtol=1e-4)


def test_normaliser_scales_and_bounds():
    normaliser = Normaliser(2)
    normaliser.update(torch.tensor([[3.0, 1], [7, 1]]), torch.tensor([True, True]))
    close(normaliser(torch.tensor([[9.0, 1.02], [1e9, -1e9]])), [[2, 2], [10, -10]], 1e-4)


@pytest.mark.parametrize("mirror", [MIRROR, None])
def test_the_policy_is_symmetric_exactly_when_given_a_mirror(mirror):
    actor, history = make_actor(mirror), torch.randn(6, 4, 3)
    straight, mirrored = actor(history)[0].mean, actor(history @ MIRROR.observation)[0].mean
    assert torch.allclose(mirrored, straight @ MIRROR.action, atol=1e-6) == (mirror is not None)


def test_old_frames_reach_the_policy_through_the_estimate_but_no_gradient_goes_back():
    actor, history = make_actor(), torch.randn(6, 4, 3)
    policy, estimates = actor(history)
    close(estimates[:, 0], actor.estimate(history))
    history[:, 0] += 1
    assert not torch.allclose(actor(history)[0].mean, policy.mean)
    close(actor.distribution(history, estimates).mean, policy.mean)
    policy.mean.sum().backward()
    assert all(parameter.grad is None for parameter in actor.estimator.parameters())


def test_l2_the_std_is_positive_and_finite_whatever_its_parameter():
    actor = make_actor()
    actor.log_std.data = torch.tensor([-1e4, 1e4])
    close(actor(torch.zeros(1, 4, 3))[0].std, [math.exp(-5), math.exp(2)])
