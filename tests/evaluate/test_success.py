"""Tasks that declare their own measure of success."""

import json
import re
import shutil
import sys
from pathlib import Path

import numpy as np
import pytest

from legged_rl.cli import main
from legged_rl.deploy import Policy
from legged_rl.evaluate import run_suite
from legged_rl.evaluate.runner import Trial
from legged_rl.evaluate.success import SuccessTrials, score
from legged_rl.evaluate.suite import suite_robot
from legged_rl.settings.files import shipped_policies
from legged_rl.settings.schema import EvalConfig
from legged_rl.task import user_code
from tests.support import TINY, Driver, close, rows_of

PAGE = (Path(__file__).parents[2] / "docs/own-commands.md").read_text(encoding="utf-8")
FILES = dict(re.findall(r"`([\w.]+)`:\n\n```\w+\n(.*?)```", PAGE, re.DOTALL))


@pytest.fixture
def lab(tmp_path, monkeypatch):
    for name, text in FILES.items():
        (tmp_path / name).write_text(text, encoding="utf-8")
    monkeypatch.setattr(sys, "path", list(sys.path))
    monkeypatch.setattr("legged_rl.evaluate.report.video.FRAME_RATE", 1)
    return tmp_path


def test_a_trial_succeeds_only_if_it_is_in_time_holds_on_and_neither_falls_nor_trips():
    met = ["01111", "10111", "00011", "11110", "11111", "11111"]
    record = np.zeros((5, 5, 6))
    record[0] = np.array([list(map(int, trial)) for trial in met]).T
    record[1, 2, 4] = record[2, 4, 5] = 1
    record[3, 1], record[4, 3] = [10, 20, 30, 40, 50, 60], 7
    assert score(record, dt=0.5, within=1.5) == {
        **{"successes": 2, "trials": 6, "falls": 1, "trips": 1},
        **{"seconds": (1.0 + 1.5) / 2, "peak_power": 35, "peak_joint_speed": 7},
    }


@pytest.mark.slow
def test_recovers_trials_start_from_rest_on_the_ground_and_follow_the_seed():
    policy = Policy(shipped_policies()["go1_recover"])

    def start(seed):
        return (
            SuccessTrials(policy, suite_robot(policy), EvalConfig(seed=seed))
            .begin([Trial()] * 24, np.arange(24))[0]
            .physics
        )

    first = start(0)
    assert first.base_pos[:, 2].max() < 0.25 and first.base_world_vel.norm(dim=1).median() < 0.01
    assert (first.base_quat[:, 1:3].square().sum(1) > 0.9).sum() >= 6  # on their backs
    close(start(0).pose(), first.pose(), 0)
    assert (start(2**32 - 1).joint_pos != first.joint_pos).any(1).all()


@pytest.mark.slow
def test_a_policy_that_has_not_learnt_to_get_up_fails_and_no_such_task_is_deployed(tmp_path, monkeypatch, capsys):
    monkeypatch.setattr("legged_rl.evaluate.success.TRIALS", 5)
    assert main(["train", *TINY, "task=recover", "iterations=1", "task.success.within=0.5", f"out={tmp_path}"]) == 0
    assert "planar_error" not in rows_of(tmp_path)[0]
    results = run_suite(Policy(tmp_path / "export"), EvalConfig())
    assert (results["verdict"]["outcome"], results["success"]["nominal"]["successes"]) == ("fails", 0)
    assert main(["deploy", "go1_recover", "url=udpm://127.0.0.1:7667"]) == 2
    assert "may not run on a robot" in capsys.readouterr().err


def test_the_manuals_reset_lays_a_robot_on_its_side(lab):
    (lab / "sides.py").write_text(re.findall(r"```python\n(.*?)```", PAGE, re.DOTALL)[-1])
    driver = Driver("task.resets.side={fn:sides.on_its_side,spread:0}", f"task.module_folders=['{lab}']")
    close(driver.env.state.projected_gravity, [0, -1, 0])


@pytest.mark.slow
def test_an_export_alone_cannot_be_scored_by_a_users_measure(lab, capsys):
    assert main(["train", *TINY, f"task={lab / 'goal.yaml'}", "iterations=1", f"out={lab / 'run'}"]) == 0
    user_code.IMPORTED.clear()
    alone = shutil.copytree(lab / "run/export", lab / "alone")
    assert main(["eval", str(alone)]) == 2
    assert "an export never imports code" in capsys.readouterr().err and not user_code.IMPORTED


@pytest.mark.long
def test_the_manuals_goal_task_is_short_and_learns_to_end_within_20_cm(lab):
    assert sum(len(text.splitlines()) for text in FILES.values()) < 40
    assert main(["train", f"task={lab / 'goal.yaml'}", "device=cpu", f"out={lab / 'run'}"]) == 0
    assert Policy(lab / "run/export").manifest["trial"]["success"]["radius"] == 0.2
    results = json.loads((lab / "run/eval.json").read_text())
    assert (results["sim"], results["verdict"]["outcome"]) == ("mujoco", "succeeds")
    assert results["success"]["nominal"]["successes"] >= 90 and results["success"]["nominal"]["seconds"] > 1
