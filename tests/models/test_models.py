import math

import pytest
import torch
from torch.distributions import Categorical as TorchCategorical
from torch.distributions import Normal, kl_divergence

from legged_rl.models import Actor, Categorical, Gaussian, Mirror, TrunkPlan
from legged_rl.models.memory import RecurrentLayers
from tests.support import close

MIRROR = Mirror(torch.tensor([[0.0, 1, 0], [1, 0, 0], [0, 0, -1]]), torch.tensor([[0.0, -1], [-1, 0]]))


def make_actor(mirror=MIRROR, **trunk):
    sizes = {"observation_size": 3, "action_size": 2, "estimate_size": 2, "history": 4, "policy_history": 2}
    actor = Actor(
        **sizes, policy_layers=[8], estimator_layers=[8], initial_std=0.5, mirror=mirror, trunk=TrunkPlan(**trunk)
    )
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
    draws = Gaussian(torch.full((20_000,), 3.0), torch.tensor(0.5)).sample(Gaussian.noise(torch.empty(20_000)))
    close(torch.stack([draws.mean(), draws.std()]), [3, 0.5], 0.02)


def test_categorical_agrees_with_torch():
    a, b = (Categorical(torch.randn(5, 3).log_softmax(1)) for _ in range(2))
    theirs, value = TorchCategorical(logits=a.log_probs), torch.randint(3, (5,))
    close(a.log_prob(value), theirs.log_prob(value))
    close(a.entropy(), theirs.entropy())
    close(a.kl(b), kl_divergence(theirs, TorchCategorical(logits=b.log_probs)))
    draws = Categorical(torch.tensor([0.1, 0.6, 0.3]).log().expand(20_000, 3)).sample(
        Categorical.noise(torch.empty(20_000, 3))
    )
    close(draws.bincount() / 20_000, [0.1, 0.6, 0.3], 0.01)


@pytest.mark.parametrize("cell", ["gru", "lstm"])
@pytest.mark.parametrize("size", [5, 6, 12])
def test_a_memory_gives_the_outputs_state_and_gradients_of_torchs_own_layer(cell, size):
    memory, values = RecurrentLayers(3, cell, [size]), torch.randn(7, 6, 3, requires_grad=True)
    state = torch.randn(7, memory.state_size)
    vectors = [vector[None].contiguous() for vector in state.split(size, 1)]
    outputs, last = memory.layers[0](values, tuple(vectors) if cell == "lstm" else vectors[0])
    found = []
    for results in (memory(values, state), (outputs, torch.cat(list(last), -1).view_as(state))):
        total = sum(result.sin().sum() for result in results)
        found.append([results, torch.autograd.grad(total, [values, *memory.parameters()])])
    torch.testing.assert_close(*found)


@pytest.mark.parametrize("cell", ["gru", "lstm"])
def test_a_start_inside_a_sequence_forgets_all_before_it_in_that_sequence_alone(cell):
    memory, values = RecurrentLayers(3, cell, [5, 4]), torch.randn(2, 6, 3)
    state, starts = torch.randn(2, memory.state_size), torch.zeros(2, 6, dtype=torch.bool)
    starts[0, 4] = True
    outputs, last = memory(values, state, starts)
    unbroken, (afresh, its_last) = memory(values, state)[0], memory(values[:, 4:], 0 * state)
    close(outputs[1], unbroken[1])
    close(outputs[0], torch.cat([unbroken[0, :4], afresh[0]]))
    close(last[0], its_last[0])
    assert not torch.allclose(outputs[0], unbroken[0], atol=1e-3)


@pytest.mark.parametrize("cell", ["gru", "lstm"])
def test_a_recurrent_policy_stays_symmetric_over_time_and_remembers(cell):
    actor, histories = make_actor(cell=cell, memory=[5]), torch.randn(7, 6, 4, 3)

    def last_action(histories):
        state = torch.zeros(6, actor.state_size)
        for history in histories:
            policy, _, state = actor(history, state=state)
        return policy.mean

    close(last_action(histories @ MIRROR.observation), last_action(histories) @ MIRROR.action, 1e-6)
    assert not torch.allclose(last_action(histories[-1:]), last_action(histories), atol=1e-5)


@pytest.mark.parametrize("mirror", [MIRROR, None])
def test_the_policy_is_symmetric_exactly_when_given_a_mirror(mirror):
    actor, history = make_actor(mirror), torch.randn(6, 4, 3)
    straight, mirrored = actor(history)[0].mean, actor(history @ MIRROR.observation)[0].mean
    assert torch.allclose(mirrored, straight @ MIRROR.action, atol=1e-6) == (mirror is not None)


def test_old_frames_reach_the_policy_through_the_estimate_but_no_gradient_goes_back():
    actor, history = make_actor(), torch.randn(6, 4, 3)
    policy, estimates, _ = actor(history)
    close(estimates[:, 0], actor.estimate(history))
    history[:, 0] += 1
    assert not torch.allclose(actor(history)[0].mean, policy.mean)
    close(actor(history, estimates=estimates).policy.mean, policy.mean)
    policy.mean.sum().backward()
    assert all(parameter.grad is None for parameter in actor.estimator.parameters())


def test_the_std_is_positive_and_finite_whatever_its_parameter():
    actor = make_actor()
    actor.log_std.data = torch.tensor([-1e4, 1e4])
    close(actor(torch.zeros(1, 4, 3))[0].std, [math.exp(-5), math.exp(2)])
