import json
import signal
import subprocess
import sys

import pytest

from legged_rl.cli import main
from tests.deploy.go1.bench import changed_export
from tests.support import TINY

ROBOT = "url=udpm://never.opened:1"


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["go1_flat"], "no default address"),
        (["go1_flat", "url="], "url= needs a value"),
        (["go1_flat", "url=udpm://"], "no default address"),
        (["go1_flat", "url=udpm://?ttl=1"], "no default address"),
        (["go1_flat", "url=udpm://:7667"], "no default address"),
        (["go1_flat", "url=simm"], "url=sim"),
        (["go1_flat", ROBOT, "minute=1"], "Did you mean 'minutes'"),
        (["go1_flat", ROBOT, "max_speed=nan"], "max_speed must be a number above 0"),
        (["go1_flat", ROBOT, "minutes=-1"], "minutes must be a number above 0"),
        (["go1_flat", ROBOT, "out=/"], "is not empty"),
        (["go1_flt", ROBOT], "Did you mean 'go1_flat'"),
        (["go1_vision", ROBOT], "reads depth, which the Go1's bridge cannot supply"),
    ],
)
def test_a_mistake_exits_2_before_lcm_is_opened(arguments, cause, urls, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    assert main(["deploy", *arguments]) == 2
    assert cause in capsys.readouterr().err
    assert (urls, list(tmp_path.iterdir())) == ([], [])


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"robot": "go2"}, "this policy is for go2"),
        ({"robot": None, "gym": {}}, "for a Gymnasium env"),
        ({"joint_names": ["knee"] * 12}, "not a Go1's"),
        ({"kp": [35] * 11 + [350]}, "kp of 350 at RL_calf_joint is not safe"),
        ({"kd": [float("nan")] * 12}, "kd of nan"),
        ({"kd": [0.5]}, "is damaged"),
        ({"default_joint_pos": [0] * 12}, "default_joint_pos of 0 at FR_calf_joint"),
        ({"control_dt": 1}, "control_dt from"),
        ({"commands": [{"name": "height", "low": 0, "high": 1}]}, "takes other commands"),
    ],
)
def test_an_export_that_does_not_fit_a_go1_exits_2_before_lcm_is_opened(change, cause, urls, tmp_path, capsys):
    assert main(["deploy", str(changed_export(tmp_path / "export", **change)), ROBOT]) == 2
    assert cause in capsys.readouterr().err
    assert not urls


def test_a_model_that_does_not_replay_its_sequence_is_refused(urls, tmp_path, capsys):
    folder = changed_export(tmp_path / "export")
    steps = json.loads((folder / "sequence.json").read_text())
    steps[-1]["joint_target"][3] += 0.01
    (folder / "sequence.json").write_text(json.dumps(steps))
    assert main(["deploy", str(folder), ROBOT]) == 2
    assert "does not give the targets in its sequence.json" in capsys.readouterr().err
    assert not urls


def test_f5_a_teacher_is_refused_with_its_terms_and_the_way_out(urls, tmp_path, capsys):
    assert main(["train", *TINY, "algo=teacher", "iterations=1", f"out={tmp_path}"]) == 0
    assert main(["deploy", str(tmp_path), ROBOT]) == 2
    message = capsys.readouterr().err
    assert "base_lin_vel" in message and "legged-rl distill" in message
    assert not urls


def test_missing_lcm_is_named(monkeypatch, capsys):
    monkeypatch.setitem(sys.modules, "lcm", None)
    assert main(["deploy", "go1_flat", "url=sim"]) == 2
    assert "pip install lcm" in capsys.readouterr().err


def test_a_rehearsal_of_a_run_ends_by_itself(trained_run, urls, tmp_path, monkeypatch):
    monkeypatch.setattr("time.sleep", lambda seconds: None)
    assert main(["deploy", str(trained_run), "url=sim", "minutes=0.07", f"out={tmp_path / 'é 1'}"]) == 0
    modes = [line.split(",")[1] for line in (tmp_path / "é 1/record.csv").read_text().splitlines()[1:]]
    assert (len(modes), modes[-1], urls) == (209, "damped", ["memq://"])
    assert "running" in modes


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_the_program_rehearses_without_torch_and_damps_on_a_signal(number, tmp_path):
    program = "import sys; sys.modules['torch'] = None; from legged_rl.cli import main; sys.exit(main())"
    command = [sys.executable, "-c", program, "deploy", "go1_flat", "url=sim", f"out={tmp_path}"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        assert any(line.startswith("Standing up") for line in process.stdout)
        process.send_signal(number)
        assert "Damping was sent" in process.stdout.read()
    assert process.returncode == 128 + number
