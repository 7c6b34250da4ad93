import copy
import math

import pytest
import torch

from legged_rl.learn.ppo import POLICY, scheduled
from scripts.kill_and_resume import same
from tests.guard import NoSyncingCalls
from tests.support import close, losses, make_learner, minibatches, place


def whole_batch(learner):
    return minibatches(learner, 1)[0]


def snapshot(ppo):
    return copy.deepcopy({"model": ppo.agent.state_dict(), "optimiser": ppo.optimiser.state_dict()})


SEQUENCES = ("trajectories", "sequences", "chunks")
LEARNERS = [
    *("algo.symmetry=true", "algo.symmetry=false", "algo=rma", "algo=teacher", "algo=rma model=gru"),
    *(f"model={model} algo.batching={batching}" for model in ("mlp", "gru", "lstm") for batching in SEQUENCES),
    "model=lstm model.actor_memory.layers=[8,4] algo.symmetry=false algo.normalise_values=true",
]


@pytest.mark.slow
@pytest.mark.parametrize("choice", LEARNERS)
def test_an_update_starts_at_a_ratio_of_one_while_observations_drift(choice):
    learner = make_learner(*choice.split())
    ppo, agent, rollout = learner.ppo, learner.agent, learner.rollout
    for drift in range(4):
        agent.handover.fill_(drift / 4)
        learner.env.memory["variation.gyro_bias"] += drift
        learner.collect()
        with torch.no_grad():
            for batch in minibatches(learner):
                fresh = {name: value for name, value in batch.items() if name != "estimate"}
                for policy, _, _ in map(agent.decide, (batch, fresh)):
                    close((policy.log_prob(batch["action"]) - batch["log_prob"]).exp()[batch["valid"]], 1)
                close((agent.value(batch)[0] - batch["value"])[batch["valid"]], 0)
                close(losses(learner, batch)[1]["kl"], 0)
        assert not rollout["valid"].all()
        assert ppo.update()["skipped_updates"] == 0
    assert agent.actor.normaliser.mean[0] > 0.1


def test_normalisers_stand_still_until_the_last_gradient_step(no_replay):
    learner, counts = make_learner("algo=rma"), []
    step, networks = learner.ppo.optimiser.step, (learner.agent.actor, learner.agent.critic, learner.agent.encoder)

    def watch(*arguments):
        counts.extend(count for network in networks for count in network.normaliser.count.tolist())
        return step(*arguments)

    learner.ppo.optimiser.step = watch
    learner.iterate()
    assert set(counts) == {0}
    assert {network.normaliser.count.unique().item() for network in networks} == {learner.rollout["valid"].sum().item()}


