import pytest
import torch
from hypothesis import example, given
from hypothesis import strategies as st

from legged_rl.rollout import Field, Rollout, flat_batches
from tests.rollout.fill import add


def numbered(steps, envs):
    rollout = Rollout({"id": Field(dtype=torch.long)}, steps, envs)
    for ids in torch.arange(steps * envs).reshape(steps, envs):
        add(rollout, id=ids, valid=ids % 3 > 0)
    return rollout


@given(st.integers(1, 5), st.integers(1, 12), st.integers(1, 8))
@example(3, 10, 4)
def test_s4_every_sample_once_an_epoch_with_its_own_fields(steps, envs, count):
    count = min(count, steps * envs)
    rollout = numbered(steps, envs)
    batches = list(flat_batches(rollout, count, ["id"], doubled=rollout["id"] * 2))
    assert len(batches) == count
    assert sorted(torch.cat([batch["id"] for batch in batches]).tolist()) == list(range(steps * envs))
    for batch in batches:
        assert torch.equal(batch["valid"], batch["id"] % 3 > 0)
        assert torch.equal(batch["doubled"], batch["id"] * 2)


def test_s4_each_epoch_is_shuffled_anew():
    rollout = numbered(3, 10)
    first, second = (set(next(flat_batches(rollout, 4))["id"].tolist()) for _ in range(2))
    assert first != second


def test_more_batches_than_samples_is_refused():
    with pytest.raises(ValueError, match="2 samples cannot make 3"):
        next(flat_batches(numbered(1, 2), 3))
