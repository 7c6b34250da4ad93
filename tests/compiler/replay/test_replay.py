from contextlib import nullcontext
from functools import partial

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from legged_rl.compiler.replay import Replay, cores, in_parallel, outside, parts, replay
from legged_rl.compiler.replay.graphs import Graphs
from tests.support import on_threads

CPU = torch.device("cpu")


def replayed(function):
    own = Replay(function, CPU)
    for _ in range(2):
        own()
    return own


@pytest.mark.parametrize("threads", [1, 2, 3])
def test_a_tape_reads_what_lasts_anew_and_passes_what_it_makes_between_jobs(threads):
    weight, values = torch.zeros(3, requires_grad=True), torch.zeros(5, 3)

    def gradient(shifted, row):
        return torch.autograd.grad((shifted[row] @ weight).square(), weight)[0]

    def function():
        shifted = values + 1
        return {"gradients": torch.stack(in_parallel([partial(gradient, shifted, row) for row in range(5)]))}

    own = replayed(function)
    for _ in range(2):
        weight.data.normal_()
        values.normal_()
        with cores.taken_from_torch(threads):
            torch.testing.assert_close(own()["gradients"], 2 * ((values + 1) @ weight)[:, None] * (values + 1))


def test_a_tape_draws_new_random_numbers_and_starts_each_constant_afresh():
    own = replayed(lambda: {"drawn": torch.tensor([1.0, 2.0]).add_(torch.rand(2))})
    torch.manual_seed(1)
    drawn = [own()["drawn"].clone() for _ in range(2)]
    torch.manual_seed(1)
    assert torch.equal(torch.stack(drawn), torch.tensor([1.0, 2.0]) + torch.stack([torch.rand(2), torch.rand(2)]))


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64, torch.bfloat16, torch.int32, torch.bool])
@pytest.mark.parametrize("shape", [(), (40,)])
def test_pythons_numbers_have_the_types_and_the_rounding_that_they_have_in_eager_torch(dtype, shape):
    values = (10 * torch.rand(shape)).to(dtype)

    def function():
        return {"product": values * 0.3, "sum": values + 2, "quotient": values / 7, "flag": values * True}

    torch.testing.assert_close(replayed(function)(), function(), rtol=0, atol=0)


def test_python_outside_the_tape_is_called_in_its_place_on_every_replay():
    count, calls = torch.zeros(()), []

    def function():
        doubled = 2 * count.add_(1)
        outside(lambda tensor: calls.append(tensor.add_(0.5).item()), doubled)
        return {"result": 10 * doubled}

    assert replayed(function)()["result"] == 65
    assert calls == [2.5, 4.5, 6.5]


@pytest.mark.parametrize(
    ("function", "cause"),
    [
        (lambda: torch.ones(2).sum().item() and None, "reads a tensor's values"),
        (lambda: {"places": torch.ones(2).nonzero()}, "reads a tensor's values"),
        (lambda: in_parallel([partial(torch.rand, 2)] * 2) and None, "draws random numbers in a job"),
    ],
)
def test_what_a_replay_would_get_wrong_is_refused(function, cause):
    with pytest.raises(RuntimeError, match=cause):
        replayed(function)


@pytest.mark.parametrize("failing", [0, 1])
def test_a_job_that_fails_in_a_replay_leaves_no_thread_waiting(failing):
    values, places = torch.arange(3.0), torch.zeros(2, 1, dtype=torch.long)

    def function():
        in_parallel([values.sin, values.cos])
        chosen = torch.cat(in_parallel([partial(values.index_select, 0, own) for own in places]))
        return {"sum": torch.add(*in_parallel([chosen.sum, chosen.amax]))}

    own = replayed(function)
    with cores.taken_from_torch(2):
        own()
        places[failing] = 7
        with pytest.raises(RuntimeError, match="out of"):
            own()
        places[failing] = 2
        assert own()["sum"] == 4


def test_an_eager_jobs_error_reaches_the_caller_and_torch_gets_its_threads_back():
    with on_threads(2):
        with pytest.raises(ZeroDivisionError), cores.taken_from_torch():
            assert in_parallel([torch.get_num_threads] * 4) == [1] * 4
            in_parallel([dict, lambda: 1 / 0])
        assert torch.get_num_threads() == 2


@pytest.mark.slow
@given(st.integers(1, 200_000), st.integers(1, 300))
def test_parts_hold_every_piece_once_and_are_equal_and_never_empty(count, width):
    shares = parts(count, CPU, width)
    assert [share.start for share in shares] + [count] == [0] + [share.stop for share in shares]
    sizes = [share.stop - share.start for share in shares]
    assert 1 <= min(sizes) >= max(sizes) - 1
    assert parts(count, torch.device("cuda"), width) == [slice(0, count)]


def test_cuda_graphs_end_at_a_call_of_python_and_share_their_memory(monkeypatch):
    events = []

    class Graph:
        def capture_begin(self, pool, capture_error_mode):
            events.append(f"begin in {pool}")

        def capture_end(self):
            events.append("end")

        def replay(self):
            events.append("replay")

    stand_ins = {"CUDAGraph": Graph, "graph_pool_handle": lambda: "pool", "stream": nullcontext}
    for name, stand_in in (stand_ins | {"Stream": dict, "synchronize": dict}).items():
        monkeypatch.setattr(torch.cuda, name, stand_in)
    monkeypatch.setitem(replay.RECORDINGS, "cpu", Graphs)
    replayed(lambda: outside(lambda _: events.append("python"), torch.zeros(1)))()
    assert events == ["python", *["begin in pool", "end"] * 2, *["replay", "python", "replay"] * 2]


@pytest.mark.slow
@given(st.lists(st.tuples(st.integers(0, 30), st.integers(0, 30), st.booleans()), min_size=1, max_size=12))
def test_tensors_that_share_a_threads_buffers_never_overwrite_one_that_is_still_needed(plan):
    values = torch.zeros(4, 6)

    def job(factor):
        made = [values * factor]
        for first, second, transposed in plan:
            target = values.new_empty(6, 4).T if transposed else torch.empty(30)[3:27].view(4, 6)
            made.append(target.copy_(made[first % len(made)]).add_(made[second % len(made)].flip(0)))
        return made[-1]

    def function():
        return {"sum": torch.stack(in_parallel([partial(job, factor) for factor in (1, 2, 3)]))}

    own = replayed(function)
    for threads in (1, 2):
        values.normal_()
        with cores.taken_from_torch(threads):
            assert torch.equal(own()["sum"], function()["sum"])


def test_a_replay_neither_allocates_nor_views_a_tensor_that_stays_in_its_job():
    values = torch.arange(6.0)
    own = replayed(lambda: {"sum": torch.empty(2, 3).flatten().copy_(values)[1:].sum()})
    own()
    with torch.profiler.profile() as profile:
        assert own()["sum"] == 15
    assert not {"aten::view", "aten::slice"} & {event.name for event in profile.events()}


def test_a_tensor_whose_shape_changes_in_place_is_made_anew():
    values = torch.arange(3.0)

    def function():
        grown, wider = torch.empty(0), torch.empty(3).copy_(values).unsqueeze_(0)
        return {"grown": torch.mul(values, 2, out=grown).clone(), "wider": torch.cat([wider, wider], 1)}

    own = replayed(function)
    for _ in range(2):
        values.add_(1)
        torch.testing.assert_close(own(), function())
