"""Each operation that can be compiled, against eager torch, on ordinary numbers and on NaN, infinities and zeros."""

import math
from itertools import product

import pytest
import torch
from torch.nn import functional

from legged_rl.compiler import Program, operations
from legged_rl.compiler.composites import COMPOSITES
from legged_rl.compiler.cpu import host
from legged_rl.compiler.elementwise import COMPARISONS, ELEMENTWISE, REDUCTIONS
from legged_rl.compiler.trace import Tracer

SPECIAL = [math.nan, math.inf, -math.inf, 0.0, -0.0, 1.0, -1.0, 0.5, -2.5, 2.0, 3.0, 1e-40, -1e-6, 88.0, -104.0]
TABLE = torch.arange(24.0).view(4, 6) ** 1.5
WEIGHTS = torch.linspace(-1, 1, 18).view(3, 6)


def whole(x):
    """Small whole numbers, of either sign."""
    return (3 * x).nan_to_num(5, 7, -7).clamp(-20, 20).long()


def places(x, size):
    return whole(x).remainder(size)


def in_place(x, y):
    result = torch.zeros(len(x), 8)
    result[:, 1:7] = x
    result[:, ::2] += y[:, :4]
    result[:, 3].zero_()
    result[:, 5:].T.mul_(2).clamp_(max=3)
    result[:, [0, 7]] = y[:, 2:4]
    result[:, 4].fill_(9)
    result[result < -2] = 5
    return torch.add(result[:, :6], x, out=torch.empty_like(x))


