import io
import re
import signal
import subprocess
import sys

import mujoco
import numpy as np
import psutil
import pytest
import torch
import viser
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from playwright.sync_api import expect

from legged_rl.cli import main
from legged_rl.cli.play import _recovery
from legged_rl.deploy import Policy
from legged_rl.errors import UserError
from legged_rl.evaluate.success import user_commands_of
from legged_rl.evaluate.suite import robot_config, suite_robot
from legged_rl.evaluate.viewer import Viewer
from legged_rl.evaluate.viewer.grounds import grounds
from legged_rl.evaluate.viewer.panel import slider_grid
from legged_rl.evaluate.viewer.scene import Scene
from legged_rl.robot.visual import find_menagerie, load_menagerie, visual_spec
from legged_rl.settings.files import shipped_policies
from legged_rl.terrain import HeightMap
from tests.support import TINY, entries_of

# In Menagerie's manner: a mesh file to look at, and a shape to collide with in group 3.
ARM = """<mujoco><compiler meshdir="assets"/><asset><mesh file="part.obj"/></asset><worldbody><body><freejoint/>
<geom type="mesh" mesh="part" group="2"/><geom size="1" group="3"/>
<body><joint name="b" axis="0 0 1"/><geom size="0.1"/>
<body pos="1 0 0"><joint name="a" axis="0 0 1"/><geom type="capsule" size="0.1 0.2"/></body>
</body></body></worldbody></mujoco>"""
PART = "v 0 0 0\nv 1 0 0\nv 0 1 0\nv 0 0 1\nf 1 3 2\nf 1 2 4\nf 1 4 3\nf 2 3 4\n"


@pytest.fixture
def server():
    server = viser.ViserServer("127.0.0.1", verbose=False)
    yield server
    server.stop()


def make_viewer(server, name, **options):
    policy = Policy(shipped_policies().get(name, name))
    visual = visual_spec(robot_config(policy)).compile()
    return Viewer(server, "<script>alert(1)</script>", policy, suite_robot(policy), visual, **options)


def advance(viewer, seconds):
    for _ in range(round(50 * seconds)):
        viewer.step()
    return viewer.runner.pose()[0].numpy()


@pytest.mark.parametrize(
    "folder", ["mujoco_menagerie/models/unitree_go1-12ab", "robot_descriptions/mujoco_menagerie/unitree_go1"]
)
def test_menagerie_is_found_and_its_visual_shapes_are_posed_by_joint_name(folder, server, tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "é x"))
    for name in ("MENAGERIE_ROOT", "MENAGERIE_CACHE_DIR"):
        monkeypatch.delenv(name, raising=False)
    assert find_menagerie("go1", None) is None
    path = tmp_path / "é x" / folder / "go1.xml"
    (path.parent / "assets").mkdir(parents=True)
    path.write_text(ARM)
    assert find_menagerie("go1", None) == find_menagerie("go1", path.parent) == path
    with pytest.raises(UserError, match=r"cannot load.*part\.obj"):
        load_menagerie(path, ("a", "b"))
    (path.parent / "assets/part.obj").write_text(PART)
    with pytest.raises(UserError, match="the joints of the policy's robot"):
        load_menagerie(path, ("a", "c"))

    scene = Scene(server.scene, load_menagerie(path, ("a", "b")), ("a", "b"), 3)
    scene.show_pose(np.array([1, 2, 3, 1, 0, 0, 0, 0, np.pi / 2]))
    node = server.scene.get_handle_by_name
    assert (len(node("/world/1/0").faces), node("/world/1/1")) == (4, None)
    assert node("/world/3").position + node("/world").position == pytest.approx([0, 1, 3])


@pytest.mark.slow
def test_a_g1_is_shown_with_its_held_joints(server):
    viewer = make_viewer(server, "g1_flat")
    pose = advance(viewer, 1)
    assert pose[2] > 0.7 and viewer.panel.state.value == "Upright"
    assert viewer._scene._data.joint("right_elbow_joint").qpos[0] == pytest.approx(0.9, abs=0.1)


