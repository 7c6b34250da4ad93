import shutil

import pytest

from legged_rl.cli import main
from legged_rl.deploy import Policy


@pytest.fixture
def scored(monkeypatch):
    """Which iteration each `eval` would score, and where it would write."""
    calls = []

    def record(export, config, out, console):
        calls.append((Policy(export).manifest["provenance"]["iteration"], out))

    monkeypatch.setattr("legged_rl.verbs.evaluate.score", record)
    return calls


def test_a_run_is_scored_at_the_checkpoint_asked_for_whatever_was_exported(trained_run, tmp_path, scored):
    run = shutil.copytree(trained_run, tmp_path / "run")
    assert main(["eval", str(run), "checkpoint=2", f"out={tmp_path / 'scores'}"]) == 0
    assert main(["export", str(run), "checkpoint=2"]) == 0
    assert main(["eval", str(run)]) == 0
    assert main(["eval", str(run / "export")]) == 0
    assert scored == [(2, tmp_path / "scores"), (4, run), (2, run / "export")]


@pytest.mark.parametrize("removed", ["export", "checkpoints"])
def test_a_run_needs_only_its_export_or_its_checkpoints(trained_run, tmp_path, scored, removed):
    run = shutil.copytree(trained_run, tmp_path / "run")
    shutil.rmtree(run / removed)
    assert main(["eval", str(run)]) == 0
    assert scored == [(4, run)]
