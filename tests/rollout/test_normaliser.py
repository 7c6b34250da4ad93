import math

import torch
from hypothesis import given
from hypothesis import strategies as st

from legged_rl.rollout import Normaliser
from tests.support import close


@given(st.lists(st.integers(0, 20), min_size=1, max_size=5))
def test_normaliser_holds_the_statistics_of_all_valid_finite_rows(sizes):
    normaliser, kept = Normaliser(2), []
    for size in [*sizes, 2]:
        rows = torch.randn(size, 2) * 3 + size
        junk = torch.tensor([[1e9, 1e9], [math.nan, 0]])
        normaliser.update(torch.cat([rows, junk]), torch.tensor([True] * size + [False, True]))
        kept.append(rows)
    torch.testing.assert_close(normaliser.mean, torch.cat(kept).mean(0), atol=1e-4, rtol=1e-4)
    torch.testing.assert_close(normaliser.var, torch.cat(kept).var(0, correction=0), atol=1e-4, rtol=1e-4)


def test_normaliser_scales_and_bounds():
    normaliser = Normaliser(2)
    normaliser.update(torch.tensor([[3.0, 1], [7, 1]]), torch.tensor([True, True]))
    close(normaliser(torch.tensor([[9.0, 1.02], [1e9, -1e9]])), [[2, 2], [10, -10]], 1e-4)
