import json
import re
import signal
import subprocess
import sys
from dataclasses import replace
from itertools import count

import pytest

from legged_rl.cli import main
from legged_rl.deploy import Policy
from legged_rl.deploy.command import read_request
from legged_rl.evaluate.suite import robot_config
from legged_rl.export.bundle import bundle
from legged_rl.export.lookup import hardware_of
from legged_rl.robot.model import load_robot
from legged_rl.settings import to_yaml
from tests.deploy.bench import changed_export, stock
from tests.support import TINY

ROBOT = "url=udpm://never.opened:1"


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["go1_flat"], "no default address"),
        (["go1_flat", "url="], "url= needs a value"),
        (["go1_flat", "url=udpm://"], "no default address"),
        (["go1_flat", "url=udpm://?ttl=1"], "no default address"),
        (["go1_flat", "url=udpm://:7667"], "no default address"),
        (["go1_flat", "url=simm"], "url=sim"),
        (["go1_flat", ROBOT, "minute=1"], "Did you mean 'minutes'"),
        (["go1_flat", ROBOT, "max_speed=nan"], "max_speed must be a number above 0"),
        (["go1_flat", ROBOT, "minutes=-1"], "minutes must be a number above 0"),
        (["go1_flat", ROBOT, "out=/"], "is not empty"),
        (["go1_flt", ROBOT], "Did you mean 'go1_flat'"),
        (["go1_vision", ROBOT], "reads depth, which no link to this robot supplies"),
        (["go1_flat", "url=dds://eth0?domain=0"], "for a Go1, pass the bridge's"),
        (["go2_flat"], "no default address"),
        (["go2_flat", ROBOT], "for a Go2, pass the network interface and the DDS domain"),
        (["go2_flat", "url=dds://eth0"], "no default address"),
        (["go2_flat", "url=dds://?domain=0"], "no default address"),
        (["go1_flat", ROBOT, "base=fixed"], "need url=sim or url=loopback"),
        (["go1_flat", "url=sim", "base=rope"], "base must be fixed or free"),
        (["go1_flat", "url=sim", "excite=1"], "excite must be true or false"),
        (["go1_flat", "url=sim", "robt=go2"], "Did you mean 'robot'"),
        (["go1_flat", "url=sim", "robot=go2"], "robot 'go2' is not a Go1"),
    ],
)
def test_a_mistake_exits_2_before_lcm_is_opened(arguments, cause, urls, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    assert main(["deploy", *arguments]) == 2
    assert cause in capsys.readouterr().err
    assert (urls, list(tmp_path.iterdir())) == ([], [])


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"robot": "dog", "hardware": None}, "this policy is for dog, whose joints are not those"),
        ({"verdict": {"outcome": "falls", "warnings": []}}, "may not run on a robot. It falls."),
        ({"verdict": {"outcome": "walks", "answer": "no", "summary": "A.", "warnings": ["B."]}}, "robot. A. B."),
        ({"verdict": {"outcome": "walks"}}, "is damaged"),
        ({"robot": None, "gym": {}}, "for a Gymnasium env"),
        ({"joint_names": ["knee"] * 12}, "not a Go1's"),
        ({"kp": [35] * 11 + [350]}, "kp of 350 at RL_calf_joint is not safe"),
        ({"kd": [float("nan")] * 12}, "kd of nan"),
        ({"kd": [0.5]}, "is damaged"),
        ({"default_joint_pos": [0] * 12}, "default_joint_pos of 0 at FR_calf_joint"),
        ({"control_dt": 1}, "control_dt from"),
        ({"commands": [{"name": "height", "low": 0, "high": 1}]}, "takes other commands"),
    ],
)
def test_an_export_that_does_not_fit_a_go1_exits_2_before_lcm_is_opened(change, cause, urls, tmp_path, capsys):
    assert main(["deploy", str(changed_export(tmp_path / "export", **change)), ROBOT]) == 2
    assert cause in capsys.readouterr().err
    assert not urls


def test_a_model_that_does_not_replay_its_sequence_is_refused(urls, tmp_path, capsys):
    folder = changed_export(tmp_path / "export")
    steps = json.loads((folder / "sequence.json").read_text())
    steps[-1]["joint_target"][3] += 0.01
    (folder / "sequence.json").write_text(json.dumps(steps))
    assert main(["deploy", str(folder), ROBOT]) == 2
    assert "does not give the targets in its sequence.json" in capsys.readouterr().err
    assert not urls


@pytest.mark.slow
def test_a_teacher_is_refused_with_its_terms_and_the_way_out(urls, tmp_path, capsys):
    assert main(["train", *TINY, "algo=teacher", "iterations=1", f"out={tmp_path}"]) == 0
    assert main(["deploy", str(tmp_path), ROBOT]) == 2
    message = capsys.readouterr().err
    assert "base_lin_vel" in message and "legged-rl distill" in message
    assert not urls


@pytest.mark.parametrize(
    ("package", "arguments"), [("lcm", ["go1_flat", "url=sim"]), ("cyclonedds", ["go2_flat", "url=dds://lo?domain=7"])]
)
def test_a_missing_package_is_named(package, arguments, monkeypatch, capsys):
    monkeypatch.setitem(sys.modules, package, None)
    assert main(["deploy", *arguments]) == 2
    assert f"pip install {package}" in capsys.readouterr().err


