"""Two gloo ranks on loopback."""

import math
import os
import shutil
import signal
import time
from itertools import pairwise

import psutil
import pytest
import torch
import torch.distributed as dist

from legged_rl.cli import main
from legged_rl.learn.distributed import Distributed
from legged_rl.rollout import Normaliser, normalise
from legged_rl.run.folder import RunFolder
from legged_rl.run.torchrun import join_process_group
from scripts.kill_and_resume import launch, outcome, same
from tests.support import TINY, close, make_learner


def work(rank, folder):
    os.environ["GLOO_SOCKET_IFNAME"] = "lo"
    torch.set_num_threads(1)
    dist.init_process_group("gloo", f"file://{folder}/store", rank=rank, world_size=2)
    distributed, valid = Distributed(rank, 2), torch.ones(4, dtype=torch.bool)
    normaliser = Normaliser(3)
    normaliser.update(torch.full((4, 3), 10.0 * rank), valid, distributed.sum)
    seen = {
        "normaliser": normaliser.state_dict(),
        "advantage": normalise(torch.full((4,), 10.0 * rank), valid, distributed.sum),
    }

    torch.manual_seed(distributed.seed(0))
    # Only rank 1 ever succeeds at a command, so rank 0's curriculum can only widen through it.
    thresholds = [f"task.commands.{name}_threshold={1 - rank}" for name in ("planar", "yaw")]
    learner = make_learner(*thresholds, "sim=native", distributed=distributed)
    seen["rows"] = [learner.iterate() | {"seconds": 0} for _ in range(3)]
    assert learner.ppo._begin.recordings and learner.ppo._step.recordings
    seen["own_episodes"] = (
        (learner.rollout["truncated"] | learner.rollout["terminated"]) & learner.rollout["valid"]
    ).sum()
    if rank == 1:
        learner.ppo._settings[-1:].fill_(math.nan)  # the weight of a loss
        learner.ppo.schedule = lambda progress: None
    seen["skipped"] = learner.iterate()["skipped_updates"]
    torch.save(seen | learner.state_dict(), folder / f"{rank}.pt")
    dist.destroy_process_group()


@pytest.fixture(scope="module")
def both(tmp_path_factory):
    folder = tmp_path_factory.mktemp("ranks")
    torch.multiprocessing.spawn(work, (folder,), nprocs=2)
    return [torch.load(folder / f"{rank}.pt") for rank in range(2)]


@pytest.mark.slow
def test_ranks_that_see_0s_and_10s_both_hold_mean_5_and_variance_25(both):
    for seen, sign in zip(both, (-1, 1), strict=True):
        close(seen["normaliser"]["mean"], 5)
        close(seen["normaliser"]["var"], 25)
        close(seen["advantage"], sign)


def test_weights_optimisers_and_curricula_are_identical_while_the_envs_differ(both):
    a, b = both
    assert same(a["model"], b["model"])
    assert same(a["optimiser"], b["optimiser"])
    assert torch.equal(a["env"]["schedules"]["bin_weights"], b["env"]["schedules"]["bin_weights"])
    assert a["rows"][-1]["curriculum"] > a["rows"][0]["curriculum"]
    assert not torch.equal(a["env"]["memory"]["variation.friction"], b["env"]["memory"]["variation.friction"])
    assert same(a["other_ranks"][0]["env"], b["env"])


def test_metrics_count_all_ranks(both):
    a, b = both
    assert a["rows"] == b["rows"]
    assert a["rows"][-1]["steps"] == 3 * 8 * 8 * 2
    assert a["rows"][-1]["episodes"] == a["own_episodes"] + b["own_episodes"] > a["own_episodes"]


def test_one_ranks_bad_gradient_is_skipped_by_both(both):
    assert [seen["skipped"] for seen in both] == [4, 4]


@pytest.mark.parametrize(("visible", "own"), [(None, "1"), ("4,6", "6")])
def test_each_rank_sees_only_its_own_gpu(monkeypatch, visible, own):
    environment = {"WORLD_SIZE": "4", "LOCAL_WORLD_SIZE": "2", "LOCAL_RANK": "1"}
    monkeypatch.setattr(os, "environ", environment | ({"CUDA_VISIBLE_DEVICES": visible} if visible else {}))
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 2)
    for name, result in {"init_process_group": None, "destroy_process_group": None, "get_rank": 3}.items():
        monkeypatch.setattr(dist, name, lambda *args, result=result, **kwargs: result)
    with join_process_group() as distributed:
        assert distributed == Distributed(3, 4, short_of_gpus=False)
        assert os.environ["CUDA_VISIBLE_DEVICES"] == os.environ["QD_VISIBLE_DEVICE"] == own
        assert "GLOO_SOCKET_IFNAME" not in os.environ  # the other node has to reach this one


def torchrun(*settings):
    return launch(["train", *settings], ranks=2)


def finish(job):
    output = job.communicate(timeout=300)[0]
    return job.returncode, output


@pytest.mark.slow
def test_when_a_rank_dies_the_other_exits_and_the_run_resumes_as_if_left_alone(tmp_path):
    settings, run = [*TINY, "iterations=30", "checkpoint_every=2"], RunFolder(tmp_path / "killed")
    job = torchrun(*settings, f"out={run.path}")
    while not run.checkpoints.saved() and job.poll() is None:
        time.sleep(0.01)
    workers = {child.environ()["RANK"]: child for child in psutil.Process(job.pid).children()}
    workers["1"].send_signal(signal.SIGKILL)
    assert finish(job)[0] != 0
    assert not workers["0"].is_running()
    assert max(run.checkpoints.saved()) < 30

    assert finish(torchrun(f"resume={run.path}"))[0] == 0
    status, output = finish(torchrun(*settings, f"out={tmp_path / 'alone'}"))
    assert (status, output.count("Training go1"), output.count("Export of ")) == (0, 1, 1)
    assert len(list((tmp_path / "alone").glob("events.*"))) == 1
    assert same(outcome(run.path), outcome(tmp_path / "alone"))


@pytest.mark.slow
def test_a_mistake_that_the_leader_finds_ends_every_rank(trained_run):
    status, output = finish(torchrun(*TINY, f"out={trained_run}"))
    assert status != 0
    assert "is not empty" in output
    assert "lost another rank" not in output


@pytest.mark.slow
def test_a_run_goes_from_one_rank_to_two_is_saved_at_sigterm_and_goes_back_to_one(trained_run, tmp_path, capsys):
    run = RunFolder(shutil.copytree(trained_run, tmp_path / "run"))
    job = torchrun(f"resume={run.path}", "iterations=100000", "checkpoint_every=7")
    while 7 not in run.checkpoints.saved() and job.poll() is None:
        time.sleep(0.01)
    job.terminate()
    output, saved = finish(job)[1], run.load_checkpoint()
    assert "the envs of the extra ones start new episodes" in output
    assert f"Stopped and saved at iteration {saved['iteration']}." in output
    assert not same(saved["env"]["sim"], saved["other_ranks"][0]["env"]["sim"])
    done = saved["iteration"]
    assert main(["train", f"resume={run.path}", f"iterations={done + 1}"]) == 0
    assert "the envs of the extra ones are dropped" in capsys.readouterr().out
    steps = [row["steps"] for row in run.metrics]
    assert [after - before for before, after in pairwise([0, *steps])] == [64] * 4 + [128] * (done - 4) + [64]
