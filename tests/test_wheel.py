import subprocess
import sys
import sysconfig
import venv
from pathlib import Path

import pytest

from tests.support import TINY

pytestmark = pytest.mark.slow


def test_a_wheel_trains_outside_the_checkout_with_no_compiler_on_the_path(tmp_path):
    def run(*command, env=None):
        return subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=True, env=env).stdout

    # The new environment borrows this one's dependencies, but not its link to the checkout.
    venv.create(tmp_path / "env")
    python = tmp_path / "env/bin/python"
    packages = Path(run(python, "-c", "import sysconfig; print(sysconfig.get_path('purelib'))").strip())
    run(sys.executable, "-m", "pip", "wheel", "--no-deps", "--no-build-isolation", Path(__file__).parents[1])
    run(sys.executable, "-m", "pip", "--python", python, "install", "--no-deps", *tmp_path.glob("*.whl"))
    assert sorted(path.name for path in packages.iterdir() if path.suffix != ".dist-info") == ["legged_rl"]
    (packages / "borrowed.pth").write_text(sysconfig.get_path("purelib"))

    bare = {"PATH": str(tmp_path / "env/bin"), "HOME": str(tmp_path)}  # with an empty kernel cache
    printed = run(tmp_path / "env/bin/legged-rl", "train", *TINY, "iterations=1", env=bare)
    assert "Export of iteration 1: runs/go1_flat_" in printed
    assert list(tmp_path.glob("runs/*/report.html")) and list(tmp_path.glob("runs/*/export/deploy.pyz"))
    shipped = Path(
        run(python, "-c", "from legged_rl.settings.files import data_folder; print(data_folder('policies'))").strip()
    )
    assert shipped.is_relative_to(packages)
    assert (shipped / "go1_flat/policy.onnx").is_file()
