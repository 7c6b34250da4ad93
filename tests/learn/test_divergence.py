"""Numbers that go bad: in a few envs, for a while, or for good."""

import math

import pytest
import torch

from legged_rl.cli import main
from legged_rl.errors import UserError
from legged_rl.learn import Learner
from legged_rl.learn.divergence import causes
from legged_rl.run.folder import RunFolder
from legged_rl.task.observations import OBSERVATIONS
from legged_rl.task.rewards import REWARDS
from tests.env.test_user_terms import entry
from tests.support import QUIET, TINY, Driver, make_learner, rows_of, spoil

EAGER = "sim=mujoco"  # for terms that are spoilt as time goes on, which a kernel would not notice
ENV_3 = (torch.arange(8) == 3).float()


@pytest.mark.parametrize("value", [math.nan, -math.inf, 1e30])
@pytest.mark.parametrize(
    ("registry", "term"), [(REWARDS, "power"), (OBSERVATIONS, "joint_vel"), (OBSERVATIONS, "payload")]
)
def test_a_bad_term_costs_its_env_the_step_and_the_episode_and_touches_no_other(registry, term, value, monkeypatch):
    def run(added):
        with monkeypatch.context() as patch:
            additions = torch.zeros(8)
            spoil(patch, registry, term, lambda: additions)
            driver = Driver(*QUIET)
            for step in range(5):
                additions[3] = added if step == 2 else 0
                driver.step(0.1)
            return driver

    calm, broken = run(0), run(value)
    assert (~broken.rollout["valid"]).nonzero().tolist() == [[2, 3], [3, 3]]
    assert all(broken.rollout[name].double().abs().max() <= 1e9 for name in broken.rollout.schema)
    assert not broken.rollout["observation"][4, 3, broken.env.task.actor_group.slices["last_action"]].any()
    counts = {name: count for name, count in causes(broken.env.report(broken.rollout)).items() if count}
    assert counts == {f"{registry.kind} '{term}'": 1}
    assert torch.equal(broken.rollout["privileged"][:, ENV_3 == 0], calm.rollout["privileged"][:, ENV_3 == 0])


@pytest.mark.slow
@pytest.mark.parametrize("motors", [[], entry("actuator", "pd")])
@pytest.mark.parametrize("engine", ["native", "mujoco"])
def test_a_bad_action_is_blamed_and_not_the_physics_that_it_breaks(motors, engine):
    driver = Driver(f"sim={engine}", *QUIET, *motors)
    driver.step((0 / (1 - ENV_3))[:, None])
    driver.step()
    assert driver.rollout["valid"].sum(1).tolist() == [7, 8]
    assert [name for name, count in causes(driver.env.report(driver.rollout)).items() if count] == ["the action"]


def going_bad(monkeypatch, iterations):
    """From the first of `iterations` a reward is bad, and from the second an observation too."""
    now, iterate = [0], Learner.iterate
    monkeypatch.setattr(Learner, "iterate", lambda self: [now.__setitem__(0, self.iteration + 1), iterate(self)][1])
    spoil(monkeypatch, REWARDS, "power", lambda: torch.tensor(math.nan if now[0] in iterations[:1] else 0))
    spoil(monkeypatch, OBSERVATIONS, "payload", lambda: torch.tensor(math.nan if now[0] in iterations[1:] else 0))


@pytest.mark.slow
@pytest.mark.parametrize(("iterations", "rows"), [(20, 6), (4, 4)])
def test_divergence_that_stays_names_what_went_first_and_leaves_the_last_good_checkpoint(
    iterations, rows, tmp_path, monkeypatch, capsys
):
    with monkeypatch.context() as patch:
        going_bad(patch, range(3, 99))
        assert main(["train", *TINY, EAGER, f"iterations={iterations}", "checkpoint_every=1", f"out={tmp_path}"]) == 2
    message = capsys.readouterr().err
    assert "First, reward 'power' was not finite" in message and "goes on from iteration 2" in message
    assert (list(RunFolder(tmp_path).checkpoints.saved()), len(rows_of(tmp_path))) == ([1, 2], rows)
    assert main(["train", f"resume={tmp_path}", "iterations=3"]) == 0
    assert [row["divergences"] for row in rows_of(tmp_path)] == [0] * 3


@pytest.mark.slow
def test_divergence_that_passes_is_told_once_and_is_not_saved(tmp_path, monkeypatch, capsys):
    going_bad(monkeypatch, range(2, 6))
    assert main(["train", *TINY, EAGER, "iterations=7", "checkpoint_every=1", f"out={tmp_path}"]) == 0
    assert capsys.readouterr().out.count("Note: observation 'payload' was not finite") == 1
    assert list(RunFolder(tmp_path).checkpoints.saved()) == [1, 6, 7]
    assert rows_of(tmp_path)[2]["divergences/observation 'payload'"] == 64


@pytest.mark.parametrize("cause", ["loss/value", "the gradient"])
def test_updates_that_stay_bad_stop_the_learner(cause, no_replay):
    learner = make_learner("algo.reward_scale=1e6")
    learner.iterate()
    if cause == "the gradient":
        learner.agent.actor.log_std.register_hook(lambda gradient: gradient + math.nan)
    else:
        learner.agent.critic.value[-1].bias.data[0] = 1e25
    for _ in range(4):
        assert learner.iterate()["skipped_updates"] == 4
    with pytest.raises(UserError, match=f"First, {cause} was not finite in iteration 2"):
        learner.iterate()


@pytest.mark.slow
def test_weights_that_are_not_finite_are_never_saved(tmp_path, monkeypatch, capsys):
    iterate = Learner.iterate

    def spoiling(self):
        metrics = iterate(self)
        self.agent.critic.normaliser.var[0] = math.inf if self.iteration == 2 else 1
        return metrics

    monkeypatch.setattr(Learner, "iterate", spoiling)
    assert main(["train", *TINY, "iterations=3", "checkpoint_every=1", f"out={tmp_path}"]) == 2
    assert "critic.normaliser.var was not finite after iteration 2" in capsys.readouterr().err
    assert list(RunFolder(tmp_path).checkpoints.saved()) == [1]
