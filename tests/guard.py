"""Catches, without a GPU, what would make the host wait for one.

Tensors on the `meta` device have no values, so reading one raises. The two modes reject what `meta` lets through.
"""

from contextlib import contextmanager

import torch
from torch.overrides import TorchFunctionMode
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

from legged_rl.sim.protocol import Physics

READS = {"item", "tolist", "numpy", "cpu", "__array__", "__bool__", "__int__", "__float__", "__index__"}
SIZED_BY_VALUES = {"nonzero", "argwhere", "masked_select", "unique", "unique_consecutive", "bincount"}
UPLOADS = {"tensor", "new_tensor", "as_tensor", "asarray", "from_numpy"}


class HostSync(AssertionError):
    pass


class NoSyncingCalls(TorchFunctionMode):
    """Works on any device."""

    def __torch_function__(self, func, types, args=(), kwargs=None):
        name = getattr(func, "__name__", "")
        if name in READS | SIZED_BY_VALUES or (name == "where" and len(args) == 1):
            raise HostSync(f"{name} reads values")
        if name in UPLOADS and not torch.is_tensor(args[-1]):
            raise HostSync(f"{name} uploads from the host")
        if name in ("__getitem__", "__setitem__"):
            for index in args[1] if isinstance(args[1], tuple) else (args[1],):
                if isinstance(index, list | tuple | range) or hasattr(index, "__array_interface__"):
                    raise HostSync("a list index is uploaded")
                if torch.is_tensor(index) and index.dtype == torch.bool:
                    raise HostSync("a mask index reads values")
        return func(*args, **(kwargs or {}))


class NoHostOperands(TorchDispatchMode):
    def __torch_dispatch__(self, func, types, args=(), kwargs=None):
        operands = tree_leaves((args, kwargs))
        if any(isinstance(operand, torch.Generator) for operand in operands):
            raise HostSync(f"{func} uses a host generator")
        result = func(*args, **(kwargs or {}))
        # Python numbers arrive as host tensors without axes, and cost nothing.
        if any(torch.is_tensor(value) and value.is_cpu and value.ndim for value in operands + tree_leaves(result)):
            raise HostSync(f"{func} uses a host tensor")
        return result


@contextmanager
def no_host_sync():
    with NoSyncingCalls(), NoHostOperands():
        yield


class StandInSimulator:
    """Right shapes and no physics, on any device."""

    compiled, takes_dynamics = False, True

    def __init__(self, robot, num_envs, dt, device):
        self.num_envs, self.dt, self.device = num_envs, dt, torch.device(device)
        joints, feet = len(robot.joint_names), len(robot.feet)
        self._shapes = [(3,), (4,), (3,), (3,), *[(joints,)] * 3, *[(feet, 3)] * 3, (len(robot.body_names), 3)]
        self._shapes += [(feet, 3, 3), (feet, 3), (len(robot.whole.joint_names),)]

    def set_dynamics(self, mask, dynamics):
        pass

    def reset(self, mask, qpos, qvel):
        pass

    def push(self, velocity):
        pass

    def step(self, targets, min_torque, max_torque):
        return targets.isnan().any(2).any(0)

    def read(self):
        return Physics(*(torch.rand(self.num_envs, *shape, device=self.device) for shape in self._shapes))
