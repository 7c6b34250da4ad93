"""Code is trusted where it lies, and a run uses the code of the project that it lies in."""

import json
import shutil
import sys

import pytest

from legged_rl.cli import main
from legged_rl.settings.files import dump_yaml, read_yaml
from tests.support import TINY, rows_of

pytestmark = pytest.mark.slow

MODULE = """from pathlib import Path
Path(__file__).with_name("ran").touch()
def pay(state): return 0 * state.base_height + {}
def other(state): return state.base_height
"""


@pytest.fixture
def project(tmp_path, monkeypatch):
    """With a module, and a run that was trained with it. The module is then forgotten, as in a new process."""
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "state"))
    home, path = tmp_path / "mine", list(sys.path)
    home.mkdir()
    (home / "our_lab.py").write_text(MODULE.format(1))
    monkeypatch.chdir(home)
    monkeypatch.setattr(sys, "path", list(path))
    term = "task.rewards.pay={fn:our_lab.pay,weight:1}"
    assert main(["train", *TINY, "sim=mujoco", "iterations=1", term, "out=runs/a"]) == 0
    sys.path[:] = path
    del sys.modules["our_lab"]
    (home / "ran").unlink()
    monkeypatch.chdir(tmp_path)
    yield home
    sys.modules.pop("our_lab", None)


def edit(run, **task):
    config = read_yaml(run / "config.yaml")
    (run / "config.yaml").write_text(dump_yaml(config | {"task": config["task"] | task}))


@pytest.mark.parametrize("folders", [[], ["."], ["nowhere"]], ids=str)
@pytest.mark.parametrize("command", ["distill . iterations=1", "export .", "train resume=.", "eval . checkpoint=1"])
def test_a_strangers_file_with_a_trusted_name_is_not_run(command, folders, project, tmp_path, monkeypatch, capsys):
    theirs = shutil.copytree(project / "runs/a", tmp_path / "theirs")
    (theirs / "our_lab.py").write_text(MODULE.format(2))
    edit(theirs, module_folders=folders)
    monkeypatch.chdir(theirs)
    sys.path.insert(0, "")  # as `python -m legged_rl` has it
    assert main(command.split()) == 2
    assert str(theirs / "our_lab.py") in capsys.readouterr().err
    assert not (theirs / "ran").exists()


def test_a_term_that_the_user_names_is_not_taken_from_the_teachers_folder_unasked(project, tmp_path):
    theirs = shutil.copytree(project / "runs/a", tmp_path / "theirs")
    (theirs / "our_lab.py").write_text(MODULE.format(2))
    edit(theirs, module_folders=["."])
    assert main(["distill", str(theirs), "task.rewards.pay.fn=our_lab.pay", "--cfg", "job"]) == 2
    assert not (theirs / "ran").exists()


def test_only_the_functions_that_were_trusted_in_a_file_may_be_named(project):
    assert main(["export", str(project / "runs/a")]) == 0
    edit(project / "runs/a", rewards={"pay": {"fn": "our_lab.other", "weight": 1}})
    assert main(["export", str(project / "runs/a")]) == 2


@pytest.mark.parametrize("released", [False, True], ids=["today's", "format 1"])
@pytest.mark.parametrize("move", [shutil.copytree, shutil.move])
def test_a_copied_or_moved_project_resumes_with_its_own_code_once_it_is_trusted(move, released, project, tmp_path):
    if released:
        edit(project / "runs/a", module_folders=[str(project)])
    move(project, new := tmp_path / "elsewhere")
    (new / "our_lab.py").write_text(MODULE.format(7.5))
    resume = ["train", f"resume={new / 'runs/a'}"]
    assert main([*resume, "iterations=2"]) == 2
    assert [main([*resume, *more]) for more in (["iterations=2", "trust=true"], ["iterations=3"])] == [0, 0]
    assert [row["reward/pay"] for row in rows_of(new / "runs/a")] == [1, 7.5, 7.5]
    assert not (project / "ran").exists()


def test_a_run_that_is_moved_out_of_its_project_still_finds_its_code(project, tmp_path):
    assert main(["train", f"resume={shutil.move(project / 'runs/a', tmp_path / 'a')}", "iterations=2"]) == 0


def test_two_projects_in_one_process_each_get_their_own_module(project, tmp_path):
    new = shutil.copytree(project, tmp_path / "copy")
    (new / "our_lab.py").write_text(MODULE.format(7.5))
    for home, pay in ((project, 1), (new, 7.5)):
        assert main(["train", f"resume={home / 'runs/a'}", "iterations=2", "trust=true"]) == 0
        assert rows_of(home / "runs/a")[-1]["reward/pay"] == pay


def test_a_sweeps_jobs_import_nothing_from_the_current_folder(tmp_path, monkeypatch):
    (tmp_path / "yaml.py").write_text(MODULE.format(0))
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", [folder for folder in sys.path if folder])  # as the legged-rl command has it
    assert main(["train", "--multirun", "num_envs=0", "out=sweep"]) == 1  # the job refuses that, after its imports
    assert not (tmp_path / "ran").exists()
    assert json.loads((tmp_path / "sweep/sweep.json").read_text())["jobs"][0]["status"] == 2
