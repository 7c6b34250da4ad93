"""What other systems refuse, acted out on this one."""

import errno
import fcntl
import os
import re
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest
import torch

from legged_rl.cli import process
from legged_rl.errors import UserError
from legged_rl.run import devices
from legged_rl.run.atomic import write_json
from legged_rl.sim import genesis
from scripts import check_packages

ROOT = Path(__file__).parents[1]


def test_files_are_written_where_only_a_writable_one_can_be_synced(tmp_path, monkeypatch):
    def as_on_windows(descriptor):
        if fcntl.fcntl(descriptor, fcntl.F_GETFL) & os.O_ACCMODE == os.O_RDONLY:
            raise OSError(errno.EBADF, "Bad file descriptor")

    monkeypatch.setattr(os, "fsync", as_on_windows)
    write_json(tmp_path / "a.json", 1)
    assert (tmp_path / "a.json").read_text() == "1\n"


@pytest.mark.slow
def test_the_benchmark_imports_without_the_resource_module():
    code = "import sys, psutil, torch; sys.modules['resource'] = None; import legged_rl.cli.bench"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


@pytest.mark.parametrize(
    ("most", "expected"), [(2**40, {-3: 2**30, -1: 2**30}), (2**25, {-3: 2**25, -1: 2**30}), (0, {})]
)
def test_malloc_is_tuned_only_as_far_as_glibc_allows(most, expected, monkeypatch):
    taken = {}

    def mallopt(option, value):
        if option == process.M_TRIM_THRESHOLD or value <= most:
            taken[option] = value
        return option in taken

    monkeypatch.setattr(os, "environ", {})
    monkeypatch.setattr("platform.libc_ver", lambda: ("glibc", "2.31"))
    monkeypatch.setattr("ctypes.CDLL", lambda name: SimpleNamespace(mallopt=mallopt))
    process.tune_process()
    assert taken == expected


@pytest.mark.parametrize(("capability", "deterministic"), [((8, 9), False), ((9, 0), None)])
def test_genesis_is_not_held_to_its_deterministic_solver_before_hopper(capability, deterministic, monkeypatch):
    options, device = {}, torch.device("cuda")
    stand_in = SimpleNamespace(_initialized=False, init=options.update, cuda="cuda", device=device)
    monkeypatch.setitem(sys.modules, "genesis", stand_in)
    monkeypatch.setattr(torch.cuda, "get_device_capability", lambda device: capability)
    genesis.start_genesis(device)
    assert options.get("use_deterministic_algorithms") is deterministic


def test_every_list_of_system_packages_has_what_genesis_needs():
    texts = [(ROOT / name).read_text() for name in (".ci/run", "docker/cuda.Dockerfile", "docs/reference.md")]
    assert all("libxrender1" in text for text in (*texts, genesis.GL_FIX, check_packages.PACKAGES.values()))


def test_pymeshlab_is_left_for_pip_to_fit_to_the_systems_glibc():
    assert not re.search("^pymeshlab", (ROOT / "constraints.txt").read_text(), re.MULTILINE)


def test_an_older_gpu_is_given_the_command_for_the_pinned_torch_that_the_manual_has(monkeypatch):
    monkeypatch.setattr(devices, "_cuda_problem", lambda: "no kernel image is available")
    monkeypatch.setattr(devices, "has_nvidia_gpu", lambda: True)
    (pin,) = re.findall("^torch==.*", (ROOT / "constraints.txt").read_text(), re.MULTILINE)
    with pytest.raises(UserError, match=rf"driver 580.*pip install .*{pin} .*cu126") as refusal:
        devices.choose_device(None)
    assert re.search("pip install .*cu126", str(refusal.value))[0] in (ROOT / "docs/reference.md").read_text()
