import base64
import io
import json
import re
import shutil
from dataclasses import replace
from xml.etree import ElementTree

import numpy as np
import pytest
from matplotlib.figure import Figure
from PIL import Image

from legged_rl.cli import main
from legged_rl.deploy import Policy
from legged_rl.evaluate.report import EvalEntry, charts, write_report
from legged_rl.evaluate.report.demos import level_demo, stairs_demo
from legged_rl.evaluate.report.history import History, read_history
from legged_rl.evaluate.report.pictures import AZIMUTH, DISTANCE, ELEVATION, FIELD_OF_VIEW, NoOpenGL, aims
from legged_rl.evaluate.report.video import TILE, Clip, film
from legged_rl.evaluate.scenarios import TrialScale
from legged_rl.evaluate.suite import robot_config
from legged_rl.robot.scale import Scale
from legged_rl.run.folder import RunFolder
from legged_rl.settings import compose
from legged_rl.settings.files import shipped_policies
from legged_rl.settings.schema import EvalConfig
from tests.support import TINY, rows_of

NASTY = "<img src=x onerror=alert(1)> & $a^$ _é 犬 {{7*7}}"


@pytest.fixture(scope="module")
def clip():
    policy = Policy(shipped_policies()["go1_gaits"])
    return Clip("", robot_config(policy), level_demo(policy, EvalConfig(), 1.2))


def drawn(chart, *arguments):
    figure = Figure((charts.WIDE, 1))
    chart.__wrapped__(figure, *arguments)
    return figure.axes


def frame(video, index):
    image = Image.open(io.BytesIO(video))
    image.seek(index)
    return np.array(image.convert("RGB"), float)


@pytest.mark.slow
def test_the_tour_is_the_policys_own_motion_in_each_gait(clip):
    demo = clip.demo
    plan = {2.5: (0, 0.4, 0), 3.5: (0, 0, -1), 4.5: (0, 0, 1), 6.5: (0.7, 0, 0), 9.5: (1.2, 0, 0)}
    for second, asked in plan.items():
        span = slice(round(500 * second), round(500 * second) + 250)
        assert demo.asked[span].mean(0) == pytest.approx(asked, abs=1e-5)
        assert demo.velocity[span].mean(0) == pytest.approx(asked, abs=0.25)
    for second, gait, partner in ((6, "pace", 2), (9, "trot", 3)):
        feet = demo.contact[500 * second : 500 * second + 500]
        assert demo.caption(second).startswith(gait)
        assert (feet[:, 0] == feet[:, partner]).mean() > 0.8 > 0.3 > (feet[:, 0] == feet[:, 1]).mean()


def test_the_footfalls_and_torques_are_drawn_as_they_were(clip):
    contact, torque = np.zeros((5000, 4), bool), np.zeros((5000, 12))
    contact[:100, 1] = contact[4500:, 1] = True
    torque[:1250, 2] = -20
    demos = {"a": replace(clip.demo, contact=contact, torque=torque)}
    (axes,) = drawn(charts.footfalls, demos)
    bars = [[tuple(path.get_extents().intervalx) for path in foot.get_paths()] for foot in axes.collections]
    assert bars == [[], [(0, 0.2), (9, 10)], [], []]
    (axes,) = drawn(charts.torques, demos)
    assert [[bar.get_height() for bar in bars[1:3]] for bars in axes.containers] == [[0, 20], [0, 10]]
    assert [line[0, 1] for line in axes.collections[0].get_segments()[1:3]] == pytest.approx([23.7, 35.55])


def test_a_bin_is_drawn_at_its_commands_and_a_term_at_its_share():
    commands = compose(["task=gaits", "task.commands.vy.bins=2"]).task.commands
    errors = np.full((4, 7, 2, 7), np.nan)
    errors[1, 6, :, 0] = 0.2, 0.4  # a pace, flat out and turning clockwise
    curves = {"reward/a": np.array([9.0] * 9 + [3]), "reward/b": np.array([9.0] * 9 + [-1])}
    history = History(curves, {"planar_error": errors.ravel()}, commands)
    pace = drawn(charts.bin_maps, history)[1]
    (mesh,) = pace.collections
    ((row, column),) = np.argwhere(~mesh.get_array().mask)
    assert pace.get_ylabel() == "pace\nyaw_rate, rad/s"
    assert [*mesh.get_coordinates()[row, column], mesh.get_array()[row, column]] == pytest.approx([1, -1.4, 0.3])
    assert [bar.get_width() for bar in drawn(charts.reward_shares, history)[0].patches] == [-25, 75]


