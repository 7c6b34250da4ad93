import io
import json
import os
import shutil
import signal
from pathlib import Path

import pytest
import torch
import yaml
from rich.console import Console
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from legged_rl.cli import main
from legged_rl.files import data_folder
from legged_rl.learn import Learner
from legged_rl.learn.progress import Progress
from legged_rl.learn.run_folder import RunFolder
from tests.support import TINY, make_learner, same


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def outcome(path):
    """Everything but timings and the command."""
    run = RunFolder(path)
    return run.load_checkpoint() | {
        "seconds": 0,
        "provenance": 0,
        "rows": [row | {"seconds": 0} for row in run.metrics()],
    }


def test_metrics_and_tensorboard(trained_run):
    rows = RunFolder(trained_run).metrics()
    assert [(row["iteration"], row["steps"]) for row in rows] == [(1, 64), (2, 128), (3, 192), (4, 256)]
    for row in rows:
        shares = sum(value for name, value in row.items() if name.startswith("reward/"))
        assert 1 < shares < row["reward"] + 1e-4 < shares + 0.2  # the floor at 0 can only add
    events = EventAccumulator(str(trained_run)).Reload().Scalars("reward")
    assert [event.value for event in events] == pytest.approx([row["reward"] for row in rows])


def test_l7_stopped_by_ctrl_c_and_resumed_equals_left_alone(trained_run, tmp_path, monkeypatch):
    iterate = Learner.iterate

    def interrupted(self):
        if self.iteration == 1:
            os.kill(os.getpid(), signal.SIGINT)
        return iterate(self)

    monkeypatch.setattr(Learner, "iterate", interrupted)
    assert main(["train", *TINY, "iterations=4", f"out={tmp_path}"]) == 130
    assert list(RunFolder(tmp_path).checkpoints()) == [2]
    assert main(["train", f"resume={tmp_path}"]) == 0
    assert same(outcome(tmp_path), outcome(trained_run))
    assert RunFolder(tmp_path).metrics()[-1]["curriculum"] > RunFolder(tmp_path).metrics()[0]["curriculum"]


def test_l7_a_killed_run_repeats_no_row(trained_run, tmp_path):
    run = RunFolder(shutil.copytree(trained_run, tmp_path / "run"))
    run.checkpoints()[4].unlink()
    run.metrics_file.write_bytes(run.metrics_file.read_bytes()[:-100])
    assert main(["train", f"resume={run.path}"]) == 0
    assert same(outcome(run.path), outcome(trained_run))


def test_minutes_stops_early_with_an_export_and_resume_extends(tmp_path):
    assert main(["train", *TINY, "iterations=3", "minutes=1e-9", f"out={tmp_path}"]) == 0
    assert json.loads((tmp_path / "export/policy.json").read_text())["provenance"]["iteration"] == 1
    assert main(["train", f"resume={tmp_path}", "iterations=5"]) == 0
    assert (len(RunFolder(tmp_path).metrics()), RunFolder(tmp_path).config().iterations) == (5, 5)


def test_f6_a_run_is_never_overwritten(trained_run, capsys):
    before = contents(trained_run)
    assert main(["train", *TINY, "iterations=1", f"out={trained_run}"]) == 2
    assert main(["export", str(trained_run), f"out={trained_run}"]) == 2
    assert capsys.readouterr().err.count("is not empty") == 2
    assert contents(trained_run) == before


def test_f6_a_run_outlives_its_task_and_robot_files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    task = Path(shutil.copy(data_folder("tasks") / "flat.yaml", "my task.yaml"))
    robot = Path(shutil.copy(data_folder("configs") / "robot/go1.yaml", "my robot.yaml"))
    out = "résultats [1], l'été ${HOME}"
    assert main(["train", *TINY, "iterations=1", f"task={task}", f"robot={robot}", f"out={out}"]) == 0
    task.write_text(task.read_text().replace("gait_frequency: ", "gait_frequency: 1"))
    robot.unlink()
    assert main(["export", out, "out=again"]) == 0
    for name in ("policy.onnx", "policy.json", "sequence.json"):
        assert Path("again", name).read_bytes() == Path(out, "export", name).read_bytes()
    assert main(["train", f"resume={out}", "iterations=2"]) == 0


