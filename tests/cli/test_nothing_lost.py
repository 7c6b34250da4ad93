"""No command mixes two policies' files, overwrites other results, or leaves stale ones."""

import errno
import itertools
import json
import os
import shlex
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import onnx
import pytest
import torch

from legged_rl.cli import main
from legged_rl.deploy import Policy
from legged_rl.errors import UserError
from legged_rl.learn import Learner
from legged_rl.run.folder import RunFolder
from tests.support import TINY, contents

VERDICT = {"outcome": "walks", "warnings": []}


@pytest.fixture
def run(trained_run, tmp_path, monkeypatch):
    """Its suite gives only what the scores are of, and its report and video say the same."""

    def run_suite(policy, config):
        return {"provenance": policy.manifest["provenance"], "sim": config.sim, "seed": config.seed, "verdict": VERDICT}

    def present(title, entries, out, console):
        for name in ("report.html", "video.webp")[: 1 + bool(entries[0].results)]:
            (out / name).write_text(json.dumps(entries[0].results))

    monkeypatch.setattr("legged_rl.evaluate.scoring.run_suite", run_suite)
    for module in ("cli.eval", "evaluate.scoring"):
        monkeypatch.setattr(f"legged_rl.{module}.present", present)
    return shutil.copytree(trained_run, tmp_path / "run")


def command(text, run):
    return main([word.replace("RUN", str(run)) for word in text.split()])


def scores(run):
    """The iteration and the seed of each set of results, by its folder."""
    found = {str(path.parent.relative_to(run)): json.loads(path.read_text()) for path in run.rglob("eval.json")}
    for folder, results in found.items():
        assert all(json.loads((run / folder / name).read_text()) == results for name in ("report.html", "video.webp"))
    return {folder: (results["provenance"]["iteration"], results["seed"]) for folder, results in found.items()}


def iteration(export):
    return Policy(export).manifest["provenance"]["iteration"]


@pytest.mark.slow
@pytest.mark.parametrize("fault", [KeyboardInterrupt(), OSError(errno.ENOSPC, "No space left on device")], ids=repr)
def test_an_export_that_fails_at_any_point_leaves_the_old_folder_or_the_new_one(fault, run, monkeypatch):
    (run / "export/notes.txt").write_text("mine")
    old = contents(run / "export")
    monkeypatch.setattr("legged_rl.export.write.CHECK_STEPS", 2)
    for failing in itertools.count(0, 3):
        calls = itertools.count()
        with monkeypatch.context() as patch:
            for name, function in (("fsync", os.fsync), ("rename", os.rename), ("replace", os.replace)):

                def call(*args, real=function, calls=calls, failing=failing, **kwargs):
                    if next(calls) == failing:
                        raise fault
                    return real(*args, **kwargs)

                patch.setattr(os, name, call)
            command("export RUN checkpoint=2", run)
        now = contents(run / "export")
        changed = {path.name for path in now.keys() & old.keys() if now[path] != old[path]}
        assert now == old or changed >= {"policy.onnx", "policy.pt", "policy.json", "sequence.json"}
        if next(calls) <= failing:
            break
    assert (iteration(run / "export"), (run / "export/notes.txt").read_text()) == (2, "mine")
    assert not list(run.glob(".export*"))


@pytest.mark.parametrize("fault", ["mixed", "input", "state", "joints", "kind"])
def test_an_onnx_file_that_does_not_fit_its_manifest_is_refused(fault, run, tmp_path, capsys):
    manifest = json.loads((run / "export/policy.json").read_text())
    if fault == "mixed":
        assert command(f"export RUN checkpoint=2 out={tmp_path / 'other'}", run) == 0
        for name in ("policy.onnx", "sequence.json"):
            shutil.copy(tmp_path / "other" / name, run / "export")
    elif fault == "input":
        model = onnx.load(run / "export/policy.onnx")
        model.graph.input.append(onnx.helper.make_tensor_value_info("lidar", onnx.TensorProto.FLOAT, ["batch", 9]))
        onnx.save(model, run / "export/policy.onnx")
    changes = {"state": {"state_size": 3}, "joints": {"joint_names": ["knee"]}, "kind": {"inputs": ["joint_pos"]}}
    (run / "export/policy.json").write_text(json.dumps(manifest | changes.get(fault, {})))
    with pytest.raises(UserError, match=r"does not fit|not a policy's manifest"):
        Policy(run / "export")


def test_each_scoring_keeps_its_own_results(run):
    for options in ("", "seed=1", "checkpoint=2", "seed=1", ""):
        assert command(f"eval RUN {options}", run) == 0
    assert scores(run) == {".": (4, 0), "eval_iteration4_mujoco_seed1": (4, 1), "eval_iteration2_mujoco_seed0": (2, 0)}


@pytest.mark.parametrize("other", ["eval RUN seed=1", "eval go1_flat", "eval RUN go1_flat"])
def test_out_is_never_another_scorings_folder(other, run, tmp_path, capsys):
    out = tmp_path / "mine"
    assert [command(f"eval RUN out={out}", run) for _ in range(2)] == [0, 0]
    before = contents(out)
    assert command(f"{other} out={out}", run) == 2
    assert "holds other results" in capsys.readouterr().err
    assert contents(out) == before


