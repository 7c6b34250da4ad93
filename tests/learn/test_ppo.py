import copy
import math

import pytest
import torch

from legged_rl.learn.ppo import BATCH_FIELDS, scheduled
from legged_rl.rollout import flat_batches
from tests.guard import NoSyncingCalls
from tests.support import close, make_learner, place, same


def whole_batch(learner):
    return next(flat_batches(learner.rollout, 1, BATCH_FIELDS, **learner.ppo.targets(learner.rollout)))


def snapshot(ppo):
    return copy.deepcopy({"model": ppo.state_dict(), "optimiser": ppo.optimiser.state_dict()})


@pytest.mark.parametrize("symmetry", ["true", "false"])
def test_l1_the_first_minibatch_has_a_ratio_of_one_while_observations_drift(symmetry):
    learner = make_learner(f"algo.symmetry={symmetry}")
    ppo, loss, firsts = learner.ppo, learner.ppo.loss, []

    def watch(batch, entropy_weight):
        if len(firsts) == learner.iteration:
            stored, fresh = (
                ppo.actor.distribution(batch["observation"], batch["estimate"]),
                ppo.actor(batch["observation"])[0],
            )
            ratios = [(policy.log_prob(batch["action"]) - batch["log_prob"]).exp() for policy in (stored, fresh)]
            firsts.append((torch.cat(ratios).detach(), loss(batch, entropy_weight)[1]["kl"]))
        return loss(batch, entropy_weight)

    ppo.loss = watch
    for drift in range(4):
        learner.env.variation.gyro_bias.add_(drift)
        learner.iterate()
    assert ppo.actor.normaliser.mean[0] > 0.1
    assert len(firsts) == 4
    for ratio, kl in firsts:
        close(ratio, 1)
        close(kl, 0)


def test_a_schedule_runs_through_evenly_spread_values():
    assert [scheduled([0, 0, 4], progress) for progress in (0, 0.25, 0.5, 0.75, 1)] == [0, 0, 0, 2, 4]
    assert scheduled([3], 0.4) == 3


def test_clipped_losses_against_values_worked_out_by_hand():
    learner = make_learner("algo.clip=0.2", "algo.epochs=1")
    learner.collect()
    batch = {name: value[:4].clone() for name, value in whole_batch(learner).items()}
    value, last_layer = batch["value"].clone(), learner.ppo.critic.value[-1]
    last_layer.weight.data[1], last_layer.bias.data[1] = 0, math.log(2)  # a spread of 2 everywhere
    batch |= {
        "valid": torch.tensor([True, True, True, False]),
        "log_prob": batch["log_prob"] - torch.tensor([2, 2, 0.5, 1]).log(),
        "advantage": torch.tensor([1.0, -1.0, -2.0, 1e6]),
        "value": value - torch.tensor([1.0, 1.0, 0.1, 0]),
        "value_target": value + torch.tensor([0.0, -1.0, 0.5, 1e6]),
        "estimator_target": batch["estimate"][:, 0] + torch.tensor([[0.05], [2.0], [2.0], [1e6]]),
        "weight": torch.tensor([4.0, 1.0, 1.0, 1e6]),
    }
    loss, parts = learner.ppo.loss(batch, entropy_weight=0.1)
    close(parts["loss/surrogate"], (-1.2 + 2 + 1.6) / 3)
    close(parts["loss/value"], (2 * 0.8**2 + 0.5 + 0.5 * 0.5**2) / 3)
    close(parts["loss/spread"], (1.005 + 0.005 + 0.605) / 3 / 2 + math.log(2))
    close(parts["loss/estimator"], (0.05**2 + 2 * (2 - 0.5**2)) / 3)
    entropy = 12 * math.log(batch["action_std"][0, 0] * math.sqrt(2 * math.pi * math.e))
    close(loss.detach(), 0.8 + 0.635 + 0.01 * 0.9623 + 1.1675 - 0.1 * entropy, 1e-4)


def test_calm_emphasis_divides_each_advantage_by_a_power_of_its_spread():
    learner = make_learner("task.episode_length=1e5", "task.commands.duration=[1e5,1e5]", "task.pushes.speed=0")
    learner.collect()
    rollout = learner.rollout
    rollout["spread"].fill_(1)[:, 4:] = 16
    plain, weighted = (learner.ppo.targets(rollout, emphasis) for emphasis in (0, 0.5))
    expected = (plain["value_target"] - rollout["value"]) / torch.tensor([1] * 4 + [4] * 4)
    close(weighted["advantage"], (expected - expected.mean()) / expected.std(correction=0), 1e-4)
    assert torch.equal(weighted["value_target"], plain["value_target"])


