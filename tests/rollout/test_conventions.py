"""Envs that reset within the step that ends an episode, and inputs that would be misread in silence."""

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from legged_rl.rollout import (
    EpisodeStats,
    Field,
    Normaliser,
    Rollout,
    flat_batches,
    gae,
    masked_mean,
    mean_by_bin,
    normalise,
    trajectory_batches,
)

SCHEMA = {"frame": Field(observed=True, history=3), "state": Field(recurrent=True), "value": Field()}


def play(rollout, ends, **constants):
    """`ends` has T for a fall, L for a time limit and . for neither. A frame is 10 x its episode + its age."""
    rollout.start().write(frame=[0.0])
    frame, seen = 0, []
    for end in ends:
        if rollout.full:
            rollout.carry_over()
        seen.append((rollout.latest("frame")[0].tolist(), rollout.latest("state").item()))
        if "final_frame" in rollout.schema:
            rollout.slot().write(final_frame=[frame + 1.0])
        rollout.slot().write(value=[float(frame)], state=rollout.latest("state") + 1, reward=[1.0], **constants)
        frame = frame + 1 if end == "." else frame // 10 * 10 + 10
        rollout.slot().write(frame=[float(frame)], terminated=[end == "T"], truncated=[end == "L"])
        rollout.advance()
    return seen


@given(st.text(".TL", min_size=1, max_size=9), st.integers(1, 9))
def test_with_same_step_resets_no_history_or_state_crosses_an_episodes_end(ends, steps):
    for frames, state in play(Rollout(SCHEMA, steps, 1, resets="same_step"), ends):
        first, age = frames[-1] // 10 * 10, frames[-1] % 10
        assert (frames, state) == ([first + max(age - back, 0) for back in (2, 1, 0)], age)


def test_with_same_step_resets_trajectories_returns_and_next_observations_keep_to_their_episode():
    rollout = Rollout(SCHEMA | {"final_frame": Field()}, 5, 1, resets="same_step")
    play(rollout, ".T.L.")
    (batch,) = trajectory_batches(rollout, fields=["frame", "next_frame"])
    episodes = sorted(
        (frames[mask][:, -1].tolist(), following[mask][-1].tolist())
        for frames, following, mask in zip(batch["frame"], batch["next_frame"], batch["mask"], strict=True)
    )
    assert episodes == [([0, 1], [0, 1, 2]), ([10, 11], [10, 11, 12]), ([20], [20, 20, 21])]
    assert EpisodeStats(1).update(rollout)["episode_return"] == 2
    _, target = gae(rollout, torch.tensor([21.0]), gamma=0.5, lam=1)
    assert target[:, 0].tolist() == [1.5, 1, 1 + 0.5 * 6.5, 1 + 0.5 * 11, 1 + 0.5 * 21]


def test_a_time_limit_bootstraps_from_the_final_value_if_there_is_one():
    rollout = Rollout(SCHEMA | {"final_value": Field()}, 2, 1, resets="same_step")
    play(rollout, ".L", final_value=[8.0])
    assert gae(rollout, torch.tensor([99.0]), gamma=0.5, lam=1)[1][:, 0].tolist() == [3.5, 5]
    with pytest.raises(ValueError, match="needs the step field final_frame"):
        next(flat_batches(rollout, fields=["next_frame"]))


@pytest.mark.parametrize("steps", [2, 3])  # with 2, the end and the step after it are in different rollouts
@pytest.mark.parametrize("end", "TL")
def test_same_step_resets_are_refused_unless_they_are_declared(steps, end):
    with pytest.raises(ValueError, match='resets="same_step"'):
        play(Rollout(SCHEMA, steps, 1), f".{end}.", valid=[True])


def filled(value_shape):
    rollout = Rollout({"value": Field(value_shape)}, 3, 3)
    rollout.start()
    while not rollout.full:
        rollout.slot().write(value=torch.arange(3.0).view(3, *[1] * len(value_shape)).expand(3, *value_shape))
        rollout.slot().write(reward=[1.0] * 3, terminated=[False] * 3, truncated=[False] * 3, valid=[True] * 3)
        rollout.advance()
    return rollout


def test_values_with_a_last_axis_of_one_give_the_same_advantages():
    expected = gae(filled(()), torch.ones(3), 0.9, 0.8)
    torch.testing.assert_close(gae(filled((1,)), torch.ones(3, 1), 0.9, 0.8), expected)
    column, valid = expected[0][..., None], torch.eye(3, dtype=torch.bool)
    torch.testing.assert_close(normalise(column, valid), normalise(expected[0], valid)[..., None])


VALID = torch.ones(3, 2, dtype=torch.bool)


@pytest.mark.parametrize(
    "call",
    [
        lambda: gae(filled((3,)), torch.ones(3, 3), 0.9, 0.8),
        lambda: gae(filled(()), torch.ones(3), 0.9, 0.8, skip=torch.zeros(3, dtype=torch.bool)),
        lambda: normalise(torch.ones(3, 2), VALID[0]),
        lambda: masked_mean(torch.ones(2, 3), VALID),
        lambda: mean_by_bin(torch.ones(2, 3), VALID, VALID.long(), 2),
        lambda: Normaliser(4).update(torch.ones(3, 2, 1), VALID),
    ],
)
def test_shapes_that_would_broadcast_are_refused(call):
    with pytest.raises(ValueError, match="must"):
        call()


@pytest.mark.parametrize(
    ("dtype", "fits", "overflows"),
    [
        (torch.uint8, [255], [300]),
        (torch.uint8, torch.tensor([0], dtype=torch.int8), torch.tensor([-1], dtype=torch.int8)),
        (torch.int32, np.array([2**31 - 1]), np.array([2**31])),
        (torch.float16, [65504.0], [1e5]),
    ],
)
def test_a_number_that_a_field_cannot_hold_is_refused(dtype, fits, overflows):
    slot = Rollout({"x": Field(dtype=dtype)}, 1, 1).slot()
    slot.write(x=fits)
    with pytest.raises(ValueError, match="outside its range"):
        slot.write(x=overflows)
    assert slot["x"].item() == fits[0]
