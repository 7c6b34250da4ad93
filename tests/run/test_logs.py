"""Weights & Biases, in its offline mode. It starts a service for each process, so each run gets its own."""

import json
import os
import subprocess
import sys

import pytest
from wandb.proto.wandb_internal_pb2 import Record

from legged_rl.cli import main
from tests.support import TINY, rows_of

BLOCK, HEADER, LAST_PARTS = 32768, 7, (1, 4)  # of the LevelDB log in which wandb keeps its records


def records(path):
    data, at, parts = path.read_bytes(), HEADER, b""
    while at < len(data):
        at += -at % BLOCK if -at % BLOCK < HEADER else 0
        size, kind = int.from_bytes(data[at + 4 : at + 6], "little"), data[at + 6]
        parts, at = parts + data[at + HEADER : at + HEADER + size], at + HEADER + size
        if kind in LAST_PARTS:
            yield Record.FromString(parts)
            parts = b""


def train(folder, *arguments, mode="offline"):
    environment = {key: value for key, value in os.environ.items() if not key.startswith("WANDB_")}
    environment |= {"HOME": str(folder), "WANDB_MODE": mode, "WANDB_ERROR_REPORTING": "false"}
    environment["WANDB_BASE_URL"] = "http://127.0.0.1:9"
    command = [sys.executable, "-m", "legged_rl", "train", *arguments]
    return subprocess.run(
        command, cwd=folder, env=environment, stdin=subprocess.DEVNULL, capture_output=True, text=True
    )


@pytest.mark.slow
def test_a_run_and_its_continuation_log_their_metrics_under_one_id(tmp_path):
    assert train(tmp_path, *TINY, "iterations=2", "wandb=legs", "out=my run").returncode == 0
    assert train(tmp_path, "resume=my run", "iterations=3").returncode == 0
    logged = [record for path in sorted(tmp_path.glob("my run/wandb/offline-*/*.wandb")) for record in records(path)]
    runs = [(one.run.project, one.run.display_name, one.run.run_id) for one in logged if one.HasField("run")]
    assert set(runs) == {("legs", "my run", (tmp_path / "my run/wandb_id").read_text())}
    items = [one.history.item for one in logged if one.HasField("history")]
    history = [{item.key or item.nested_key[0]: json.loads(item.value_json) for item in row} for row in items]
    expected = rows_of(tmp_path / "my run")
    assert [(row["iteration"], row["reward"]) for row in history] == [
        (row["iteration"], row["reward"]) for row in expected
    ]
    assert ("num_envs", "8") in {(item.key, item.value_json) for one in logged for item in one.config.update}


@pytest.mark.slow
@pytest.mark.parametrize(("project", "mode", "cause"), [("legs", "online", "API key"), ("a/b", "offline", "project")])
def test_what_would_stop_the_logging_is_found_before_the_run_is_made(project, mode, cause, tmp_path):
    result = train(tmp_path, *TINY, f"wandb={project}", "out=run", mode=mode)
    assert (result.returncode, (tmp_path / "run").exists()) == (2, False)
    assert cause in result.stderr


def test_missing_wandb_is_named(tmp_path, monkeypatch, capsys):
    monkeypatch.setitem(sys.modules, "wandb", None)
    assert main(["train", *TINY, "wandb=legs", f"out={tmp_path}/run"]) == 2
    assert "pip install wandb" in capsys.readouterr().err
    assert not list(tmp_path.iterdir())
