import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch.nn.functional import linear

from legged_rl.models.linear import repeatable_linear
from tests.support import on_threads


def results(function, batch, inputs, outputs, dtype):
    """The layer's output, and the gradients of its input, weight and bias."""
    torch.manual_seed(0)
    shapes = (*batch, inputs), (outputs, inputs), (outputs,)
    arguments = [torch.randn(shape, dtype=dtype, requires_grad=True) for shape in shapes]
    output = function(*arguments)
    return [output, *torch.autograd.grad(output, arguments, torch.randn_like(output))]


@given(
    batch=st.sampled_from([(), (0,), (1,), (13,), (1024,), (1025,), (5001,), (7, 3), (24, 100)]),
    inputs=st.integers(1, 9),
    outputs=st.integers(1, 9),
)
def test_the_output_and_gradients_equal_torchs(batch, inputs, outputs):
    ours, torchs = (results(layer, batch, inputs, outputs, torch.float64) for layer in (repeatable_linear, linear))
    torch.testing.assert_close(ours, torchs)


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
@pytest.mark.parametrize(("rows", "inputs", "outputs"), [(1536, 64, 212), (3072, 212, 16), (6143, 128, 128)])
def test_one_thread_and_two_round_alike(rows, inputs, outputs, dtype):
    found = []
    for threads in (1, 2):
        with on_threads(threads):
            found.append(results(repeatable_linear, (rows,), inputs, outputs, dtype))
    torch.testing.assert_close(*found, rtol=0, atol=0)
