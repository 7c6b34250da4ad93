"""Taking control of a G1, and its way from the rope and back."""

import numpy as np
import pytest

from legged_rl.cli import main
from legged_rl.deploy import Policy
from legged_rl.deploy.links.g1 import G1, G1Link
from legged_rl.deploy.links.unitree import COMMANDS, STATES
from legged_rl.deploy.preflight import hardware_for
from legged_rl.deploy.simulated.dds_buses import MemoryBus
from legged_rl.errors import UserError
from legged_rl.robot.spec import build_spec
from legged_rl.settings import load_robot_file
from tests.deploy.bench import RUN, STAND, Bench, changed_export, stock

LOW_CMD, LOW_STATE = G1Link.topics[COMMANDS], G1Link.topics[STATES]


def lowered(*script, hoist_at=99.0, tamper=lambda time: None):
    """The rope is let down once the policy runs. The feet touch at about 2.5 s."""

    def winch(time, readings):
        bench.body.rope.hoisted = not RUN[1] < time < hoist_at
        tamper(time)

    bench = Bench(STAND, RUN, *script, policy="g1_flat", tamper=winch)
    return bench


def test_the_links_joints_and_ranges_are_the_models():
    _, names, values = build_spec(stock("g1"))
    assert G1.joints == names
    every_seventh = "left_hip_pitch", "right_hip_roll", "waist_pitch", "left_wrist_yaw", "right_wrist_yaw"
    assert G1.joints[::7] == tuple(f"{own}_joint" for own in every_seventh)
    np.testing.assert_allclose(G1.target_range, values["target_range"])


@pytest.mark.slow
def test_it_is_lowered_walks_with_its_upper_body_held_halts_and_is_damped_only_once_hoisted(tmp_path):
    bench = lowered((5, 8, {"left": (0, 0.64)}), (8, 8.05, {"R2": 1}), hoist_at=10)
    assert bench.drive(14, tmp_path) == 0
    assert bench.modes() == ["damped", "rising", "standing", "hanging", "running", "halting", "lowering", "damped"]
    assert bench.velocity(6.5, 8) == pytest.approx([0.6, 0, 0], abs=0.12)
    assert bench.during(0, 13.9)[:, 0].min() > 0.7
    assert bench.height(bench.damped_since()) > 0.79
    manifest, walking = bench.policy.manifest, next(message for message in bench.sent if message["time"] > 7)
    for field, key in (("q", "held_joint_pos"), ("kp", "held_kp"), ("kd", "held_kd")):
        assert walking[field][12:] == pytest.approx([manifest[key][name] for name in G1.joints[12:]])


@pytest.mark.slow
@pytest.mark.parametrize("push", [(1, 0), (-1, 0), (0, 1)])
def test_a_stagger_is_not_taken_for_hanging(push, tmp_path):
    def shove(time):
        bench.body.data.qvel[:2] += np.array(push) * (5.501 < time < 5.503)

    bench = lowered((5, 9, {"left": (0, 0.5)}), tamper=shove)
    assert (bench.drive(8, tmp_path), bench.modes()[-2:]) == (0, ["hanging", "running"])
    assert bench.modes().count("hanging") == 1


@pytest.mark.slow
@pytest.mark.parametrize("knee", [0.05, 0.6])
def test_a_robot_that_stands_under_its_own_controller_is_not_released(knee, tmp_path, monkeypatch):
    """It is on stiff ankles, with its knees straight or bent."""
    monkeypatch.setattr("legged_rl.deploy.simulated.unitree.BUILTIN_GAINS", (900.0, 20.0))
    bench = Bench(policy="g1_flat")
    bench.robot.builtin_goal = np.pad([-knee / 2, 0, 0, knee, -knee / 2, 0] * 2, (0, 17))
    bench.body.rope.hoisted = False
    bench.robot.sleep(4)
    assert bench.body.data.qpos[2] > 0.72
    with pytest.raises(UserError, match="released once the robot hangs"):
        bench.drive(0.9, tmp_path)
    assert (bench.robot.builtin_mode, bench.sent) == ("normal", [])


def test_the_legs_weigh_the_robot_wherever_the_soles_are_pressed():
    """Thigh and shin lean by as much as keeps each ankle below its hip, and each leg carries 163.5 N."""
    thigh = np.arctan2(0.3 * np.sin(0.6), 0.337 + 0.3 * np.cos(0.6))
    pos, knee = np.pad([-thigh, 0, 0, 0.6, thigh - 0.6, 0] * 2, (0, 17)), -(163.5 - 30) * 0.337 * np.sin(thigh)
    for toes in (0, 10):  # N m, which every joint of the leg then has to bear
        torque = np.pad([toes, 0, 0, knee + toes, toes, 0] * 2, (0, 17))
        assert G1.support(pos, torque) == pytest.approx(1)


