"""Robot files as they come: their meshes, their encodings, and those that cannot be read."""

import mujoco
import numpy as np
import pytest
import trimesh

from legged_rl.cli import main
from legged_rl.evaluate.examine import examine
from legged_rl.settings import compose
from tests.robots import TRUNK_BOX, dog, mjcf_scene, saved

SAVINGS = {
    "bom": lambda text: text.encode("utf-8-sig"),
    "crlf": lambda text: text.replace("\n", "\r\n").encode(),
    "latin-1": lambda text: text.encode("latin-1"),
    "utf-16": lambda text: text.replace("\n", "\r\n").encode("utf-16"),
}
LAUGHS = "".join(f'<!ENTITY e{level} "{f"&e{level - 1};" * 10}">' for level in range(1, 12))
REFUSED = {
    "line 7: broken XML: mismatched tag": dog().replace('<link name="trunk">', "</oops>"),
    "line 1: broken XML": "",
    "xacro cannot expand it: unbound prefix": dog(extra='<xacro:leg side="left"/>'),
    "xacro cannot expand it: name 'height' is not defined": dog().replace('xyz="0 0 0.3"', 'xyz="0 0 ${height}"'),
    "neither URDF nor MJCF": "<sdf/>",
    "the entity 'e1' could expand": f'<!DOCTYPE robot [<!ENTITY e0 "ha">{LAUGHS}]><robot name="&e11;"/>',
    "the entity 'secret'": '<!DOCTYPE robot [<!ENTITY secret SYSTEM "other.txt">]><robot>&secret;</robot>',
    "over the limit of 10,000,000": f'<!DOCTYPE a [<!ENTITY e "{"x" * 100}">]><robot name="{"&e;" * 200_000}"/>',
    "larger than the limit of 10,000,000 bytes": dog() + " " * 10_000_000,
    "limit of 50,000 elements": f"<robot>{'<a/>' * 50_000}</robot>",
    "expands past the limit": '<mujoco><worldbody><replicate count="99999999"><body/></replicate></worldbody></mujoco>',
    "limit of 500 links": dog(extra="".join(f'<link name="{index}"/>' for index in range(500))),
    "limit of 100 moving joints": f"<mujoco><worldbody>{'<body><joint/></body>' * 101}</worldbody></mujoco>",
    "nest deeper": f"<mujoco>{'<body>' * 2000}{'</body>' * 2000}</mujoco>",
    "includes itself": '<mujoco><include file="robot.urdf"/></mujoco>',
    "line 2: the included file 'legs.xml' is missing": '<mujoco>\n<include file="legs.xml"/></mujoco>',
    "line 4: MuJoCo cannot load it": '<mujoco>\n<!-- a\nb -->\n<worldbody><body colour="red"/></worldbody></mujoco>',
    "unknown link 'FR_hop'. Did you mean 'FR_hip'": dog().replace('<child link="FR_hip"/>', '<child link="FR_hop"/>'),
    "another link called 'trunk'": dog(extra='<link name="trunk"/>'),
    "line 6: xyz of <origin> must be finite": dog().replace('xyz="0 0 0.3"', 'xyz="0 0 NaN"'),
    "axis too small": dog().replace('<axis xyz="1 0 0"/>', '<axis xyz="0 0 0"/>'),
    "line 9: value of <mass> must be a number": dog().replace('mass value="6"', 'mass value="6,5"'),
    "no revolute joints, and so no legs or feet": dog(legs=[]),
    "line 10: the collision mesh 'package://dog/hull.stl' is missing": dog().replace(
        TRUNK_BOX, '<mesh filename="package://dog/hull.stl"/>'
    ),
    "cannot read the mesh": dog().replace(TRUNK_BOX, '<mesh filename="robot.urdf"/>'),
}


