import pytest
import torch

from legged_rl.compiler import newton_schulz
from tests.support import close


@pytest.mark.parametrize("shape", [(1, 16, 16), (3, 37, 32), (2, 96, 80), (2, 9, 5)])
def test_each_round_takes_each_singular_value_through_its_quintic(shape):
    rounds = [(3.4, -4.7, 2.0), (1.5, -0.5, 0.0), (1.875, -1.25, 0.375)]
    matrices = torch.randn(shape) / (shape[1] * shape[2]) ** 0.5
    left, values, right = torch.linalg.svd(matrices.double(), full_matrices=False)
    for a, b, c in rounds:
        values = a * values + b * values**3 + c * values**5
    close(newton_schulz(matrices, rounds), (left * values[:, None] @ right).float(), 1e-5)
