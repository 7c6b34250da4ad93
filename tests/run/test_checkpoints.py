import os

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from legged_rl.cli import main
from legged_rl.errors import UserError
from legged_rl.learn import Learner
from legged_rl.run.checkpoints import WEIGHTS_KEYS, Checkpoints, Damaged, read_checkpoint
from legged_rl.run.folder import RunFolder
from scripts.kill_and_resume import same
from tests.support import TINY


def state(iteration):
    return dict.fromkeys(WEIGHTS_KEYS, 0) | {"iteration": iteration, "model": {"weight": torch.arange(500.0)}}


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    checkpoints = Checkpoints(tmp_path_factory.mktemp("run"))
    checkpoints.save(state(1))
    return checkpoints.saved()[1]


@given(place=st.floats(0, 1, exclude_max=True), bit=st.integers(0, 7), cut=st.booleans())
def test_a_flipped_bit_or_a_cut_is_found_unless_it_changes_nothing(saved, place, bit, cut):
    content, copy = bytearray(saved.read_bytes()), saved.with_name("copy")
    at = int(place * len(content))
    content[at] ^= 1 << bit
    copy.write_bytes(content[:at] if cut else content)
    try:
        assert same(read_checkpoint(copy), read_checkpoint(saved))
    except Damaged as error:
        assert str(copy) in str(error)


def test_a_flipped_bit_in_a_weight_is_found_although_torch_would_load_it(saved, tmp_path):
    content = saved.read_bytes()
    (tmp_path / "copy").write_bytes(content.replace(*(torch.tensor([x, 301.0]).numpy().tobytes() for x in (300, 332))))
    assert torch.load(tmp_path / "copy")["model"]["weight"][300] == 332
    with pytest.raises(Damaged):
        read_checkpoint(tmp_path / "copy")


def test_loading_a_checkpoint_cannot_run_code(tmp_path):
    class Trap:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "ran"),)

    checkpoints = Checkpoints(tmp_path)
    checkpoints.save(state(1) | {"model": Trap()})
    with pytest.raises(UserError, match="not a legged-rl checkpoint"):
        checkpoints.last_good()
    assert not (tmp_path / "ran").exists()


def test_a_newer_format_is_named_and_never_passed_over(tmp_path):
    checkpoints = Checkpoints(tmp_path)
    checkpoints.save(state(1))
    checkpoints.save({"format_version": 99, "iteration": 2})
    with pytest.raises(UserError, match=r"000002\.pt is from a newer legged-rl: it has format version 99.*Upgrade"):
        checkpoints.last_good()


@pytest.mark.parametrize(("returns", "best"), [([1, 9, 2, 1], 2), ([-3, -1, None, -2], 2), ([5, 5, 5, 1], 3)])
def test_checkpoints_are_found_by_iteration_and_by_return(returns, best, tmp_path):
    run = RunFolder(tmp_path)
    for iteration in range(1, 51):
        mean = [*returns, 99][(iteration - 1) // 10]
        run.metrics.append({"iteration": iteration, "episode_return": mean, "episodes": int(mean is not None)})
    for iteration in (10, 20, 30, 40):
        run.checkpoints.save(state(iteration))
    assert [run.load_checkpoint(which)["iteration"] for which in ("latest", "best", "10")] == [40, 10 * best, 10]


@pytest.mark.slow
def test_the_latest_and_the_best_outlast_pruning_and_a_resume(tmp_path, monkeypatch):
    iterate = Learner.iterate  # the mean return so far is highest after the third
    returns = dict(enumerate([1, 2, 9, 0, 0, 0, 1, 1, 1], 1))
    monkeypatch.setattr(
        Learner, "iterate", lambda self: iterate(self) | {"episodes": 1, "episode_return": returns[self.iteration]}
    )
    assert main(["train", *TINY, "iterations=6", "checkpoint_every=1", "keep_checkpoints=2", f"out={tmp_path}"]) == 0
    assert main(["train", f"resume={tmp_path}", "iterations=9"]) == 0
    assert list(RunFolder(tmp_path).checkpoints.saved()) == [3, 8, 9]
    assert RunFolder(tmp_path).load_checkpoint("best")["iteration"] == 3
