"""These skip without a GPU. Genesis starts once a process, so whatever uses it on CUDA gets a process of its own."""

import json
import subprocess
import sys
from contextlib import contextmanager

import pytest
import torch

from legged_rl.cli import main
from tests.env.test_compiled_step import assert_kernel_equals_eager
from tests.env.test_user_terms import entry
from tests.learn.test_replayed import LEARNERS, run_of
from tests.support import TINY, close, make_learner
from tests.test_no_host_sync import stand_in_learner

pytestmark = pytest.mark.cuda


@contextmanager
def syncs_raise():
    torch.cuda.set_sync_debug_mode("error")
    try:
        yield
    finally:
        torch.cuda.set_sync_debug_mode("default")


def run(command):
    result = subprocess.run(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, check=False)
    print(result.stdout)  # for the report of `make gpu-check`
    assert result.returncode == 0
    return result.stdout


@pytest.mark.parametrize(
    "choice", ["algo.precision=float32", "algo.precision=bfloat16", "algo=rma model=gru algo.batching=sequences"]
)
def test_env_storage_and_update_never_sync(choice):
    learner = stand_in_learner(*choice.split(), device="cuda")
    for _ in range(2):  # capturing a graph waits
        learner.iterate()
    with syncs_raise():
        learner.collect()
        report = learner.ppo.update()
    assert report["skipped_updates"] == 0


@pytest.mark.parametrize("kind", LEARNERS)
def test_cuda_graphs_equal_the_eager_run(kind, monkeypatch):
    graphed, eager = (run_of(kind, monkeypatch, replayed, "device=cuda", iterations=3) for replayed in (True, False))
    assert graphed[0]._fill.recordings and graphed[0].ppo._step.recordings
    torch.testing.assert_close(graphed[0].agent.state_dict(), eager[0].agent.state_dict(), atol=1e-3, rtol=1e-3)


STEPS_IN_GENESIS = """
import torch
from tests.env.test_compiled_step import assert_kernel_equals_eager
from tests.env.test_user_terms import entry
from tests.support import make_learner
learner = make_learner("sim=genesis", "device=cuda")
learner.iterate()
torch.cuda.set_sync_debug_mode("warn")
learner.collect()
"""


@pytest.mark.genesis
def test_steps_in_genesis_sync_only_inside_genesis():
    warnings = [line for line in run([sys.executable, "-c", STEPS_IN_GENESIS]).splitlines() if "synchronizing" in line]
    assert not [line for line in warnings if "/legged_rl/" in line]


def test_mujoco_feeds_a_cuda_learner():
    learner = make_learner("device=cuda")
    learner.collect()
    assert all(learner.rollout[name].is_cuda for name in learner.rollout.schema)
    batch = learner.rollout.gather(learner.rollout.schema, torch.arange(64, device="cuda"))
    policy = learner.agent.decide(batch).policy
    close((policy.log_prob(batch["action"]) - batch["log_prob"]).cpu(), 0, 1e-4)


def test_users_terms_run_in_the_kernel_and_beside_it_as_in_eager_torch():
    terms = [*entry("observations.critic.x", "sorted_out"), *entry("actuator", "pd")]
    assert_kernel_equals_eager("device=cuda", *terms)


@pytest.mark.parametrize("engine", ["native", "mujoco"])
def test_a_cuda_run_resumes_there_and_on_the_cpu_and_back_and_exports(engine, tmp_path, capsys):
    assert main(["train", *TINY, "device=cuda", f"sim={engine}", "iterations=2", f"out={tmp_path}"]) == 0
    for iterations, device in enumerate(("cuda", "cpu", "cuda"), 3):
        assert main(["train", f"resume={tmp_path}", f"iterations={iterations}", f"device={device}"]) == 0
        assert ("Not carried over: the random numbers" in capsys.readouterr().out) == (iterations > 3)
    assert json.loads((tmp_path / "export/policy.json").read_text())["provenance"]["iteration"] == 5


def test_a_run_that_cannot_fit_on_the_gpu_is_refused(tmp_path, capsys):
    settings = ["device=cuda", "sim=mujoco", "num_envs=131072", "algo.rollout_steps=2000", f"out={tmp_path}"]
    assert main(["train", *settings]) == 2
    assert "GB of GPU memory" in capsys.readouterr().err


@pytest.mark.genesis
def test_genesis_learns_on_a_gpu(tmp_path):
    command = [sys.executable, "-m", "legged_rl", "train", "sim=genesis", "iterations=300", f"out={tmp_path}"]
    assert "sim=genesis device=cuda" in run(command)
    assert json.loads((tmp_path / "eval.json").read_text())["tracking"]["nominal"]["planar_error"] < 0.2
