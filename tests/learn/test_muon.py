import pytest
import torch

from legged_rl.learn.muon import Muon, orthogonalise
from tests.support import close


def step(muon, gradients, rate, taken=1.0):
    for job in muon.jobs(gradients, dict.fromkeys(gradients, torch.tensor(rate * taken)), torch.tensor(taken)):
        job()


def test_singular_vectors_stay_and_singular_values_come_near_one():
    left, right = (torch.linalg.qr(torch.randn(rows, 4))[0] for rows in (4, 9))
    matrix = left @ torch.diag(torch.tensor([100.0, 30, 5, 1])) @ right.T
    result, zeros = orthogonalise(torch.stack([matrix, 0 * matrix]), torch.float32)
    values = left.T @ result @ right
    close(values, torch.diag(values.diagonal()), 1e-3)
    close(values.diagonal(), 0.95, 0.3)
    close(zeros, 0, 0)


@pytest.mark.parametrize("precision", [torch.float32, torch.bfloat16])
def test_steps_match_torchs_own_for_wide_tall_and_batched_matrices(precision):
    shapes = [(20, 70), (70, 20), (16, 200), (130, 3)]
    ours, theirs = ([torch.zeros(shape, requires_grad=True) for shape in shapes] for _ in range(2))
    muon = Muon({name: matrix.detach() for name, matrix in enumerate(ours)}, precision)
    reference = torch.optim.Muon(theirs, lr=0.01, weight_decay=0, momentum=0.9, adjust_lr_fn="match_rms_adamw")
    for _ in range(3):
        for a, b in zip(ours, theirs, strict=True):
            a.grad = b.grad = torch.randn_like(a)
        step(muon, {name: matrix.grad for name, matrix in enumerate(ours)}, 0.01)
        reference.step()
    for a, b in zip(ours, theirs, strict=True):
        assert (a - b).norm() < 0.06 * b.norm()  # torch's rounds to bfloat16


def test_a_skipped_step_changes_nothing():
    matrix = torch.zeros(4, 5)
    muon = Muon({"w": matrix}, torch.float32)
    step(muon, {"w": torch.randn(4, 5)}, 0.1)
    before = matrix.clone(), muon.momenta["w"].clone()
    step(muon, {"w": torch.randn(4, 5)}, 0.1, taken=0.0)
    assert matrix.any()
    assert torch.equal(matrix, before[0])
    assert torch.equal(muon.momenta["w"], before[1])


def test_orthogonalising_in_bfloat16_stays_within_2_percent_of_float64():
    matrices = torch.randn(2, 128, 128) @ torch.randn(2, 128, 128)
    exact = orthogonalise(matrices.double(), torch.float64)
    assert (orthogonalise(matrices, torch.bfloat16) - exact).norm() < 0.02 * exact.norm()
