import json
import shutil

import pytest

from legged_rl.cli import main


@pytest.fixture
def shown(monkeypatch):
    """What each `eval` would show, and where. A result is the iteration and the engine that were scored."""
    calls = []

    def run_suite(policy, config):
        return {"iteration": policy.manifest["provenance"]["iteration"], "sim": config.sim, "verdict": {}}

    monkeypatch.setattr("legged_rl.evaluate.scoring.run_suite", run_suite)
    monkeypatch.setattr("legged_rl.cli.eval.present", lambda title, entries, out, _: calls.append((entries, out)))
    return calls


def scored(shown):
    return [(subject.results["iteration"], out) for entries, out in shown for subject in entries]


@pytest.mark.slow
def test_a_run_is_scored_at_the_checkpoint_asked_for_or_else_by_its_export(trained_run, tmp_path, shown):
    run = shutil.copytree(trained_run, tmp_path / "run")
    assert main(["eval", str(run), "checkpoint=2", f"out={tmp_path / 'scores'}"]) == 0
    assert main(["export", str(run), "checkpoint=2"]) == 0
    assert main(["eval", str(run)]) == 0
    assert main(["eval", str(run / "export")]) == 0
    assert scored(shown) == [(2, tmp_path / "scores"), (2, run), (2, run / "export")]


@pytest.mark.parametrize("removed", ["export", "checkpoints"])
def test_a_run_needs_only_its_export_or_its_checkpoints(trained_run, tmp_path, shown, removed):
    run = shutil.copytree(trained_run, tmp_path / "run")
    shutil.rmtree(run / removed)
    assert main(["eval", str(run)]) == 0
    assert scored(shown) == [(4, run)]


def test_each_policy_is_compared_in_each_engine_under_a_name_of_its_own(trained_run, tmp_path, shown, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in ("a/run", "seed=1/run"):
        shutil.copytree(trained_run, name)
    assert main(["eval", "a/run", "sim=mujoco,genesis", "seed=1/run", "a/../a/run"]) == 0
    ((entries, out),) = shown
    assert out.name.startswith("compare_")
    assert [subject.run.path.parent.name for subject in entries] == ["a", "a", "seed=1", "seed=1"]
    assert json.loads((out / "eval.json").read_text())["compared"] == {
        f"{name}/run in {sim}": {"iteration": 4, "sim": sim, "verdict": {}}
        for name in ("a", "seed=1")
        for sim in ("mujoco", "genesis")
    }
