import json
import subprocess
import sys
import time

import pytest

from legged_rl.cli import main
from legged_rl.run.folder import RunFolder
from legged_rl.settings import expand_sweep
from tests.support import TINY, toy


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("seed=3", ["seed=3"]),
        ("seed=range(1,3)", ["seed=1", "seed=2"]),
        ("model.actor=[8,8]", ["model.actor=[8,8]"]),
        ("model.actor=[8,8],[4]", ["model.actor=[8,8]", "model.actor=[4]"]),
        ("task=flat,mon été.yaml", ["task=flat", "task=mon été.yaml"]),
    ],
)
def test_a_sweep_expands_to_plain_overrides(text, expected):
    assert expand_sweep(text, 10) == expected


def test_a_file_with_a_comma_in_its_name_is_one_choice(tmp_path):
    (tmp_path / "a,b.yaml").touch()
    assert expand_sweep(f"task={tmp_path}/a,b.yaml", 10) == [f"task={tmp_path}/a,b.yaml"]


def test_the_table_sets_overrides_against_scores(tmp_path, monkeypatch, capsys):
    scores = {"tracking": {"nominal": {"planar_error": 0.125, "yaw_error": 0.375, "falls": 0}, "other": {"falls": 7}}}
    scores |= {"pushes": {"1": 1.0, "2": 0.75, "3": 0.5, "4": 0.25}, "gait": {"cost_of_transport": None}}

    def job(command):
        folder = tmp_path / command[-1].rpartition("/")[2]
        folder.mkdir()
        (folder / "eval.json").write_text(json.dumps(scores))
        return popen(["true"])

    popen = subprocess.Popen
    monkeypatch.setattr("subprocess.Popen", job)
    assert main(["train", "--multirun", "seed=0,1", "num_envs=8", "algo.lam=0.5,0.9", f"out={tmp_path}"]) == 0
    jobs = json.loads((tmp_path / "sweep.json").read_text())["jobs"]
    assert [job["overrides"] for job in jobs] == [[f"seed={s}", f"algo.lam={x}"] for s in (0, 1) for x in (0.5, 0.9)]
    rows = [line.split() for line in capsys.readouterr().out.splitlines()]
    assert ["3", "seed=1", "done", "0.125", "0.375", "7", "0.5", "-"] in rows


@pytest.mark.slow
def test_a_failed_job_does_not_stop_the_next(tmp_path, capfd):
    out = tmp_path / "l'été, ${HOME}"
    assert main(["train", "--multirun", *toy("Spot"), "iterations=1", "num_envs=0,4", f"out={out}"]) == 1
    failed, done = json.loads((out / "sweep.json").read_text())["jobs"]
    assert (failed["status"], failed["scores"], done["status"]) == (2, None, 0)
    assert RunFolder(out / "1").config().num_envs == 4
    assert done["scores"] == {"mean_return": json.loads((out / "1/eval.json").read_text())["mean_return"]}
    assert "failed (2)" in capfd.readouterr().out


@pytest.mark.slow
def test_sigterm_saves_the_job_and_starts_no_other(tmp_path):
    settings = [*TINY, "iterations=100000", "checkpoint_every=2", "seed=0,1", f"out={tmp_path}"]
    run = RunFolder(tmp_path / "0")
    with subprocess.Popen([sys.executable, "-m", "legged_rl", "train", "--multirun", *settings]) as sweep:
        while not run.checkpoints.saved() and sweep.poll() is None:
            time.sleep(0.05)
        sweep.terminate()
    assert sweep.returncode == 143
    assert [job["status"] for job in json.loads((tmp_path / "sweep.json").read_text())["jobs"]] == [143]
    assert max(run.checkpoints.saved()) == len(list(run.metrics))
