"""`deploy.pyz` in a process of its own, against a simulated robot on loopback, in real time."""

import os
import shutil
import signal
import subprocess
import sys
from contextlib import closing, suppress
from pathlib import Path

import numpy as np
import psutil
import pytest

from legged_rl.cli import main
from legged_rl.deploy.simulated.rehearsal import run_bundle
from tests.deploy.bench import RUN, STAND, Bench, frozen
from tests.deploy.test_safeguards import BOTH, FAULTS

pytestmark = pytest.mark.slow
WHEN = 2.3  # s, by when it walks
TRIES = 5


def walk_until(event, policy, out, watch_for=0.7, python=sys.executable):
    """From WHEN on, `event(process, readings)` is called on every tick. `watch_for` s later the process is killed.

    A busy machine can stall the controller, which then rightly faults. Such a try does not count.
    """
    for attempt in range(TRIES):
        processes = []

        def tamper(time, readings, processes=processes):
            if time > WHEN:
                event(processes[0], readings)

        bench = Bench(STAND, RUN, (0, 99, {"left": (0, 1)}), policy=policy, tamper=tamper, on_loopback=True)
        if bench.hardware.name != "go1":
            bench.robot.builtin_mode = ""  # the handover has a test of its own

        def watch(process, bench=bench, processes=processes):
            processes[:] = [process]
            if bench.now() > WHEN + watch_for or bench.robot.now() > 60:
                process.kill()

        with closing(bench.robot.bus):
            bench.status = run_bundle(bench.request(99, out / str(attempt)), bench.robot, python, watch)
        early = [message for message in bench.sent if RUN[1] < message["time"] < WHEN]
        faults = [row for row in bench.rows() if row["mode"] == "fault"] if watch_for > 1 else []
        if early and all(message["kp"].any() for message in early) and not faults:
            assert bench.velocity(WHEN - 0.2, WHEN)[0] > 0.5 or bench.body.rope  # on which a G1 still hangs
            return bench
    pytest.fail("the robot never walked")


def once(action):
    done = set()
    return lambda process, readings: process.pid in done or (done.add(process.pid), action(process))


def watchdog_of(process):
    (child,) = psutil.Process(process.pid).children()
    return child


@BOTH
@pytest.mark.parametrize("name", ["SIGKILL", "SIGSTOP", "SIGHUP"])
def test_a_controller_that_is_killed_or_stopped_leaves_the_robot_damped(name, policy, tmp_path):
    watchdogs = []

    def send(process):
        watchdogs.append(watchdog_of(process))
        assert os.getsid(watchdogs[-1].pid) != os.getsid(process.pid) and "deploy" not in str(watchdogs[-1].cmdline())
        process.send_signal(getattr(signal, name))

    bench = walk_until(once(send), policy, tmp_path)
    assert WHEN < bench.damped_since() < WHEN + 0.7  # before the last kill, so a stopped controller did not end it
    assert bench.status == (129 if name == "SIGHUP" else 137)
    with suppress(psutil.NoSuchProcess):
        while watchdogs[-1].status() != psutil.STATUS_ZOMBIE:
            with suppress(psutil.TimeoutExpired):
                watchdogs[-1].wait(0.1)


def test_a_g1_obeys_the_watchdog_of_a_killed_controller(tmp_path):
    """It ignores a command without its `mode_machine`, which the watchdog must so have read for itself."""
    bench = walk_until(once(lambda process: process.kill()), "g1_flat", tmp_path)
    assert WHEN < bench.damped_since() < WHEN + 0.7 and not bench.robot.ignored


@BOTH
def test_a_controller_that_goes_on_after_a_stall_stays_damped(policy, tmp_path, capfd):
    ticks = {}

    def stall(process, readings):
        ticks[process.pid] = ticks.get(process.pid, 0) + 1
        if number := {1: signal.SIGSTOP, 150: signal.SIGCONT}.get(ticks[process.pid]):
            process.send_signal(number)

    bench = walk_until(stall, policy, tmp_path)
    assert bench.damped_since() < WHEN + 0.7 and "FAULT: the loop overran" in capfd.readouterr().out


