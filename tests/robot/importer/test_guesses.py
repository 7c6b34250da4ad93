"""What `check` must take from a file, and not guess wrongly."""

import math
import re

import pytest
import yaml

from legged_rl.cli import main
from legged_rl.errors import UserError
from legged_rl.evaluate.examine import examine
from tests.robots import DOG_LEGS, dog, joint, link, mjcf_scene, saved
from tests.support import close


def turned(yaw):
    """The dog, with its legs turned about the z of its base link."""
    text, cos, sin = dog(), round(math.cos(yaw)), round(math.sin(yaw))
    for x, y in ((0.2 * x, 0.05 * y) for x, y in DOG_LEGS.values()):
        place = f"{x * cos - y * sin} {x * sin + y * cos} 0"
        text = text.replace(f'xyz="{x} {y} 0" rpy="0 0 0"', f'xyz="{place}" rpy="0 0 {yaw}"')
    return text


@pytest.mark.parametrize("yaw", [math.pi / 2, math.pi, -math.pi / 2])
def test_the_legs_that_are_called_front_are_at_the_front(yaw, tmp_path):
    found = examine(saved(tmp_path, turned(yaw)))
    assert found.robot.foot_place.sign().tolist() == [list(signs) for signs in DOG_LEGS.values()]
    assert found.config.mirror["FR_foot"] == "FL_foot"
    assert not any("disagree" in problem for problem in found.findings.problems)


@pytest.mark.slow
def test_forward_chooses_the_axis_and_names_that_then_disagree_are_a_problem(tmp_path, capsys):
    path = saved(tmp_path, dog())
    assert main(["check", str(path), "forward=-X", f"out={tmp_path / 'out'}"]) == 0
    assert "the legs that are called front are not at the front" in capsys.readouterr().out
    assert yaml.safe_load((tmp_path / "out/robot.yaml").read_text())["mirror"]["FL_foot"] == "FR_foot"
    with pytest.raises(UserError, match=r"level axis of the base link: \+x, \+y, -x, -y"):
        examine(path, forward="+z")


def test_a_guessed_kp_is_raised_until_the_robot_stands(tmp_path):
    short = re.sub(r'(_hip"/><origin xyz="-?)0\.2 ', r"\g<1>0.13 ", dog())
    found = examine(saved(tmp_path, short))
    assert not found.findings.problems
    assert "so that it stands" in " ".join(found.text.replace("#", "").split())


@pytest.mark.parametrize(("wheel", "kind"), [("foot", "continuous"), ("tyre", "continuous"), ("foot", "fixed")])
def test_a_robot_stands_on_its_wheels_and_not_on_their_hubs(wheel, kind, tmp_path):
    text, disc = dog().replace("_foot", "_foot_drive"), '<cylinder radius="0.09" length="0.04"/>'
    for leg in DOG_LEGS:
        axle = joint(f"{leg}_axle", f"{leg}_shin", f"{leg}_{wheel}", "0 0 -0.2", "0 0 1", rpy="1.5708 0 0")
        text = text.replace(
            "</robot>", f"{link(f'{leg}_{wheel}', 0.3, shape=disc)}{axle.replace('revolute', kind)}</robot>"
        )
    robot = examine(saved(tmp_path, text)).robot
    assert robot.feet == tuple(f"{leg}_{wheel}" for leg in DOG_LEGS)
    close(robot.foot_radius, 0.09, 1e-4)


def with_actuators(folder, element, parts="abc"):
    scene, part = mjcf_scene(folder), folder / "parts/pup.xml"
    motors = "".join(element.format(joint=f"{leg}_{name}") for leg in DOG_LEGS for name in parts)
    text = re.sub("<actuator>.*</actuator>", f"<actuator>{motors}</actuator>", part.read_text())
    part.write_text(re.sub("<motor gear[^>]*>", "", text))
    return examine(scene)


