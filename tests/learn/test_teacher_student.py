import json
import runpy
from pathlib import Path

import numpy as np
import pytest
import torch

from legged_rl.cli import main
from legged_rl.deploy import Policy
from legged_rl.errors import UserError
from legged_rl.export.write import load_controller
from legged_rl.learn import Learner
from legged_rl.run.folder import RunFolder
from legged_rl.task.state import SENSOR_READINGS
from scripts.kill_and_resume import outcome, same
from tests.support import TINY, close, losses, make_learner, make_student, minibatches, rows_of

FROZEN = ["algo.learning_rate=1e-12", "algo.learning_rate_range=[1e-12,1e-12]", "algo.regression_rate=1e-12"]


@pytest.fixture(scope="module")
def teacher(tmp_path_factory):
    path = tmp_path_factory.mktemp("teacher") / "l'été"
    lenient = [f"task.commands.{name}_threshold=0" for name in ("planar", "yaw")]  # so that the curriculum moves
    assert main(["train", *TINY, *lenient, "algo=teacher", "model=lstm", "iterations=3", f"out={path}"]) == 0
    return path


@pytest.fixture(scope="module")
def student(teacher):
    path = teacher.with_name("student")
    assert main(["distill", str(teacher), "model=gru", "iterations=4", "evaluate=false", f"out={path}"]) == 0
    return path


@pytest.mark.parametrize("share", [0, 0.25, 1])
def test_rma_hands_over_from_the_encoder_to_the_module_and_reports_the_residual_of_each_bin(share):
    learner = make_learner("algo=rma", f"algo.adaptation.handover=[{share}]")
    learner.ppo.update = lambda *_: {"skipped_updates": torch.tensor(0)}
    learner.iterate()
    agent, rollout, metrics = learner.agent, learner.rollout, learner.measure()
    batch = rollout.gather(agent.batch_fields, torch.arange(64))
    with torch.no_grad():
        latent, guess = agent.encoder(batch["estimator_target"]), agent.actor.estimate(batch["observation"])
        blend = (1 - share) * latent + share * agent.actor.estimates(batch["observation"])
        close(agent.actor(batch["observation"], estimates=blend).policy.mean, batch["action_mean"])
    valid, bins = rollout["valid"].flatten(), rollout["bin"].flatten()
    assert (~metrics["bins/adaptation_residual"].isnan()).nonzero().flatten().tolist() == bins[valid].unique().tolist()
    for index in bins[valid].unique():
        close(
            metrics["bins/adaptation_residual"][index],
            (guess - latent[:, 0])[valid & (bins == index)].square().mean().sqrt(),
        )


def test_rma_trains_the_encoder_by_the_policy_alone_and_is_symmetric():
    learner = make_learner("algo=rma")
    learner.collect()
    agent, mirrors = learner.agent, learner.env.mirrors
    (batch, _), weight = minibatches(learner), agent.encoder.latent[0].weight
    gradients = [
        torch.autograd.grad(losses(learner, batch | {"advantage": k * batch["advantage"]})[0], weight)[0]
        for k in (0, 1)
    ]
    assert [bool(gradient.any()) for gradient in gradients] == [False, True]
    mirrored = {name: batch[name] @ mirrors[name] for name in ("observation", "estimator_target")}
    mirrored["latent_estimate"] = agent.actor.estimates(mirrored["observation"])
    agent.handover.fill_(0.5)
    close(agent.decide(mirrored).policy.mean, agent.decide(batch).policy.mean @ mirrors["action"], 1e-6)


@pytest.mark.slow
def test_rma_exports_the_module_and_not_the_encoder(tmp_path):
    assert main(["train", *TINY, "algo=rma", "model=gru", "iterations=2", f"out={tmp_path}"]) == 0
    manifest = Policy(tmp_path / "export").manifest
    assert (manifest["deployable"], list(manifest["inputs"])) == (True, [*SENSOR_READINGS, "state"])
    assert len(rows_of(tmp_path)[-1]["bins/adaptation_residual"]) == 49


@pytest.mark.slow
def test_an_actor_that_reads_base_velocity_is_not_deployable_and_its_student_is(tmp_path, capsys):
    cheat, honest = tmp_path / "cheat", tmp_path / "honest"
    assert main(["train", *TINY, "iterations=1", "task.observations.actor.base_lin_vel={}", f"out={cheat}"]) == 0
    assert "not deployable: it reads base_lin_vel" in capsys.readouterr().out
    policy = Policy(cheat / "export")
    assert (policy.manifest["deployable"], policy.manifest["inputs"]["base_lin_vel"]) == (False, [3])
    sensed = {name: np.zeros(policy.manifest["inputs"][name]) for name in SENSOR_READINGS}
    with pytest.raises(UserError, match=r"base_lin_vel.*distill"):
        policy(**sensed)

    assert main(["distill", str(cheat), "iterations=1", "evaluate=false", f"out={honest}"]) == 0
    assert "not deployable" not in capsys.readouterr().out
    assert Policy(honest / "export").manifest["deployable"]
    assert Policy(honest / "export")(**sensed).shape == (12,)


