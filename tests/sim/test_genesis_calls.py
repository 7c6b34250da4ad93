"""A Genesis step may use only the calls, and forms of them, that do not wait for the GPU."""

import pytest
import torch

from tests.guard import HostSync, NoSyncingCalls
from tests.support import Driver

pytestmark = pytest.mark.genesis

MASKED = {"set_qpos", "set_dofs_velocity"}  # with a mask, and values for every env


class Spy:
    def __init__(self, target, calls):
        self._target, self._calls = target, calls

    def __getattr__(self, name):
        def call(*args, **kwargs):
            self._calls.append((name, args, kwargs))
            if name != "step":
                return getattr(self._target, name)(*args, **kwargs)
            with torch._C.DisableTorchFunction():  # its own error check is the one sync that cannot be avoided
                return self._target.step(*args, **kwargs)

        return call


@pytest.fixture(scope="module")
def spied():
    driver, calls = Driver("sim=genesis", "task.episode_length=0.06", "task.pushes.interval=0.04"), []
    driver.rollout.resets = "next_step"  # as the learner declares. Otherwise `advance` reads values to check it
    driver.step()  # Genesis makes its views on first use
    sim = driver.env.sim
    sim._solver, sim._scene, sim._entity = (Spy(part, calls) for part in (sim._solver, sim._scene, sim._entity))
    return driver, calls


def test_steps_with_resets_and_pushes_use_only_sync_free_calls(spied):
    driver, calls = spied
    calls.clear()  # these steps come before the first redraw of the dynamics, which may wait
    with NoSyncingCalls():  # this also watches what Genesis does in torch inside those calls
        driver.step(times=8)
    assert not driver.rollout["valid"].all()
    assert {"step", *MASKED} <= {name for name, _, _ in calls}
    for name, args, kwargs in calls:
        assert all(isinstance(arg, slice) or (arg.is_floating_point() and len(arg) == 8) for arg in args)
        if name in MASKED:
            assert (kwargs["envs_idx"].dtype, kwargs["envs_idx"].shape) == (torch.bool, (8,))
        else:
            assert "envs_idx" not in kwargs


def test_the_watch_catches_a_syncing_form_of_an_allowed_call(spied):
    solver, mask = spied[0].env.sim._solver, torch.arange(8) < 2
    with NoSyncingCalls(), pytest.raises(HostSync):
        solver.control_dofs_position(torch.zeros(2, 12), slice(6, None), envs_idx=mask)