@pytest.mark.parametrize(
    ("settings", "kp", "kd", "torque"),
    [
        ('kp="60" kv="1.5" ctrlrange="-2 0.75" forcerange="-20 20"', 60, 1.5, 20),
        ('kp="15" kv="0.5" gear="2" ctrlrange="-4 1.5" forcerange="-10 10"', 60, 2, 20),
        ('kp="60" ctrlrange="-2 0.75" forcerange="-20 20"', 60, 1, 20),  # the joint's own damping
    ],
)
def test_a_servos_gains_and_range_are_the_files(settings, kp, kd, torque, tmp_path):
    config = with_actuators(tmp_path, f'<position joint="{{joint}}" {settings}/>').config
    assert (config.kp, config.kd, config.torque_limit, config.target_range) == (kp, kd, torque, [-2, 0.75])


def test_actuators_that_are_not_simulated_as_the_file_has_them_are_a_problem(tmp_path):
    found = with_actuators(tmp_path, '<position joint="{joint}" kp="60" timeconst="0.05"/>', parts="ab")
    problems = " ".join(found.findings.problems)
    assert (
        "have a filter" in problems and "no actuator of their own in the file, and each gets a motor: FR_c" in problems
    )


def package(folder, size):
    """A description whose legs are in another package, as `$(find)` gives it."""
    head = '<robot name="dög" xmlns:xacro="http://www.ros.org/wiki/xacro">'
    saved(folder, "<package><name>dog_parts</name></package>", "dog_parts/package.xml")
    saved(
        folder,
        dog().replace('<robot name="dög">', head).replace('"0.02"/></geo', '"${ball}"/></geo'),
        "dog_parts/a.xacro",
    )
    parts = f'<xacro:property name="ball" value="{size}"/><xacro:include filename="$(find dog_parts)/a.xacro"/>'
    return saved(folder, f"{head}{parts}</robot>", "dog_description/urdf/dog.xacro")


def test_xacro_is_expanded_without_ros_in_any_locale(tmp_path, monkeypatch):
    for name, value in {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}.items():
        monkeypatch.setenv(name, value)
    found = examine(package(tmp_path, "${0.04 * max([side * sin(pi / 2) for side in (0.5, -1)])}"))
    assert found.text == examine(saved(tmp_path, dog())).text


@pytest.mark.parametrize(
    "expression",
    [
        "$(eval open('MARK', 'w'))",
        "${[xacro.load_yaml.__globals__['os'].mkdir('MARK') for x in [1]]}",
        "${(lambda: xacro.load_yaml.__globals__)()['os'].mkdir('MARK')}",
        "${python.vars(python.type(sin))}",
    ],
)
def test_a_xacro_file_cannot_run_code(expression, tmp_path):
    with pytest.raises(UserError, match=r"could run any code|name 'vars' is not defined"):
        examine(package(tmp_path, expression.replace("MARK", str(tmp_path / "ran"))))
    assert not (tmp_path / "ran").exists()


@pytest.mark.slow
def test_xacro_that_never_ends_is_stopped(tmp_path, monkeypatch):
    monkeypatch.setattr("legged_rl.robot.importer.document.XACRO_SECONDS", 1)
    with pytest.raises(UserError, match="longer than the limit"):
        examine(package(tmp_path, "${9**9**9}"))


@pytest.mark.slow
def test_an_edited_robot_yaml_is_examined_as_it_stands(tmp_path, capsys):
    text = examine(saved(tmp_path, dog())).text
    for name, change, verdict in (("same", "25", "It stands"), ("weak", "2", "Motors too weak")):
        path = saved(tmp_path, text.replace("torque_limit: 25", f"torque_limit: {change}"), f"{name}.yaml")
        assert main(["check", str(path), f"out={tmp_path / name}"]) == 0
        assert verdict in capsys.readouterr().out
        assert (tmp_path / name / "robot.yaml").read_text() == path.read_text()
