"""Checks legged-rl on an NVIDIA GPU, and writes one file for a bug report. Run it with `make gpu-check`."""

import shlex
import subprocess
import sys
import time
from collections.abc import Mapping, Sequence
from importlib.util import find_spec
from pathlib import Path

from legged_rl.run import devices
from legged_rl.run.paths import unused_path

VERSIONS = "import sys, legged_rl.run.provenance as p; print(sys.version, p.commit(), p.versions())"
WALKS = (  # standing still scores 0.69 m/s
    "import json, sys; scores = json.load(open(sys.argv[1]))['tracking']['nominal']; print(scores); "
    "sys.exit(scores['planar_error'] > 0.2)"
)
KEPT_LINES = 80  # of each step's output, from its end: the whole report has to fit in a web form


def steps(folder: Path) -> dict[str, list[str]]:
    """The last needs the `dev` extra, and is left out without it. Of its tests, some need Genesis too."""
    cli, scripts = [sys.executable, "-m", "legged_rl"], Path(__file__).parent
    tests = [sys.executable, "-m", "pytest", str(scripts.parent / "tests/test_cuda.py"), "-q", "-rA", "--tb=short"]
    return {
        "Driver": ["nvidia-smi"],
        "Versions": [sys.executable, "-c", VERSIONS],
        "The compiled step against the CPU's": [sys.executable, str(scripts / "check_kernels.py")],
        "Benchmark": [*cli, "bench", "device=cuda", "sim=native", f"out={folder / 'bench'}"],
        "A short training": [*cli, "train", "device=cuda", "iterations=300", f"out={folder / 'run'}"],
        "Its score in MuJoCo": [sys.executable, "-c", WALKS, str(folder / "run/eval.json")],
    } | ({"CUDA tests": tests + ["-m", "not genesis"] * (not find_spec("genesis"))} if find_spec("pytest") else {})


def write_report(commands: Mapping[str, Sequence[str]], report: Path) -> bool:
    """Runs every command, whatever became of those before it. Returns whether all succeeded."""
    passed = True
    for title, command in commands.items():
        print(f"{title}: ", end="", flush=True)
        started = time.monotonic()
        try:
            result = subprocess.run(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, check=False)
            status, output = result.returncode, result.stdout.decode(errors="replace")
        except OSError as error:
            status, output = 127, str(error)
        verdict = f"{f'FAILED with status {status}' if status else 'ok'}, {time.monotonic() - started:.0f} s"
        print(verdict)
        lines = [f"$ {shlex.join(command)}", *output.splitlines()[-KEPT_LINES:]]
        with report.open("a", encoding="utf-8") as file:
            file.write(f"## {title}: {verdict}\n\n" + "".join(f"    {line}\n" for line in lines) + "\n")
        passed &= not status
    return passed


def main() -> int:
    if not devices.has_nvidia_gpu():
        print("gpu-check: no NVIDIA GPU is visible to nvidia-smi, so there is nothing to check.", file=sys.stderr)
        return 2
    folder = unused_path("gpu_check")
    folder.mkdir(parents=True)
    passed = write_report(steps(folder), folder / "report.md")
    print(f"{'All passed' if passed else 'Something failed'}. Report: {folder / 'report.md'}")
    return int(not passed)


if __name__ == "__main__":
    sys.exit(main())