@pytest.mark.parametrize("chosen", [None, 2])
def test_a_resume_with_nothing_to_do_changes_neither_the_export_nor_the_results(chosen, run):
    assert not chosen or command(f"export RUN checkpoint={chosen}", run) == 0
    assert command("eval RUN", run) == 0
    before = contents(run)
    assert command("train resume=RUN", run) == 0
    assert contents(run).items() >= before.items()


@pytest.mark.slow
def test_a_resume_finishes_what_a_kill_left_undone(run):
    shutil.rmtree(run / "export")
    assert command("train resume=RUN evaluate=true", run) == 0
    assert (iteration(run / "export"), scores(run)) == (4, {".": (4, 0)})


@pytest.mark.parametrize("change", ["train resume=RUN iterations=5", "export RUN checkpoint=2"])
def test_scores_move_aside_when_the_export_changes(change, run):
    assert [command(text, run) for text in ("eval RUN", "eval RUN/export", change)] == [0, 0, 0]
    assert scores(run) == {"eval_iteration4_mujoco_seed0": (4, 0), "export/eval_iteration4_mujoco_seed0": (4, 0)}


@pytest.mark.slow
def test_eval_and_deploy_mean_the_same_weights_and_say_that_there_are_later_ones(run, monkeypatch, capsys):
    deployed = []
    monkeypatch.setattr("legged_rl.cli.deploy.rehearse", lambda request, *_: deployed.append(request.policy))
    assert [command(text, run) for text in ("export RUN checkpoint=2", "eval RUN", "deploy RUN url=sim")] == [0] * 3
    assert (scores(run), iteration(deployed[0].folder)) == ({".": (2, 0)}, 2)
    assert capsys.readouterr().out.count("latest checkpoint, of iteration 4") == 2


@pytest.mark.slow
def test_export_and_eval_pass_over_a_damaged_checkpoint_and_a_torn_row_and_lose_no_weights(run, capsys):
    (run / "checkpoints/000004.pt").write_bytes(b"torn")
    lines = (run / "metrics.jsonl").read_text().splitlines(keepends=True)
    (run / "metrics.jsonl").write_text("".join([lines[0][:50], "\n", *lines[1:]]))
    assert [command(text, run) for text in ("eval RUN checkpoint=best", "export RUN")] == [0, 0]
    assert "000004.pt is damaged" in capsys.readouterr().out
    assert (iteration(run / "export"), iteration(run / "export_iteration4")) == (2, 4)
    assert list(scores(run).values()) == [(2, 0)]


def test_the_best_checkpoint_has_the_highest_return_over_several_iterations(run):
    """As in CartPole, every step pays the same. The iteration of the second checkpoint had one lucky episode."""
    folder = RunFolder(run)
    folder.metrics.path.unlink()
    state = folder.load_checkpoint()
    for number in range(1, 61):
        episodes, mean = (1, 200) if number == 40 else (10, 40 if 10 < number <= 20 else 9)
        folder.metrics.append({"iteration": number, "reward": 1.0, "episodes": episodes, "episode_return": mean})
        if number % 20 == 0:
            folder.checkpoints.save(state | {"iteration": number})
    assert folder.load_checkpoint("best")["iteration"] == 20


@pytest.mark.slow
def test_a_run_outlasts_the_program_that_reads_its_output(tmp_path):
    words = [sys.executable, "-m", "legged_rl", "train", *TINY, "sim=mujoco", "iterations=2", f"out={tmp_path}"]
    with subprocess.Popen(words, stdout=subprocess.PIPE, stderr=subprocess.STDOUT) as process:
        assert process.stdout.readline().startswith(b"Training")
        process.stdout.close()
    assert (process.returncode, iteration(tmp_path / "export")) == (0, 2)


@pytest.mark.parametrize("allocate", [lambda: torch.empty(2**50), lambda: bytearray(2**50)])
def test_running_out_of_memory_is_told_with_a_hint_that_a_shell_can_read(allocate, tmp_path, monkeypatch, capsys):
    out = tmp_path / "my $run's"
    monkeypatch.setattr(Learner, "iterate", lambda self: allocate())
    assert main(["train", *TINY, "sim=mujoco", f"out={out}"]) == 2
    message = capsys.readouterr().err
    assert "the host ran out of memory" in message and f"resume={out}" in shlex.split(message)


def test_a_checkpoint_is_not_taken_for_damaged_for_lack_of_memory(run, monkeypatch, capsys):
    monkeypatch.setattr(torch, "load", lambda *_, **__: bytearray(2**50))
    assert command("train resume=RUN", run) == 2
    assert "ran out of memory" in capsys.readouterr().err


def test_a_closed_terminal_saves_the_run(tmp_path, monkeypatch, capsys):
    iterate, usual = Learner.iterate, signal.signal(signal.SIGHUP, lambda *_: None)
    monkeypatch.setattr(Learner, "iterate", lambda self: [signal.raise_signal(signal.SIGHUP), iterate(self)][1])
    try:
        assert main(["train", *TINY, "sim=mujoco", "iterations=3", f"out={tmp_path / 'my run'}"]) == 143
    finally:
        signal.signal(signal.SIGHUP, usual)
    hint = shlex.split(capsys.readouterr().out.splitlines()[-1])[-1]
    assert list(RunFolder(Path(hint.removeprefix("resume="))).checkpoints.saved()) == [1]
