"""`deploy.pyz`: this package's own Go1 controller as one file, for a robot that has no room for the rest."""

import zipfile
from pathlib import Path

NAME = "deploy.pyz"
# A Go1's computer has Python 3.6. So these modules quote their annotations, and do without dataclasses, `:=` and `|`
# between dicts. They import only each other, numpy, onnxruntime and lcm.
MODULES = (
    *("__init__", "errors", "folders", "deploy/__init__", "deploy/runtime"),
    *(
        f"deploy/go1/{name}"
        for name in ("__init__", "command", "fitness", "link", "loop", "messages", "pilot", "record")
    ),
)
MAIN = "import sys\n\nfrom legged_rl.deploy.go1.command import main\n\nsys.exit(main())\n"


def write_bundle(folder: Path) -> None:
    """The same source always gives the same bytes."""
    package = Path(__file__).parents[1]
    sources = {f"legged_rl/{name}.py": (package / f"{name}.py").read_text(encoding="utf-8") for name in MODULES}
    with zipfile.ZipFile(folder / NAME, "w") as bundle:
        for name, source in {"__main__.py": MAIN, **sources}.items():
            bundle.writestr(zipfile.ZipInfo(name), source)
