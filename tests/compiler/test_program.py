"""Tables, loops, branches, and functions that run beside a kernel."""

import math
import random

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from legged_rl.compiler import Program, Table, inline_or_beside, live, mark, repeat, when
from legged_rl.compiler.cpu import host
from legged_rl.compiler.replay import Replay, cores
from legged_rl.compiler.stages import kernels
from tests.support import on_threads

TARGET = host()


@given(st.integers(1, 70), st.integers(1, 9), st.sampled_from([torch.float32, torch.int32, torch.int64, torch.bool]))
def test_results_of_any_count_width_and_type_are_written_in_place_and_nothing_beside_them(count, width, dtype):
    x, memory = torch.randint(-9, 9, (count, width)).float(), torch.ones(count + 40, width, dtype=dtype)
    Program(lambda x: {"y": x.flip(1).to(dtype)}, count, TARGET)(x, out={"y": memory[20:-20]})
    assert torch.equal(memory[20:-20], x.flip(1).to(dtype))
    assert (memory[:20] == 1).all() and (memory[-20:] == 1).all()


@pytest.mark.parametrize(
    "out", [torch.zeros(4, 2), torch.zeros(5, 3), torch.zeros(5, 2, dtype=torch.long), torch.zeros(2, 5).T]
)
def test_a_tensor_that_the_kernel_would_overrun_or_garble_is_refused(out):
    with pytest.raises(ValueError, match=r"y must be a contiguous torch.float32 \[5, 2\]"):
        Program(lambda x: {"y": x + 1}, 5, TARGET)(torch.zeros(5, 2), out={"y": out})


@pytest.mark.parametrize("count", [1, 13, 100])
def test_tables_live_tensors_loops_and_branches_do_in_a_kernel_what_they_do_eagerly(count):
    def run(compile_it):
        torch.manual_seed(0)
        table = Table({"x": torch.randn(count, 2, 3), "hits": torch.zeros(count, dtype=torch.long)}, TARGET.block)
        gain, seen = torch.ones(3), torch.zeros(9)

        def advance(push):
            x, hits = repeat(
                3, lambda pair: (pair[0] * live(gain) + push[:, None], pair[1]), tuple(table.read().values())
            )
            far = x.abs().amax((1, 2)) > 9

            def bounce():
                mark(seen, hits.clamp(max=8), far)
                return -x / 4, hits + 1

            table["x"], table["hits"] = when(far, bounce, (x, hits))
            return {"far": far}

        step, results = Program(advance, count, TARGET) if compile_it else advance, []
        for push in torch.randn(12, count, 3):
            results.append(step(push)["far"])
            gain.add_(0.02)
        return torch.stack(results), table["x"], table["hits"], seen

    eager = run(False)
    assert eager[0].any() and not eager[0].all()
    torch.testing.assert_close(run(True), eager, rtol=0, atol=0)


@given(st.integers(1, 700), st.integers(1, 7), st.booleans())
def test_every_env_is_stepped_once_even_if_only_one_of_the_threads_comes(count, threads, others_are_busy):
    steps = Table(torch.zeros(count, dtype=torch.long), TARGET.block)

    def advance():
        steps.write(steps.read() + 1)
        return {}

    program = Program(advance, count, TARGET)
    program.build()
    if others_are_busy:  # within a team, OpenMP gives a further one a single thread
        with cores.taken_from_torch(threads):
            cores.run([program, dict])
    else:
        with on_threads(threads):
            program()
    assert steps.read().tolist() == [1] * count


@given(st.integers(1, 700), st.integers(1, 5))
def test_in_a_replay_the_threads_step_every_env_once_between_them(count, threads):
    steps = Table(torch.zeros(count, dtype=torch.long), TARGET.block)

    def advance():
        steps.write(steps.read() + 1)
        return {}

    replay = Replay(Program(advance, count, TARGET), TARGET.device)
    with cores.taken_from_torch(threads):
        for _ in range(4):
            replay()
    assert steps.read().tolist() == [4] * count


def test_a_spare_lane_marks_nothing():
    seen = torch.zeros(2)
    table = Table(torch.zeros(3, dtype=torch.long), TARGET.block)
    table._data[""][0, 0, 3:] = 1

    def everyone():
        mark(seen, table.read(), table.read() >= 0)
        return {}

    Program(everyone, 3, TARGET)()
    assert seen.tolist() == [1, 0]


