"""Reading logs as people save them, and refusing those that cannot be fitted."""

import numpy as np
import pytest

from legged_rl.deploy.fitting.log import read_log
from legged_rl.deploy.fitting.windows import moving_windows
from legged_rl.errors import UserError

JOINTS = ("FR_hip_joint", "knee")
CLEAN = (
    "time,pos_FR_hip,pos_knee,target_FR_hip,target_knee\n0,0.5,-1.25,nan,nan\n0.01,0.5,-1.5,1,-2\n0.02,1e-3,-1,1,-2\n"
)


def read(tmp_path, text, encoding="utf-8"):
    (tmp_path / "log.csv").write_bytes(text.encode(encoding))
    return read_log(tmp_path / "log.csv", JOINTS)


def each_line(change):
    return "".join(change(line) + "\n" for line in CLEAN.splitlines())


SAVED = {
    "clean": CLEAN,
    "semicolons and decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "tabs": CLEAN.replace(",", "\t"),
    "quoted decimal commas": each_line(lambda line: ",".join(f'"{own.replace(".", ",")}"' for own in line.split(","))),
    "capitals and spaces": CLEAN.upper().replace(",", " , "),
    "a title and empty rows": "sep=,\nRun 3, time unknown\n\n" + CLEAN.replace("\n", "\r\n,,,,\r\n\r\n"),
    "other columns in another order": each_line(lambda line: ",".join(["x", *line.split(",")[::-1], ""])),
    "whole joint names and units": CLEAN.replace("FR_hip", "FR_hip_joint (rad)").replace("time", "Time [s]"),
    "empty cells for nan": CLEAN.replace("nan,nan", "#N/A,"),
    "a header as numpy writes it": f"# {CLEAN}",
    "a repeated header": CLEAN.replace("\n0.02", f"\n{CLEAN.splitlines()[0]}\n0.02"),
}


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("form", SAVED)
def test_a_log_reads_the_same_however_it_was_saved(form, encoding, tmp_path):
    log = read(tmp_path, SAVED[form], encoding)
    assert (log.time.tolist(), log.pos.tolist()) == ([0, 0.01, 0.02], [[0.5, -1.25], [0.5, -1.5], [0.001, -1]])
    assert (log.target[1:].tolist(), log.stretches(), log.kp, log.gravity) == ([[1, -2]] * 2, [slice(1, 3)], None, None)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "no header names time"),
        (CLEAN.replace("time", "t"), "no header names time"),
        (CLEAN.replace("target_knee", "goal"), "lacks the columns target_knee"),
        (CLEAN.splitlines()[0], "has no rows"),
        (CLEAN.replace("\n", ",POS_knee\n", 1), "two columns called pos_knee"),
        (CLEAN.replace("-1.5", "bent"), "line 3: pos_knee is 'bent', which is no number"),
        (CLEAN.replace("-1.5", "-1,5"), "line 3: there are more values than columns"),
        (CLEAN.replace("-1.5", ""), "has a gap: line 3 lacks a number for pos"),
        (CLEAN.replace("0.01", "#DIV/0!"), "line 3: time is"),
        (CLEAN.replace("-1.5,1,-2", "-1.5,1,inf"), "has a gap: line 3 lacks a number"),
        (CLEAN + "0.03,0,0,0,0\n0.53,0,0,0,0\n", "has a gap of 0.5 s before line 6"),
        (CLEAN.replace("0.02", "0.01"), "line 4: time must rise"),
        (CLEAN.replace("0.01", "10").replace("0.02", "20"), "rows 10 s apart. fit needs time in seconds"),
        (CLEAN.replace("-2", "-114.6"), "needs them in radians"),
    ],
)
def test_a_log_that_cannot_be_used_gets_a_message_that_says_why(text, cause, tmp_path):
    with pytest.raises(UserError, match=cause):
        read(tmp_path, text).stretches()


def test_a_file_past_the_limit_is_not_read(tmp_path):
    with (tmp_path / "log.csv").open("wb") as file:
        file.truncate(150_000_001)
    with pytest.raises(UserError, match="larger than the limit"):
        read_log(tmp_path / "log.csv", JOINTS)


def test_only_windows_in_which_joints_and_targets_both_move_count(tmp_path):
    def windows(moving_until, target_size, most=99):
        time = np.arange(0, 10.01, 0.01)
        wave = np.sin(20 * time) * time / 10 * (time < moving_until)
        rows = np.stack([time, wave, wave, target_size * wave, target_size * wave], 1)
        log = read(tmp_path, "\n".join([CLEAN.splitlines()[0], *(",".join(map(str, row)) for row in rows)]))
        return [round(log.time[own.first]) for own in moving_windows(log, log.stretches(), 1, most)]

    assert (windows(5, 1), windows(99, 1, most=3)) == ([0, 1, 2, 3, 4], [6, 7, 8])
    for case in ((2, 1), (99, 0)):
        with pytest.raises(UserError, match="too little motion"):
            windows(*case)
