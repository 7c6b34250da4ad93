import re
import subprocess
import sys
from pathlib import Path

import pytest

from legged_rl.cli import VERBS, main
from legged_rl.cli.arguments import read_help
from legged_rl.settings.files import data_folder

REFERENCE = (Path(__file__).parents[2] / "docs/reference.md").read_text(encoding="utf-8")
HELP_FOR_ALL = """
import contextlib, sys
from legged_rl.cli import VERBS, main
for words in ([], *([verb] for verb in VERBS)):
    with contextlib.suppress(SystemExit):
        main([*words, "--help"])
sys.exit(" ".join({"torch", "numpy", "hydra", "mujoco", "rich"} & sys.modules.keys()) or None)
"""


def test_help_imports_nothing_heavy():
    result = subprocess.run([sys.executable, "-c", HELP_FOR_ALL], capture_output=True, text=True, check=False)
    assert (result.returncode, result.stderr, result.stdout.count("usage: legged-rl")) == (0, "", len(VERBS) + 1)


@pytest.mark.parametrize("verb", VERBS)
def test_a_verbs_help_has_an_example_and_only_keys_that_the_manual_has(verb, capsys):
    with pytest.raises(SystemExit, match="0"):
        main([verb, "--help"])
    shown = capsys.readouterr().out
    assert f"legged-rl {verb} " in shown.partition("example:")[2]
    for key in set(read_help(verb).keys) - {"KEY"}:
        assert f"`{key}=" in REFERENCE


def test_help_names_every_shipped_choice():
    shown = read_help("train").details
    files = [*data_folder("tasks").glob("*.yaml"), *data_folder("configs").glob("*/*.yaml")]
    assert {file.stem for file in files} <= set(re.findall(r"\w+", shown))
