import gc
import os
import signal

import pytest
import torch
from hypothesis import settings

from legged_rl.cli import main
from legged_rl.compiler import cache
from legged_rl.evaluate.runner import Trial
from legged_rl.robot.model import load_robot
from legged_rl.settings import compose
from tests.support import TINY

settings.register_profile("quick", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("quick")
cache.KEPT = 8192  # the tests compile more kernels than a user's cache keeps
# A shell's background job ignores Ctrl-C, and so would every program that a test starts.
signal.signal(signal.SIGINT, signal.default_int_handler)


if "PYTEST_XDIST_WORKER" in os.environ:  # the workers fill the cores between them
    os.environ["OMP_NUM_THREADS"] = "1"
    torch.set_num_threads(1)


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        if item.get_closest_marker("genesis"):  # each worker would compile its kernels for minutes
            item.add_marker(pytest.mark.xdist_group("genesis"))


def pytest_collection_finish():
    gc.freeze()  # else every collection of garbage visits all of torch
    gc.set_threshold(50_000)  # and Hydra sets off hundreds


def pytest_runtest_setup(item):
    if item.get_closest_marker("cuda") and not torch.cuda.is_available():
        pytest.skip("needs an NVIDIA GPU")


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


@pytest.fixture(autouse=True)
def brief_ending(request, monkeypatch):
    """Verifying the export and drawing the charts take most of a tiny run's time. Their own tests do it all."""
    module = request.module.__name__.rpartition(".")[2]
    if module not in ("test_export", "test_user_terms"):
        monkeypatch.setattr("legged_rl.export.write.CHECK_STEPS", 12)
        monkeypatch.setattr("legged_rl.export.write.EPISODE_STEPS", 7)
    if module not in ("test_report", "test_sweep", "test_fit", "test_success"):
        monkeypatch.setattr("legged_rl.evaluate.report.charts.picture", lambda *_: b"<svg/>")
    elif module != "test_report":
        monkeypatch.setattr("matplotlib.figure.Figure.savefig", lambda self, file, **_: file.write(b"<svg/>"))


@pytest.fixture
def no_obstacles(monkeypatch):
    """For a test of the suite's other scores: the obstacles and the video are over half of an evaluation's time."""
    monkeypatch.setattr("legged_rl.evaluate.suite.OBSTACLE_SECONDS", 0.1)
    monkeypatch.setattr("legged_rl.evaluate.report.video.FRAME_RATE", 1)


@pytest.fixture
def nominal_only(monkeypatch):
    """For a test that scores no changes to the robot."""
    monkeypatch.setattr("legged_rl.evaluate.suite.conditions", lambda size: {"nominal": Trial()})


@pytest.fixture
def few_hardships(nominal_only, monkeypatch):
    """For a test that scores neither pushes nor changes to the robot, which are most of the trials on level ground."""
    monkeypatch.setattr("legged_rl.evaluate.scenarios.DIRECTIONS", 1)


@pytest.fixture
def brief_suite(no_obstacles, monkeypatch):
    """For a test of what is done with the scores."""
    monkeypatch.setattr("legged_rl.evaluate.suite.FLAT_SECONDS", 2.5)
    monkeypatch.setattr("legged_rl.evaluate.gaits.CHANGE_TIME", (0.5, 1.0))
    monkeypatch.setattr("legged_rl.evaluate.scenarios.DIRECTIONS", 1)


@pytest.fixture(autouse=True, scope="session")
def nothing_trusted_yet(tmp_path_factory):
    os.environ["XDG_STATE_HOME"] = str(tmp_path_factory.mktemp("state"))


@pytest.fixture(scope="session")
def robot():
    return load_robot(compose().robot)


@pytest.fixture(scope="session")
def trained_run(tmp_path_factory):
    """Four iterations, with a checkpoint after the second and the fourth. Copy it before changing it."""
    path = tmp_path_factory.mktemp("trained") / "run"
    assert main(["train", *TINY, "iterations=4", "checkpoint_every=2", f"out={path}"]) == 0
    return path


@pytest.fixture
def no_replay(monkeypatch):
    """For a test that watches or changes the learner's Python, which a replay does not run."""
    monkeypatch.setattr("legged_rl.compiler.replay.replay.RECORDINGS", {})
