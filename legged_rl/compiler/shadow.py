"""The scalars that stand behind tensors while a function is traced.

A tensor's storage has an array of scalars beside it, laid out alike. So views and writes in place need no rules of
their own: a tensor's sizes and strides pick its scalars as they pick its numbers.
"""

import numpy as np
import torch
from torch import Tensor, UntypedStorage

from legged_rl.compiler.graph import KINDS, Buffer, Graph, Layout


class Untraceable(BaseException):
    """Raised when a function does what cannot be compiled. An `except Exception` in that function does not catch it."""


def kind_of(dtype: torch.dtype) -> str:
    if dtype not in KINDS:
        raise Untraceable(f"computes in {dtype}")
    return KINDS[dtype]


def offsets(tensor: Tensor) -> np.ndarray:
    """The offset of each element in the tensor's storage."""
    places = np.full(tensor.shape, tensor.storage_offset())
    for index, stride in zip(np.indices(tensor.shape, sparse=True), tensor.stride(), strict=True):
        places += index * stride
    return places


def each(function: object, *arrays: object) -> np.ndarray:
    """Applies `function` to each element, with broadcasting."""
    with np.errstate(all="ignore"):  # NumPy would report Python's own comparisons with NaN
        return np.asarray(np.frompyfunc(function, len(arrays), 1)(*arrays), dtype=object)  # type: ignore[call-overload]


class Shadows:
    """The scalars behind each traced tensor.

    A tensor without any is a constant, whose present values are compiled in.
    """

    def __init__(self, graph: Graph) -> None:
        self.graph = graph
        self._scalars: dict[UntypedStorage, np.ndarray] = {}
        self._buffers: dict[UntypedStorage, Buffer] = {}
        self._live: set[UntypedStorage] = set()

    def is_traced(self, tensor: Tensor) -> bool:
        """Whether it may differ between envs."""
        return tensor.untyped_storage() in self._scalars

    def is_live(self, tensor: Tensor) -> bool:
        return tensor.untyped_storage() in self._live

    def make_live(self, tensor: Tensor) -> None:
        """Marks a tensor whose values are loaded each time that the program runs."""
        self._live.add(tensor.untyped_storage())

    def shared_buffer(self, tensor: Tensor) -> Buffer:
        """The whole storage of a tensor that is the same for all envs."""
        if (storage := tensor.untyped_storage()) not in self._buffers:
            whole = _whole(tensor)
            self._buffers[storage] = Buffer(self.graph, Layout.SHARED, kind_of(tensor.dtype), len(whole), whole)
        return self._buffers[storage]

    def read(self, tensor: Tensor, kind: str | None = None) -> np.ndarray:
        """A tensor's scalars, in its own kind or converted to another."""
        graph, kind = self.graph, kind or kind_of(tensor.dtype)
        if self.is_traced(tensor):
            scalars = self._scalars[tensor.untyped_storage()][offsets(tensor)]
        elif self.is_live(tensor):
            scalars = each(self.shared_buffer(tensor).__getitem__, offsets(tensor))
        else:
            scalars = np.array(tensor.tolist(), dtype=object).reshape(tensor.shape)
        return each(lambda scalar: graph.cast(scalar, kind), scalars)

    def write(self, tensor: Tensor, scalars: np.ndarray) -> Tensor:
        storage, kind = tensor.untyped_storage(), kind_of(tensor.dtype)
        if storage not in self._scalars:
            whole = _whole(tensor)
            self._scalars[storage] = self.read(whole) if tensor.numel() < len(whole) else np.empty(len(whole), object)
        converted = each(lambda scalar: self.graph.cast(scalar, kind), scalars)
        self._scalars[storage][offsets(tensor).ravel()] = np.broadcast_to(converted, tensor.shape).ravel()
        return tensor


def _whole(tensor: Tensor) -> Tensor:
    return tensor.detach().as_strided((tensor.untyped_storage().nbytes() // tensor.element_size(),), (1,), 0)