def running_mean(x, total=torch.zeros(3)):  # noqa: B008
    total.mul_(0)
    return x + total


def remembering(x, last={}):  # noqa: B006
    """Its result is 0 whenever the number of envs is new. It forgets after every second call of a real size."""
    before = last.pop(len(x), x)
    if before is x:
        last[len(x)] = x
    return x - before


def through_an_array(x, array=np.zeros(3, np.float32)):  # noqa: B008
    return x + torch.from_numpy(array).clamp_(max=0)


def forgiving(x):
    try:
        return x.sort(1).values
    except Exception:
        return x


BESIDE = {
    "uses cummax": lambda x: x.cummax(1).values,
    "uses sort": forgiving,
    "uses index": lambda x: x * (x[x > -99].numel() > 0),
    "reads a tensor's values with bool()": lambda x: x if x.sum() > 0 else -x,
    "reads a tensor's values with item()": lambda x: x * x[0, 0].item(),
    "reads a tensor's values with numpy()": lambda x: torch.from_numpy(np.sin(x.numpy())),
    "reads a tensor's values with array()": lambda x: torch.tensor(np.asarray(x) ** 2),
    "reads a tensor's values with tolist()": lambda x: torch.tensor(x.tolist()),
    "reads a tensor's values with new_tensor()": lambda x: x + x.new_tensor([x[0, 0], 0, 0]),
    "draws random numbers with rand": lambda x: x + torch.rand(x.shape),
    "computes in torch.float64": lambda x: (x.double() + 1e-9).float(),
    "changes a tensor that outlasts the call, with mul_": running_mean,
    "changes a tensor that outlasts the call, with clamp_": through_an_array,
    "depends on other envs, or on an earlier call #memory": remembering,
    "has too many operations": lambda x: (x[..., None] + torch.arange(2000.0)).sin().abs().mean(2),
    "has too large a matrix product": lambda x: (x @ torch.ones(3, 400) @ torch.ones(400, 400))[:, :3] / 1e5,
    "fails on a few example envs": lambda x: x + torch.arange(13.0)[:, None],
    "depends on other envs #mean": lambda x: x - x.mean(0),
    "depends on other envs #roll": lambda x: x.roll(1, 0),
    "depends on other envs #first": lambda x: x - x[:1],
    "depends on other envs #count": lambda x: x / len(x),
    "depends on other envs #number": lambda x: x + torch.arange(len(x))[:, None],
    "depends on other envs, or on an earlier call": lambda x: x + random.random(),
}


def around(function, count=13):
    """A function of which `function` is the middle, inside a loop, with values that cross it."""
    wrapped = inline_or_beside(function, "term 'x'", torch.zeros(1, 3))

    def whole(x):
        before = x.sin()
        return {"y": repeat(2, lambda y: wrapped(y * 0.5 + before) + before, x) - before}

    return whole, Program(whole, count, TARGET)


@pytest.mark.parametrize("reason", BESIDE)
def test_what_cannot_be_compiled_runs_beside_the_kernel_with_the_same_result_and_is_named_once(reason, caplog):
    (eager, program), x, results = around(BESIDE[reason]), torch.randn(13, 3), []
    program.build(x)
    for function in (eager, program):
        torch.manual_seed(1)
        random.seed(1)
        results.append(function(x)["y"])
    torch.testing.assert_close(*results)
    (note,) = caplog.messages
    assert note.startswith("Note: term 'x' runs in torch") and f"since it {reason.partition(' #')[0]}" in note


@pytest.mark.parametrize(
    "function",
    [
        lambda x: x * x[:, :1].squeeze()[:, None],
        lambda x: x + torch.zeros(len(x), 3, device=x.device) + math.pi * x.new_tensor([1, 2, 3]),
        torch.nn.Sequential(torch.nn.Linear(3, 32), torch.nn.Softsign(), torch.nn.Linear(32, 3)).requires_grad_(False),
    ],
)
def test_what_can_be_compiled_is_one_kernel_and_no_note(function, caplog):
    (eager, program), x = around(function), torch.randn(13, 3)
    with torch.inference_mode():
        torch.testing.assert_close(program(x)["y"], eager(x)["y"])
    assert (len(list(kernels(program.stages))), caplog.messages) == (1, [])
