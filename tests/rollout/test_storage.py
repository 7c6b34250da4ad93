import numpy as np
import pytest
import torch
from gymnasium import spaces
from gymnasium.vector.utils import batch_space
from hypothesis import given
from hypothesis import strategies as st

from legged_rl.rollout import Field, Rollout, fields_from_spaces, sequence_batches
from tests.rollout.fill import add
from tests.support import close


@pytest.mark.parametrize("steps", [1, 2, 5])
def test_full_after_exactly_its_length(steps):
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
def test_bad_writes_raise(values, error, message):
    rollout = Rollout({"action": Field((3,))}, 2, 2)
    with pytest.raises(error, match=message):
        add(rollout, **values)
    assert rollout.cursor == 0


def test_a_reused_source_leaves_earlier_steps_alone():
    rollout, source = Rollout({}, 3, 1), torch.zeros(1)
    for _ in range(3):
        add(rollout, reward=source.add_(1))
    assert rollout["reward"].flatten().tolist() == [1, 2, 3]


def test_a_reset_clears_only_that_envs_history():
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


def test_a_reset_zeroes_only_that_envs_recurrent_states():
    rollout = Rollout({"actor": Field((2, 3), recurrent=True), "critic": Field(recurrent=True)}, 2, 2)
    rollout.start()
    states = {"actor": torch.full((2, 2, 3), 7.0), "critic": [7.0, 7.0]}
    add(rollout, **states, terminated=[True, False])
    close(rollout.latest("actor"), 7)  # the episode's last observation is still valued with its memory
    add(rollout, **states, valid=[False, True])
    rollout.carry_over()
    assert rollout.latest("critic").tolist() == rollout.latest("actor").mean((1, 2)).tolist() == [0, 7]
    rollout.start()
    close(rollout.latest("actor"), 0)


def test_gymnasiums_spaces_become_fields_that_take_its_arrays():
    observation = spaces.Dict(
        cameras=spaces.Dict({side: spaces.Box(0, 255, (4, 5, 3), np.uint8) for side in ("left", "right")}),
        depth=spaces.Box(0, 5, (4, 5), np.float64),
        contact=spaces.MultiBinary(4),
    )
    rollout = Rollout(fields_from_spaces(observation, spaces.Discrete(3)), 3, 2)
    assert rollout.schema["action"] == Field((), torch.long)
    assert rollout.schema["observation.cameras.left"] == Field((4, 5, 3), torch.uint8, observed=True)
    assert rollout.schema["observation.depth"].dtype == torch.float32
    first, second = (batch_space(observation, 2).sample() for _ in range(2))
    first["cameras"]["left"] = first["cameras"]["left"][..., ::-1]  # BGR to RGB, as a view
    first["depth"].flags.writeable = False
    rollout.start().write(observation=first)
    add(rollout, observation=second, action=np.array([2, 0]), reward=np.ones(2))
    np.testing.assert_array_equal(rollout["observation.cameras.left"][0], first["cameras"]["left"])
    np.testing.assert_array_equal(rollout.latest("observation.contact"), second["contact"])
    assert rollout["action"].tolist() == [[2, 0]]
    with pytest.raises(ValueError, match=r"observation\.pair is a Tuple space"):
        fields_from_spaces(spaces.Dict(pair=spaces.Tuple([spaces.Discrete(2)])), spaces.Discrete(2))


def test_a_rollout_goes_on_filling_after_a_move_to_another_device():
    rollout = Rollout({"frame": Field(observed=True, history=2), "state": Field(recurrent=True)}, 3, 2)
    add(rollout, frame=[1.0, 2.0], state=[3.0, 4.0])
    add(rollout.to("meta"), frame=[1.0, 2.0], state=[3.0, 4.0])
    (batch,) = sequence_batches(rollout)
    assert batch["frame"].shape == (2, 2, 2)
    assert all(value.is_meta for value in (*batch.values(), rollout.latest("frame")))


@given(st.integers(2, 5), st.integers(1, 7), st.lists(st.booleans(), min_size=21, max_size=21))
def test_a_field_with_a_period_holds_its_last_write_within_the_episode(period, steps, valid):
    schema = {"frame": Field((1,), torch.uint8, observed=True, period=period)}
    rollout, expected = Rollout(schema, steps, 2), [[1, 1]]
    rollout.start().write(frame=torch.ones(2, 1, dtype=torch.uint8))
    for tick in range(1, 3 * steps + 1):
        due = tick % period == 0
        assert ("frame" in rollout.slot()) == due
        written = {"frame": torch.full((2, 1), tick + 1, dtype=torch.uint8)} if due else {}
        add(rollout, valid=[valid[tick - 1], True], **written)
        expected.append([tick + 1] * 2 if due else [expected[-1][0] * valid[tick - 1], expected[-1][1]])
        assert rollout.latest("frame")[:, 0].tolist() == expected[-1]
        if rollout.full:
            assert rollout["frame"][..., 0].tolist() == expected[-1 - steps : -1]
            after = rollout.gather(["next_frame"], torch.arange(2 * steps))["next_frame"]
            assert after.view(steps, 2).tolist() == expected[-steps:]
            saved, rollout = rollout.state_dict(), Rollout(schema, steps, 2)
            rollout.load_state_dict(saved)
