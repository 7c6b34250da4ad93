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


@pytest.mark.slow
def test_its_steps_run_every_cuda_test_once(tmp_path):
    steps = [command[3:] for command in gpu_check.steps(tmp_path).values() if command[1:3] == ["-m", "pytest"]]
    everything = ["-q", "-m", "cuda"]
    program = f"""
import pytest
for words in {[*steps, everything]}:
    assert pytest.main([*words, "--collect-only"]) == 0
    print("END")
"""
    output = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True, check=True).stdout
    *parts, whole, _ = ([line for line in part.splitlines() if "::" in line] for part in output.split("END"))
    assert all(parts)
    assert sorted(name for part in parts for name in part) == sorted(whole)
