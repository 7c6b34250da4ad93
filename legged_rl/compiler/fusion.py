"""A function of each sample alone as one kernel, and its gradient as another."""

import threading
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import wraps
from typing import Any, TypeVar, cast

import torch
from torch import Tensor
from torch.utils._pytree import tree_flatten, tree_unflatten
from torch.utils.weak import WeakIdKeyDictionary

from legged_rl.compiler.cpu import host
from legged_rl.compiler.graph import KINDS
from legged_rl.compiler.program import Program, target_for
from legged_rl.compiler.trace import ACTIVE

Function = TypeVar("Function", bound=Callable[..., Any])
MAX_NUMBERS = 1024  # in a sample's inputs. More would take long to compile, and torch is quick on wide rows
_COMPILING = threading.Lock()


def fused(function: Function) -> Function:
    """Compiles a function of samples into one kernel, with its gradient.

    Its positional arguments and its results hold tensors [sample, ...]. Tensors that are given by keyword are shared by
    all samples, and get no gradient. Any other argument is a constant of the kernel.

    Torch runs it as it stands while it is exported, or if its tensors have no values or are too wide.
    """
    known: dict[Any, _Kernels] = {}

    @wraps(function)
    def call(*args: Any, **kwargs: Any) -> Any:
        leaves, structure = tree_flatten((args, kwargs))
        tensors = [leaf for leaf in leaves if isinstance(leaf, Tensor)]
        rows = len(tensors) - sum(isinstance(value, Tensor) for value in kwargs.values())
        if ACTIVE.get() or torch.jit.is_tracing() or not _compilable(tensors, rows):
            return function(*args, **kwargs)
        wanted = tuple(torch.is_grad_enabled() and tensor.requires_grad for tensor in tensors[:rows])
        constants = tuple(Tensor if isinstance(leaf, Tensor) else leaf for leaf in leaves)
        shapes = tuple((tensor.shape[n < rows :], tensor.dtype) for n, tensor in enumerate(tensors))
        if (key := (structure, constants, shapes, wanted, tensors[0].device)) not in known:

            def on_tensors(*given: Tensor) -> Any:
                left = iter(given)
                args, kwargs = tree_unflatten(
                    [next(left) if constant is Tensor else constant for constant in constants], structure
                )
                return function(*args, **kwargs)

            with _COMPILING:  # a tape holds a kernel's address, so none may be replaced
                known[key] = known.get(key) or _Kernels(on_tensors, tensors, wanted)
        kernels = known[key]
        results = _Differentiable.apply(kernels, *tensors) if any(wanted) else kernels.forward(tensors)
        return tree_unflatten(results, kernels.structure)

    return cast(Function, call)


def _compilable(tensors: Sequence[Tensor], rows: int) -> bool:
    fits = all(tensor.numel() and tensor.dtype in KINDS and not tensor.is_meta for tensor in tensors)
    return fits and sum(tensor.shape[1:].numel() for tensor in tensors[:rows]) <= MAX_NUMBERS


class _Kernels:
    """The forward and backward kernels. `wanted` says whether each input that has rows needs a gradient."""

    def __init__(self, function: Callable[..., Any], inputs: Sequence[Tensor], wanted: Sequence[bool]) -> None:
        self._function, self._wanted, device = function, wanted, inputs[0].device
        target = replace(host(), threaded=False) if device.type == "cpu" else target_for(device)
        self._forward = Program(self._results, None, target, len(inputs) - len(wanted))
        self._backward = Program(self._gradients, None, target, len(inputs) - len(wanted))
        inputs = [tensor.detach() for tensor in inputs]
        examples = [(self._forward, inputs)]
        self._outputs = len(results := self.forward(inputs))
        if any(wanted):
            examples.append((self._backward, [*results, *inputs]))
            self._backward.build(*examples[-1][1])
        if device.type != "cpu":
            for program, example in examples:
                program.compare_with_cpu(*example)

    def forward(self, inputs: Sequence[Tensor]) -> tuple[Tensor, ...]:
        return tuple(self._forward(*(tensor.detach() for tensor in inputs)).values())

    def backward(self, of_results: Sequence[Tensor], inputs: Sequence[Tensor]) -> list[Tensor | None]:
        gradients = self._backward(*of_results, *(tensor.detach() for tensor in inputs))
        return [gradients.get(str(n)) for n in range(len(inputs))]

    def _results(self, *inputs: Tensor) -> dict[str, Tensor]:
        results, self.structure = tree_flatten(self._function(*inputs))
        return {str(n): result for n, result in enumerate(results)}

    def _gradients(self, *given: Tensor) -> dict[str, Tensor]:
        """The backward pass. It computes the results again, which is quicker than storing what led to them."""
        of_results, inputs = given[: self._outputs], given[self._outputs :]
        leaves = {str(n): inputs[n].requires_grad_() for n, wanted in enumerate(self._wanted) if wanted}
        with torch.enable_grad(), torch.autograd.set_multithreading_enabled(False):
            pairs = zip(self._results(*inputs).values(), of_results, strict=True)
            total = torch.stack([(result * gradient).sum() for result, gradient in pairs]).sum()
            gradients = torch.autograd.grad(total, list(leaves.values()), materialize_grads=True)
        return dict(zip(leaves, gradients, strict=True))


class _Differentiable(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, kernels: _Kernels, *inputs: Tensor) -> tuple[Tensor, ...]:
        inputs = tuple(tensor.contiguous() for tensor in inputs)
        context.kernels, context.inputs = kernels, [tensor.detach() for tensor in inputs]
        return kernels.forward(inputs)

    @staticmethod
    def backward(context: Any, *of_results: Tensor) -> tuple[Tensor | None, ...]:
        return None, *context.kernels.backward(of_results, context.inputs)


class ConstantMatrix:
    """A constant matrix as an argument of a fused function. A kernel leaves out the products with its zeros."""

    _contents = WeakIdKeyDictionary()  # of each matrix, since reading them waits for its device

    def __init__(self, matrix: Tensor) -> None:
        self._matrix = matrix

    def applied_to(self, values: Tensor) -> Tensor:
        """Returns `values @ matrix`."""
        if not ACTIVE.get():
            return values @ self._matrix
        entries = values.unbind(-1)
        columns = ([factor * entries[row] for row, factor in column] for column in self._sparse())
        return torch.stack([sum(terms[1:], terms[0]) for terms in columns], -1)

    def __hash__(self) -> int:
        return hash(self._sparse())

    def __eq__(self, other: object) -> bool:
        return isinstance(other, ConstantMatrix) and self._sparse() == other._sparse()

    def _sparse(self) -> tuple[tuple[tuple[int, float], ...], ...]:
        """The rows that are not 0 in each column, with their factors."""
        if self._matrix not in self._contents:
            columns = ([term for term in enumerate(column) if term[1]] for column in self._matrix.T.tolist())
            self._contents[self._matrix] = tuple(tuple(terms or [(0, 0.0)]) for terms in columns)
        return self._contents[self._matrix]