def test_bfloat16_keeps_weights_and_stored_values_in_float32_and_close_to_its_results():
    exact, quick = (make_learner(f"algo.precision={name}") for name in ("float32", "bfloat16"))
    assert quick.iterate()["skipped_updates"] == 0
    assert {parameter.dtype for parameter in quick.ppo.parameters()} == {torch.float32}
    exact.ppo.load_weights(quick.ppo.state_dict())
    a, b = (learner.ppo.critic(quick.rollout.latest("privileged"))[0].detach() for learner in (exact, quick))
    close(b, a, 0.02)
    assert not torch.equal(a, b)
    assert not torch.equal(b, b.bfloat16().float())


@pytest.mark.parametrize("fault", ["loss", "policy gradient", "critic gradient"])
def test_l2_a_step_that_is_not_finite_is_skipped_and_counted(fault):
    learner = make_learner()
    learner.iterate()
    learner.collect()
    ppo = learner.ppo
    if fault == "loss":
        learner.rollout["reward"].fill_(math.nan)
    else:
        parameter = ppo.actor.log_std if fault == "policy gradient" else ppo.critic.value[0].bias
        parameter.register_hook(lambda gradient: gradient + math.inf)
    before = snapshot(ppo)
    assert ppo.update(learner.rollout, 0)["skipped_updates"] == 4
    after = snapshot(ppo)
    assert same(before["optimiser"], after["optimiser"])
    assert all(torch.equal(before["model"][name], parameter) for name, parameter in ppo.named_parameters())


@pytest.mark.parametrize(("kl", "factor"), [(0.0, 1), (0.001, 1.2), (0.01, 1), (0.1, 1 / 1.2)])
def test_the_rate_follows_the_kl_without_reading_it_on_the_host(kl, factor):
    learner = make_learner("algo.learning_rate=0.001")
    ppo, kl = learner.ppo, torch.tensor(kl)

    def loss():
        return ppo.actor.log_std.sum() + ppo.critic.value[0].bias.sum()

    ppo.optimiser.step(0 * loss(), torch.tensor(0.01), 0.01)  # Adam makes its state
    ppo.optimiser.load_state_dict(ppo.optimiser.state_dict())
    before = ppo.actor.log_std.detach().clone()
    with NoSyncingCalls():
        ppo.optimiser.step(loss(), kl, 0.01)
    close(ppo.optimiser.rate, 0.001 * factor, 1e-9)
    second_adam_step = (0.1 / (1 - 0.9**2)) / math.sqrt(0.001 / (1 - 0.999**2))
    close(before - ppo.actor.log_std.detach(), 0.001 * factor * second_adam_step, 1e-6)


def test_e2_an_invalid_sample_reaches_neither_the_weights_nor_the_normalisers():
    def update(junk):
        torch.manual_seed(0)
        learner = make_learner("task.episode_length=1e5", "model.history=1")
        place(learner.env.sim, learner.env.robot, torch.arange(8) == 3, qvel=(math.nan,))
        learner.collect()
        assert not learner.rollout["valid"][0, 3]
        for name in ("observation", "privileged", "estimator_target", "reward", "value", "action"):
            learner.rollout[name][0, 3] += junk
        assert learner.measure()["divergences"] == 1
        assert learner.ppo.update(learner.rollout, 0)["skipped_updates"] == 0
        return learner.ppo.state_dict()

    assert same(update(0), update(50))


def test_s7_bin_ids_stay_exact_from_the_env_to_the_batch_to_the_metrics():
    axes = [
        f"task.commands.{name}={{bins:{bins},range:[-1,1],start:[-1,1]}}"
        for name, bins in [("vx", 51), ("vy", 2), ("yaw_rate", 51)]
    ]
    learner = make_learner(*axes, "num_envs=64")
    metrics = learner.iterate()
    rollout, batch = learner.rollout, whole_batch(learner)
    command = batch["observation"][:, -1, learner.env.observer.slices["command"]].double()
    cells = ((command + 1) / 2 * torch.tensor([51, 2, 51])).long()
    assert batch["bin"].dtype == torch.long
    assert torch.equal(batch["bin"], cells[:, 0] * 102 + cells[:, 1] * 51 + cells[:, 2])
    assert batch["bin"].max() > 4096  # which float16 could not hold

    velocity_miss = (rollout["estimate"][:, :, 0, :3] - rollout["estimator_target"][..., :3]) / 2
    errors = {"planar_error": rollout["tracking_error"][..., 0], "estimator_error/base_lin_vel": velocity_miss}
    for (name, error), counted in zip(errors.items(), (rollout["settled"], rollout["valid"]), strict=True):
        used = set(rollout["bin"][counted].tolist())
        reported = metrics[f"bins/{name}"]
        assert len(reported) == 5202
        assert {index for index, value in enumerate(reported) if value is not None} == used
        for index in used:
            close(error[counted & (rollout["bin"] == index)].square().mean().sqrt(), reported[index], 1e-4)