@pytest.fixture
def rehearsed(tmp_path, monkeypatch, capsys):
    monkeypatch.setattr("time.sleep", lambda seconds: None)
    numbers = count()

    def rehearse(policy, *settings, minutes=0.01):
        out = tmp_path / f"é {next(numbers)}"
        status = main(["deploy", str(policy), "url=sim", f"minutes={minutes}", f"out={out}", *settings])
        return status, "".join(capsys.readouterr())

    return rehearse


@pytest.mark.slow
def test_a_rehearsal_of_a_run_says_that_it_was_never_scored_and_ends_by_itself(trained_run, urls, rehearsed, tmp_path):
    status, printed = rehearsed(trained_run, minutes=0.07)
    modes = [line.split(",")[1] for line in (tmp_path / "é 0/record.csv").read_text().splitlines()[1:]]
    assert (status, len(modes), modes[-1], urls) == (0, pytest.approx(1000, abs=2), "damped", ["memq://"])
    assert "running" in modes and "never scored" in printed and "another release" not in printed


@pytest.mark.slow
def test_the_verdict_is_shown_if_it_is_of_these_weights_and_a_fall_is_refused_even_in_rehearsal(rehearsed, tmp_path):
    def with_verdict(name, **verdict):
        return changed_export(tmp_path / name, "go2_flat", verdict={"warnings": ["Mind\x1b[2J."]} | verdict)

    status, printed = rehearsed(with_verdict("a", outcome="strays", answer="no", advice="Do not."), minutes=0.08)
    assert (status, "Verdict: strays. Do not.\n- Mind [2J.\n" in printed) == (0, True)
    assert rehearsed(falls := with_verdict("b", outcome="falls"), minutes=0.08)[0] == 2
    assert rehearsed(falls, "excite=true", minutes=0.08)[0] == 0
    assert "never scored" in rehearsed(with_verdict("c", outcome="walks", weights_id="other"))[1]


@pytest.mark.slow
@pytest.mark.parametrize(("policy", "minutes"), [("go1_flat", 0.2), ("go2_flat", 0.26)])
def test_a_rehearsal_ends_with_its_error_and_power_and_obeys_a_robots_file(policy, minutes, rehearsed, tmp_path):
    def figures(*settings):
        status, printed = rehearsed(policy, *settings, minutes=minutes)
        assert status == 0
        return [
            float(own) for own in re.search(r"error (\S+) m/s and (\S+) rad/s. Peak power (\S+) W", printed).groups()
        ]

    (tmp_path / "late.yaml").write_text(to_yaml(replace(stock(policy[:3]), latency=0.038)))
    planar, yaw, power = figures()
    assert planar < 0.06 and yaw < 0.07 and 100 < power < 600
    assert figures(f"robot={tmp_path / 'late.yaml'}")[0] > 1.5 * planar
    assert "Fastest joint" in rehearsed(policy, "base=fixed", minutes=minutes / 2)[1]


def test_the_sticks_keep_to_the_speeds_that_the_verdict_allows(tmp_path):
    verdict = {"outcome": "walks", "warnings": [], "limits": ["max_speed=0.75", "no pushes", "max_yaw_rate=3"]}
    policy = Policy(changed_export(tmp_path / "export", verdict=verdict))
    assert read_request(policy, ["url=sim"]).options[:2] == (0.75, 1)
    assert read_request(policy, ["url=sim", "max_speed=0.5", "max_yaw_rate=9"]).options[:2] == (0.5, 3)


@pytest.mark.slow
def test_a_renamed_go1_with_a_load_is_still_a_go1_even_in_an_export_of_the_first_release(rehearsed, tmp_path):
    changes = ["robot.name=rover", "robot.quadruped.trunk.mass=7.5", "robot.power_limit=null"]
    assert main(["train", *TINY, *changes, "iterations=1", f"out={tmp_path / 'run'}"]) == 0
    policy = Policy(tmp_path / "run/export")
    assert (policy.manifest.pop("hardware"), robot_config(policy).power_limit) == ("go1", 900)
    assert (policy.folder / "deploy.pyz").read_bytes() == bundle()
    (policy.folder / "policy.json").write_text(json.dumps(policy.manifest))
    (policy.folder / "deploy.pyz").unlink()
    status, printed = rehearsed(policy.folder)
    assert (status, "simulated Go1" in printed, "missing or from another release" in printed) == (0, True, True)


def test_the_hardware_goes_by_the_joints_places_and_axes():
    go1 = replace(stock("go1"), name="dog")
    text = replace(go1, quadruped=None, mjcf=load_robot(go1).mjcf)
    arm = '<body name="arm" pos="0 0 0.1"><geom size="0.05" mass="2"/></body><body name="FR_hip"'
    robots = [
        replace(text, mjcf=text.mjcf.replace('<body name="FR_hip"', arm)),
        replace(stock("go2"), name="go1"),
        replace(text, mjcf=text.mjcf.replace('axis="1 0 0"', 'axis="-1 0 0"')),
        replace(go1, quadruped=replace(go1.quadruped, thigh_length=0.2)),
    ]
    assert [hardware_of(robot) for robot in robots] == ["go1", "go2", None, None]


@pytest.mark.slow
@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_the_program_rehearses_without_torch_and_damps_on_a_signal(number, tmp_path):
    program = "import sys; sys.modules['torch'] = None; from legged_rl.cli import main; sys.exit(main())"
    command = [sys.executable, "-c", program, "deploy", "go1_flat", "url=sim", f"out={tmp_path}"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        assert any(line.startswith("Standing up") for line in process.stdout)
        process.send_signal(number)
        assert "Damping was sent" in process.stdout.read()
    assert process.returncode == 128 + number