def test_the_dressed_robot_has_the_shape_of_the_simulated_one(robot):
    policy = Policy(shipped_policies()["go1_flat"])
    visual, real = visual_spec(robot_config(policy)).compile(), mujoco.MjModel.from_xml_string(robot.mjcf)
    np.testing.assert_allclose(visual.body_pos, real.body_pos)
    assert visual.body_geomnum[1:].all()
    assert visual.geom_size[visual.body("FR_foot").geomadr[0], 0] == 0.023


@pytest.mark.parametrize("name", ["Slope down, 20 degrees", "Blocks, 10 cm"])
def test_the_ground_is_drawn_where_the_robot_feels_it(name, server):
    terrain, _ = grounds(1)[name]
    scene = Scene(server.scene, mujoco.MjModel.from_xml_string("<mujoco/>"), (), 1)
    scene.show_terrain(terrain)
    mesh = server.scene.get_handle_by_name("/world/obstacles")
    corners = mesh.vertices[mesh.faces]
    tops = torch.tensor(corners[corners[..., 2].min(1) > 0].mean(1))
    np.testing.assert_allclose(HeightMap(terrain)(*tops.T[:2]), tops[:, 2], atol=1e-5)
    assert len(tops) >= 24
    scene.show_terrain(grounds(1)["Flat"].terrain)
    assert server.scene.get_handle_by_name("/world/obstacles") is None


def test_missing_viser_is_named(monkeypatch, capsys):
    monkeypatch.setitem(sys.modules, "viser", None)
    assert main(["play", "go1_gaits"]) == 2
    assert "pip install viser" in capsys.readouterr().err


