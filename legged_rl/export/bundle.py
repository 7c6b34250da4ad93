"""Building `deploy.pyz`: this package's controller as one file, for a robot that has no room for the rest."""

import io
import zipfile
from pathlib import Path

NAME = "deploy.pyz"
# A Go1's computer has Python 3.6. So these modules quote their annotations, and do without dataclasses, `:=` and `|`
# between dicts. They import only each other, numpy, onnxruntime, and lcm or cyclonedds.
MODULES = ("__init__.py", "errors.py", "run/__init__.py", "run/paths.py", "deploy/*.py", "deploy/links/*.py")
MAIN = """import os
import platform
import sys

if platform.machine() == "aarch64":  # on a Jetson, numpy 1.19.5 otherwise dies of an illegal instruction
    os.environ.setdefault("OPENBLAS_CORETYPE", "ARMV8")

from legged_rl.deploy.command import main

sys.exit(main())
"""


def bundle() -> bytes:
    """The same source always gives the same bytes."""
    package, content = Path(__file__).parents[1], io.BytesIO()
    with zipfile.ZipFile(content, "w") as archive:
        archive.writestr(zipfile.ZipInfo("__main__.py"), MAIN)
        for path in sorted(path for pattern in MODULES for path in package.glob(pattern)):
            name = path.relative_to(package.parent).as_posix()
            archive.writestr(zipfile.ZipInfo(name), path.read_text(encoding="utf-8"))
    return content.getvalue()


def write_bundle(folder: Path) -> None:
    (folder / NAME).write_bytes(bundle())
