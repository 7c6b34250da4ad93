"""A GPU is never left idle in silence. The GPU here is a script that answers as nvidia-smi does."""

import sys

import pytest
import torch
import yaml

from legged_rl.cli import main
from legged_rl.errors import UserError
from legged_rl.sim.genesis import start_genesis


@pytest.fixture
def machine(tmp_path, monkeypatch):
    def make(gpu, torch_works=False):
        script = tmp_path / "nvidia-smi"
        script.write_text("#!/bin/sh\necho 'GPU 0: NVIDIA GeForce RTX 4090 (UUID: GPU-0)'\n")
        script.chmod(0o755 if gpu else 0o644)
        monkeypatch.setenv("PATH", str(tmp_path))
        monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
        monkeypatch.setattr("legged_rl.run.devices._cuda_problem", lambda: None if torch_works else "it is broken")

    return make


@pytest.mark.parametrize(
    ("gpu", "settings", "chosen"),
    [
        (False, [], ("native", "cpu", "feet")),
        (False, ["task=rough"], ("native", "cpu", "all")),
        (False, ["terrain=rough"], ("native", "cpu", "feet")),
        (False, ["task=rough", "terrain=flat"], ("native", "cpu", "all")),
        (True, [], ("native", "cuda", "all")),
        (True, ["task=vision"], ("native", "cuda", "all")),
        (True, ["sim=mujoco"], ("mujoco", "cuda", "all")),
        (True, ["preset=cpu"], ("native", "cuda", "feet")),
        (True, ["device=cpu"], ("native", "cpu", "feet")),
    ],
)
def test_engine_and_preset_follow_the_device(machine, capsys, gpu, settings, chosen):
    machine(gpu, torch_works=gpu)
    assert main(["train", "--cfg", "job", *settings]) == 0
    config = yaml.safe_load(capsys.readouterr().out)
    assert (config["sim"]["name"], config["device"], config["sim"]["collisions"]) == chosen


@pytest.mark.parametrize(
    ("gpu", "has_it", "settings", "precision"),
    [
        (True, True, [], "bfloat16"),
        (True, False, [], "float32"),
        (True, True, ["algo.precision=float32"], "float32"),
        (False, True, [], "float32"),
    ],
)
def test_bfloat16_is_the_default_only_on_a_gpu_that_has_it(
    machine, monkeypatch, capsys, gpu, has_it, settings, precision
):
    machine(gpu, torch_works=gpu)
    monkeypatch.setattr(torch.cuda, "is_bf16_supported", lambda including_emulation: has_it)
    assert main(["train", "--cfg", "job", *settings]) == 0
    assert yaml.safe_load(capsys.readouterr().out)["algo"]["precision"] == precision


def test_a_gpu_that_torch_cannot_use_exits_2_unless_declined(machine, monkeypatch, capsys):
    machine(gpu=True)
    assert main(["train"]) == 2
    message = capsys.readouterr().err
    assert all(part in message for part in ("it is broken", "pip install", "device=cpu"))
    assert main(["train", "--cfg", "job", "device=cpu"]) == 0
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    assert main(["train", "--cfg", "job"]) == 0


def test_cuda_without_a_gpu_never_falls_back(machine, capsys):
    machine(gpu=False)
    assert main(["train", "device=cuda"]) == 2
    assert "device=cuda is not available" in capsys.readouterr().err


def test_missing_genesis_is_named_with_the_ways_round_it(monkeypatch):
    monkeypatch.setitem(sys.modules, "genesis", None)
    with pytest.raises(UserError, match=r"pip install genesis-world.*sim=mujoco device=cuda, or device=cpu"):
        start_genesis(torch.device("cuda"))