@pytest.mark.slow
def test_the_history_ends_at_the_export_and_pools_the_last_tenth(trained_run, tmp_path):
    run = RunFolder(shutil.copytree(trained_run, tmp_path / "run"))
    errors = {19: [3, None, None], 20: [4, 2, None]}
    rows = [
        {"iteration": number, "reward": None if number == 1 else 1, "bins/weight": [number] * 3}
        | dict.fromkeys(("bins/planar_error", "bins/yaw_error"), errors.get(number, [9] * 3))
        for number in range(1, 31)
    ]
    run.metrics.path.write_bytes("\r\n".join(map(json.dumps, rows)).encode("utf-8-sig"))
    history = read_history(run, 20)
    np.testing.assert_array_equal(history.curves["reward"], [np.nan] + [1] * 19)
    np.testing.assert_allclose(history.bins["planar_error"], [12.5**0.5, 2, np.nan])
    assert history.bins["weight"].tolist() == [20] * 3
    run.metrics.path.unlink()
    assert read_history(run, 20) is None


def test_a_run_that_was_not_evaluated_has_its_curves_and_says_so(trained_run):
    page = (trained_run / "report.html").read_text()
    assert re.findall(r'<section id="(\w+)"', page) == ["verdict", "curves", "rewards", "bins", "provenance"]
    assert "Not evaluated" in page


@pytest.mark.slow
def test_names_stay_text_in_the_page_and_in_its_charts(trained_run, tmp_path):
    other = shutil.copytree(trained_run, tmp_path / "other")
    runs = {NASTY: trained_run, "_b": other}
    entries = [EvalEntry(name, Policy(path / "export"), EvalConfig(), RunFolder(path)) for name, path in runs.items()]
    entries[0].policy.manifest["provenance"]["command"] = "</dd><script>"
    write_report("</title><script>", entries, tmp_path)
    page = (tmp_path / "report.html").read_text()
    assert "<script" not in page and "<img src=x" not in page
    assert "&lt;img src=x onerror=alert(1)&gt; &amp; $a^$ _é 犬 {{7*7}}" in page
    curves = ElementTree.fromstring(base64.b64decode(re.search(r' src="data:image/svg\+xml;base64,([^"]*)', page)[1]))
    assert runs.keys() <= set(curves.itertext())


def test_without_opengl_there_is_no_video_and_the_packages_are_named(clip, monkeypatch):
    monkeypatch.setenv("MUJOCO_GL", "disable")
    with pytest.raises(NoOpenGL, match="apt-get install libegl1"):
        film([clip])


def project(points, aim, height, size):
    """Points [..., 3] as pixels [..., 2] of a pinhole camera, from the top left."""
    azimuth, elevation = np.radians([AZIMUTH, ELEVATION])
    ahead = np.array([np.cos(elevation) * np.cos(azimuth), np.cos(elevation) * np.sin(azimuth), np.sin(elevation)])
    right = np.array([np.sin(azimuth), -np.cos(azimuth), 0])
    seen = (points - aim) @ np.stack([right, np.cross(ahead, right), ahead], 1)
    focal_length = size[1] / 2 / np.tan(np.radians(FIELD_OF_VIEW / 2))
    return np.array(size) / 2 + focal_length * seen[..., :2] / (seen[..., 2:] + DISTANCE * height)


@pytest.mark.slow
def test_mujoco_renders_the_feet_where_they_are_without_a_display(clip, monkeypatch):
    monkeypatch.delenv("DISPLAY", raising=False)
    monkeypatch.setattr("legged_rl.evaluate.report.video.FRAME_RATE", 5)
    policy = Policy(shipped_policies()["go1_rough"])
    go1 = {"scale": TrialScale.of(Scale())._asdict()}
    assert stairs_demo(policy, EvalConfig(), go1 | {"stairs": {"4": 1, "8": 0.9}}) is None
    climb = stairs_demo(policy, EvalConfig(), go1 | {"stairs": {"8": 1, "12": 1, "16": 0.9}})
    assert climb.pose[-1, 2] - climb.pose[800, 2] == pytest.approx(6 * 0.12, abs=0.04)

    video = film([clip._replace(demo=climb), clip])
    stairs, level = np.split(frame(video, 20), 2, 1)
    assert [(half[..., 0] > half[..., 2] + 30).mean() > 0.1 for half in (stairs, level)] == [True, False]
    poses, height = clip.demo.pose[::100], clip.demo.robot.height
    near_feet = poses[4, :3] * [1, 1, 0] + [[0.19, -0.13, 0.023], [-0.19, -0.13, 0.023]]
    standing = np.split(frame(video, 4), 2, 1)[1]
    for x, y in project(near_feet, aims(poses, height)[4], height, TILE).astype(int):
        assert standing[y - 12 : y + 12, x - 16 : x + 16].max(-1).min() < 30  # black rubber


