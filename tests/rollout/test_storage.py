import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from legged_rl.rollout import Field, Rollout
from tests.rollout.fill import add


@pytest.mark.parametrize("steps", [1, 2, 5])
def test_s8_full_after_exactly_its_length(steps):
    rollout = Rollout({}, steps, 2)
    for _ in range(steps):
        assert not rollout.full
        add(rollout)
    assert rollout.full
    with pytest.raises(IndexError, match="full"):
        add(rollout)


@pytest.mark.parametrize(
    ("values", "error", "message"),
    [
        ({"action": torch.zeros(2, 3), "actoin": torch.zeros(2, 3)}, KeyError, "actoin"),
        ({}, ValueError, "missing action"),
        ({"action": torch.zeros(2, 4)}, ValueError, "shape"),
        ({"action": torch.zeros(3)}, ValueError, "shape"),  # would broadcast
        ({"action": torch.zeros(2, 3), "valid": torch.full((2,), 0.5)}, ValueError, "would lose"),
    ],
)
def test_s8_bad_writes_raise(values, error, message):
    rollout = Rollout({"action": Field((3,))}, 2, 2)
    with pytest.raises(error, match=message):
        add(rollout, **values)
    assert rollout.cursor == 0


def test_s9_a_reused_source_leaves_earlier_steps_alone():
    rollout, source = Rollout({}, 3, 1), torch.zeros(1)
    for _ in range(3):
        add(rollout, reward=source.add_(1))
    assert rollout["reward"].flatten().tolist() == [1, 2, 3]


def test_s3_a_reset_clears_only_that_envs_history():
    rollout = Rollout({"frame": Field(observed=True, history=3)}, 5, 2)
    rollout.start().write(frame=torch.tensor([7.0, 7.0]))
    for _ in range(3):
        add(rollout, frame=[7.0, 7.0])
    add(rollout, frame=[1.0, 8.0], valid=[False, True])
    for _ in range(2):
        assert rollout.latest("frame").tolist() == [[1, 1, 1], [7, 7, 8]]


@given(st.integers(1, 6), st.integers(1, 4), st.lists(st.tuples(st.booleans(), st.booleans()), min_size=1, max_size=20))
def test_windows_match_a_queue_for_each_env_across_rollouts(history, steps, validity):
    rollout = Rollout({"frame": Field(observed=True, history=history)}, steps, 2)
    rollout.start().write(frame=torch.tensor([0.0, 100.0]))
    queues, seen = [[0.0] * history, [100.0] * history], []
    for time, valid in enumerate(validity, 1):
        if rollout.full:
            rollout.carry_over()
            seen = []
        seen += queues
        frames = [float(time), 100.0 + time]
        add(rollout, frame=frames, valid=valid)
        queues = [
            [*queue[1:], new] if goes_on else [new] * history
            for queue, new, goes_on in zip(queues, frames, valid, strict=True)
        ]
        assert rollout.latest("frame").tolist() == queues
        assert rollout.gather(["frame"], torch.arange(len(seen)))["frame"].tolist() == seen
        assert rollout["frame"].flatten().tolist() == [window[-1] for window in seen]


def test_history_of_4096_envs_needs_under_70_mb():
    rollout = Rollout({"frame": Field((70,), observed=True, history=30)}, 24, 4096)
    frames = rollout["frame"].untyped_storage().nbytes()
    assert frames == (24 + 30) * 4096 * 70 * 4
    assert frames < rollout.nbytes < 70e6
    assert rollout.latest("frame").shape == (4096, 30, 70)
