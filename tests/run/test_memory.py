import re
from types import SimpleNamespace

import pytest

from legged_rl.cli import main
from legged_rl.run import memory
from tests.support import on_threads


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
        # 3 million samples in 64 parts, of which a thread holds one. Each has ten layers' inputs and outputs, twice.
        (
            [
                "num_envs=32768",
                "algo.rollout_steps=100",
                "algo.minibatches=1",
                f"model.actor={[2048] * 10}".replace(" ", ""),
            ],
            1,
            "a minibatch",
            16.8 + 63 * 0.152,  # and each other part has a gradient
        ),
    ],
)
def test_a_run_that_cannot_fit_is_refused_with_its_largest_part(
    settings, ranks, largest, gigabytes, tmp_path, monkeypatch, capsys
):
    monkeypatch.setattr(memory, "free_memory", lambda device: 8e9)
    monkeypatch.setenv("LOCAL_WORLD_SIZE", str(ranks))
    with on_threads(1):
        assert main(["train", "device=cpu", "algo.precision=float32", *settings, f"out={tmp_path / 'run'}"]) == 2
    found = re.search(r"and 8.0 GB is free. The largest part is (.*), at ([\d.]+) GB. \w+", capsys.readouterr().err)
    assert (found[1], float(found[2])) == (largest, pytest.approx(gigabytes, rel=0.1))
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(("limit", "expected"), [("5000\n", 5000), ("max\n", 7000), ("9000\n", 7000)])
def test_a_containers_limit_caps_the_free_memory(limit, expected, tmp_path, monkeypatch):
    (tmp_path / "memory.max").write_text(limit)
    monkeypatch.setattr(memory, "CONTAINER_LIMITS", [tmp_path / "memory.max", tmp_path / "absent"])
    monkeypatch.setattr("psutil.virtual_memory", lambda: SimpleNamespace(available=7000))
    assert memory.free_memory("cpu") == expected