def test_the_student_acts_and_the_teacher_labels_what_it_visits():
    learner = make_student(["model=gru"], "task.sensor_noise=0")
    learner.collect()
    rollout, teacher, size = learner.rollout, learner.agent.teacher.actor, learner.env.task.actor_group.size
    assert torch.equal(rollout["teacher_observation"][..., :size], rollout["observation"])
    state = torch.zeros(8, teacher.state_size)
    for step in range(rollout.steps):
        policy, _, state = teacher(rollout["teacher_observation"][step][:, None], state=state)
        close(policy.mean, rollout["teacher_mean"][step])
        state = state * rollout["valid"][step][:, None]
    close((rollout["action"] - rollout["action_mean"]).std(), 0.5, 0.05)


@pytest.mark.parametrize("choice", ["model=mlp", "model=gru", "model=gru algo.batching=chunks algo.chunk_length=15"])
def test_an_error_in_only_the_last_9_of_24_steps_is_learnt_from(choice):
    learner = make_student([], "algo.rollout_steps=24", "algo.epochs=10", "algo.symmetry=false", *choice.split())
    learner.collect()
    rollout, before = learner.rollout, learner.agent.teacher.state_dict()
    before = {name: value.clone() for name, value in before.items()}
    rollout["teacher_mean"].copy_(rollout["action_mean"])[15:] += 1
    learner.agent.update_normalisers = lambda *_: None
    learner.ppo.update()
    batch = rollout.gather(learner.agent.batch_fields, torch.arange(15 * 8, 24 * 8))
    assert (learner.agent.decide(batch).policy.mean - batch["action_mean"]).mean() > 0.05
    assert same(before, dict(learner.agent.teacher.state_dict()))


@pytest.mark.slow
@pytest.mark.parametrize(("progress", "imitates"), [(0.39, True), (0.4, False)])
def test_the_student_follows_labels_first_and_rewards_after(progress, imitates):
    def weights(changed):
        torch.manual_seed(0)
        learner = make_student([], "teacher.imitation=0.4", "algo.max_grad_norm=1e6")
        learner.collect()
        if changed:
            learner.rollout[changed].neg_()
        learner.ppo.schedule(progress)
        learner.ppo.update()
        return learner.agent.actor.policy[0].weight

    plain = weights(None)
    assert torch.equal(weights("reward"), plain) == imitates
    assert torch.equal(weights("teacher_mean"), plain) != imitates


@pytest.mark.slow
def test_the_student_starts_with_the_teachers_critic_and_curriculum_and_counts_its_training(teacher, tmp_path):
    assert main(["distill", str(teacher), *FROZEN, "iterations=1", "evaluate=false", f"out={tmp_path}"]) == 0
    theirs, its = (RunFolder(path).load_checkpoint() for path in (teacher, tmp_path))
    for name, value in theirs["model"].items():
        if name.startswith("actor."):
            assert torch.equal(its["model"][f"teacher.{name}"], value)
        elif "normaliser" not in name:
            close(its["model"][name], value)
    assert rows_of(tmp_path)[0]["curriculum"] == rows_of(teacher)[-1]["curriculum"]
    assert rows_of(teacher)[-1]["curriculum"] > rows_of(teacher)[0]["curriculum"]
    assert main(["distill", f"resume={tmp_path}", "iterations=2"]) == 0
    made, earlier = (Policy(path / "export").manifest["provenance"] for path in (tmp_path, teacher))
    assert made["earlier"] == earlier and made["command"].startswith(f"{earlier['command']} && legged-rl distill ")
    assert made["steps"] == earlier["steps"] + rows_of(tmp_path)[-1]["steps"]
    seconds = earlier["training_seconds"] + rows_of(tmp_path)[-1]["seconds"]
    assert made["training_seconds"] == pytest.approx(seconds, abs=0.06)


@pytest.mark.slow
def test_fine_tuning_starts_with_the_students_own_action(student, tmp_path, monkeypatch, capsys):
    settings = ["train", *TINY, "algo.precision=float32", "iterations=1", f"init={student}", f"out={tmp_path}"]
    assert main([*settings, "model=lstm"]) == 2
    assert "does not fit this task and model: actor.trunk.memory" in capsys.readouterr().err
    collect, first = Learner.collect, {}

    def watch(self):
        collect(self)
        first.update(self.rollout.gather(["observation", "action_mean"], torch.arange(8)))

    monkeypatch.setattr(Learner, "collect", watch)
    assert main([*settings, "model=gru", "model.critic_memory.cell=lstm"]) == 0
    actor = load_controller(RunFolder(student).config(), RunFolder(student).load_checkpoint()).actor
    close(
        actor(first["observation"], state=torch.zeros(8, actor.state_size)).policy.mean.detach(), first["action_mean"]
    )


