"""Real runs, long enough to learn something."""

import json

import numpy as np
import pytest

from legged_rl.cli import main
from legged_rl.deploy import Policy
from legged_rl.run.folder import RunFolder
from scripts.train_with_nan import train_with_nan
from tests.support import ENGINES, TINY, rows_of

pytestmark = pytest.mark.slow


def test_the_default_recipe_walks_in_mujoco(tmp_path, no_obstacles, few_hardships):
    assert main(["train", "device=cpu", f"out={tmp_path}"]) == 0
    scores = json.loads((tmp_path / "eval.json").read_text())
    nominal = scores["tracking"]["nominal"]
    assert (scores["sim"], scores["verdict"]["outcome"], nominal["falls"]) == ("mujoco", "walks", 0)
    assert nominal["planar_error"] < 0.06 and nominal["yaw_error"] < 0.095  # those of MuJoCo Playground's policy
    assert scores["gait"]["swing_height"] > 0.03


@pytest.mark.long
def test_a_short_run_walks_even_with_nan_in_1_percent_of_its_envs_on_every_step(tmp_path, no_obstacles, few_hardships):
    # The costs grow over all of so short a run, which is about the default run's pace.
    assert train_with_nan(["device=cpu", "num_envs=512", "iterations=400", "task.ramp=1", f"out={tmp_path}"]) == 0
    scores = json.loads((tmp_path / "eval.json").read_text())
    assert scores["tracking"]["nominal"]["falls"] == 0
    assert scores["tracking"]["nominal"]["planar_error"] < 0.3  # standing still scores 0.69
    assert scores["gait"]["swing_height"] > 0.04
    rows = rows_of(tmp_path)
    assert rows[-1]["curriculum"] > 2 * rows[0]["curriculum"]
    assert sum(row["divergences"] for row in rows) / rows[-1]["steps"] == pytest.approx(0.01, rel=0.03)
    assert not any(row["skipped_updates"] for row in rows)


@pytest.mark.long
@pytest.mark.genesis
def test_errors_fall_in_genesis(tmp_path):
    # Commands and pushes are held as they start, so that the errors of early and late iterations compare.
    steady = ["task.commands.weight_gain=0", "task.pushes.speed=0"]
    settings = ["sim=genesis", "device=cpu", "num_envs=128", "iterations=150", "evaluate=false", *steady]
    assert main(["train", *settings, f"out={tmp_path}"]) == 0
    rows = rows_of(tmp_path)
    for name in ("planar_error", "yaw_error", "estimator_error/base_lin_vel"):
        early, late = (np.mean([row[name] for row in part]) for part in (rows[:10], rows[-10:]))
        assert late < 0.85 * early, name


@pytest.mark.parametrize("engine", ENGINES)
@pytest.mark.parametrize("task", ["gaits", "sprint"])
def test_a_few_iterations_of_gaits_and_sprint_end_in_an_export(tmp_path, task, engine):
    assert main(["train", *TINY, f"task={task}", f"sim={engine}", "iterations=3", f"out={tmp_path}"]) == 0
    run = RunFolder(tmp_path)
    assert [(row["skipped_updates"], row["divergences"]) for row in run.metrics] == [(0, 0)] * 3
    manifest = Policy(run.export).manifest
    assert (manifest["inputs"]["command"], manifest["torque_speed_curve"]) == (
        [13 if task == "gaits" else 3],
        task == "sprint",
    )
