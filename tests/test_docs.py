import re
from pathlib import Path

import pytest

from legged_rl import rollout
from legged_rl.env.observations import OBSERVATIONS
from legged_rl.env.rewards import REWARDS
from legged_rl.env.terminations import TERMINATIONS

ROOT = Path(__file__).parents[1]


@pytest.mark.parametrize("page", ["rollout.md", "export.md", "gaits.md", "deploy.md"])
def test_the_pages_examples_run_and_their_assertions_hold(page, monkeypatch):
    monkeypatch.chdir(ROOT)
    examples = re.findall(r"```python\n(.*?)```", (ROOT / "docs" / page).read_text(encoding="utf-8"), re.DOTALL)
    assert examples
    for example in examples:
        exec(example, {})


def test_every_public_name_of_the_storage_is_listed():
    documented = set(re.findall(r"`(\w+)", (ROOT / "docs/api.md").read_text(encoding="utf-8")))
    assert set(rollout.__all__) <= documented


def test_every_term_is_documented():
    documented = set(re.findall(r"`(\w+)", (ROOT / "docs/tasks.md").read_text(encoding="utf-8")))
    assert {*OBSERVATIONS.functions, *REWARDS.functions, *TERMINATIONS.functions} <= documented
