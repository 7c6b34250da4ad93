import re
from dataclasses import asdict
from pathlib import Path

import pytest
from omegaconf import OmegaConf

from legged_rl import env, rollout
from legged_rl.settings import compose
from legged_rl.task.observations import OBSERVATIONS
from legged_rl.task.rewards import REWARDS
from legged_rl.task.terminations import TERMINATIONS

ROOT = Path(__file__).parents[1]


@pytest.mark.parametrize("page", ["rollout.md", "export.md", "tasks.md"])
def test_the_pages_examples_run_and_their_assertions_hold(page, monkeypatch):
    monkeypatch.chdir(ROOT)
    examples = re.findall(r"```python\n(.*?)```", (ROOT / "docs" / page).read_text(encoding="utf-8"), re.DOTALL)
    assert examples
    for example in examples:
        exec(example, {})


@pytest.mark.slow
def test_the_keys_that_newcomers_are_sent_to_exist():
    configs = [asdict(compose([f"task={task}"])) for task in ("gaits", "rough", "legged_gym")]
    rows = re.findall(r"^\|.*\|(.*)\|$", (ROOT / "docs/migration.md").read_text(encoding="utf-8"), re.MULTILINE)
    keys = re.findall(r"`((?:task|robot|sim|algo|model|terrain)\.[\w.]+)", " ".join(rows))
    assert len(keys) > 30
    for key in keys:
        assert any(OmegaConf.select(OmegaConf.create(one), key, default="absent") != "absent" for one in configs), key


def test_each_of_legged_gyms_rewards_is_mapped_to_terms_that_exist():
    names = "lin_vel_z ang_vel_xy orientation base_height torques dof_vel dof_acc action_rate collision termination"
    names += " dof_pos_limits dof_vel_limits torque_limits tracking_lin_vel tracking_ang_vel feet_air_time stumble"
    table = (ROOT / "docs/migration.md").read_text(encoding="utf-8").split("## Rewards")[1].split("\n\n")[1]
    mapped = set()
    for theirs, ours in (row.split("|")[1:3] for row in table.splitlines()[2:]):
        mapped |= set(re.findall(r"`(\w+)`", theirs))
        assert re.search(r"`(\w+)`", theirs if "the same names" in ours else ours)[1] in REWARDS.functions
    assert mapped >= {*names.split(), "stand_still", "feet_contact_forces"}


def test_every_public_name_is_listed():
    documented = set(
        re.findall(
            r"`(\w+)", (ROOT / "docs/reference.md").read_text(encoding="utf-8").partition("## The public API")[2]
        )
    )
    assert {*rollout.__all__, *env.__all__} <= documented


def test_every_term_is_documented():
    documented = set(re.findall(r"`(\w+)", (ROOT / "docs/tasks.md").read_text(encoding="utf-8")))
    assert {*OBSERVATIONS.functions, *REWARDS.functions, *TERMINATIONS.functions} <= documented


def test_every_link_leads_to_a_file_and_a_heading_and_every_page_is_in_the_readme():
    pages = {path: path.read_text(encoding="utf-8") for path in (*ROOT.glob("*.md"), *ROOT.glob("docs/*.md"))}
    for path, text in pages.items():
        assert path.parent == ROOT or f"(docs/{path.name})" in pages[ROOT / "README.md"]
        for file, heading in re.findall(r"\]\(([^)#:]*)#?([^):]*)\)", text):
            target = path.parent / file if file else path
            assert target.exists(), (path.name, file)
            titles = re.findall(r"^#+ (.*)", pages[target], re.MULTILINE) if heading else [""]
            assert heading in [re.sub(r"[^\w -]", "", title).lower().replace(" ", "-") for title in titles], path.name