@BOTH
def test_a_controller_whose_watchdog_is_killed_damps(policy, tmp_path, capfd):
    bench = walk_until(once(lambda process: watchdog_of(process).kill()), policy, tmp_path)
    assert bench.damped_since() < WHEN + 0.7 and "FAULT: the watchdog has ended" in capfd.readouterr().out


@BOTH
def test_with_a_lost_remote_it_stands(policy, tmp_path):
    freezes = {}
    bench = walk_until(
        lambda own, readings: freezes.setdefault(own.pid, frozen("remote"))(readings), policy, tmp_path, 4.5
    )
    assert np.abs(bench.velocity(WHEN + 4, WHEN + 4.4)).max() < 0.05 and bench.height(WHEN + 4.4) > 0.24


@BOTH
@pytest.mark.parametrize(
    "name",
    [
        "silence",
        "frozen joints",
        "a frozen IMU",
        "one NaN speed",
        "a huge speed",
        "tilt",
        "no orientation",
        "a straight knee",
    ],
)
def test_a_sensor_fault_ends_in_damping(name, policy, tmp_path, capfd):
    spoils, (make, _, _, reason) = {}, FAULTS[name]
    bench = walk_until(lambda own, readings: spoils.setdefault(own.pid, make())(readings), policy, tmp_path)
    assert bench.damped_since() < WHEN + 0.7 and reason in capfd.readouterr().out.split("FAULT: ")[-1]


@BOTH
def test_the_command_rehearses_over_loopback(policy, tmp_path, capfd):
    minutes = {"go1_flat": 0.13, "go2_flat": 0.22}[policy]
    assert any(
        main(["deploy", policy, "url=loopback", f"minutes={minutes}", f"out={tmp_path / str(attempt)}"]) == 0
        for attempt in range(TRIES)
    )
    printed = capfd.readouterr().out.split("Rehearsing")[-1]
    assert all(words in printed for words in ("deploy.pyz is process", "Running", "Peak power", "was left damped"))


def old_python(version):
    candidates = [shutil.which(f"python{version}"), *Path.home().glob(f".pyenv/versions/{version}.*/bin/python")]
    for python in filter(None, candidates):
        if not subprocess.run([python, "-V"], capture_output=True, check=False).returncode:
            return python
    pytest.skip(f"needs Python {version}, on the PATH or in pyenv")


@pytest.mark.parametrize(
    ("version", "packages", "policies"),
    [
        pytest.param("3.6", ["onnxruntime==1.6.0", "lcm"], ["go1_flat", "go1_gaits", "go1_rough"], id="as on a Go1"),
        pytest.param("3.8", ["onnxruntime", "cyclonedds==0.10.2"], ["go2_flat"], id="as on a Go2"),
        pytest.param(None, ["onnxruntime", "lcm"], ["go1_flat"], id="today's"),
    ],
)
def test_it_drives_and_is_watched_in_a_clean_venv(version, packages, policies, tmp_path, monkeypatch):
    def run(*command):
        return subprocess.run(command, capture_output=True, text=True, check=False)

    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("PYTHONPATH", raising=False)
    python = str(tmp_path / "env/bin/python")
    assert not run(old_python(version) if version else sys.executable, "-m", "venv", "env").returncode
    assert not run(python, "-m", "pip", "install", "pip>=21.3,<22" if version == "3.6" else "pip").returncode
    installed = run(python, "-m", "pip", "install", "--only-binary=:all:", "numpy", *packages)
    assert not installed.returncode, installed.stderr
    assert run(python, "-c", "import legged_rl").returncode
    (tmp_path / "json.py").write_text("raise SystemExit('the current folder is not on the path')")

    for policy in policies:
        bench = walk_until(once(subprocess.Popen.kill), policy, tmp_path / f"my {policy}", python=python)
        assert bench.damped_since() < WHEN + 0.7 and "running" in bench.modes()
    refusal = run(python, bench.policy.folder / "deploy.pyz")
    assert (refusal.returncode, "no default address" in refusal.stderr) == (2, True)
