"""The controller that an export folder carries."""

import ast
import io
import os
import subprocess
import sys
import zipfile

import onnx
import pytest

from legged_rl.export.bundle import bundle
from legged_rl.settings.files import shipped_policies

AT_NUMPYS_IMPORT = """
import os, platform, runpy, sys
platform.machine = lambda: sys.argv[2]
def watch(event, arguments):
    if event == "import" and arguments[0] == "numpy":
        print(os.environ.get("OPENBLAS_CORETYPE"), flush=True)
        os._exit(0)
sys.addaudithook(watch)
runpy.run_path(sys.argv[1], run_name="__main__")
"""


def test_every_export_carries_the_current_controller(trained_run):
    for folder in [trained_run / "export", *shipped_policies().values()]:
        current = (folder / "deploy.pyz").read_bytes() == bundle()
        assert current, "run scripts/refresh_policies.py"
        model = onnx.load(folder / "policy.onnx")
        assert (model.ir_version, [opset.version for opset in model.opset_import]) == (7, [13])
    with zipfile.ZipFile(io.BytesIO(bundle())) as archive:
        for name in archive.namelist():
            ast.parse(archive.read(name), feature_version=(3, 6))


@pytest.mark.parametrize(
    ("machine", "given", "expected"), [("aarch64", None, "ARMV8"), ("aarch64", "A57", "A57"), ("x86_64", None, "None")]
)
def test_on_arm_openblas_is_told_its_core_before_numpy_is_imported(machine, given, expected):
    environment = {key: value for key, value in (os.environ | {"OPENBLAS_CORETYPE": given}).items() if value}
    command = [sys.executable, "-c", AT_NUMPYS_IMPORT, shipped_policies()["go1_flat"] / "deploy.pyz", machine]
    assert subprocess.run(command, env=environment, capture_output=True, text=True, check=True).stdout.split() == [
        expected
    ]
