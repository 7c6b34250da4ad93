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
from PIL import Image
from playwright.sync_api import expect

from legged_rl.cli import main
from legged_rl.deploy import Policy
from legged_rl.errors import UserError
from legged_rl.evaluate.obstacles import obstacle_course
from legged_rl.evaluate.scene import Scene
from legged_rl.evaluate.suite import robot_config, suite_robot
from legged_rl.evaluate.viewer import Viewer, terrains
from legged_rl.files import shipped_policies
from legged_rl.robot.looks import dressed, find_menagerie, load_menagerie
from legged_rl.terrain import HeightMap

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


def make_viewer(server, name):
    policy = Policy(shipped_policies()[name])
    return Viewer(
        server, "<script>alert(1)</script>", policy, suite_robot(policy), dressed(robot_config(policy)).compile()
    )


def advance(viewer, seconds):
    for _ in range(round(50 * seconds)):
        viewer.step()
    return viewer.rig.pose()[0].numpy()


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


def test_the_dressed_robot_has_the_shape_of_the_simulated_one(robot):
    policy = Policy(shipped_policies()["go1_flat"])
    looks, real = dressed(robot_config(policy)).compile(), mujoco.MjModel.from_xml_string(robot.mjcf)
    np.testing.assert_allclose(looks.body_pos, real.body_pos)
    assert looks.body_geomnum[1:].all()
    assert looks.geom_size[looks.body("FR_foot").geomadr[0], 0] == 0.023


@pytest.mark.parametrize("name", ["Slope down, 20 degrees", "Blocks, 10 cm"])
def test_the_ground_is_drawn_where_the_robot_feels_it(name, server):
    terrain, _ = obstacle_course(terrains(1)[name])
    scene = Scene(server.scene, mujoco.MjModel.from_xml_string("<mujoco/>"), (), 1)
    scene.show_terrain(terrain)
    mesh = server.scene.get_handle_by_name("/world/obstacles")
    corners = mesh.vertices[mesh.faces]
    tops = torch.tensor(corners[corners[..., 2].min(1) > 0].mean(1))
    np.testing.assert_allclose(HeightMap(terrain)(*tops.T[:2]), tops[:, 2], atol=1e-5)
    assert len(tops) >= 24
    scene.show_terrain(obstacle_course(terrains(1)["Flat"])[0])
    assert server.scene.get_handle_by_name("/world/obstacles") is None


def test_missing_viser_is_named(monkeypatch, capsys):
    monkeypatch.setitem(sys.modules, "viser", None)
    assert main(["play", "go1_gaits"]) == 2
    assert "pip install viser" in capsys.readouterr().err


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
def test_a_browser_shows_the_robot_and_each_control_moves_it(server, page):
    """The test steps the simulation itself, so the browser may be as slow as it likes."""
    viewer = make_viewer(server, "go1_gaits")

    def until(condition):
        for _ in range(1000):
            viewer.step()
            if condition():
                return
            page.wait_for_timeout(100)
        pytest.fail("the page and the simulation never agreed")

    def field(label):
        return page.get_by_text(label, exact=True).locator("xpath=following::input[@type='text' or not(@type)][1]")

    def pixels(test):
        picture = np.array(Image.open(io.BytesIO(page.screenshot())).convert("RGB"), int)[200:, :500]
        return test(*picture.T).sum()

    advance(viewer, 0.4)
    page.goto(f"http://127.0.0.1:{server.get_port()}")
    expect(field("Policy")).to_have_value("<script>alert(1)</script>")
    expect(page.get_by_role("slider")).to_have_count(13 + 1)
    until(lambda: pixels(lambda red, green, blue: blue < 110) > 300)

    page.get_by_role("button", name="pace").click()
    field("vx, m/s").fill("0.6")
    until(lambda: [viewer.sliders[name].value for name in ("vx", "phase_RR", "phase_RL")] == [0.6, 0, 0.5])
    start = advance(viewer, 1)
    assert np.linalg.norm(advance(viewer, 2)[:2] - start[:2]) == pytest.approx(1.2, abs=0.3)
    expect(field("Real vx, vy, yaw")).to_have_value(re.compile(r"0\.[4-8]"))
    expect(field("phase_RL, cycles")).to_have_value("0.5")

    page.get_by_role("button", name="Stop").click()
    until(lambda: viewer.sliders["vx"].value == 0)
    advance(viewer, 1.5)
    page.get_by_role("button", name="Push").click()
    until(lambda: viewer.rig.physics.base_world_vel.norm() > 1)
    page.get_by_role("button", name="Reset", exact=True).click()
    until(lambda: viewer.rig.pose()[0, :2].tolist() == pytest.approx([-1.5, 0], abs=0.005))

    page.get_by_role("combobox").click()
    page.get_by_role("option", name="Stairs down, 4 cm").click()
    until(lambda: viewer.rig.pose()[0, 2] > 6 * 0.04 + 0.2)
    advance(viewer, 1)
    until(lambda: pixels(lambda red, green, blue: red > blue + 20) > 20_000)
    expect(field("State")).to_have_value("Upright")
