"""Someone else's run or export imports nothing unasked."""

import json
import shutil
import sys

import pytest

from legged_rl.cli import main
from legged_rl.settings.files import dump_yaml, read_yaml
from tests.support import TINY, contents

MODULE = "from pathlib import Path\nPath(__file__).with_name('ran').touch()\ndef f(state): return 0 * state.base_height"
TERM = {"fn": "strangers_terms.f", "weight": 1}


@pytest.fixture
def run(trained_run, tmp_path, monkeypatch):
    """With a module that leaves a mark, on a machine that trusts nothing yet."""
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "state"))
    monkeypatch.setattr(sys, "path", list(sys.path))
    monkeypatch.delitem(sys.modules, "strangers_terms", raising=False)
    path = shutil.copytree(trained_run, tmp_path / "run")
    (path / "strangers_terms.py").write_text(MODULE)
    return path


def edit(run, **task):
    config = read_yaml(run / "config.yaml")
    for key, value in task.items():
        config["task"][key] = config["task"][key] | value if isinstance(value, dict) else value
    (run / "config.yaml").write_text(dump_yaml(config))


def edit_manifest(run, **entries):
    path = run / "export/policy.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | entries))


@pytest.mark.parametrize(
    "command", ["train resume=RUN", "distill RUN", "distill RUN --cfg job", "export RUN", "eval RUN", "play RUN"]
)
def test_a_strangers_terms_are_not_imported(command, run, capsys):
    edit(run, rewards={"theirs": TERM}, module_folders=[str(run)])
    edit_manifest(run, own_inputs={"theirs": TERM})
    before = contents(run)
    assert main([word.replace("RUN", str(run)) for word in command.split()]) == 2
    message = capsys.readouterr().err
    assert "'strangers_terms.f'" in message and "trust=true" in message
    assert contents(run) == before
    assert str(run) not in sys.path


def test_nor_are_those_that_only_distilling_brings_to_light(run, capsys):
    sys.path.append(str(run))
    edit(run, student={"task.rewards.theirs": TERM})
    assert main(["distill", str(run), "--cfg", "job"]) == 2
    assert "trust=true" in capsys.readouterr().err
    assert not (run / "ran").exists()


def test_a_saved_config_is_text_in_which_nothing_is_interpolated(run, capsys, monkeypatch):
    monkeypatch.setenv("SECRET", "hunter2")
    edit(run, name="${oc.env:SECRET}", student={"wandb": "${oc.env:SECRET}"})
    assert main(["distill", str(run), "--cfg", "job"]) == 0
    assert "hunter2" not in capsys.readouterr().out


def test_a_term_that_the_user_adds_to_a_student_needs_no_say_so(run):
    sys.path.append(str(run))
    assert main(["distill", str(run), "--cfg", "job", "task.rewards.mine={fn:strangers_terms.f,weight:1}"]) == 0


def test_the_module_in_a_gymnasium_id_is_not_imported(run, capsys):
    sys.path.append(str(run))
    edit_manifest(run, gym={"id": "strangers_terms:Env-v0", "arguments": {}, "episodes": 1})
    assert main(["eval", str(run / "export")]) == 2
    assert "trust=true" in capsys.readouterr().err
    assert not (run / "ran").exists()


@pytest.mark.slow
def test_the_say_so_is_remembered_for_that_code_alone(run, tmp_path):
    edit(run, rewards={"theirs": TERM}, module_folders=[str(run)])
    assert main(["export", str(run), "trust=true"]) == 0
    assert (run / "ran").exists()
    assert main(["distill", str(run), "--cfg", "job"]) == 0
    shutil.copy(run / "strangers_terms.py", tmp_path)
    edit(run, module_folders=[str(tmp_path), str(run)])
    assert main(["distill", str(run), "--cfg", "job"]) == 2


@pytest.mark.slow
def test_weights_and_scores_need_no_say_so(run, tmp_path, brief_suite):
    edit(run, rewards={"theirs": TERM}, module_folders=[str(run)])
    assert main(["eval", str(run)]) == 0
    assert main(["train", *TINY, "iterations=1", f"init={run}", f"out={tmp_path / 'new'}"]) == 0
    assert not (run / "ran").exists()


def test_without_a_home_to_write_to_the_say_so_still_works(run, monkeypatch):
    edit(run, rewards={"theirs": TERM}, module_folders=[str(run)])
    monkeypatch.setenv("XDG_STATE_HOME", str(run / "config.yaml"))
    assert [main(["distill", str(run), "--cfg", "job", *more]) for more in (["trust=true"], [])] == [0, 2]
