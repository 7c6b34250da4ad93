"""The controller that an export folder carries."""

import ast
import os
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import onnx
import pytest

from legged_rl.export.bundle import write_bundle
from tests.deploy.go1.bench import POLICIES

# A robot that lies still, in the controller's own process and time. R2 is pressed twice, and then comes SIGTERM.
ROBOT = """
import os, runpy, signal, struct, sys, time
import lcm

bus, clock, gains = lcm.LCM("memq://"), [0.0], []
bus.subscribe("pd_plustau_targets", lambda channel, data: gains.append(struct.unpack_from(">d", data, 296)[0]))

def sleep(seconds):
    now = clock[0] = clock[0] + seconds
    legs = [0, 0.9, -1.8] * 4 + [now / 100] * 48
    imu = [0] * 12 + [now / 100] * 6 + [1] + [0] * 13
    remote = [0, 0, 0.5] + [0] * 9 + [int(now * 10) in (2, 4)]
    bus.publish("leg_control_data", struct.pack(">Q60f24x", 0x5352516A697F890F, *legs))
    bus.publish("state_estimator_data", struct.pack(">Q32f24x", 0xD50F90505DFFCB6D, *imu))
    bus.publish("rc_command", struct.pack(">Qh6f6h", 0x8EE4D605D87CFBC5, *remote))
    if now > 1:
        os.kill(os.getpid(), signal.SIGTERM)

lcm.LCM, time.sleep, time.monotonic = lambda url: bus, sleep, lambda: clock[0]
del sys.argv[0]
try:
    runpy.run_path(sys.argv[0], run_name="__main__")
finally:
    while bus.handle_timeout(0):
        pass
    print(max(gains), *gains[-10:])
"""


def python_36():
    candidates = [shutil.which("python3.6"), *Path.home().glob(".pyenv/versions/3.6.*/bin/python")]
    for python in filter(None, candidates):
        if not subprocess.run([python, "-V"], capture_output=True, check=False).returncode:
            return python
    pytest.skip("needs Python 3.6, on the PATH or in pyenv")


def test_every_export_carries_the_current_controller(trained_run, tmp_path):
    write_bundle(tmp_path)
    for folder in [trained_run / "export", *POLICIES.glob("go1_*")]:
        current = (folder / "deploy.pyz").read_bytes() == (tmp_path / "deploy.pyz").read_bytes()
        assert current, "run scripts/refresh_bundles.py"
        model = onnx.load(folder / "policy.onnx")
        assert (model.ir_version, [opset.version for opset in model.opset_import]) == (7, [13])
    with zipfile.ZipFile(tmp_path / "deploy.pyz") as bundle:
        for name in bundle.namelist():
            ast.parse(bundle.read(name), feature_version=(3, 6))


@pytest.mark.slow
@pytest.mark.parametrize(
    ("find_python", "packages"),
    [
        pytest.param(python_36, ["onnxruntime==1.6.0"], id="as on a Go1"),
        pytest.param(lambda: sys.executable, ["onnxruntime"], id="today's"),
    ],
)
def test_it_drives_in_a_clean_venv_with_numpy_onnxruntime_and_lcm(find_python, packages, tmp_path):
    def run(*command):
        environment = {key: value for key, value in os.environ.items() if key != "PYTHONPATH"}
        return subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, text=True, check=False)

    python = tmp_path / "env/bin/python"
    assert not run(find_python(), "-m", "venv", "env").returncode
    assert not run(python, "-m", "pip", "install", "pip>=21.3,<22" if "==" in packages[0] else "pip").returncode
    installed = run(python, "-m", "pip", "install", "--only-binary=:all:", "numpy", "lcm", *packages)
    assert not installed.returncode, installed.stderr
    assert run(python, "-c", "import legged_rl").returncode

    for name in ("go1_flat", "go1_gaits", "go1_rough"):
        folder = shutil.copytree(POLICIES / name, tmp_path / f"my {name}")
        result = run(python, "-c", ROBOT, folder / "deploy.pyz", "url=memq://", f"out={name}")
        assert (result.returncode, result.stderr) == (143, "")
        assert "Running" in result.stdout
        assert result.stdout.splitlines()[-1].split() == ["35.0"] + ["0.0"] * 10
        assert ",running," in (tmp_path / name / "record.csv").read_text()
    refusal = run(python, folder / "deploy.pyz")
    assert (refusal.returncode, "no default address" in refusal.stderr) == (2, True)
