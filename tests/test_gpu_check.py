import json
import subprocess
import sys

import pytest

from scripts import gpu_check


def test_without_a_gpu_it_says_so_and_writes_nothing(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    assert gpu_check.main() == 2
    assert "no NVIDIA GPU" in capsys.readouterr().err
    assert not list(tmp_path.iterdir())


def test_the_report_goes_on_after_a_failure_and_keeps_the_end_of_each_output(tmp_path):
    commands = {
        "missing": [str(tmp_path / "nothing")],
        "fails": [sys.executable, "-c", "import sys; sys.exit('no ' + 'kernel')"],
        "works": [sys.executable, "-c", "for line in range(500): print('line', line)"],
    }
    assert not gpu_check.write_report(commands, tmp_path / "report.md")
    report = (tmp_path / "report.md").read_text()
    for part in ("missing: FAILED", "fails: FAILED with status 1", "no kernel", "works: ok", "line 499"):
        assert part in report
    assert "line 100" not in report


@pytest.mark.parametrize(
    ("installed", "skips_genesis"), [((), []), (("pytest",), [True]), (("pytest", "genesis"), [False])]
)
def test_only_the_last_step_needs_more_than_the_base_install(installed, skips_genesis, tmp_path, monkeypatch):
    monkeypatch.setattr(gpu_check, "find_spec", installed.__contains__)
    tests = [command for command in gpu_check.steps(tmp_path).values() if "pytest" in command]
    assert ["not genesis" in command for command in tests] == skips_genesis


@pytest.mark.parametrize(("error", "passes"), [(0.19, True), (0.69, False)])
def test_a_training_that_does_not_walk_fails_the_check(error, passes, tmp_path):
    (tmp_path / "run").mkdir()
    (tmp_path / "run/eval.json").write_text(json.dumps({"tracking": {"nominal": {"planar_error": error}}}))
    command = gpu_check.steps(tmp_path)["Its score in MuJoCo"]
    assert (subprocess.run(command, capture_output=True, check=False).returncode == 0) == passes