def test_init_starts_a_new_run_from_old_weights(trained_run, tmp_path, capsys):
    frozen = ["algo.learning_rate_range=[1e-12,1e-12]", "iterations=1", "seed=5", f"init={trained_run}"]
    assert main(["train", *TINY, *frozen, "model.actor=[8]", f"out={tmp_path}"]) == 2
    assert "does not fit" in capsys.readouterr().err
    assert main(["train", *TINY, *frozen, f"out={tmp_path}"]) == 0
    old, new = (RunFolder(path).load_checkpoint() for path in (trained_run, tmp_path))
    assert new["iteration"] == 1
    torch.testing.assert_close(new["model"]["actor.policy.0.weight"], old["model"]["actor.policy.0.weight"])


def test_checkpoints_are_found_by_iteration_and_by_reward(trained_run, tmp_path):
    run = RunFolder(shutil.copytree(trained_run, tmp_path / "run"))
    run.rewind_metrics(0)
    for iteration, reward in enumerate([9, 2, 9, 1], 1):
        run.append_metrics({"iteration": iteration, "reward": reward})
    assert [run.load_checkpoint(which)["iteration"] for which in ("latest", "best", "2")] == [4, 2, 2]


def test_loading_a_checkpoint_cannot_run_code(trained_run, tmp_path, capsys):
    class Trap:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "ran"),)

    run = RunFolder(shutil.copytree(trained_run, tmp_path / "run"))
    torch.save({"format_version": 1, "model": Trap()}, run.checkpoints()[4])
    assert main(["export", str(run.path)]) == 2
    assert "not a legged-rl checkpoint" in capsys.readouterr().err
    assert not (tmp_path / "ran").exists()


def test_cfg_job_prints_the_config_and_writes_nothing(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    assert main(["train", "device=cpu", "--cfg", "job", "seed=7"]) == 0
    assert yaml.safe_load(capsys.readouterr().out)["seed"] == 7
    assert not list(tmp_path.iterdir())


def test_a_name_that_the_terminal_cannot_show_does_not_end_the_run(tmp_path, monkeypatch):
    terminal = io.TextIOWrapper(io.BytesIO(), encoding="ascii")
    monkeypatch.setattr("sys.stdout", terminal)
    assert main(["train", *TINY, "iterations=1", f"out={tmp_path / 'café'}"]) == 0
    assert rb"caf\xe9/export" in terminal.buffer.getvalue()


@pytest.mark.parametrize("terminal", [False, True])
def test_progress_is_live_on_a_terminal_and_plain_when_piped(terminal):
    learner, output = make_learner("iterations=5"), io.StringIO()
    progress = Progress(Console(file=output, force_terminal=terminal, force_interactive=terminal, width=120), learner)
    learner.iteration, learner.steps, learner.seconds = 1, 30_000, 20.0
    progress.show({"reward": 2, "planar_error": 0.25, "yaw_error": None, "terminations": 3, "episodes": 9}, last=False)
    progress.close()
    assert "iteration 1/5  1,500 steps/s  0:01:20 left" in output.getvalue()
    assert "error 0.250 m/s - rad/s  falls 3/9" in output.getvalue()
    assert ("\x1b" in output.getvalue()) == terminal


def test_the_gpu_preset_trains_and_exports_on_a_cpu_too(tmp_path):
    assert (
        main(["train", "preset=gpu", "device=cpu", "num_envs=4", "iterations=1", "evaluate=false", f"out={tmp_path}"])
        == 0
    )
    assert RunFolder(tmp_path).metrics()[0]["skipped_updates"] == 0
    assert max(file.stat().st_size for file in (tmp_path / "export").iterdir()) < 3e6
