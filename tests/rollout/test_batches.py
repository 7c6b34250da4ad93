from functools import partial

import pytest
import torch
from hypothesis import example, given
from hypothesis import strategies as st

from legged_rl.bench.batches import random_rollout
from legged_rl.rollout import Field, Rollout, chunk_batches, flat_batches, sequence_batches, trajectory_batches
from legged_rl.rollout.batches import Samples
from tests.rollout.fill import add

DRAWS = {
    "flat": flat_batches,
    "trajectories": trajectory_batches,
    "sequences": sequence_batches,
    "chunks of 2": partial(chunk_batches, length=2),
    "chunks of 5": partial(chunk_batches, length=5),
}
SCHEMA = {
    "id": Field(dtype=torch.long, observed=True),
    "bin": Field(dtype=torch.long),
    "state": Field((2,), recurrent=True),
}
# [step][env]. An invalid step is a reset.
VALIDITY = st.integers(1, 6).flatmap(
    lambda envs: st.lists(st.lists(st.booleans(), min_size=envs, max_size=envs), min_size=1, max_size=7)
)
EVERY_ENV_RESETS = [[step != env % 4 for env in range(10)] for step in range(5)]
NONE_DOES = [[True] * 10] * 5
ONE_ALWAYS_DOES = [[env != 3 for env in range(10)]] * 5


def numbered(validity, spare=2):
    """Partly filled. A sample's `id` is its number. Its `state` is that too, or 0 at the start of an episode."""
    envs = len(validity[0])
    rollout, ids = Rollout(SCHEMA, len(validity) + spare, envs), torch.arange(envs)
    rollout.start().write(id=ids)
    for valid in validity:
        add(rollout, bin=ids + 5000, id=ids + envs, state=(ids + envs)[:, None].expand(-1, 2), valid=valid)
        ids = ids + envs
    return rollout


@pytest.mark.parametrize("kind", DRAWS)
@given(VALIDITY, st.integers(1, 6))
@example(EVERY_ENV_RESETS, 4)
@example(NONE_DOES, 4)
@example(ONE_ALWAYS_DOES, 4)
def test_every_sample_exactly_once_an_epoch_with_its_own_fields(kind, validity, count):
    rollout = numbered(validity)
    count, valid = min(count, rollout.num_envs), rollout["valid"].flatten()
    batches = list(DRAWS[kind](rollout, count=count, fields=["id"], doubled=rollout["id"] * 2))
    assert len(batches) == count
    real = [batch["id"][batch["mask"]] if kind != "flat" else batch["id"] for batch in batches]
    assert sorted(torch.cat(real).tolist()) == list(range(len(valid)))
    counted = torch.cat([batch["id"][batch["valid"]] for batch in batches])
    assert sorted(counted.tolist()) == valid.nonzero().flatten().tolist()
    for batch in batches:
        assert torch.equal(batch["index"], batch["id"])
        assert torch.equal(batch["bin"], batch["id"] + 5000)
        assert torch.equal(batch["doubled"], batch["id"] * 2)


