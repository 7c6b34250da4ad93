import re

import pytest
import torch

from legged_rl import hardware
from legged_rl.cli import main
from legged_rl.verbs.footprint import _peak_bytes
from tests.support import on_threads


def test_the_meter_counts_what_is_held_at_once_and_neither_views_nor_inputs():
    given = torch.zeros(1000)

    def work():
        for _ in range(3):
            (given.add_(1)[:500] + 1).double()  # 2,000 bytes and 4,000, freed each time

    assert _peak_bytes(work) == 6000


@pytest.mark.parametrize(
    ("settings", "ranks", "largest", "gigabytes"),
    [
        # Three networks with 39 layers of 8,192 by 8,192, seven times over.
        (
            [f"model.{name}={[8192] * 40}".replace(" ", "") for name in ("actor", "critic", "estimator")],
            1,
            "the networks",
            220,
        ),
        (["num_envs=131072", "sim=genesis"], 1, "the physics", 13.1),
        (["num_envs=131072", "sim=genesis"], 4, "the physics", 52.4),
        # 3 million samples in 64 parts, of which a thread holds one. Each has ten layers' sums for both sides.
        (
            [
                "num_envs=32768",
                "algo.rollout_steps=100",
                "algo.minibatches=1",
                f"model.actor={[2048] * 10}".replace(" ", ""),
            ],
            1,
            "a minibatch",
            8.4 + 63 * 0.152,  # and each other part has a gradient
        ),
    ],
)
def test_a_run_that_cannot_fit_is_refused_with_its_largest_part(
    settings, ranks, largest, gigabytes, tmp_path, monkeypatch, capsys
):
    monkeypatch.setattr(hardware, "free_memory", lambda device: 8e9)
    monkeypatch.setenv("LOCAL_WORLD_SIZE", str(ranks))
    with on_threads(1):
        assert main(["train", "device=cpu", "algo.precision=float32", *settings, f"out={tmp_path / 'run'}"]) == 2
    found = re.search(r"and 8.0 GB is free. The largest part is (.*), at ([\d.]+) GB. \w+", capsys.readouterr().err)
    assert (found[1], float(found[2])) == (largest, pytest.approx(gigabytes, rel=0.1))
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("line", "folder", "file", "used"),
    [
        ("0::/job/step", "job", "memory.max", "anon"),
        ("4:memory:/job/step", "memory/job", "memory.limit_in_bytes", "total_rss"),
    ],
)
def test_a_jobs_limit_bounds_the_free_memory(line, folder, file, used, tmp_path, monkeypatch):
    (tmp_path / "own").write_text(f"1:cpu:/\n{line}\n")
    (tmp_path / folder / "step").mkdir(parents=True)
    (tmp_path / folder / "step" / file).write_text("max\n")
    (tmp_path / folder / file).write_text("5000\n")
    (tmp_path / folder / "memory.stat").write_text(f"file 3000\n{used}_huge 7\n{used} 1000\n")
    monkeypatch.setattr(hardware, "CGROUPS", tmp_path)
    monkeypatch.setattr(hardware, "OWN_CGROUPS", tmp_path / "own")
    assert hardware.free_memory("cpu") == 4000
