"""Functions of one float, built from what a vector unit has. Each gives NaN and infinity where torch does.

They are Taylor series on a reduced range, within a few units of float32's last place.
"""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from legged_rl.compiler.graph import FLOAT, INT, Value

MANTISSA_BITS, EXPONENT_BIAS = 23, 127
SMALLEST_NORMAL = 2.0**-126


def where(condition: Value, chosen: Any, other: Any) -> Value:
    return condition.graph.select(condition, chosen, other)


def at_least(value: Value, bound: Any) -> Value:
    """The maximum, in one instruction. NaN in `value` stays, and NaN in `bound` is ignored."""
    return where(value < bound, bound, value)


def at_most(value: Value, bound: Any) -> Value:
    return where(value > bound, bound, value)


def clamp(value: Value, low: Any, high: Any) -> Value:
    return at_most(at_least(value, low), high)


def sqrt(x: Any) -> Any:
    return x.graph.apply("sqrt", x) if isinstance(x, Value) else math.sqrt(x)


def sin_cos(x: Any) -> tuple[Any, Any]:
    """Beyond 10^5 rad they lose accuracy, but stay within -1 and 1."""
    if not isinstance(x, Value):
        return math.sin(x), math.cos(x)
    graph = x.graph
    quarters, rest = _reduce(x, math.pi / 2)
    rest = clamp(rest, -1, 1)
    square = rest * rest
    sin = rest + rest * square * _series(square, [(-1) ** n / math.factorial(2 * n + 1) for n in range(1, 5)])
    cos = _series(square, [(-1) ** n / math.factorial(2 * n) for n in range(5)])
    quadrant = graph.cast(quarters, INT)
    odd = graph.compare("eq", graph.apply("and", quadrant, 1), 1)

    def signed(value: Value, turns: Value) -> Value:  # negated where the second bit of `turns` is set
        sign = graph.apply("shl", graph.apply("and", turns, 2), 30)
        return _from_bits(graph.apply("xor", _bits(value), sign))

    return signed(where(odd, cos, sin), quadrant), signed(where(odd, sin, cos), graph.apply("add", quadrant, 1))


def exp(x: Value) -> Value:
    doublings, rest = _reduce(clamp(x, -104, 89), math.log(2))  # beyond these, the result is 0 or infinite
    graph = x.graph
    power = graph.cast(doublings, INT)
    half = graph.apply("ashr", power, 1)  # 2^power itself need not fit in a float
    result = _series(rest, [1 / math.factorial(n) for n in range(8)])
    for part in (half, graph.apply("sub", power, half)):
        factor = graph.apply("shl", graph.apply("add", part, EXPONENT_BIAS), MANTISSA_BITS)
        result = graph.apply("fmul", result, _from_bits(factor))
    return result


def expm1(x: Value) -> Value:
    return where(abs(x) < 0.35, x * _series(x, [1 / math.factorial(n) for n in range(1, 8)]), exp(x) - 1)


def log(x: Value) -> Value:
    """The logarithm. With x = m 2^e and m near 1, log x = e log 2 + 2 atanh((m - 1) / (m + 1))."""
    graph, tiny = x.graph, x < SMALLEST_NORMAL
    bits = _bits(where(tiny, x * 2.0**MANTISSA_BITS, x))
    exponent = graph.apply("ashr", graph.apply("sub", bits, np.float32(0.5**0.5).view(np.int32)), MANTISSA_BITS)
    mantissa = _from_bits(graph.apply("sub", bits, graph.apply("shl", exponent, MANTISSA_BITS)))
    ratio = (mantissa - 1) / (mantissa + 1)
    doublings = graph.cast(exponent, FLOAT) - where(tiny, MANTISSA_BITS, 0)
    result = doublings * math.log(2) + ratio * _series(ratio * ratio, [2 / (2 * n + 1) for n in range(5)])
    return where(x > 0, where(x < math.inf, result, x), where(graph.compare("eq", x, 0), -math.inf, math.nan))


def log1p(x: Value) -> Value:
    """Dividing by what was really added to 1 undoes the rounding of that sum."""
    total = x + 1
    return where(x.graph.compare("eq", total, 1) | (x > 3e38), x, log(total) * (x / (total - 1)))


def tanh(x: Value) -> Value:
    growth = expm1(at_most(abs(x), 10) * 2)
    return x.graph.apply("copysign", growth / (growth + 2), x)


def atan2(y: Value, x: Value) -> Value:
    graph, steep = x.graph, abs(y) > abs(x)
    small, large = where(steep, abs(x), abs(y)), where(steep, abs(y), abs(x))
    slope = where(graph.compare("eq", small, large), where(small > 0, 1, 0), small / large)  # also 0/0 and inf/inf
    upper = slope > math.tan(math.pi / 8)
    slope = where(upper, (slope - 1) / (slope + 1), slope)
    angle = slope * _series(slope * slope, [(-1) ** n / (2 * n + 1) for n in range(9)]) + where(upper, math.pi / 4, 0)
    angle = where(steep, math.pi / 2 - angle, angle)
    return graph.apply("copysign", where(_bits(x) < 0, math.pi - angle, angle), y)


def erf(x: Value) -> Value:
    """Near 0, its series. Elsewhere, formula 7.1.26 of Abramowitz and Stegun, whose error is under 1.5e-7."""
    near = [2 / math.sqrt(math.pi) * (-1) ** n / (math.factorial(n) * (2 * n + 1)) for n in range(7)]
    t = 1 / (1 + 0.3275911 * abs(x))
    tail = t * _series(t, [0.254829592, -0.284496736, 1.421413741, -1.453152027, 1.061405429]) * exp(-(x * x))
    return where(abs(x) < 0.5, x * _series(x * x, near), x.graph.apply("copysign", 1 - tail, x))


def power(base: Value, exponent: Value) -> Value:
    graph = base.graph
    size = exp(graph.apply("fmul", exponent, log(abs(base))))
    size = where(graph.compare("eq", abs(base), 1) & (abs(exponent) > 0), 1, size)
    whole, even = (graph.compare("eq", graph.apply("floor", part), part) for part in (exponent, exponent * 0.5))
    signed = where(whole & ~even, graph.apply("copysign", size, base), size)
    signed = where((base < 0) & (base > -math.inf) & ~whole, math.nan, signed)
    return where(graph.compare("eq", exponent, 0) | graph.compare("eq", base, 1), 1, signed)


def _reduce(x: Value, period: float) -> tuple[Value, Value]:
    """The nearest whole number of periods, and the rest. The period is taken in two floats, to keep its digits."""
    count, rough = x.graph.apply("rint", x * (1 / period)), float(np.float32(period))
    return count, x.graph.apply("fma", count, rough - period, x.graph.apply("fma", count, -rough, x))


def _series(x: Value, coefficients: Sequence[float]) -> Any:
    """The polynomial with these coefficients, from the constant up, by Horner's rule."""
    total: Any = 0.0
    for coefficient in reversed(coefficients):
        total = total * x + coefficient
    return total


def _bits(x: Value) -> Value:
    return x.graph.record("bitcast", INT, x)


def _from_bits(bits: Value) -> Value:
    return bits.graph.record("bitcast", FLOAT, bits)
