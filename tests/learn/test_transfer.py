"""`init=`."""

import pytest
import torch

from legged_rl.cli import main
from legged_rl.errors import UserError
from legged_rl.learn.transfer import transfer
from legged_rl.run.folder import RunFolder
from tests.support import TINY, close, make_learner

FLAT = ["task.observations.actor.foot_contact={}", "task.observations.estimated.com_shift={}"]


def seen_as(old, new, batch):
    """The new env's readings, in the old one's order."""

    def columns(field):
        pieces = dict(zip(new.env.terms[field], batch[field].split([*new.env.terms[field].values()], -1), strict=True))
        return torch.cat([pieces[name] for name in old.env.terms[field]], -1)

    return batch | {field: columns(field) for field in old.env.terms if field in batch}


@pytest.mark.parametrize("kind", ["algo=ppo", "model=lstm", "algo=rma", "algo=teacher"])
@pytest.mark.parametrize("change", [["task=gaits"], FLAT, ["model.history=6"]], ids=["gaits", "terms", "history"])
def test_on_a_task_with_more_terms_the_first_action_and_value_are_the_old_ones(kind, change):
    old = make_learner(kind)
    for _ in range(2):
        old.iterate()
    old.agent.handover.fill_(0)  # as at the start of a run
    new = make_learner(kind, *change, "algo.normalise_values=true")  # as the old one
    transfer(new.agent, new.env, old.state_dict())
    new.collect()
    batch = new.agent.latest(new.rollout)
    theirs = seen_as(old, new, batch)
    theirs["observation"] = theirs["observation"][:, -old.agent.actor.history :]
    if kind == "algo=rma":
        batch["latent_estimate"] = new.agent.actor.estimates(batch["observation"])
        theirs["latent_estimate"] = old.agent.actor.estimates(theirs["observation"])
        close(batch["latent_estimate"], theirs["latent_estimate"])
    close(new.agent.decide(batch).policy.mean.detach(), old.agent.decide(theirs).policy.mean.detach())
    close(new.agent.value(batch)[0].detach(), old.agent.value(theirs)[0].detach())


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("task=gaits", "task=flat", "its actor reads gait_command"),
        ("algo=teacher", "algo=ppo", "its actor reads base_lin_vel"),
        ("model=gru", "model=mlp", "does not fit"),
        ("algo=ppo", "algo=rma", "does not fit"),
    ],
)
def test_weights_that_do_not_fit_raise(old, new, cause):
    learner = make_learner(new)
    with pytest.raises(UserError, match=cause):
        transfer(learner.agent, learner.env, make_learner(old).state_dict())


@pytest.mark.slow
def test_init_starts_another_task_with_the_old_runs_layers(trained_run, tmp_path, capsys):
    plain = [text for text in TINY if not text.startswith("model.")]
    frozen = ["algo.learning_rate_range=[1e-12,1e-12]", "iterations=1", f"init={trained_run}", "checkpoint=2"]
    words = ["train", *plain, *frozen, "task=rough", "terrain.levels=2", f"out={tmp_path}"]
    assert main([*words, "model.actor=[8]"]) == 2
    assert "does not fit" in capsys.readouterr().err
    assert main(words) == 0
    assert "New to the critic, with weights of 0: height_scan, foot_scan" in capsys.readouterr().out
    old, new = RunFolder(trained_run).load_checkpoint("2"), RunFolder(tmp_path).load_checkpoint()
    assert new["iteration"] == 1
    torch.testing.assert_close(new["model"]["actor.policy.0.weight"], old["model"]["actor.policy.0.weight"])
