"""Taking control of a Go2."""

from contextlib import closing

import numpy as np
import pytest

from legged_rl.deploy.links.dds_messages import Response
from legged_rl.deploy.links.go2 import Go2Link
from legged_rl.deploy.links.unitree import COMMANDS, STATES
from legged_rl.deploy.simulated.dds_buses import MemoryBus, UnusedDomain
from legged_rl.errors import UserError
from tests.deploy.bench import Bench

LOW_CMD, LOW_STATE = Go2Link.topics[COMMANDS], Go2Link.topics[STATES]
POSE = np.array([0, 0.9, -1.8] * 4)


@pytest.mark.slow
def test_the_robot_lies_down_before_its_own_controller_is_released_and_gets_no_command_until_then(tmp_path):
    heights = {}
    bench = Bench(
        policy="go2_flat", tamper=lambda *_: heights.update({bench.robot.builtin_mode: bench.body.data.qpos[2]})
    )
    bench.robot.sleep(1.5)
    assert heights["normal"] > 0.28
    assert bench.drive(0.5, tmp_path) == 0
    assert heights["normal"] < 0.14
    assert (bench.robot.builtin_mode, bench.robot.ignored, len(bench.sent) > 100) == ("", 0, True)


@pytest.mark.slow
def test_a_robot_that_does_not_lie_down_is_not_released(tmp_path, monkeypatch):
    monkeypatch.setattr("legged_rl.deploy.simulated.unitree.STAND_DOWN", None)
    bench = Bench(policy="go2_flat")
    with pytest.raises(UserError, match=r"no motor command was sent .* asked to lay the robot down"):
        bench.drive(1, tmp_path)
    assert (bench.robot.builtin_mode, bench.robot.ignored) == ("normal", 0)


@pytest.mark.parametrize("spoilt", [{"code": 7002}, {"id": 1}, {"data": "["}, {"data": "{}"}])
def test_only_a_good_answer_to_its_own_question_shows_that_the_controller_is_released(spoilt, tmp_path, monkeypatch):
    monkeypatch.setattr("legged_rl.deploy.simulated.unitree.Response", lambda *own: Response(*own)._replace(**spoilt))
    bench = Bench(policy="go2_flat")
    bench.robot.builtin_mode = ""
    with pytest.raises(UserError, match="has not said whether its own controller is running"):
        bench.drive(-2, tmp_path)
    assert not bench.sent


@pytest.mark.slow
def test_another_sender_is_refused_at_the_start_and_a_fault_later(tmp_path, capsys):
    def intruding(since):
        bench = Bench(policy="go2_flat", tamper=lambda time, _: time > since and other.write(COMMANDS, b"anything"))
        other = MemoryBus(bench.other_end.ends)
        return bench

    bench = intruding(-9)
    with pytest.raises(UserError, match="another program is sending commands"):
        bench.drive(9, tmp_path / "early")
    assert not bench.sent
    assert intruding(0.1).drive(0.3, tmp_path / "late") == 1
    assert "FAULT: another program" in capsys.readouterr().out


def test_the_simulated_go2_obeys_only_after_the_release_and_only_a_good_crc():
    bench = Bench(policy="go2_flat")
    listener, link = MemoryBus(bench.other_end.ends), Go2Link(bench.other_end, bench.now)
    link.send(POSE, 20, 0.5)
    (data,) = listener.take(COMMANDS)
    bench.robot.receive()
    bench.robot.builtin_mode = ""
    for spoilt in (data[:30] + b"\1" + data[31:], data[:-1]):
        listener.write(COMMANDS, spoilt)
    bench.robot.receive()
    assert (bench.robot.ignored, bench.sent) == (3, [])
    listener.write(COMMANDS, data)
    bench.robot.receive()
    assert bench.sent[0]["q"] == pytest.approx(POSE)

    expected = {"head": [0xFE, 0xEF], "level_flag": [0xFF], "motor_cmd.mode": [1] * 20, "motor_cmd.tau": [0] * 20}
    expected |= {"motor_cmd.kp": [20] * 12 + [0] * 8, "motor_cmd.dq": [0] * 12 + [16000] * 8}
    assert {path: LOW_CMD.field(data, path).tolist() for path in expected} == expected
    assert LOW_CMD.field(data, "motor_cmd.q")[12:] == pytest.approx(2.146e9)


def test_the_remotes_bytes_and_a_state_of_another_size():
    bench = Bench(policy="go2_flat")
    sender, link = MemoryBus(bench.other_end.ends), Go2Link(bench.other_end, bench.now)
    # R1 and L2; then lx, rx, ry, a number that is not used, and ly.
    remote = b"\x55\x51\x21\x00" + np.array([0.25, 0.5, 0.75, 9, -1], "<f4").tobytes()
    state = LOW_STATE.encode({"wireless_remote": list(remote)})
    for data in (state, state[:-4]):
        sender.write(STATES, data)
    _, _, (sticks, buttons), trouble = link.read()
    assert (sticks.tolist(), buttons.tolist()) == ([0.25, -1, 0.5, 0.75], [False, True, True, False])
    assert "another size" in trouble.reason


def test_two_rehearsals_never_share_a_domain(monkeypatch):
    monkeypatch.setattr(
        "legged_rl.deploy.simulated.dds_buses.DOMAINS", range(18, 20)
    )  # which no other test can have drawn
    with closing(UnusedDomain({})) as first, closing(UnusedDomain({})) as second:
        assert first.loopback_url != second.loopback_url
        with pytest.raises(UserError, match="taken by another rehearsal"):
            UnusedDomain({})
