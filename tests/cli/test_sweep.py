import csv
import json
import shutil
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pytest
from matplotlib.figure import Figure

from legged_rl.cli import main
from legged_rl.cli.sweep import _scores
from legged_rl.evaluate.report.charts import draw_curves
from legged_rl.evaluate.report.history import History, band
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


@pytest.fixture
def jobs_give(trained_run, monkeypatch):
    """In place of training. It takes a function from a job's settings to its successes, or None for a failure."""

    def arrange(successes):
        def job(command):
            settings = dict(word.split("=", 1) for word in command if "=" in word)
            if (count := successes(settings)) is None:
                return popen(["false"])
            folder = shutil.copytree(trained_run, settings["out"])
            row = {"successes": count, "trials": 10, "falls": 0, "trips": 0, "peak_power": 1, "peak_joint_speed": 1}
            results = {"scale": {}, "success": {"nominal": row | {"seconds": 2.0 if count > 2 else None}}}
            Path(folder, "eval.json").write_text(json.dumps(results))
            return popen(["true"])

        monkeypatch.setattr("subprocess.Popen", job)

    popen = subprocess.Popen
    return arrange


def test_runs_that_differ_only_in_seed_give_a_mean_and_a_spread(tmp_path, jobs_give, capsys):
    counts = {"0.5": [2, 4, 9], "0.9": [8, None, 6]}
    jobs_give(lambda settings: counts[settings["+algo.lam"]][int(settings["seed"])])
    out = tmp_path / "sweep"
    assert main(["train", "--multirun", "seed=0,1,2", "num_envs=8", "+algo.lam=0.5,0.9", f"out={out}"]) == 1
    sweep = json.loads((out / "sweep.json").read_text())
    assert [job["overrides"] for job in sweep["jobs"][:2]] == [["seed=0", f"+algo.lam={x}"] for x in (0.5, 0.9)]
    assert [(group["overrides"], group["jobs"], group["scores"]["success"]) for group in sweep["groups"]] == [
        (["+algo.lam=0.5"], [0, 2, 4], pytest.approx({"runs": 3, "mean": 0.5, "std": 0.13**0.5})),
        (["+algo.lam=0.9"], [1, 5], pytest.approx({"runs": 2, "mean": 0.7, "std": 0.02**0.5})),
    ]
    rows = [line.split() for line in capsys.readouterr().out.splitlines()]
    assert ["4", "seed=2", "done", "0.9"] in rows and ["+algo.lam=0.5", "3", "0.5", "±", "0.361"] in rows
    with (out / "sweep.csv").open(encoding="utf-8-sig", newline="") as file:
        assert list(csv.reader(file))[:4] == [
            ["settings", "score", "case", "runs", "mean", "std"],
            ["'+algo.lam=0.5", "Successes", "nominal", "3", "5", "3.60555"],  # so that it is no formula
            ["'+algo.lam=0.9", "Successes", "nominal", "2", "7", "1.41421"],
            ["'+algo.lam=0.5", "Time to succeed, median, s", "nominal", "2", "2", "0"],
        ]
    page = (out / "sweep.html").read_text(encoding="utf-8")
    assert "<td>5.0 ± 3.6 of 10</td><td><mark>7.0 ± 1.4 of 10</mark></td>" in page and "(2 of 3 runs)" in page
    assert (out / "curves.pdf").exists()


def test_the_velocity_suites_headline_scores(tmp_path):
    scores = {"tracking": {"nominal": {"planar_error": 0.125, "yaw_error": 0.375, "falls": 0}, "other": {"falls": 7}}}
    scores |= {"pushes": {"1": 1.0, "2": 0.75, "3": 0.5, "4": 0.25}, "gait": {"cost_of_transport": None}}
    (tmp_path / "eval.json").write_text(json.dumps(scores))
    assert list(_scores(tmp_path).values()) == [0.125, 0.375, 7, 0.5, None]


def test_a_band_is_the_mean_and_spread_where_every_run_has_a_value():
    curves = [[1, 2, 3, 4, 5], [3, np.nan, 7, 4], [np.nan, 8, 8, 4]]
    runs = [History({"steps": 10 * np.arange(len(own)), "reward": np.array(own, float)}, {}, None) for own in curves]
    np.testing.assert_allclose(band(runs, "reward"), [[10, 20, 30], [5, 6, 4], [3, 7**0.5, 0]])
    figure = Figure((10, 1))
    draw_curves(figure, {"a": runs})
    (shaded,) = figure.axes[0].collections
    assert shaded.get_paths()[0].get_extents().intervaly == pytest.approx([2, 6 + 7**0.5])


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
