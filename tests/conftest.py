import signal

import pytest
import torch
from hypothesis import settings

from legged_rl.cli import main
from legged_rl.robot.model import load_robot
from legged_rl.settings import compose
from tests.support import TINY

settings.register_profile("quick", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("quick")
# A shell's background job ignores Ctrl-C, and so would every program that a test starts.
signal.signal(signal.SIGINT, signal.default_int_handler)


def pytest_runtest_setup(item):
    if item.get_closest_marker("cuda") and not torch.cuda.is_available():
        pytest.skip("needs an NVIDIA GPU")


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


@pytest.fixture(scope="session")
def robot():
    return load_robot(compose().robot)


@pytest.fixture(scope="session")
def trained_run(tmp_path_factory):
    """Four iterations, with a checkpoint after the second and the fourth. Copy it before changing it."""
    path = tmp_path_factory.mktemp("trained") / "run"
    assert main(["train", *TINY, "iterations=4", "checkpoint_every=2", f"out={path}"]) == 0
    return path
