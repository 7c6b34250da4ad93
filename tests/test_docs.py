import re
from pathlib import Path

import pytest

from legged_rl.env.observations import OBSERVATIONS
from legged_rl.env.rewards import REWARDS
from legged_rl.env.terminations import TERMINATIONS

ROOT = Path(__file__).parents[1]


@pytest.mark.parametrize("page", ["api.md", "export.md"])
def test_the_pages_example_runs_and_its_assertions_hold(page, monkeypatch):
    monkeypatch.chdir(ROOT)
    (example,) = re.findall(r"```python\n(.*?)```", (ROOT / "docs" / page).read_text(encoding="utf-8"), re.DOTALL)
    exec(example, {})


def test_every_term_is_documented():
    documented = set(re.findall(r"`(\w+)", (ROOT / "docs/tasks.md").read_text(encoding="utf-8")))
    assert {*OBSERVATIONS.functions, *REWARDS.functions, *TERMINATIONS.functions} <= documented