@given(VALIDITY, st.integers(1, 50))
def test_batches_by_size_keep_the_remainder(validity, size):
    rollout = numbered(validity)
    total, batches = rollout["id"].numel(), list(flat_batches(rollout, size=size))
    assert [len(batch["id"]) for batch in batches] == [size] * (total // size) + [total % size] * (total % size > 0)
    assert sorted(torch.cat([batch["id"] for batch in batches]).tolist()) == list(range(total))
    assert [len(batch["id"]) for batch in flat_batches(rollout)] == [total]


@pytest.mark.parametrize("kind", DRAWS)
def test_each_epoch_is_shuffled_anew(kind):
    rollout = numbered(EVERY_ENV_RESETS)
    first, second = (set(next(DRAWS[kind](rollout, count=4))["id"].flatten().tolist()) for _ in range(2))
    assert first != second


@given(VALIDITY)
@example(EVERY_ENV_RESETS)
@example(NONE_DOES)
@example(ONE_ALWAYS_DOES)
def test_trajectories_are_the_episodes_and_unpadding_returns_the_original(validity):
    rollout, envs, expected = numbered(validity), len(validity[0]), []
    for env in range(envs):
        for step in range(len(validity)):
            if step == 0 or not validity[step - 1][env]:
                expected.append([])
            expected[-1].append(step * envs + env)
    (batch,) = trajectory_batches(rollout)
    assert sorted(ids[mask].tolist() for ids, mask in zip(batch["id"], batch["mask"], strict=True)) == sorted(expected)
    assert torch.equal(batch["mask"], torch.arange(len(validity)) < batch["mask"].sum(1, keepdim=True))
    unpadded = torch.zeros(rollout["bin"].numel(), dtype=torch.long)
    unpadded[batch["index"][batch["mask"]]] = batch["bin"][batch["mask"]]
    assert torch.equal(unpadded.view(-1, envs), rollout["bin"])


@pytest.mark.parametrize("kind", list(DRAWS)[1:])
@given(VALIDITY)
def test_a_sequence_is_one_envs_steps_in_order_with_the_state_before_its_first(kind, validity):
    rollout, envs = numbered(validity), len(validity[0])
    starts = torch.tensor([[True] * envs, *([not valid for valid in row] for row in validity[:-1])]).flatten()
    (batch,) = DRAWS[kind](rollout)
    first = batch["id"][:, :1]
    assert (batch["id"] == first + envs * torch.arange(batch["id"].shape[1]))[batch["mask"]].all()
    assert torch.equal(batch["state"], (first * ~starts[first]).float().expand(-1, 2))
    if kind != "trajectories":
        assert torch.equal(batch["episode_start"], starts[batch["id"]])


def test_further_epochs_give_the_same_padded_batches_in_new_orders():
    rollout = random_rollout(10, 0.2, "cpu")
    firsts = [int(batch["index"][0, 0]) for batch in trajectory_batches(rollout, 6, epochs=3)]
    epochs = [tuple(firsts[start : start + 6]) for start in (0, 6, 12)]
    assert (len(firsts), len(set(epochs)), len({frozenset(epoch) for epoch in epochs})) == (18, 3, 1)


def test_trajectories_follow_the_rollout_as_it_fills_and_is_carried_over():
    rollout = numbered([[False], [True]])
    assert next(trajectory_batches(rollout))["mask"].sum(1).tolist() == [1, 1]
    for carried, lengths in ((False, [1, 2]), (True, [1])):
        if carried:
            rollout.carry_over()
        add(rollout, id=[0], bin=[0], state=[[3.0, 4.0]])
        (batch,) = trajectory_batches(rollout)
        assert sorted(batch["mask"].sum(1).tolist()) == lengths
    assert batch["state"].tolist() == [[3, 4]]


@pytest.mark.parametrize("kind", DRAWS)
def test_the_next_observation_at_an_episodes_end_is_its_last(kind):
    rollout = Rollout({"seen": Field(observed=True, history=2)}, 4, 1)
    rollout.start().write(seen=[10.0])
    add(rollout, seen=[11.0], terminated=[True])
    add(rollout, seen=[20.0], valid=[False])
    add(rollout, seen=[21.0])
    add(rollout, seen=[22.0], truncated=[True])
    (batch,) = DRAWS[kind](rollout, fields=["seen", "next_seen"])
    pairs = torch.cat([batch["seen"], batch["next_seen"]], -1)[batch["valid"]]
    assert sorted(pairs.tolist()) == [[10, 10, 10, 11], [20, 20, 20, 21], [20, 21, 21, 22]]


@pytest.mark.parametrize(
    ("draw", "error", "message"),
    [
        (partial(flat_batches, count=3), ValueError, "2 samples cannot make 3"),
        (partial(trajectory_batches, count=3), ValueError, "2 trajectories cannot make 3"),
        (partial(flat_batches, count=1, size=1), ValueError, "not both"),
        (partial(trajectory_batches, mask=torch.zeros(1, 2)), ValueError, "its own 'mask'"),
        (partial(chunk_batches, length=0), ValueError, "1 or more"),
        (partial(flat_batches, fields=["next_reward"]), ValueError, "not an observed one"),
        (partial(flat_batches, fields=["idd"]), KeyError, "unknown field 'idd'"),
        (partial(sequence_batches, advantage=torch.zeros(2, 1)), ValueError, r"'advantage' must be \[1, 2"),
    ],
)
def test_a_bad_request_is_refused(draw, error, message):
    with pytest.raises(error, match=message):
        next(draw(numbered([[True, True]])))


@pytest.mark.parametrize("kind", DRAWS)
def test_an_empty_rollout_makes_no_batch(kind):
    with pytest.raises(ValueError, match="cannot make 1"):
        next(DRAWS[kind](Rollout(SCHEMA, 2, 2)))


@pytest.mark.parametrize("kind", [kind for kind in DRAWS if kind != "flat"])
def test_padded_batches_are_refused_when_they_are_asked_for(kind):
    with pytest.raises(ValueError, match="has its own 'mask'"):
        DRAWS[kind](numbered([[True, True]]), mask=torch.zeros(1, 2))


@pytest.mark.parametrize(("envs", "together"), [(64, 4), (66, 2), (7, 1), (8, 1)])
def test_neighbours_are_shuffled_as_one_only_where_a_batch_has_many_such_runs(envs, together):
    order = torch.cat(Samples(numbered([[True] * envs] * 3), None, {}).shuffled(2, run=4))
    assert sorted(order.tolist()) == list(range(3 * envs))
    whole = [size for size in (1, 2, 4) if len(order) % size == 0 and (order.view(-1, size).diff() == 1).all()]
    assert max(whole) == together