# Each takes two tensors [env, 6].
CASES = {
    **{
        name: lambda x, y, name=name: getattr(torch, name)(x)
        for name in """neg abs sign sgn floor ceil trunc round frac reciprocal sqrt rsqrt square exp expm1 log log1p
        log2 log10 sin cos tan tanh sinc atan asin acos erf sigmoid relu isnan isinf isfinite nan_to_num logical_not
        deg2rad rad2deg""".split()  # noqa: SIM905
    },
    **{
        name: lambda x, y, name=name: getattr(torch, name)(x, y)
        for name in """add sub rsub mul div pow maximum minimum max min atan2 copysign lt le gt ge eq ne logical_and
        logical_or logical_xor clamp_min clamp_max""".split()  # noqa: SIM905
    },
    **{
        name: lambda x, y, name=name: getattr(functional, name)(x)
        for name in ("elu", "selu", "gelu", "silu", "softplus", "softsign", "leaky_relu", "hardtanh", "hardswish")
    },
    **{
        f"{name} over an axis": lambda x, y, name=name: getattr(torch, name)(x, 1)
        for name in ("sum", "prod", "mean", "amax", "amin", "argmax", "argmin", "any", "all", "cumsum", "var", "std")
    },
    **{f"norm {order}": lambda x, y, order=order: x.norm(order, 1) for order in (0, 1, 2, 3, math.inf)},
    **{f"power {power}": lambda x, y, power=power: x**power for power in (0, 1, 3, -2, 0.5, 1.5, 11)},
    **{
        f"{name} by {divisor}": lambda x, y, name=name, divisor=divisor: getattr(torch, name)(x, divisor)
        for name, divisor in product(("remainder", "fmod", "floor_divide"), (0.75, -2, 2 * math.pi))
    },
    "remainder of two": lambda x, y: x.remainder(y.where(y.abs() > 0.01, 0)),
    "zero times": lambda x, y: 0 * x + y * 0,
    "with numbers": lambda x, y: (2 - x) / 3 + torch.sub(x, y, alpha=2) + 2**y,
    "products cancel exactly": lambda x, y: (x * y - y * x).sqrt(),
    "clamp": lambda x, y: x.clamp(-1, 2) + x.clamp(y, y + 1),
    "where": lambda x, y: torch.where(x > y, x, 2) + x.masked_fill(y < 0, -1),
    "lerp": lambda x, y: x.tanh().lerp(y.tanh(), 0.25) + x.tanh().lerp(y.tanh(), y.tanh()),
    "addcmul": lambda x, y: x.addcmul(y, y, value=2),
    "addcdiv": lambda x, y: x.addcdiv(x, y, value=2),
    "gelu by tanh": lambda x, y: functional.gelu(x.clamp(-9, 9), approximate="tanh"),
    "max with places": lambda x, y: torch.stack([*x.max(1), *y.min(1)], 1),
    "softmax": lambda x, y: x.softmax(1) + y.log_softmax(1),
    "layer norm": lambda x, y: functional.layer_norm(x, (6,), TABLE[0], TABLE[1]),
    "normalise": lambda x, y: functional.normalize(x, dim=1),
    "cross": lambda x, y: torch.linalg.cross(x[:, :3], y[:, 3:]),
    "linear": lambda x, y: functional.linear(x, WEIGHTS, TABLE[0, :3]) + (y @ WEIGHTS[0])[:, None],
    "matrix products": lambda x, y: torch.einsum("eij,ejk->eik", x.view(-1, 2, 3), y.view(-1, 3, 2)),
    "joining": lambda x, y: torch.stack([torch.cat([x, y], 1).flip(1), x.roll(2, 1).repeat(1, 2)], 2),
    "padding": lambda x, y: functional.pad(x, (1, 2), value=7),
    "triangles": lambda x, y: x.view(-1, 2, 3).tril() + y.view(-1, 2, 3).triu() + torch.diag_embed(x[:, :3])[:, :2],
    "views": lambda x, y: x.view(-1, 3, 2).transpose(1, 2).reshape(-1, 6)[:, None, 1::2].expand(-1, 2, -1).clone(),
    "fixed indices": lambda x, y: (
        x[:, [4, 0]] + y[:, torch.arange(6) % 3 == 0] + x.index_select(1, torch.tensor([1, 1]))
    ),
    "own indices": lambda x, y: x.gather(1, places(y, 6)[:, :4]),
    "look-ups": lambda x, y: TABLE[places(x, 8) - 4].sum(1) + TABLE.T.index_select(1, places(y[:, 0], 4)).T,
    "search": lambda x, y: torch.searchsorted(TABLE[0], x * 4) + torch.searchsorted(TABLE[0, :5], y, right=True),
    "writing in place": in_place,
    "whole numbers": lambda x, y: (whole(x) * 3 - whole(y)).abs() ** 2 + (-whole(x)).sign() + whole(y).amax(1, True),
    "whole division": lambda x, y: torch.stack(
        [
            function(whole(x), whole(y) * 2 + 1)
            for function in (torch.floor_divide, torch.remainder, torch.fmod, torch.div)
        ]
        + [torch.div(whole(x), -3, rounding_mode=mode) for mode in ("floor", "trunc")],
        2,
    ),
    "bits": lambda x, y: ((whole(x).int() * 2_000_000_011 >> 3) ^ ~whole(y).int() << 5) & 0xFFF0 | 1,
    "flags": lambda x, y: ((x > 0) ^ (y > 0) | ~(x < y)) * (x != 1) + (y == 0),
    "conversions": lambda x, y: x.bool().int() + (y > 0).sum(1, keepdim=True).float() + whole(x).int().long(),
}
# These span all that they are given, so they are compared env by env.
OF_ONE_ENV = {
    "select_backward": lambda x, y: torch.ops.aten.select_backward(x, [1, 3, *x.shape[1:]], 1, 2),
    "slice_backward": lambda x, y: torch.ops.aten.slice_backward(x[:, :2], [1, 5, *x.shape[2:]], 1, 1, 5, 2),
    "tanh_backward": lambda x, y: torch.ops.aten.tanh_backward(x, y.tanh()),
    "sigmoid_backward": lambda x, y: torch.ops.aten.sigmoid_backward(x, y.sigmoid()),
    "max of all": lambda x, y: (x.max() - y.min())[None],
    "dot": lambda x, y: x[0].dot(y[0])[None],
}


