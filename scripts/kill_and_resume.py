"""Kills a run at random moments, resumes it each time, and compares it with one that was left alone.

python scripts/kill_and_resume.py --kills 50 train num_envs=64 iterations=300 checkpoint_every=2
python scripts/kill_and_resume.py --ranks 2 distill go1_rough num_envs=16 iterations=60 checkpoint_every=2
"""

import argparse
import random
import socket
import subprocess
import sys
import time
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import psutil
import torch

from legged_rl.run.checkpoints import read_checkpoint
from legged_rl.run.folder import RunFolder

PHASES = {"starting": 0.2, "training": 0.7, "exporting": 0.1}  # and their shares of the kills


def kill_and_resume(words: Sequence[str], folder: Path, kills: int, ranks: int = 1, seed: int = 0) -> Counter[str]:
    """`words` are a verb and its settings. Raises if anything is lost, and returns the kills by phase."""
    alone, run, dice = RunFolder(folder / "alone"), RunFolder(folder / "killed"), random.Random(seed)
    words = [*words, "device=cpu", "evaluate=false"]

    def go_on() -> subprocess.Popen[str]:
        return launch(
            [words[0], f"resume={run.path}"] if run.config_file.exists() else [*words, f"out={run.path}"], ranks
        )

    began, job = time.monotonic(), launch([*words, f"out={alone.path}"], ranks)
    first = _wait_for(alone, 1, job)
    config = alone.config()
    last = _wait_for(alone, config.iterations, job)
    _finish(job)
    between_checkpoints = (last - first) * config.checkpoint_every / config.iterations
    lengths = {"starting": first - began, "training": 2 * between_checkpoints, "exporting": time.monotonic() - last}

    done: Counter[str] = Counter()
    while done.total() < kills:
        share, before, job = (done.total() + dice.random()) / kills, _latest(run), go_on()
        phase = "exporting" if share > 1 - PHASES["exporting"] else "training"
        phase = "starting" if dice.random() < PHASES["starting"] else phase
        if phase != "starting":
            target = max(share / (1 - PHASES["exporting"]) * config.iterations, before + 1)
            _wait_for(run, min(target, config.iterations), job)
        if phase != "starting" and before == config.iterations:  # there is no new checkpoint to wait for
            time.sleep(lengths["starting"])
        time.sleep(dice.uniform(0, lengths[phase]))
        if job.poll() is not None:
            _finish(job)
            continue
        _kill(job)
        done["exporting" if before == config.iterations and phase == "training" else phase] += 1
        for path in run.checkpoints.saved().values():
            read_checkpoint(path)
        _require(_latest(run) >= before, f"the checkpoint of iteration {before} is gone")
    _finish(go_on())
    _require(same(outcome(run.path), outcome(alone.path)), "the two runs' checkpoints or metrics differ")
    exports = [(one.export / "policy.onnx").read_bytes() for one in (run, alone)]
    _require(exports[0] == exports[1], "the two runs' exports differ")
    return done


def launch(words: Sequence[str], ranks: int = 1) -> subprocess.Popen[str]:
    command = [sys.executable, "-m"]
    if ranks > 1:
        with socket.create_server(("127.0.0.1", 0)) as probe:
            address = ["--master-addr=127.0.0.1", f"--master-port={probe.getsockname()[1]}"]
        command += ["torch.distributed.run", f"--nproc-per-node={ranks}", *address, "-m"]
    return subprocess.Popen(
        [*command, "legged_rl", *words], stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True
    )


def outcome(path: Path) -> dict[str, Any]:
    """All of a run's last checkpoint and metrics but the timings and the command."""
    run = RunFolder(path)
    rows = [row | {"seconds": 0} for row in run.metrics]
    return run.load_checkpoint() | {"seconds": 0, "provenance": 0, "rows": rows}


def same(a: Any, b: Any) -> bool:
    """Bit for bit, through nested dicts and lists."""
    if isinstance(a, list):
        return len(a) == len(b) and all(map(same, a, b))
    if isinstance(a, dict):
        return a.keys() == b.keys() and all(same(a[key], b[key]) for key in a)
    return torch.equal(a, b) if torch.is_tensor(a) else a == b


def _latest(run: RunFolder) -> int:
    return max(run.checkpoints.saved(), default=0)


def _wait_for(run: RunFolder, iteration: float, job: subprocess.Popen[str]) -> float:
    """Returns the time at which the run had a checkpoint that far on."""
    while _latest(run) < iteration and job.poll() is None:
        time.sleep(0.005)
    if job.returncode:
        _finish(job)
    return time.monotonic()


def _kill(job: subprocess.Popen[str]) -> None:
    """Kills the process with all its torchrun workers, as when a machine is taken away."""
    launcher = psutil.Process(job.pid)
    launcher.suspend()  # so that it starts no rank meanwhile
    for process in [*launcher.children(recursive=True), launcher]:
        with suppress(psutil.NoSuchProcess):
            process.kill()
    job.communicate()


def _finish(job: subprocess.Popen[str]) -> None:
    output = job.communicate()[0]
    _require(job.returncode == 0, f"a run that was not killed failed:\n{output}")


def _require(condition: bool, otherwise: str) -> None:
    if not condition:
        raise RuntimeError(otherwise)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    for name, default in (("kills", 50), ("ranks", 1), ("seed", 0)):
        parser.add_argument(f"--{name}", type=int, default=default)
    parser.add_argument("words", nargs="+", help="a verb, and its settings")
    args = parser.parse_args()
    with TemporaryDirectory() as folder:
        done = kill_and_resume(args.words, Path(folder), args.kills, args.ranks, args.seed)
    phases = ", ".join(f"{count} while {phase}" for phase, count in done.items())
    print(f"Killed {done.total()} times ({phases}). The run equals the one left alone, bit for bit.")


if __name__ == "__main__":
    main()
