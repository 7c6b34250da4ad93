"""Runs as each format version wrote them. Never write `formats/` again: a new version gets a folder of its own."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
import torch

from legged_rl.cli import main
from legged_rl.compiler import named_tensors
from legged_rl.deploy import Policy, runtime
from legged_rl.errors import UserError
from legged_rl.run import checkpoints
from legged_rl.run.folder import RunFolder
from scripts.kill_and_resume import same
from tests.support import close, learner_for, rows_of

FORMATS = Path(__file__).with_name("formats")


@pytest.fixture(params=sorted(FORMATS.glob("*/*")), ids=lambda path: f"{path.parent.name}/{path.name}")
def run(request, tmp_path):
    return RunFolder(shutil.copytree(request.param, tmp_path / "run"))


def test_todays_versions_have_their_files():
    assert all((FORMATS / str(module.FORMAT_VERSION)).is_dir() for module in (checkpoints, runtime))


@pytest.mark.slow
def test_the_export_and_a_new_one_from_the_checkpoint_give_the_recorded_targets(run, tmp_path):
    assert main(["export", str(run.path), f"out={tmp_path / 'new'}"]) == 0
    for policy in (Policy(run.export), Policy(tmp_path / "new")):
        for step in json.loads((run.export / "sequence.json").read_text()):
            expected = step.pop("joint_target")
            np.testing.assert_allclose(policy(**step), expected, atol=1e-5)


@pytest.mark.slow
def test_the_checkpoint_loads_whole_and_the_run_goes_on(run):
    saved, learner, before = run.load_checkpoint(), learner_for(run.config()), rows_of(run.path)
    assert learner.load_state_dict(saved) == []
    loaded = learner.state_dict()
    for key in ("iteration", "steps", "model", "optimiser", "random", "rollout", "episodes"):
        assert same(loaded[key], saved[key]), key
    torch.testing.assert_close(loaded["env"], saved["env"], rtol=0, atol=0, check_dtype=False)
    assert main(["train", f"resume={run.path}", "iterations=3"]) == 0
    *old, new = rows_of(run.path)
    assert (old, new["iteration"], new["divergences"], new["skipped_updates"]) == (before, 3, 0, 0)


def test_a_migration_loses_none_of_the_envs_numbers(run):
    (file,) = run.checkpoints.saved().values()
    written, migrated = torch.load(file)["env"], run.load_checkpoint()["env"]
    kept = [tensor.double().flatten() for _, tensor in named_tensors(migrated)]
    for name, tensor in named_tensors(written):
        orders = [tensor, tensor.movedim(0, min(tensor.ndim - 1, 1))]  # version 1 kept queues as [age, env, ...]
        assert any(torch.equal(order.double().flatten(), own) for order in orders for own in kept), name


@pytest.mark.parametrize("run", sorted(FORMATS.glob("[12]/*")), indirect=True)
def test_a_migration_gives_each_weight_its_own_moments(run):
    (file,) = run.checkpoints.saved().values()
    written, migrated = torch.load(file)["optimiser"], run.load_checkpoint()["optimiser"]
    agent = learner_for(run.config()).agent
    actor, names = agent.actor, {weight: name for name, weight in agent.named_parameters()}
    order = [*actor.policy.parameters(), *actor.trunk.parameters(), actor.log_std]
    order = [names[weight] for weight in (*order, *agent.critic.parameters(), *actor.estimator.parameters())]
    adams = [name for name in order if name not in migrated["momenta"]]
    for name, moments in zip(adams, written["moments"].values(), strict=True):
        assert torch.equal(migrated["means"][name], moments["exp_avg"])
        assert torch.equal(migrated["squares"][name], moments["exp_avg_sq"])
        assert migrated["steps"] == moments["step"] > 0
    kept = torch.cat([momentum.flatten() for momentum in migrated["momenta"].values()])
    padded = torch.cat([momentum.flatten() for momentum in written["momenta"]])
    assert torch.equal(kept[kept != 0].sort().values, padded[padded != 0].sort().values)


def test_the_restored_env_is_where_its_saved_observations_say(run):
    learner = learner_for(run.config())
    learner.load_state_dict(run.load_checkpoint())
    group = learner.env.task.observation_groups["privileged"]
    now, saved = group(learner.env.state), learner.rollout.latest("privileged")
    for term in ("joint_pos", "last_action", "command", "gait_clock", "friction", "com_shift", "latency"):
        close(now[:, group.slices[term]], saved[:, group.slices[term]])


def test_an_export_of_a_newer_version_is_named(run):
    manifest = run.export / "policy.json"
    manifest.write_text(json.dumps({"format_version": runtime.FORMAT_VERSION + 1}))
    with pytest.raises(UserError, match=r"policy\.json is from a newer legged-rl.*Upgrade"):
        Policy(run.export)


def test_a_config_with_a_key_from_a_newer_version_is_named(run, capsys):
    run.config_file.write_text(f"{run.config_file.read_text()}novelty: 1\n")
    assert main(["train", f"resume={run.path}"]) == 2
    assert "from a newer legged-rl" in capsys.readouterr().err