def operands():
    """Every pair of special numbers, alone in its row and filling it, and then random ones of many sizes."""
    pairs = torch.tensor(list(product(SPECIAL, SPECIAL))).T[..., None]
    alone = torch.cat([pairs, torch.randn(2, pairs.shape[1], 5)], 2)
    mixed = torch.randn(2, 403, 6) * 10 ** (3 * torch.rand(2, 403, 1) - 2)
    return torch.cat([pairs.expand(-1, -1, 6), alone, mixed], 1).unbind()


def compiled(function, *inputs):
    return Program(lambda *tensors: {"result": function(*tensors)}, len(inputs[0]), host())(*inputs)["result"]


@pytest.mark.parametrize("name", CASES)
def test_an_operation_equals_eager_torch(name, monkeypatch):
    monkeypatch.setattr(torch.backends.mkldnn, "enabled", False)  # with AVX-512, oneDNN's gelu turns infinity into NaN
    x, y = operands()
    torch.testing.assert_close(compiled(CASES[name], x, y), CASES[name](x, y), rtol=2e-5, atol=2e-5, equal_nan=True)


@pytest.mark.parametrize("name", OF_ONE_ENV)
def test_an_operation_over_a_whole_tensor_sees_one_env(name):
    x, y = operands()
    expected = torch.cat([OF_ONE_ENV[name](*rows) for rows in zip(x.split(1), y.split(1), strict=True)])
    torch.testing.assert_close(compiled(OF_ONE_ENV[name], x, y), expected, rtol=2e-5, atol=2e-5, equal_nan=True)


def test_the_cases_reach_every_rule(monkeypatch):
    reached, record = set(), Tracer._record

    def noting(self, func, *rest):
        name = func.overloadpacket.__name__
        reached.update([name, name.removesuffix("_"), f"{name}.{func._overloadname}"])
        return record(self, func, *rest)

    monkeypatch.setattr(Tracer, "_record", noting)
    for function in (CASES | OF_ONE_ENV).values():
        compiled(function, *operands())
    tables = ELEMENTWISE, COMPARISONS, REDUCTIONS, COMPOSITES, operations.MOVES, operations.LOOK_UPS, operations.OTHERS
    assert {name for table in tables for name in table} - reached == set()


@pytest.mark.parametrize(
    ("function", "low", "high", "relative", "absolute"),
    [
        (torch.sin, -1e5, 1e5, 0, 1.5e-7),
        (torch.cos, -7, 7, 0, 1.5e-7),
        (torch.exp, -87, 88.7, 2e-7, 0),
        (torch.expm1, -2, 2, 4e-7, 0),
        (torch.log, 1e-3, 9, 3e-7, 0),
        (torch.log1p, -0.9, 2, 5e-7, 0),
        (torch.tanh, -11, 11, 4e-7, 0),
        (torch.atan, -30, 30, 3e-7, 0),
        (torch.acos, -1, 1, 4e-7, 0),
        (torch.erf, -5, 5, 7e-7, 0),
    ],
)
def test_a_series_is_within_a_few_last_places_of_float64(function, low, high, relative, absolute):
    x = torch.linspace(low, high, 200_001)
    torch.testing.assert_close(compiled(function, x).double(), function(x.double()), rtol=relative, atol=absolute)


def test_a_huge_angle_still_has_a_sine_within_one():
    assert compiled(torch.sin, torch.logspace(5, 38, 999)).abs().max() <= 1


def test_no_index_or_divisor_can_bring_the_process_down():
    x = torch.tensor([math.nan, 1e30, -1e30, 3.0, 0.0, -1.0])
    assert set(compiled(lambda x: TABLE[1][x.long()], x).tolist()) <= set(TABLE[1].tolist())
    least = torch.full((6,), -(2**31), dtype=torch.int32)
    assert compiled(lambda a, x: a // x.int(), least, x)[3] == -715_827_883
