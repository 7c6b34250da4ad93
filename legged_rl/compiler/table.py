"""Tensors that last from call to call, laid out for the kernels that use them."""

import math
from collections.abc import Mapping
from typing import Generic

import torch
from torch import Tensor

from legged_rl.compiler.graph import Buffer, Layout
from legged_rl.compiler.shadow import kind_of
from legged_rl.compiler.trace import ACTIVE, active_tracer
from legged_rl.compiler.tree import Tree, map_tensors, named_tensors


class Table(Generic[Tree]):
    """A tree of tensors [env, ...], allocated once. Reading gives copies, and writing copies in.

    Inside a `Program` those are loads and stores. In memory a tensor is [block, element, lane], so that a vector of
    envs is one load and all that a block needs lies together. Spare lanes of the last block repeat the last env.
    """

    def __init__(self, initial: Tree, block: int) -> None:
        tensors = dict(named_tensors(initial))
        first = next(iter(tensors.values()))
        self.num_envs, self.block, blocks = len(first), block, math.ceil(len(first) / block)
        self._template = map_tensors(lambda tensor: tensor.new_empty(0), initial)
        self._shapes = {name: tensor.shape[1:] for name, tensor in tensors.items()}
        self._lanes = torch.arange(blocks * block, device=first.device).clamp(max=self.num_envs - 1)
        self._data = {
            name: tensor.new_zeros(blocks, self._shapes[name].numel(), block) for name, tensor in tensors.items()
        }
        self.write(initial)

    def __getitem__(self, name: str) -> Tensor:
        data, shape = self._data[name], self._shapes[name]
        if tracer := ACTIVE.get():
            return tracer.tensor(self.buffer(name).read().reshape(1, *shape), data.dtype)
        # With the envs side by side in memory, torch's sums over joints and axes vectorise, as do its slices.
        columns = data.transpose(0, 1).clone(memory_format=torch.contiguous_format)
        return columns.view(*shape, len(self._lanes))[..., : self.num_envs].movedim(-1, 0)

    def __setitem__(self, name: str, value: Tensor) -> None:
        data = self._data[name]
        if tracer := ACTIVE.get():
            return self.buffer(name).write(tracer.scalars(value).flat)
        if value.shape != (self.num_envs, *self._shapes[name]):
            raise RuntimeError(f"{name} has the shape {[self.num_envs, *self._shapes[name]]}, not {list(value.shape)}")
        if len(self._lanes) > self.num_envs:
            value = value.to(data.device).index_select(0, self._lanes)
        data.copy_(value.reshape(len(data), self.block, data.shape[1]).transpose(1, 2))

    def buffer(self, name: str) -> Buffer:
        """The table as a `Buffer`, for code that is written over scalars."""
        tracer, data = active_tracer(), self._data[name]
        assert (self.num_envs, self.block) == (tracer.num_envs, tracer.block)
        if id(data) not in tracer.buffers:
            tracer.buffers[id(data)] = Buffer(tracer.graph, Layout.BLOCKED, kind_of(data.dtype), data.shape[1], data)
        return tracer.buffers[id(data)]

    def read(self) -> Tree:
        names = iter(self._data)
        return map_tensors(lambda _: self[next(names)], self._template)

    def write(self, tree: Tree) -> None:
        for name, value in named_tensors(tree):
            self[name] = value

    def state_dict(self) -> dict[str, Tensor]:
        """The same for every size of block."""
        return {name: self[name].contiguous() for name in self._data}

    def load_state_dict(self, state: Mapping[str, Tensor]) -> None:
        for name in self._data:
            self[name] = state[name]
