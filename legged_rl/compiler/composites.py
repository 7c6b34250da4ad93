"""torch's operations that are written in terms of simpler ones. Parameters have the names of ATen's schemas."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor

LARGEST = torch.finfo(torch.float32).max
Dims = list[int] | None


def _clamp(x: Tensor, min: Any = None, max: Any = None) -> Tensor:
    for bound, bounded in ((min, torch.maximum), (max, torch.minimum)):
        x = x if bound is None else bounded(x, torch.as_tensor(bound, device=x.device))
    return x


def _nan_to_num(x: Tensor, nan: float | None = None, posinf: float | None = None, neginf: float | None = None) -> Any:
    if not x.is_floating_point():
        return x
    high, low = LARGEST if posinf is None else posinf, -LARGEST if neginf is None else neginf
    return torch.where(x != x, nan or 0.0, torch.where(x == math.inf, high, torch.where(x == -math.inf, low, x)))


def _lerp(start: Tensor, end: Tensor, weight: Any) -> Tensor:
    weight = torch.as_tensor(weight, device=start.device)
    return torch.where(weight.abs() < 0.5, start + weight * (end - start), end - (end - start) * (1 - weight))


def _mean(x: Tensor, dim: Dims = None, keepdim: bool = False) -> Tensor:
    total = x.sum(dim, keepdim)
    return total / (x.numel() // total.numel())


def _variance(x: Tensor, dim: Dims = None, correction: float | None = None, keepdim: bool = False) -> Tensor:
    total = (x - x.mean(dim, True)).square().sum(dim, keepdim)
    return total / (x.numel() // total.numel() - (1 if correction is None else correction))


def _norm(x: Tensor, ord: float = 2, dim: Dims = None, keepdim: bool = False) -> Tensor:
    if math.isinf(ord):
        return (torch.amax if ord > 0 else torch.amin)(x.abs(), dim or (), keepdim)
    if ord == 0:
        return (x != 0).sum(dim, keepdim)
    return (x if ord == 2 else x.abs()).pow(ord).sum(dim, keepdim).pow(1 / ord)


def _extreme(extreme: Callable[..., Tensor], x: Tensor, dim: int, keepdim: bool = False) -> tuple[Tensor, Tensor]:
    """The largest or smallest value, and the first place that holds it."""
    values, size = extreme(x, dim, True), x.shape[dim]
    found = ((x == values) | (x != x)).movedim(dim, -1)
    places = torch.where(found, torch.arange(size, device=x.device), size).amin(-1)
    return (values, places.unsqueeze(dim)) if keepdim else (values.squeeze(dim), places)


def _cumsum(x: Tensor, dim: int) -> Tensor:
    return torch.stack([x.narrow(dim, 0, end + 1).sum(dim) for end in range(x.shape[dim])], dim)


def _cross(a: Tensor, b: Tensor, dim: int = -1) -> Tensor:
    return a.roll(-1, dim) * b.roll(1, dim) - a.roll(1, dim) * b.roll(-1, dim)


def _log_softmax(x: Tensor, dim: int, half_to_float: bool) -> Tensor:
    shifted = x - x.amax(dim, True)
    return shifted - shifted.exp().sum(dim, True).log()


def _layer_norm(x: Tensor, shape: Sequence[int], weight: Any, bias: Any, eps: float) -> tuple[Tensor, ...]:
    dims = list(range(-len(shape), 0))
    mean, factor = x.mean(dims, True), (_variance(x, dims, 0, True) + eps).rsqrt()
    return (x - mean) * factor * (1 if weight is None else weight) + (0 if bias is None else bias), mean, factor


def _gelu(x: Tensor, approximate: str = "none") -> Tensor:
    if approximate == "tanh":
        return 0.5 * x * (1 + (math.sqrt(2 / math.pi) * (x + 0.044715 * x**3)).tanh())
    return 0.5 * x * (1 + (x * math.sqrt(0.5)).erf())


def _elu(x: Tensor, alpha: float = 1, scale: float = 1, input_scale: float = 1) -> Tensor:
    return torch.where(x > 0, x * scale, (x * input_scale).expm1() * (alpha * scale))


def _select_backward(gradient: Tensor, sizes: Sequence[int], dim: int, index: int) -> Tensor:
    whole = gradient.new_zeros(sizes)
    whole.select(dim, index).copy_(gradient)
    return whole


def _slice_backward(gradient: Tensor, sizes: Sequence[int], dim: int, start: int, end: int, step: int) -> Tensor:
    whole = gradient.new_zeros(sizes)
    whole.movedim(dim, 0)[start:end:step] = gradient.movedim(dim, 0)
    return whole


def _searchsorted(ordered: Tensor, values: Tensor, right: bool = False) -> Tensor:
    """Binary search in a sequence that all envs share."""
    if ordered.ndim != 1:
        raise NotImplementedError
    size, place = len(ordered), torch.zeros_like(values, dtype=torch.int32)
    for bit in reversed(range(size.bit_length())):
        further = place + 2**bit
        passed = ordered[(further - 1).clamp(max=size - 1)]
        place = torch.where((further <= size) & ~(passed > values if right else passed >= values), further, place)
    return place


# A key is an operation's name, or that and one of its overloads. Results take the type that torch gives them.
COMPOSITES: dict[str, Callable[..., Any]] = {
    "clamp": _clamp,
    "clamp_min": _clamp,
    "clamp_max": lambda x, max: _clamp(x, None, max),
    "hardtanh": lambda x, min_val=-1, max_val=1: _clamp(x, min_val, max_val),
    "masked_fill": lambda x, mask, value: torch.where(mask, value, x),
    "nan_to_num": _nan_to_num,
    "isnan": lambda x: x != x,
    "isinf": lambda x: x.abs() == math.inf,
    "logical_not": lambda x: x == 0,
    "logical_and": lambda a, b: a.bool() & b.bool(),
    "logical_or": lambda a, b: a.bool() | b.bool(),
    "logical_xor": lambda a, b: a.bool() ^ b.bool(),
    "__lshift__": torch.bitwise_left_shift,
    "__rshift__": torch.bitwise_right_shift,
    "div.Tensor_mode": lambda a, b, rounding_mode: {"floor": a // b, "trunc": (a / b).trunc(), None: a / b}[
        rounding_mode
    ],
    "select_backward": _select_backward,
    "slice_backward": _slice_backward,
    "tanh_backward": lambda gradient, result: gradient * (1 - result.square()),
    "sigmoid_backward": lambda gradient, result: gradient * (1 - result) * result,
    "sgn": torch.sign,
    "frac": lambda x: x - x.trunc(),
    "lerp": _lerp,
    "addcmul": lambda x, a, b, value=1: x + value * a * b,
    "addcdiv": lambda x, a, b, value=1: x + value * a / b,
    "rsqrt": lambda x: 1 / x.sqrt(),
    "tan": lambda x: x.sin() / x.cos(),
    "sinc": lambda x: torch.where(x == 0, 1, (math.pi * x).sin() / (math.pi * x)),
    "log2": lambda x: x.log() / math.log(2),
    "log10": lambda x: x.log() / math.log(10),
    "deg2rad": lambda x: x * (math.pi / 180),
    "rad2deg": lambda x: x * (180 / math.pi),
    "relu": lambda x: _clamp(x, 0),
    "leaky_relu": lambda x, negative_slope=0.01: torch.where(x > 0, x, x * negative_slope),
    "hardswish": lambda x: x * _clamp(x + 3, 0, 6) / 6,
    "elu": _elu,
    "gelu": _gelu,
    "sigmoid": lambda x: 1 / (1 + (-x).exp()),
    "silu": lambda x: x / (1 + (-x).exp()),
    "softplus": lambda x, beta=1, threshold=20: torch.where(x * beta > threshold, x, (x * beta).exp().log1p() / beta),
    "_log_softmax": _log_softmax,
    "_softmax": lambda *arguments: _log_softmax(*arguments).exp(),
    "native_layer_norm": _layer_norm,
    "mean": _mean,
    "var": _variance,
    "std": lambda *arguments, **options: _variance(*arguments, **options).sqrt(),
    "linalg_vector_norm": _norm,
    "max.default": torch.amax,
    "min.default": torch.amin,
    "max.dim": lambda *arguments: _extreme(torch.amax, *arguments),
    "min.dim": lambda *arguments: _extreme(torch.amin, *arguments),
    "argmax": lambda *arguments: _extreme(torch.amax, *arguments)[1],
    "argmin": lambda *arguments: _extreme(torch.amin, *arguments)[1],
    "cumsum": _cumsum,
    "linalg_cross": _cross,
    "dot": lambda a, b: (a * b).sum(),
    "mv": lambda matrix, vector: (matrix @ vector[:, None])[:, 0],
    "addmm": lambda bias, a, b: bias + a @ b,
    "searchsorted": _searchsorted,
}