@pytest.mark.slow
def test_a_run_named_script_that_stands_still_says_so_in_the_terminal_and_the_browser(
    tmp_path, page, capsys, brief_suite
):
    run = tmp_path / "<script>"
    assert main(["train", *TINY, "iterations=1", "evaluate=true", f"out={run}"]) == 0
    assert rows_of(run)[-1]["reward"] > 0
    assert re.search("Stands still.*does not follow its commands", capsys.readouterr().out)

    alone = shutil.copy(run / "report.html", tmp_path / "moved.html")
    page.goto(alone.as_uri())
    assert (page.title(), page.locator("h1").inner_text()) == ("<script> - legged-rl", "<script>")
    assert f"out={run}" in page.locator("#provenance").inner_text()
    assert page.locator("script").count() == 0
    assert "does not follow its commands" in page.locator("section").first.inner_text()
    sections = page.locator("section").evaluate_all("all => all.map(section => section.id).join(' ')")
    assert sections == "verdict video curves robustness rewards velocity footfalls torques bins provenance"
    assert page.locator("img").evaluate_all("all => all.map(image => image.naturalWidth > 300)") == [True] * 7
    nominal = json.loads((run / "eval.json").read_text())["tracking"]["nominal"]
    assert f"{nominal['planar_error']:.3f}" in page.get_by_role("row", name="nominal").first.inner_text()
    video = page.locator("#video img")
    first = video.screenshot()
    assert any(video.screenshot() != first for _ in range(200))


def smallest_text(page):
    """In pixels, over the charts as the browser has chosen and scaled them."""
    sizes = []
    for source, width in page.locator("img.chart").evaluate_all("all => all.map(own => [own.currentSrc, own.width])"):
        svg = base64.b64decode(source.partition(",")[2]).decode()
        points = float(re.search(r'viewBox="0 0 ([\d.]+)', svg)[1])
        sizes += [float(size) * width / points for size in re.findall(r"font-size: ([\d.]+)px", svg)]
    return min(sizes)


def fits(page, width):
    edges = page.locator("td, th, img, li").evaluate_all("all => all.map(own => own.getBoundingClientRect().right)")
    return max(*edges, page.evaluate("document.documentElement.scrollWidth")) <= width


@pytest.mark.slow
def test_a_comparison_reads_on_a_phone_and_marks_the_better_policy(trained_run, tmp_path, page, capsys, brief_suite):
    run = shutil.copytree(trained_run, tmp_path / "a_run_with_a_very_long_name_that_has_no_spaces_in_it")
    assert main(["eval", str(run), "go1_flat", "go1_gaits", f"out={tmp_path / 'out'}"]) == 0
    assert re.search(r"go1_flat is best in \d+ of the \d+ scores that differ", capsys.readouterr().out)
    page.set_viewport_size({"width": 390, "height": 800})
    page.goto((tmp_path / "out/report.html").as_uri())
    assert fits(page, 390) and smallest_text(page) >= 11
    assert "go1_flat is best in" in page.locator("#summary").inner_text()
    compared = json.loads((tmp_path / "out/eval.json").read_text())["compared"].values()
    errors = [f"{results['tracking']['nominal']['planar_error']:.3f}" for results in compared]
    row = page.locator("tbody", has_text="Planar error, m/s").first.locator("tr", has_text="nominal")
    assert row.locator("td").all_inner_texts() == errors
    assert row.locator("mark").all_inner_texts() == [min(errors)]
    page.set_viewport_size({"width": 1200, "height": 800})
    page.reload()
    assert fits(page, 1200) and smallest_text(page) >= 9


@pytest.mark.slow
def test_an_exports_report_opens_on_its_video_and_has_no_empty_section(tmp_path, page, brief_suite, monkeypatch):
    monkeypatch.setattr("legged_rl.evaluate.success.TRIALS", 4)
    assert main(["eval", "go1_recover", f"out={tmp_path}"]) == 0
    page.set_viewport_size({"width": 390, "height": 800})
    page.goto((tmp_path / "report.html").as_uri())
    sections = page.locator("section").evaluate_all("all => all.map(section => section.id).join(' ')")
    assert sections == "verdict video robustness footfalls torques provenance"
    video = page.locator("#video img").bounding_box()
    assert video["y"] + video["height"] < 800 and video["width"] > 350 and fits(page, 390)
    assert "Succeeds within 3 s in 4 of 4 trials" in page.locator("#verdict").inner_text()
    assert page.locator("tbody", has_text="Successes").locator("td").first.inner_text() == "4 of 4"
