"""A whole float32 MLP with hardswish as one CPU kernel, and its backward pass as another.

A tile of rows goes through all the layers while it is in the core's cache. torch would write each layer's result to
memory three times, which for small layers takes longer than the arithmetic.
"""

import math
from collections.abc import Sequence
from functools import partial
from itertools import pairwise
from typing import Any

import torch
from torch import Tensor

from legged_rl.compiler.matrices import Cell, Matrix, splat
from legged_rl.compiler.routine import Routine

TILE = 64  # rows


def perceptron(values: Tensor, parameters: Sequence[Tensor]) -> Tensor:
    """Runs a compiled MLP on `values` [sample, input]. `parameters` are each layer's weight and then its bias."""
    if torch.is_grad_enabled() and any(tensor.requires_grad for tensor in (values, *parameters)):
        return _Differentiable.apply(values, *parameters)
    return _forward(values, parameters, False)[0]


def _forward(values: Tensor, parameters: Sequence[Tensor], remember: bool) -> list[Tensor]:
    """The outputs and, to `remember`, the hidden layers' sums."""
    sizes = _sizes(values, parameters)
    kernel = _Forward.of(sizes, remember)
    rows = math.ceil(len(values) / TILE) * TILE
    results = [values.new_empty(len(values), sizes[-1]), values.new_empty(rows * remember, kernel.hidden)]
    kernel(len(values), [values, *results, *parameters])
    return results


class _Differentiable(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, values: Tensor, *parameters: Tensor) -> Tensor:
        values = values.contiguous()
        outputs, sums = _forward(values, parameters, True)
        context.save_for_backward(values, sums, *parameters)
        return outputs

    @staticmethod
    def backward(context: Any, of_outputs: Tensor) -> tuple[Tensor | None, ...]:
        (values, sums, *parameters), to_inputs = context.saved_tensors, context.needs_input_grad[0]
        of_values = values.new_empty(len(values) * to_inputs, values.shape[1])
        gradients = [torch.empty_like(parameter) for parameter in parameters]
        kernel = _Backward.of(_sizes(values, parameters), to_inputs)
        kernel(len(values), [values, of_outputs, sums, *parameters, of_values, *gradients])
        return of_values if to_inputs else None, *gradients


def _sizes(values: Tensor, parameters: Sequence[Tensor]) -> tuple[int, ...]:
    """A kernel checks no address, so all that it assumes is checked here."""
    sizes = values.shape[1], *(len(bias) for bias in parameters[1::2])
    shapes = [shape for inputs, outputs in pairwise(sizes) for shape in ((outputs, inputs), (outputs,))]
    if [parameter.shape for parameter in parameters] != shapes or values.ndim != 2 or not values.numel():
        raise ValueError(
            f"{list(values.shape)} does not fit layers of {[list(weight.shape) for weight in parameters[::2]]}"
        )
    if any(tensor.dtype is not torch.float32 or not tensor.is_cpu for tensor in (values, *parameters)):
        raise ValueError("the compiled layers take float32 on the CPU")
    return sizes


class _Pass(Routine):
    """One pass through the layers.

    Its tensors are the inputs, the outputs or their gradient, the sums and the weights.
    """

    def _begin(self, sizes: tuple[int, ...]) -> None:
        self._sizes, self._wide = sizes, [self._ir.padded(size) for size in sizes]
        self.hidden = sum(self._wide[1:-1])
        self._inputs, self._outputs, self._sums = map(self._tensor, (sizes[0], sizes[-1], self.hidden))
        self._parameters = self._layers()

    def _layers(self) -> list[tuple[Matrix, Matrix]]:
        return [(self._tensor(inputs), self._tensor(outputs)) for inputs, outputs in pairwise(self._sizes)]

    def _rows_from(self, first: str) -> str:
        """The number of rows in the tile that begins there."""
        left = self._ir.emit(f"sub i64 %count, {first}")
        return self._ir.emit(f"select i1 {self._ir.emit(f'icmp slt i64 {left}, {TILE}')}, i64 {left}, i64 {TILE}")

    def _sums_of(self, layer: int, first: str) -> Matrix:
        """The pre-activations that make the input of `layer`."""
        return self._ir.at(self._sums, first, sum(self._wide[1:layer]))

    def _hardswish(self, sums: str) -> str:
        ir, zero, one = self._ir, splat(0), splat(1)
        gate = ir.fma(sums, splat(1 / 6), splat(0.5))
        gate = ir.where("olt", gate, zero, zero, gate)
        return ir.emit(f"fmul {ir.vector} {sums}, {ir.where('ogt', gate, one, one, gate)}")


