"""Running a torch function on one example env, while a graph records what it does to each scalar."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

import numpy as np
import torch
from torch import Tensor, UntypedStorage
from torch.overrides import TorchFunctionMode
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves, tree_map_only

from legged_rl.compiler.composites import COMPOSITES
from legged_rl.compiler.graph import DTYPES, Graph, Value
from legged_rl.compiler.operations import Lowering
from legged_rl.compiler.shadow import Shadows, Untraceable

# These take only a size and a type from their operand.
SHAPED_LIKE = ("zeros_like", "ones_like", "full_like", "empty_like", "new_zeros", "new_ones", "new_full", "new_empty")
# These hand a tensor's numbers to Python without going through torch's operations.
ESCAPES = (
    *("item", "tolist", "numpy", "apply_", "map_", "data_ptr", "tensor", "__array__", "__dlpack__", "__repr__"),
    *("__bool__", "__int__", "__float__", "__index__", "__format__", "__reduce_ex__", "__deepcopy__"),
)

BUILT_FROM_OTHERS = torch._C.DispatchKey.CompositeImplicitAutograd

ACTIVE: ContextVar["Tracer | None"] = ContextVar("tracer", default=None)


class Tracer(TorchDispatchMode):
    """Records torch operations as a graph of scalars.

    Each also runs for real, only to give its result's shape and type.
    """

    def __init__(self, device: torch.device, num_envs: int, block: int) -> None:
        """`num_envs` and `block` are those of the tables that the program will run on."""
        super().__init__()
        self.device, self.num_envs, self.block = device, num_envs, block
        self.graph = Graph()
        self.shadows = Shadows(self.graph)
        self.buffers: dict[int, Any] = {}  # of tables' tensors, by their `id`
        self.writable: set[UntypedStorage] = set()  # made by the function
        self.beside: set[str] = set()  # labels of the functions that run between kernels
        self.size_limit = float("inf")  # of the graph
        self.lower, self._paused = Lowering(self.shadows), False

    @classmethod
    def _should_skip_dynamo(cls) -> bool:
        return False  # torch would otherwise import its own compiler, which takes longer than all of the tracing

    @contextmanager
    def tracing(self) -> Iterator[None]:
        token = ACTIVE.set(self)
        try:
            with torch.inference_mode(False), torch.no_grad(), _NoEscapes(self), self:
                yield
        finally:
            ACTIVE.reset(token)

    @contextmanager
    def paused(self, paused: bool = True) -> Iterator[None]:
        """Operations run as they would without a tracer."""
        before, self._paused = self._paused, paused
        try:
            yield
        finally:
            self._paused = before

    def scalars(self, tensor: Tensor) -> np.ndarray:
        """The scalars of the one env in a tensor [1, ...]."""
        with self.paused():
            return self.shadows.read(tensor)[0, ...]

    def tensor(self, scalars: np.ndarray, dtype: torch.dtype | None = None) -> Tensor:
        """Makes a traced tensor from scalars [env, ...]. Its type is that of the first, unless one is given."""
        if dtype is None:
            dtype = DTYPES[scalars.flat[0].kind] if isinstance(scalars.flat[0], Value) else torch.float32
        with self.paused():
            tensor = torch.zeros(scalars.shape, dtype=dtype, device=self.device)
            self.writable.add(tensor.untyped_storage())
            return self.shadows.write(tensor, scalars)

    def varies(self, values: Any) -> bool:
        return not self._paused and any(
            self.shadows.is_traced(leaf) or self.shadows.is_live(leaf) for leaf in _tensors(values)
        )

    def __torch_dispatch__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs = kwargs or {}
        if self._paused:
            return func(*args, **kwargs)
        # torch splits such an operation before it gets here, unless one of our own rules calls it.
        if torch._C._dispatch_has_kernel_for_dispatch_key(func.name(), BUILT_FROM_OTHERS):
            with self:
                return func._op_dk(BUILT_FROM_OTHERS, *args, **kwargs)
        name, varies = func.overloadpacket.__name__, self.varies((args, kwargs))
        if torch.Tag.nondeterministic_seeded in func.tags:
            raise Untraceable(f"draws random numbers with {name}")
        if self.graph.size > self.size_limit:
            raise Untraceable("has too many operations")
        target = kwargs.get("out", args[0]) if func._schema.is_mutable else None
        if any(tensor.untyped_storage() not in self.writable for tensor in _tensors(target)):
            raise Untraceable(f"changes a tensor that outlasts the call, with {name}")
        is_view = func.is_view or name in ("_unsafe_view", "squeeze_", "unsqueeze_", "t_", "transpose_")
        if varies and name not in SHAPED_LIKE and not (is_view and func is not torch.ops.aten.view.dtype):
            try:
                result = self._record(func, args, kwargs, target)
            except (NotImplementedError, TypeError):  # the second is an option that its rule does not take
                raise Untraceable(f"uses {name}") from None
        else:
            result = func(*args, **kwargs)
        # A tensor that is made from a list is new, and one that is made from an array, which cannot grow, is not.
        if not is_view or (name == "lift_fresh" and result.untyped_storage().resizable()):
            self.writable.update(tensor.untyped_storage() for tensor in _tensors(result))
        return result

    def _record(self, func: Any, args: Any, kwargs: dict[str, Any], target: Any) -> Any:
        name = func.overloadpacket.__name__
        name = name if name.startswith("__") else name.removesuffix("_")
        composite = COMPOSITES.get(f"{name}.{func._overloadname}") or COMPOSITES.get(name)
        if not composite and not Lowering.knows(name):
            raise NotImplementedError
        with self.paused():
            result = self._example(func, args, kwargs) if target is None else target
        if target is not None and "out" in kwargs and not result.numel():
            raise NotImplementedError  # torch would resize it
        options = {key: value for key, value in kwargs.items() if key != "out"}
        if composite:
            with self:
                parts = _tensors(composite(*args, **options))
            with self.paused():
                scalars = [self.shadows.read(part) for part in parts]
        else:
            with self.paused():
                scalars = [self.lower(name, result.dtype, args, options)]
        with self.paused():
            for tensor, values in zip(_tensors(result), scalars, strict=True):
                self.shadows.write(tensor, values)
        return result

    def _example(self, func: Any, args: Any, kwargs: dict[str, Any]) -> Any:
        """The result for harmless numbers: an index of 0 is in any range, and 1 can be divided by."""
        number = int(func.overloadpacket.__name__ in ("div", "floor_divide", "remainder", "fmod"))

        def harmless(tensor: Tensor) -> Tensor:
            return torch.full_like(tensor, number) if self.shadows.is_traced(tensor) else tensor

        return func(*tree_map_only(Tensor, harmless, args), **kwargs)


class _NoEscapes(TorchFunctionMode):
    def __init__(self, tracer: Tracer) -> None:
        super().__init__()
        self._tracer = tracer

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        name = getattr(func, "__name__", "")
        listed = name in ("new_tensor", "as_tensor") and not isinstance(args[-1], Tensor)
        if (name in ESCAPES and self._tracer.varies(args)) or (listed and self._tracer.varies(args[-1])):
            raise Untraceable(f"reads a tensor's values with {name.strip('_')}()")
        return func(*args, **(kwargs or {}))


def _tensors(values: Any) -> list[Tensor]:
    return [leaf for leaf in tree_leaves(values) if isinstance(leaf, Tensor)]


def active_tracer() -> Tracer:
    """The tracer of the enclosing `Program`, for code that is written over scalars."""
    tracer = ACTIVE.get()
    assert tracer
    return tracer