@pytest.mark.slow
def test_play_listens_on_loopback_alone_until_ctrl_c():
    command = [sys.executable, "-m", "legged_rl", "play", "go1_gaits", "minutes=5"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        told = next(line for line in process.stdout if line.startswith("Open"))
        sockets = [own.laddr for own in psutil.Process(process.pid).net_connections() if own.status == "LISTEN"]
        process.send_signal(signal.SIGINT)
        process.stdout.read()
    ((host, port),) = sockets
    assert (host, told) == ("127.0.0.1", f"Open http://127.0.0.1:{port}. Ctrl-C ends it\n")
    assert process.returncode == 130


@pytest.mark.slow
@given(st.floats(-20, -0.001), st.floats(0.001, 20))
def test_a_slider_spans_its_range_and_has_a_stop_at_zero(low, high):
    start, end, step = slider_grid(low, high)
    assert start - 1e-5 * step <= low < start + step and end - step < high <= end + 1e-5 * step
    assert start / step == pytest.approx(round(start / step)) and 40 <= (end - start) / step + 1e-3 <= 103


@pytest.mark.parametrize("name", ["Stairs up, 25 cm", "Stairs down, 12 cm", "Slope up, 25 degrees"])
def test_no_obstacle_ends_in_a_drop(name):
    along = torch.arange(-12, 12, 0.02) + 0.001
    heights = HeightMap(grounds(1)[name].terrain)(*torch.meshgrid(along, along, indexing="ij"))
    assert heights.max() > 0.7 and max(heights.diff(dim=axis).abs().max() for axis in (0, 1)) < 0.251


@pytest.mark.slow
def test_after_a_fall_the_recovery_gets_the_robot_up_and_the_policy_walks_on(server):
    viewer = make_viewer(server, "go1_gaits", recovery=_recovery(Policy(shipped_policies()["go1_gaits"]), None, False))
    viewer.panel.sliders["vx"].value = 0.5
    on_its_back = viewer.runner.pose()
    on_its_back[0, 2:7] = torch.tensor([0.06, 0, 1, 0, 0])
    viewer.runner.restart((on_its_back, torch.zeros(1, 18)))
    advance(viewer, 0.2)
    assert viewer.panel.state.value == "Getting up"
    start = advance(viewer, 4)
    assert np.linalg.norm(advance(viewer, 2)[:2] - start[:2]) == pytest.approx(1.0, abs=0.2)
    assert viewer.panel.state.value == "Upright"


def test_only_a_go1_whose_task_ends_at_a_fall_gets_the_shipped_recovery(capsys):
    names = ("go1_flat", "go2_flat", "go1_recover")
    found = [_recovery(Policy(shipped_policies()[name]), None, False) for name in names]
    assert [own and own.manifest["task"] for own in found] == ["recover", None, None]
    assert _recovery(Policy(shipped_policies()["go1_flat"]), "None", False) is None
    assert main(["play", "go1_flat", "recover=go1_vision"]) == 2
    assert "recover=go1_vision reads a depth image" in capsys.readouterr().err


@pytest.mark.slow
def test_an_own_command_has_a_slider_that_sets_what_is_followed(server, tmp_path, monkeypatch):
    entry = entries_of("tests.env.test_resets_and_commands")
    assert (
        main(["train", *TINY, "task=blank", *entry("commands.own.beacon", "beacon"), "iterations=1", f"out={tmp_path}"])
        == 0
    )
    policy = Policy(tmp_path / "export")
    viewer = make_viewer(server, policy.folder, user_commands=user_commands_of(policy, suite_robot(policy)))
    assert list(viewer.panel.sliders) == ["east", "north"]
    viewer.panel.sliders["east"].value, pose = 3.0, viewer.runner.pose()
    pose[0, :2] = torch.tensor([1.0, 2.0])
    viewer.runner.restart((pose, torch.zeros(1, 18)))
    commands, call = [], Policy.__call__
    monkeypatch.setattr(Policy, "__call__", lambda self, **own: [commands.append(own["command"]), call(self, **own)][1])
    viewer.step()
    assert commands[0].tolist() == [[0, 0, 0, 2, -1]]


class Browser:
    """The test steps the simulation itself, so the browser may be as slow as it likes."""

    def __init__(self, server, page, name):
        self.page, self.viewer = page, make_viewer(server, name)
        advance(self.viewer, 0.4)
        page.goto(f"http://127.0.0.1:{server.get_port()}")
        expect(self.field("Policy")).to_have_value("<script>alert(1)</script>")
        self.until(lambda: server.get_clients() and self.pixels(lambda red, green, blue: blue < 110) > 300)
        (self.client,) = server.get_clients().values()

    def until(self, condition):
        for _ in range(1000):
            self.viewer.step()
            if condition():
                return
            self.page.wait_for_timeout(100)
        pytest.fail("the page and the simulation never agreed")

    def until_commanded(self, *velocity):
        self.until(lambda: self.viewer.panel.command()[:3] == pytest.approx(velocity))

    def field(self, label):
        return self.page.get_by_text(label, exact=True).locator("xpath=following::input[@type='text' or not(@type)][1]")

    def type(self, label, text):
        """Key by key, over what is there, while the page goes on being updated."""
        self.field(label).click()
        self.page.keyboard.press("Control+A")
        for key in text:
            self.page.keyboard.press(key)
            advance(self.viewer, 0.1)
            self.page.wait_for_timeout(100)

    def pixels(self, test):
        picture = np.array(Image.open(io.BytesIO(self.page.screenshot())).convert("RGB"), int)[200:, :500]
        return test(*picture.T).sum()


@pytest.mark.slow
def test_a_browser_drives_by_buttons_and_typed_values(server, page):
    browser = Browser(server, page, "go1_gaits")
    viewer, field, until = browser.viewer, browser.field, browser.until
    expect(page.get_by_role("slider")).to_have_count(13 + 1)
    expect(field("Gait")).to_have_value("trot")
    page.get_by_role("button", name="pace").click()
    browser.type("vx, m/s", "0.6")
    until(lambda: viewer.panel.command()[[0, -2, -1]] == pytest.approx([0.6, 0, 0.5]))
    start = advance(viewer, 1)
    assert np.linalg.norm(advance(viewer, 2)[:2] - start[:2]) == pytest.approx(1.2, abs=0.3)
    expect(field("Real vx, vy, yaw")).to_have_value(re.compile(r"0\.[4-8]"))
    expect(field("Gait")).to_have_value("pace")

    browser.type("vx, m/s", "-0.5")
    browser.until_commanded(-0.5, 0, 0)
    expect(field("vx, m/s")).to_have_value("-0.5")
    browser.type("yaw_rate, rad/s", "13")
    until(lambda: viewer.panel.sliders["yaw_rate"].value == 13)
    browser.until_commanded(-0.5, 0, 1.4)

    page.get_by_role("button", name="Stop").click()
    browser.until_commanded(0, 0, 0)
    advance(viewer, 1.5)
    page.get_by_role("button", name="Push").click()
    until(lambda: viewer.runner.physics.base_world_vel.norm() > 1)
    page.get_by_role("button", name="Reset", exact=True).click()
    until(lambda: viewer.runner.pose()[0, :2].tolist() == pytest.approx([0, 0], abs=0.005))
    advance(viewer, 0.2)
    expect(field("Gait")).to_have_value("trot")

    page.get_by_role("combobox").click()
    page.get_by_role("option", name="Stairs down, 4 cm").click()
    until(lambda: viewer.runner.pose()[0, 2] > 6 * 0.04 + 0.2)
    advance(viewer, 1)
    until(lambda: browser.pixels(lambda red, green, blue: red > blue + 20) > 20_000)
    expect(field("State")).to_have_value("Upright")


@pytest.mark.slow
def test_a_browser_drives_by_keys_which_leave_the_camera_alone(server, page):
    browser = Browser(server, page, "go2_flat")
    viewer, camera = browser.viewer, browser.client.camera
    home = camera.position.copy()
    for key in "wwaqeee":
        page.keyboard.press(key, delay=300)  # long enough for a camera to fly
    browser.until_commanded(0.4, 0.1, -0.4)
    start = advance(viewer, 1)
    assert np.linalg.norm(advance(viewer, 1)[:2] - start[:2]) == pytest.approx(0.42, abs=0.1)
    assert camera.position == pytest.approx(home, abs=1e-3)
    for key in "ssdqq":
        page.keyboard.press(key)
    browser.until_commanded(0, 0, 0)

    page.keyboard.press("w")
    browser.until_commanded(0.2, 0, 0)
    page.mouse.move(150, 300)
    page.mouse.wheel(0, 1000)
    browser.until(lambda: np.linalg.norm(camera.position - home) > 0.1)
    page.keyboard.press("r")
    browser.until_commanded(0, 0, 0)
    page.wait_for_timeout(1000)
    browser.until(lambda: camera.position == pytest.approx(home, abs=1e-2))


@pytest.mark.slow
def test_a_browser_shows_the_depth_image_and_its_camera_stays_out_of_the_stairs(server, page):
    browser = Browser(server, page, "go1_vision")
    viewer, image = browser.viewer, page.get_by_text("Depth: near is light").locator("xpath=following::img[1]")
    expect(image).to_be_visible()
    rows = np.array(Image.open(io.BytesIO(image.screenshot())).convert("L")).mean(1)
    assert rows[-5] > rows[5] + 50  # the ground is nearer at the bottom

    viewer.panel.terrain.value = "Stairs up, 25 cm"
    browser.until(lambda: viewer.runner.pose()[0, 0] < -4)
    browser.client.camera.position = np.array([3.5, 0, 0.5])  # inside the pyramid, whose top is at 1.5 m
    browser.until(lambda: browser.client.camera.position[2] > 1.6)