@pytest.mark.parametrize("cause", REFUSED)
def test_a_file_that_cannot_be_read_exits_2_with_the_cause_and_writes_nothing(cause, tmp_path, capsys):
    assert main(["check", str(saved(tmp_path, REFUSED[cause])), f"out={tmp_path / 'out'}"]) == 2
    message = capsys.readouterr().err
    assert cause in message
    assert message.count("\n") == 1
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize(
    ("reference", "place"),
    [
        ("package://dog_description/meshes/hull.stl", "meshes/hull.stl"),
        ("../meshes/hull.dae", "meshes/hull.dae"),
        ("/home/gone/ws/hull.obj", "urdf/deep/down/hull.obj"),
        ("file:///C:\\Users\\gone\\My%20Hull.STL", "assets/my hull.stl"),
    ],
)
def test_a_collision_mesh_is_found_from_any_directory(reference, place, tmp_path, monkeypatch):
    package = tmp_path / "my röbot"
    path = saved(package, dog().replace(TRUNK_BOX, f'<mesh filename="{reference}" scale="2 1 1"/>'), "urdf/dog.urdf")
    (package / place).parent.mkdir(parents=True, exist_ok=True)
    trimesh.creation.box([0.3, 0.14, 0.1]).export(package / place, "stl_ascii" if " " in place else place[-3:])
    monkeypatch.chdir(tmp_path)
    model = mujoco.MjModel.from_xml_string(examine(path.relative_to(tmp_path)).robot.mjcf)
    np.testing.assert_allclose(model.geom_size[0], [0.3, 0.07, 0.05], atol=1e-5)


def test_a_dae_mesh_in_millimetres_says_so_itself(tmp_path):
    text = trimesh.creation.box([600, 140, 100]).export(file_type="dae").decode()
    saved(tmp_path, text.replace("<up_axis>", '<unit name="millimeter" meter="0.001"/><up_axis>'), "hull.dae")
    robot = examine(saved(tmp_path, dog().replace(TRUNK_BOX, '<mesh filename="hull.dae"/>'))).robot
    np.testing.assert_allclose(mujoco.MjModel.from_xml_string(robot.mjcf).geom_size[0], [0.3, 0.07, 0.05], atol=1e-5)


@pytest.mark.parametrize("saving", SAVINGS)
def test_files_give_the_same_robot_and_task_however_they_are_saved(saving, tmp_path):
    def resaved(path):
        path.write_bytes(SAVINGS[saving](path.read_text(encoding="utf-8")))
        return path

    urdf, scene = saved(tmp_path, dog()), mjcf_scene(tmp_path)
    before = examine(urdf), examine(scene)
    resaved(tmp_path / "parts/pup.xml")
    assert [examine(resaved(path)).text for path in (urdf, scene)] == [found.text for found in before]
    robot, task = saved(tmp_path, before[0].text, "robot.yaml"), saved(tmp_path, "extends: flat\nname: été\n", "t.yaml")
    config = compose([f"robot={resaved(robot)}", f"task={resaved(task)}"])
    assert (config.robot, config.task.name) == (before[0].config, "été")


def test_what_robots_own_tools_let_pass_is_let_pass(tmp_path):
    text = dog(extra='<gazebo><sensor:camera name="${left_over}"/></gazebo><!-- ---- legs ---- -->')
    text = text.replace('"1.0"?>', '"1.0" encoding="GBK"?><!DOCTYPE robot [<!ENTITY kg "6">]>')
    text = text.replace('mass value="6"', 'mass value="&kg;"').replace("<visual>", "<visual><material/><material/>")
    text = text.replace('<robot name="dög"', '<robot name="dög" xmlns:xacro="x"').replace("<limit", "<axis/><limit")
    assert examine(saved(tmp_path, f"\n <!-- licence -->\n{text}")).text == examine(saved(tmp_path, dog())).text


def test_names_stay_text_in_the_comments_and_the_keys(tmp_path):
    name = "a: [b]*&#10;kp: 1 # c"
    found = examine(saved(tmp_path, dog().replace("FR_knee", name)))
    config = compose([f"robot={saved(tmp_path, found.text, 'robot.yaml')}"]).robot
    assert config == found.config
    assert found.robot.joint_names[2] == "a: [b]*\nkp: 1 # c"
