"""Fused functions and compiled MLPs, against torch's own results and gradients."""

import re
from dataclasses import replace

import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from torch import nn

from legged_rl.bench.training import count_operations
from legged_rl.compiler import ConstantMatrix, cuda, fused, perceptron
from legged_rl.compiler.cpu import host
from legged_rl.compiler.emit import Emitter
from legged_rl.compiler.packing import emitter_for_rows
from legged_rl.compiler.program import Program
from legged_rl.models import MLP
from tests.support import close, make_learner

MATRIX = torch.tensor([[0.0, 2, 0, 0, 0], [1, 0, 0, 0, 0], [0, 0, -1, 0, 0], [0, 0, 0.5, 0, 0], [0, 0, 0, 0, 3]])


def plain(values, named, matrix, power, *, gain):
    mixed = matrix.applied_to(values[:, 1:]) * gain
    return {"mixed": mixed.tanh(), "score": (mixed[:, 0].abs() ** power).sum(1).where(named["kept"], named["other"])}


FUSED = fused(plain)


@given(st.integers(1, 70), st.sampled_from([2, 3]), st.sampled_from([1, -1]))
def test_a_fused_function_gives_torchs_results_and_gradients_for_any_number_of_samples(count, power, sign):
    values, other, gain = (
        torch.randn(count, 3, 5, requires_grad=True),
        torch.randn(count).requires_grad_(),
        torch.rand(5),
    )
    named, of_mixed = {"kept": torch.rand(count) < 0.5, "other": other}, torch.randn(count, 2, 5)
    found = []
    for function in (FUSED, plain):
        results = function(values, named, ConstantMatrix(sign * MATRIX), power, gain=gain)
        total = (results["mixed"] * of_mixed).sum() + results["score"].sum()
        found.append([results, torch.autograd.grad(total, [values, other])])
    torch.testing.assert_close(*found)


@pytest.mark.slow
@pytest.mark.parametrize("width", [4, 8, 16])
@settings(max_examples=6)
@given(st.integers(50, 130), st.integers(1, 40))
def test_with_columns_in_its_lanes_a_kernel_gives_the_same_bits(width, size, count):
    order = torch.arange(size).roll(3).flip(0)

    def function(values, tail, gain):
        alike = (torch.cat([values, -values[:, order]], 1) * gain).clamp(-1, 1)
        return {"mixed": torch.cat([alike, tail.exp()], 1)}

    target, inputs = replace(host(), width=width, block=width), (torch.randn(count, size), torch.randn(count, 5))
    packed, usual = (Program(function, envs, target, shared=1) for envs in (None, count))
    gain = torch.rand(2 * size)
    assert torch.equal(packed(*inputs, gain)["mixed"], usual(*inputs, gain)["mixed"])
    assert emitter_for_rows(packed.stages[0], width).envs == 1


def test_a_fused_function_is_one_kernel_unless_its_rows_are_very_wide():
    function = fused(lambda values: ((values + 1) * 2).sin().cos())
    counts = []
    for width in (20, 2000):
        values = torch.randn(3, width)
        close(function(values), ((values + 1) * 2).sin().cos())
        counts.append(count_operations(lambda values=values: function(values)))
    assert counts == [2, 4]  # the result's memory, and the launch


@pytest.mark.slow
def test_the_learners_fused_functions_become_ptx_that_calls_no_library(monkeypatch):
    built, build = [], Program.build
    monkeypatch.setattr(Program, "build", lambda self, *inputs: build(self, *inputs) or built.append(self))
    make_learner("algo.clip=0.123", "model.history=7").iterate()  # no other test has compiled these
    assert len(built) >= 3
    for program in built:
        code = cuda.ptx(Emitter(program.stages[0], cuda.Cuda.width, cuda.Cuda.block), 90)
        assert b".entry kernel" in code and not re.search(rb"\.extern", code)


def results_and_gradients(function, mlp, values, of_outputs):
    outputs = function(values)
    return [outputs, *torch.autograd.grad(outputs, [values, *mlp.parameters()], of_outputs)]


@pytest.mark.slow
@settings(max_examples=12)
@given(st.lists(st.integers(1, 90), min_size=2, max_size=4), st.integers(1, 200))
def test_a_compiled_mlp_gives_torchs_results_and_gradients(sizes, count):
    mlp, values = MLP(sizes[0], sizes[1:-1], sizes[-1]), (8 * torch.randn(count, sizes[0])).requires_grad_()
    of_outputs = torch.randn(count, sizes[-1])
    ours, torchs = (results_and_gradients(own, mlp, values, of_outputs) for own in (mlp, nn.Sequential(*mlp)))
    for a, b in zip(ours, torchs, strict=True):
        close(a, b.detach(), 1e-5 * max(b.abs().max().item(), 1))
    with torch.no_grad():
        assert torch.equal(mlp(values), ours[0])


@pytest.mark.parametrize("width", [4, 8, 16])
def test_every_width_of_vector_gives_an_mlp_the_same_bits(width, monkeypatch):
    mlp, values, of_outputs = MLP(21, [70, 9], 3), torch.randn(77, 21, requires_grad=True), torch.randn(77, 3)
    usual = results_and_gradients(mlp, mlp, values, of_outputs)
    monkeypatch.setitem(perceptron.__globals__, "host", lambda: replace(host(), width=width))
    torch.testing.assert_close(results_and_gradients(mlp, mlp, values, of_outputs), usual, rtol=0, atol=0)


def test_a_bad_row_stays_visible_and_spoils_no_other():
    mlp, values = MLP(5, [7], 2), torch.randn(70, 5)
    values[10, 0] = torch.nan
    assert mlp(values).isnan().any(1).nonzero().tolist() == [[10]]


@pytest.mark.parametrize("values", [torch.zeros(3, 4), torch.zeros(3, 5, dtype=torch.float64)])
def test_inputs_that_do_not_fit_an_mlp_never_reach_its_kernel(values):
    with pytest.raises(ValueError, match=r"does not fit|float32"):
        MLP(5, [7], 2)(values)