class _Forward(_Pass):
    def _write(self, sizes: tuple[int, ...], remember: bool) -> None:
        self._begin(sizes)
        ir, wide, packed = self._ir, self._wide, []
        for layer, (weight, bias) in enumerate(self._parameters):
            weights, biases = self._working(sizes[layer], wide[layer + 1]), self._working(1, wide[layer + 1])
            ir.copy(weights, weight.T, sizes[layer], sizes[layer + 1], padded=True)
            ir.copy(biases, bias, 1, sizes[layer + 1], padded=True)
            packed.append((weights, Matrix(biases.base, 0)))
        # A last tile is filled up with earlier rows, or with these zeros.
        tiles = [self._working(TILE, columns, zeros=not layer) for layer, columns in enumerate(wide)]

        def finish(layer: int, sums: Matrix, total: str, cell: Cell) -> None:
            if layer < len(packed) and remember:
                ir.store(total, cell(sums))
            ir.store(self._hardswish(total) if layer < len(packed) else total, cell(tiles[layer]))

        def tile(first: str) -> None:
            rows = self._rows_from(first)
            ir.copy(tiles[0], ir.at(self._inputs, first), rows, sizes[0])
            for layer, (weights, biases) in enumerate(packed):
                then = partial(finish, layer + 1, self._sums_of(layer + 1, first))
                ir.product(tiles[layer], weights, (TILE, sizes[layer], wide[layer + 1]), biases, then)
            ir.copy(ir.at(self._outputs, first), tiles[-1], rows, sizes[-1])

        ir.loop("%count", TILE, tile)


class _Backward(_Pass):
    """The backward pass. After the parameters come the gradients of the inputs, and of each parameter."""

    def _write(self, sizes: tuple[int, ...], to_inputs: bool) -> None:
        self._begin(sizes)
        ir, wide, layers = self._ir, self._wide, range(len(self._parameters))
        of_inputs, results = self._tensor(sizes[0]), self._layers()
        packed = {layer: self._working(sizes[layer + 1], wide[layer]) for layer in layers if layer or to_inputs}
        for layer, weights in packed.items():
            ir.copy(weights, self._parameters[layer][0], sizes[layer + 1], sizes[layer], padded=True)
        of_weights = [self._working(sizes[layer], wide[layer + 1], zeros=True) for layer in layers]  # transposed
        of_biases = [self._working(1, wide[layer + 1], zeros=True) for layer in layers]
        of_sums = [self._working(TILE, columns, zeros=layer == len(layers)) for layer, columns in enumerate(wide)]
        activations, ones = self._working(TILE, max(wide[1:])), self._working(1, ir.width)
        ir.store(splat(1), ones.base)

        def activate(sums: Matrix, cell: Cell) -> None:
            ir.store(self._hardswish(ir.load(cell(sums))), cell(activations))

        def through_hardswish(layer: int, sums: Matrix, total: str, cell: Cell) -> None:
            x = ir.load(cell(sums))
            scaled = ir.emit(f"fmul {ir.vector} {total}, {ir.fma(x, splat(1 / 3), splat(0.5))}")
            scaled = ir.where("olt", x, splat(3), scaled, total)
            ir.store(ir.where("ole", x, splat(-3), splat(0), scaled), cell(of_sums[layer]))

        def tile(first: str) -> None:
            rows = self._rows_from(first)
            ir.copy(of_sums[-1], ir.at(self._outputs, first), rows, sizes[-1], padded=True)
            for layer in reversed(layers):
                above, sums = of_sums[layer + 1], self._sums_of(layer, first)
                if layer:
                    ir.each(TILE, wide[layer], partial(activate, sums))
                below = activations if layer else ir.at(self._inputs, first)
                for left, count, totals in (
                    (below.T, sizes[layer], of_weights),
                    (Matrix(ones.base, 0, 0), 1, of_biases),
                ):
                    ir.product(
                        left, above, (count, rows, wide[layer + 1]), totals[layer], partial(ir.keep, totals[layer])
                    )
                if layer in packed:
                    then = partial(through_hardswish, layer, sums) if layer else partial(ir.keep, of_sums[0])
                    ir.product(above, packed[layer], (TILE, sizes[layer + 1], wide[layer]), None, then)
            if to_inputs:
                ir.copy(ir.at(of_inputs, first), of_sums[0], rows, sizes[0])

        ir.loop("%count", TILE, tile)
        for layer, (weight, bias) in enumerate(results):
            ir.copy(weight, of_weights[layer].T, sizes[layer + 1], sizes[layer])
            ir.copy(bias, of_biases[layer], 1, sizes[layer + 1])