@pytest.mark.parametrize("model", ["gru", "lstm"])
def test_two_rollouts_of_4_steps_give_the_values_of_one_of_8(model):
    def values(steps):
        torch.manual_seed(0)
        learner, parts = make_learner(f"model={model}", f"algo.rollout_steps={steps}"), []
        for _ in range(8 // steps):
            learner.collect()
            learner.ppo.targets()  # bootstraps
            parts.append(torch.stack([learner.rollout["value"], learner.rollout["log_prob"]], 2))
        assert learner.rollout["critic_state"].any()
        return torch.cat(parts)

    assert torch.equal(values(4), values(8))


def test_the_critic_learns_normalised_returns():
    learner = make_learner("algo.normalise_values=true", "algo.gamma=0", "algo.reward_scale=100", "task.pushes.speed=0")
    learner.collect()
    rollout, normaliser = learner.rollout, learner.agent.critic.value_normaliser
    counted = rollout["valid"] & ~rollout["disturbed"]
    targets = learner.ppo.targets()["value_target"]
    close(normaliser.restore(targets)[counted], 100 * rollout["reward"][counted], 1e-3)
    close(torch.stack(torch.std_mean(targets[rollout["valid"]], correction=0)), [1, 0], 1e-4)


def test_time_limits_as_terminations_bootstrap_nothing():
    learner = make_learner(
        "algo.time_limits=termination",
        "algo.reward_scale=1",
        "algo.normalise_values=false",
        "task.commands.duration=[9,9]",
    )
    learner.collect()
    limits = learner.rollout["truncated"] & ~learner.rollout["disturbed"]
    assert limits.any()
    close(learner.ppo.targets()["value_target"][limits], learner.rollout["reward"][limits])


def test_a_schedule_runs_through_evenly_spread_values():
    assert [scheduled([0, 0, 4], progress) for progress in (0, 0.25, 0.5, 0.75, 1)] == [0, 0, 0, 2, 4]
    assert scheduled([3], 0.4) == 3


def test_clipped_losses_against_values_worked_out_by_hand(monkeypatch):
    learner = make_learner("algo.clip=0.2", "algo.epochs=1")
    learner.collect()
    batch = {name: value[:4].clone() for name, value in whole_batch(learner).items()}
    value, last_layer = batch["value"].clone(), learner.agent.critic.value[-1]
    last_layer.weight.data[1], last_layer.bias.data[1] = 0, math.log(2)  # a spread of 2 everywhere
    batch |= {
        "valid": torch.tensor([True, True, True, False]),
        "log_prob": batch["log_prob"] - torch.tensor([2, 2, 0.5, 1]).log(),
        "advantage": torch.tensor([1.0, -1.0, -2.0, 1e6]),
        "value": value - torch.tensor([1.0, 1.0, 0.1, 0]),
        "value_target": value + torch.tensor([0.0, -1.0, 0.5, 1e6]),
        "estimator_target": batch["estimate"][:, 0] + torch.tensor([[0.05], [2.0], [2.0], [1e6]]),
        "weight": torch.tensor([2.0, 0.5, 0.5, 1e6]),
    }
    close(losses(learner, batch)[1]["loss/estimator"], (0.05**2 + 2 - 0.5**2) / 2)  # of the first half
    monkeypatch.setattr("legged_rl.learn.added_losses.ESTIMATOR_SHARE", 1)
    loss, parts = losses(learner, batch, entropy_weight=0.1)
    close(parts["loss/surrogate"], (-1.2 + 2 + 1.6) / 3)
    close(parts["loss/value"], (2 * 0.8**2 + 0.5 + 0.5 * 0.5**2) / 3)
    close(parts["loss/spread"], (1.005 + 0.005 + 0.605) / 3 / 2 + math.log(2))
    close(parts["loss/estimator"], (0.05**2 + 2 * (2 - 0.5**2)) / 3)
    entropy = 12 * math.log(batch["action_std"][0, 0] * math.sqrt(2 * math.pi * math.e))
    close(loss.detach(), 0.8 + 0.635 + 0.01 * 0.9623 + 1.1675 - 0.1 * entropy, 1e-4)


def test_calm_emphasis_divides_each_advantage_by_a_power_of_its_spread():
    learner = make_learner(
        "task.episode_length=1e5",
        "task.commands.duration=[1e5,1e5]",
        "task.pushes.speed=0",
        "algo.normalise_values=false",
    )
    learner.collect()
    rollout = learner.rollout
    rollout["spread"].fill_(1)[:, 4:] = 16
    plain, weighted = (learner.ppo.targets(emphasis) for emphasis in (0, 0.5))
    expected = (plain["value_target"] - rollout["value"]) / torch.tensor([1] * 4 + [4] * 4)
    close(weighted["advantage"], (expected - expected.mean()) / expected.std(correction=0), 1e-4)
    close(weighted["weight"], torch.tensor([1.6] * 4 + [0.4] * 4))
    assert torch.equal(weighted["value_target"], plain["value_target"])


def test_bfloat16_keeps_weights_and_stored_values_in_float32_and_close_to_its_results():
    exact, quick = (make_learner(f"algo.precision={name}") for name in ("float32", "bfloat16"))
    assert quick.iterate()["skipped_updates"] == 0
    assert {parameter.dtype for parameter in quick.agent.parameters()} == {torch.float32}
    exact.agent.load_weights(quick.agent.state_dict())
    a, b = (learner.agent.critic(quick.rollout.latest("privileged"))[0].detach() for learner in (exact, quick))
    close(b, a, 0.02)
    assert not torch.equal(a, b)
    assert not torch.equal(b, b.bfloat16().float())


@pytest.mark.parametrize("fault", ["loss", "policy gradient", "critic gradient"])
def test_a_step_that_is_not_finite_is_skipped_and_counted(fault, no_replay):
    learner = make_learner()
    learner.iterate()
    learner.collect()
    ppo = learner.ppo
    if fault == "loss":
        learner.rollout["reward"].fill_(math.nan)
    else:
        parameter = ppo.agent.actor.log_std if fault == "policy gradient" else ppo.agent.critic.value[0].bias
        parameter.register_hook(lambda gradient: gradient + math.inf)
    before = snapshot(ppo)
    assert ppo.update()["skipped_updates"] == 4
    after = snapshot(ppo)
    assert same(before["optimiser"], after["optimiser"])
    assert all(torch.equal(before["model"][name], parameter) for name, parameter in ppo.agent.named_parameters())


@pytest.mark.parametrize(("kl", "factor"), [(0.0, 1), (0.001, 1.2), (0.01, 1), (0.1, 1 / 1.2)])
def test_the_rate_follows_the_kl_without_reading_it_on_the_host(kl, factor):
    learner = make_learner("algo.learning_rate=0.001")
    optimiser, log_std = learner.ppo.optimiser, learner.agent.actor.log_std
    gradient = torch.cat([torch.full((own.numel(),), float(own is log_std)) for own in optimiser.weights.values()])
    none, kl, target = torch.zeros(1), torch.tensor(kl), torch.tensor(0.01)
    optimiser.step(0 * gradient, none, target, target, target)
    optimiser.load_state_dict(optimiser.state_dict())
    before = log_std.detach().clone()
    with NoSyncingCalls():
        optimiser.step(gradient, none, kl, target, target)
    close(optimiser.rate, 0.001 * factor, 1e-9)
    second_adam_step = (0.1 / (1 - 0.9**2)) / math.sqrt(0.001 / (1 - 0.999**2))
    close(before - log_std.detach(), 0.001 * factor * second_adam_step, 1e-6)


def test_each_group_is_clipped_apart_and_then_moved_as_by_torchs_adam_at_its_own_rate():
    optimiser = make_learner("algo.learning_rate=0.01", "algo.max_grad_norm=40").ppo.optimiser
    copies = {name: weight.detach().clone() for name, weight in optimiser.weights.items()}
    groups = [[name for name in copies if name.startswith(POLICY) == wanted] for wanted in (True, False)]
    adams = optimiser.state_dict()["means"]
    reference = torch.optim.Adam(
        {"params": [copies[name] for name in names if name in adams], "lr": rate}
        for names, rate in zip(groups, (0.01, 0.003), strict=True)
    )
    for size in (0.1, 5, 0.5):
        for weight in copies.values():
            weight.grad = size * torch.randn_like(weight)
        gradient = torch.cat([weight.grad.flatten() for weight in copies.values()])
        optimiser.step(gradient, torch.zeros(1), *torch.tensor([0.01, 0.01, 0.003]))
        for names in groups:
            torch.nn.utils.clip_grad_norm_([copies[name] for name in names], 40)
        reference.step()
    for name in adams:
        close(optimiser.weights[name].detach(), copies[name], 1e-6)


def test_a_minibatch_in_parts_has_the_gradient_of_the_whole(monkeypatch):
    monkeypatch.setattr("legged_rl.learn.added_losses.ESTIMATOR_SHARE", 1)  # or each part would choose its own half

    def gradient(job_rows):
        monkeypatch.setattr("legged_rl.compiler.replay.replay.SMALLEST_SHARED", job_rows)
        monkeypatch.setattr("legged_rl.compiler.replay.replay.JOB_ROWS", job_rows)
        torch.manual_seed(0)
        learner, seen = make_learner("task.episode_length=1e5", "algo.epochs=1", "algo.minibatches=1"), []
        learner.ppo.optimiser.step = lambda gradient, losses, *_: (
            seen.append(torch.cat([losses, gradient])) or losses[0]
        )
        learner.collect()
        learner.ppo.update()
        return seen[0]

    close(gradient(16), gradient(1000))
    assert not torch.equal(gradient(16), gradient(1000))


def test_an_invalid_sample_reaches_neither_the_weights_nor_the_normalisers():
    def update(junk):
        torch.manual_seed(0)
        learner = make_learner("task.episode_length=1e5", "model.history=1")
        place(learner.env.sim, learner.env.robot, torch.arange(8) == 3, qvel=(math.nan,))
        learner.collect()
        assert not learner.rollout["valid"][0, 3]
        for name in ("observation", "privileged", "estimator_target", "reward", "value", "action"):
            learner.rollout[name][0, 3] += junk
        assert learner.measure()["divergences"] == 1
        assert learner.ppo.update()["skipped_updates"] == 0
        return learner.agent.state_dict()

    assert same(update(0), update(50))


def test_bin_ids_stay_exact_from_the_env_to_the_batch_to_the_metrics():
    axes = [
        f"task.commands.{name}={{bins:{bins},range:[-1,1],start:[-1,1]}}"
        for name, bins in [("vx", 51), ("vy", 2), ("yaw_rate", 51)]
    ]
    learner = make_learner(*axes, "num_envs=64")
    metrics = learner.iterate()
    rollout, batch = learner.rollout, whole_batch(learner)
    command = batch["observation"][:, -1, learner.env.task.actor_group.slices["command"]].double()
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
