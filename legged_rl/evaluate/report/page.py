"""Gathering the report's parts, and writing the page."""

import base64
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import jinja2

from legged_rl.deploy import Policy
from legged_rl.evaluate.report import charts
from legged_rl.evaluate.report.demos import level_demo, stairs_demo, trials_demo
from legged_rl.evaluate.report.history import read_history
from legged_rl.evaluate.report.pictures import NoOpenGL
from legged_rl.evaluate.report.video import Clip, film
from legged_rl.evaluate.suite import robot_config
from legged_rl.evaluate.table import comparison_summary, score_rows, score_title
from legged_rl.run.atomic import replacing
from legged_rl.run.folder import RunFolder
from legged_rl.settings.schema import EvalConfig


@dataclass(frozen=True)
class EvalEntry:
    """A policy in an engine."""

    name: str
    policy: Policy
    config: EvalConfig
    run: RunFolder | None = None  # that trained it
    results: dict[str, Any] | None = None


def write_report(title: str, entries: list[EvalEntry], out: Path) -> str | None:
    """Writes `report.html` and, for robots that were scored, `video.webp`. Returns what to install, if anything."""
    video = out / "video.webp"
    parts: dict[str, Any] = {
        "title": title,
        "entries": entries,
        "advice": None,
        "video": None,
        "motion": None,
        "summary": [],
    }
    parts |= _training(entries)
    if scored := {one.name: one.results for one in entries if one.results and one.policy.has_robot}:
        parts |= {"table_title": score_title(scored), "rows": score_rows(scored), **_motion(entries)}
        parts["summary"] = comparison_summary(scored)
    if parts["video"]:
        with replacing(video) as partial:
            partial.write_bytes(parts["video"])
    render("page.html", parts, out / "report.html")
    return parts["advice"]


def render(template: str, parts: dict[str, Any], path: Path) -> None:
    options: dict[str, Any] = {"undefined": jinja2.StrictUndefined, "trim_blocks": True, "lstrip_blocks": True}
    pages = jinja2.Environment(loader=jinja2.FileSystemLoader(Path(__file__).parent), autoescape=True, **options)
    pages.filters["base64"] = lambda data: base64.b64encode(data).decode()
    with replacing(path) as partial:
        partial.write_text(pages.get_template(template).render(parts), encoding="utf-8", errors="replace")


def _training(entries: list[EvalEntry]) -> dict[str, Any]:
    """Draws the charts of training. A run that is scored in two engines counts once."""
    runs = {one.run.path: one for one in reversed(entries) if one.run}
    histories = {
        one.name: history
        for one in entries
        if one.run and runs[one.run.path] is one
        if (history := read_history(one.run, one.policy.manifest["provenance"]["iteration"]))
    }
    robots = {name: run for name, run in histories.items() if any(key.startswith("reward/") for key in run.curves)}
    return {
        "curves": histories and charts.learning_curves({name: [history] for name, history in histories.items()}),
        "shares": {name: charts.reward_shares(history) for name, history in robots.items()},
        "bins": {name: charts.bin_maps(history) for name, history in robots.items() if history.bins},
    }


def _motion(entries: list[EvalEntry]) -> dict[str, Any]:
    demos, tracking, clips = {}, {}, []
    for one in entries:
        assert one.results
        if "trial" in one.policy.manifest:
            filmed = demos[one.name] = trials_demo(one.policy, one.config)
        else:
            top_speed = (one.results["top_speed"] or {}).get("asked", 0)
            tracking[one.name] = demos[one.name] = level_demo(one.policy, one.config, top_speed)
            filmed = stairs_demo(one.policy, one.config, one.results) or demos[one.name]
        clips.append(Clip(one.name, robot_config(one.policy, one.config.robot), filmed))
    try:
        video, advice = film(clips), None
    except NoOpenGL as error:
        video, advice = None, str(error)
    drawn = {"footfalls": charts.footfalls(demos), "torques": charts.torques(demos)}
    return {
        "motion": drawn | {"velocities": tracking and charts.velocities(tracking)},
        "video": video,
        "advice": advice,
    }