@pytest.mark.slow
@pytest.mark.parametrize("verb", ["train", "distill"])
def test_a_stopped_distillation_resumes_exactly(teacher, student, tmp_path, verb):
    settings = ["model=gru", "iterations=4", "evaluate=false", "minutes=1e-9", f"out={tmp_path}"]
    assert main(["distill", str(teacher), *settings]) == 0
    assert list(RunFolder(tmp_path).checkpoints.saved()) == [1]
    assert main([verb, f"resume={tmp_path}"]) == 0
    assert same(outcome(tmp_path), outcome(student))


@pytest.mark.slow
def test_kept_weights_export_alike_and_cannot_be_resumed(teacher, tmp_path, capsys, monkeypatch):
    monkeypatch.undo()  # the teacher's export had the full-length check, which `brief_ending` shortens
    runpy.run_path(str(Path(__file__).parents[2] / "scripts/keep_weights.py"))["keep_weights"](teacher, tmp_path)
    assert main(["export", str(tmp_path)]) == 0
    for name in ("policy.json", "sequence.json"):
        assert (tmp_path / "export" / name).read_text() == (teacher / "export" / name).read_text()
    assert main(["train", f"resume={tmp_path}"]) == 2
    assert "holds only weights" in capsys.readouterr().err


@pytest.mark.slow
def test_the_shipped_teacher_teaches_a_student_with_a_camera(tmp_path):
    small = ["num_envs=8", "iterations=2", "terrain.levels=2", "evaluate=false"]
    assert main(["distill", "go1_rough", "task=vision", *small, f"out={tmp_path}"]) == 0
    policy = Policy(tmp_path / "export")
    manifest = policy.manifest
    assert manifest["deployable"]
    assert (manifest["inputs"]["depth"], manifest["inputs"]["foot_contact"]) == ([12, 16], [4])
    assert (manifest["camera"]["position"], manifest["camera"]["field_of_view"]) == ([0.27, 0, 0.03], [1.52, 1.01])
    readings = {name: np.zeros(shape) for name, shape in manifest["inputs"].items() if name != "state"}
    targets = []
    for change in ({}, {"depth": np.full((12, 16), 0.5)}, {"foot_contact": np.ones(4)}):
        policy.reset()
        targets.append(tuple(policy(**readings | change)))
    assert len(set(targets)) == 3


@pytest.mark.slow
def test_distill_prints_the_teachers_own_scores_beside_the_students(teacher, tmp_path, capsys, brief_suite):
    assert main(["eval", str(teacher), f"out={tmp_path}/alone"]) == 0
    assert main(["distill", str(teacher), "iterations=1", f"out={tmp_path}/run"]) == 0
    alone, beside, its = (
        json.loads((tmp_path / name).read_text())
        for name in ("alone/eval.json", "run/teacher_eval.json", "run/eval.json")
    )
    assert beside["tracking"] == alone["tracking"] != its["tracking"]
    shown = " ".join(capsys.readouterr().out.replace("*", "").split())
    for heading, key in (("Planar error, m/s", "planar_error"), ("Yaw error, rad/s", "yaw_error")):
        cells = [f"{own['tracking']['nominal'][key]:.3f}" for own in (beside, its)]
        assert " ".join([heading, "nominal", *cells]) in shown


@pytest.mark.genesis
def test_every_algorithm_and_model_and_distill_runs_in_genesis(tmp_path):
    for algo in ("ppo", "rma", "teacher"):
        for model in ("mlp", "gru", "lstm"):
            out = tmp_path / f"{algo}_{model}"
            assert (
                main(["train", *TINY, "sim=genesis", f"algo={algo}", f"model={model}", "iterations=3", f"out={out}"])
                == 0
            )
    assert main(["distill", str(out), "model=gru", "iterations=3", "evaluate=false", f"out={tmp_path}/student"]) == 0
    for run in map(RunFolder, tmp_path.iterdir()):
        assert run.config().sim.name == "genesis"
        assert [(row["skipped_updates"], row["divergences"]) for row in run.metrics] == [(0, 0)] * 3


@pytest.mark.genesis
@pytest.mark.long
def test_rough_and_vision_train_on_the_hardest_tiles_in_genesis_without_overflows(tmp_path):
    """Genesis flags an overflow of its contacts as it does a NaN. Robots lie where they fall, which makes the most."""
    hardest = ["terrain.levels=1", "num_envs=20", "algo.rollout_steps=25", "task.episode_length=9", "iterations=4"]
    lying = ["task.terminations.tilted.angle=3.14", "task.terminations.collapsed.fraction=0", "model.initial_std=2"]
    assert main(["train", *TINY, "sim=genesis", "task=rough", *hardest, *lying, f"out={tmp_path}/rough"]) == 0
    student = ["task=vision", *hardest, *lying, "evaluate=false", f"out={tmp_path}/vision"]
    assert main(["distill", f"{tmp_path}/rough", *student]) == 0
    for run in map(RunFolder, tmp_path.iterdir()):
        assert run.config().sim.name == "genesis"
        assert [(row["skipped_updates"], row["divergences"]) for row in run.metrics] == [(0, 0)] * 4