def test_even_a_link_that_only_damps_repeats_the_mode_machine():
    ends = []
    robot, link = MemoryBus(ends), G1Link(MemoryBus(ends), lambda: 0)
    robot.write(STATES, LOW_STATE.encode({"mode_machine": 6}))
    link.damp()
    (data,) = robot.take(COMMANDS)
    expected = {"mode_pr": [0], "mode_machine": [6], "motor_cmd.mode": [1] * 29 + [0] * 6}
    expected |= {"motor_cmd.kd": [8] * 29 + [0] * 6} | {f"motor_cmd.{key}": [0] * 35 for key in ("kp", "dq", "tau")}
    assert {path: LOW_CMD.field(data, path).tolist() for path in expected} == expected


@pytest.mark.slow
def test_a_motors_own_fault_damps_the_robot(tmp_path, capsys):
    bench = Bench(STAND, policy="g1_flat")
    faulty = {"mode_machine": 5, "motor_state.motorstate": [0, 0, 0, 0x200]}
    bench.robot._extra_fields = lambda imu: faulty if bench.now() > 0.5 else {"mode_machine": 5}
    assert (bench.drive(1, tmp_path), bench.damped_since()) == (1, pytest.approx(0.5, abs=0.01))
    assert "FAULT: the motor of left_knee_joint reports the fault 0x200" in capsys.readouterr().out


def test_an_export_that_does_not_fit_a_g1_is_refused(tmp_path):
    manifest = Policy(changed_export(tmp_path / "plain", "g1_flat")).manifest
    cases = {
        "differ in left_elbow_joint": {"held_joint_pos": {}},
        "kp of 301 at waist_yaw_joint is not safe": {"held_kp": manifest["held_kp"] | {"waist_yaw_joint": 301}},
        "default_joint_pos of 3 at left_elbow": {
            "held_joint_pos": manifest["held_joint_pos"] | {"left_elbow_joint": 3}
        },
        "reads foot_contact, which no link": {"inputs": manifest["inputs"] | {"foot_contact": [2]}},
        "is damaged": {"held_kd": {}},
    }
    for index, (message, changes) in enumerate(cases.items()):
        with pytest.raises(UserError, match=message):
            hardware_for(Policy(changed_export(tmp_path / str(index), "g1_flat", **changes)))


@pytest.mark.slow
def test_the_excitation_moves_only_the_legs_and_hardly_swings_it_on_its_rope(tmp_path):
    bench = Bench(STAND, RUN, policy="g1_flat")
    assert (bench.drive(10, tmp_path, excite=True), bench.modes()[-1]) == (0, "exciting")
    travel = np.ptp([message["q"] for message in bench.sent if message["kp"].any() and message["time"] > 1.5], axis=0)
    assert travel[:12].min() > 0.05 and not travel[12:].any()
    assert np.abs(bench.during(1.5, 9.9)[:, 1:3]).max() < 0.5


@pytest.mark.slow
def test_a_fit_finds_the_legs_figures_and_keeps_the_held_joints(tmp_path):
    Bench(STAND, RUN, policy="g1_flat", fixed=True, motor_strength=0.8).drive(8, tmp_path / "log", excite=True)
    assert main(["fit", str(tmp_path / "log"), "robot=g1", f"out={tmp_path / 'fit'}"]) == 0
    fitted = load_robot_file(tmp_path / "fit/robot.yaml")
    assert fitted.motor_strength["left_knee_joint"] == pytest.approx(0.8, abs=0.1)
    assert (fitted.motor_strength["waist_roll_joint"], fitted.armature["waist_roll_joint"]) == (1, 0.00722)
    assert fitted.driven_joints == stock("g1").driven_joints


@pytest.mark.slow
def test_the_rehearsal_begins_and_ends_on_the_rope(tmp_path, capsys):
    assert main(["deploy", "g1_flat", "url=sim", "minutes=0.4", f"out={tmp_path}"]) == 0
    out = capsys.readouterr().out
    assert all(words in out for words in ("G1 on a rope", "Running.", "Hoisted", "Tracking error 0.", "left damped"))
