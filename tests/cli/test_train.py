import io
import json
import shutil
from pathlib import Path

import pytest
import yaml
from rich.console import Console
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from legged_rl.cli import main
from legged_rl.run.folder import RunFolder
from legged_rl.run.progress import Progress
from legged_rl.settings.files import data_folder
from tests.support import TINY, contents, make_learner, rows_of


def test_metrics_and_tensorboard(trained_run):
    rows = rows_of(trained_run)
    assert [(row["iteration"], row["steps"]) for row in rows] == [(1, 64), (2, 128), (3, 192), (4, 256)]
    shares = [sum(value for name, value in row.items() if name.startswith("reward/")) for row in rows]
    assert shares[0] == pytest.approx(rows[0]["reward"], abs=1e-4)  # no robot has had time to reach the floor
    assert all(1 < total < row["reward"] + 1e-4 for total, row in zip(shares, rows, strict=True))  # which can only add
    events = EventAccumulator(str(trained_run)).Reload().Scalars("reward")
    assert [event.value for event in events] == pytest.approx([row["reward"] for row in rows])


@pytest.mark.slow
def test_minutes_stops_early_with_an_export_and_resume_extends(tmp_path):
    assert main(["train", *TINY, "iterations=3", "minutes=1e-9", f"out={tmp_path}"]) == 0
    assert json.loads((tmp_path / "export/policy.json").read_text())["provenance"]["iteration"] == 1
    assert main(["train", f"resume={tmp_path}", "iterations=5"]) == 0
    assert (len(rows_of(tmp_path)), RunFolder(tmp_path).config().iterations) == (5, 5)


def test_a_run_is_never_overwritten(trained_run, capsys):
    before = contents(trained_run)
    assert main(["train", *TINY, "iterations=1", f"out={trained_run}"]) == 2
    assert main(["export", str(trained_run), f"out={trained_run}"]) == 2
    assert capsys.readouterr().err.count("is not empty") == 2
    assert contents(trained_run) == before


@pytest.mark.slow
def test_a_run_outlives_its_task_and_robot_files(tmp_path, monkeypatch):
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


def test_cfg_job_prints_the_config_and_writes_nothing(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    assert main(["train", "device=cpu", "--cfg", "job", "seed=7"]) == 0
    assert yaml.safe_load(capsys.readouterr().out)["seed"] == 7
    assert not list(tmp_path.iterdir())


@pytest.mark.slow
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


@pytest.mark.slow
def test_the_gpu_preset_trains_and_exports_on_a_cpu_too(tmp_path):
    assert (
        main(["train", "preset=gpu", "device=cpu", "num_envs=4", "iterations=1", "evaluate=false", f"out={tmp_path}"])
        == 0
    )
    assert rows_of(tmp_path)[0]["skipped_updates"] == 0
    assert max(file.stat().st_size for file in (tmp_path / "export").iterdir()) < 3e6
