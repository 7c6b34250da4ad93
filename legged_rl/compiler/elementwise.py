"""torch's element-wise operations, each as a function of scalars that have already been given one kind."""

import math
from collections.abc import Callable
from functools import partial

from legged_rl.compiler import maths
from legged_rl.compiler.graph import BOOL, FLOAT, INT, Value
from legged_rl.compiler.maths import where

MAX_WHOLE_POWER = 8  # up to which a power is a run of products


def _by_kind(for_floats: str, for_integers: str, for_bools: str) -> Callable[..., Value]:
    names = {FLOAT: for_floats, BOOL: for_bools}
    return lambda *values: values[0].graph.apply(names.get(values[0].kind, for_integers), *values)


def _instruction(name: str) -> Callable[..., Value]:
    return lambda *values: values[0].graph.apply(name, *values)


def _rounding(name: str) -> Callable[[Value], Value]:
    return lambda x: x.graph.apply(name, x) if x.kind == FLOAT else x


def _compare(relation: str, a: Value, b: Value | float) -> Value:
    return a.graph.compare(relation, a, b)


def _is_constant(value: Value, *numbers: float) -> bool:
    return value.operation == "constant" and value.detail in numbers


add, subtract, _multiply = _by_kind("fadd", "add", "or"), _by_kind("fsub", "sub", "xor"), _by_kind("fmul", "mul", "and")


def multiply(a: Value, b: Value) -> Value:
    return a if _is_constant(b, 1) else b if _is_constant(a, 1) else _multiply(a, b)


def negate(x: Value) -> Value:
    return -x if x.kind == FLOAT else x.graph.apply("sub", 0, x)


def is_nan(x: Value) -> Value:
    return _compare("ne", x, x)


def _extreme(bounded: Callable[[Value, Value], Value], a: Value, b: Value) -> Value:
    """NaN in either wins."""
    if a.operation == "constant":
        a, b = b, a
    if a.kind != FLOAT or (b.operation == "constant" and not math.isnan(b.detail)):
        return bounded(a, b)
    return where(is_nan(b), b, bounded(a, b))


maximum, minimum = partial(_extreme, maths.at_least), partial(_extreme, maths.at_most)


def _integer_division(a: Value, b: Value) -> Value:
    """Towards zero. The divisors on which a CPU would trap are kept from it: dividing by 0 gives `a`."""
    quotient = a.graph.apply("sdiv", a, where(_compare("eq", b, 0) | _compare("eq", b, -1), 1, b))
    return where(_compare("eq", b, -1), negate(a), quotient)


def fmod(a: Value, b: Value) -> Value:
    """The remainder with the sign of `a`. Floats are exact while the quotient is below 2^24."""
    graph = a.graph
    if a.kind != FLOAT:
        return subtract(a, multiply(_integer_division(a, b), b))
    size, period = abs(a), abs(b)
    rest = graph.apply("fma", -graph.apply("trunc", size / period), period, size)
    rest = where(rest < 0, rest + period, rest)  # the quotient was rounded up to a whole number
    return where(size < period, a, graph.apply("copysign", rest, a))


def _opposite(a: Value, b: Value) -> Value:
    return ((a < 0) & (b > 0)) | ((a > 0) & (b < 0))


def remainder(a: Value, b: Value) -> Value:
    """The remainder with the sign of `b`."""
    rest = fmod(a, b)
    return where(_opposite(rest, b), add(rest, b), rest)


def floor_divide(a: Value, b: Value) -> Value:
    rest = fmod(a, b)
    towards_zero = a.graph.apply("rint", subtract(a, rest) / b) if a.kind == FLOAT else _integer_division(a, b)
    quotient = subtract(towards_zero, a.graph.cast(_opposite(rest, b), a.kind))
    return where(_compare("eq", b, 0), a / b, quotient) if a.kind == FLOAT else quotient


def _power(base: Value, exponent: Value) -> Value:
    if _is_constant(exponent, 0.5):
        return maths.sqrt(base)
    if _is_constant(exponent, *range(-MAX_WHOLE_POWER * (base.kind == FLOAT), MAX_WHOLE_POWER + 1)):
        result = base.graph.constant(1, base.kind)
        for _ in range(abs(int(exponent.detail))):
            result = multiply(result, base)
        return 1 / result if exponent.detail < 0 else result
    if base.kind != FLOAT:
        raise NotImplementedError
    return maths.power(base, exponent)


def _shift(name: str, x: Value, count: Value) -> Value:
    if not _is_constant(count, *range(32 if x.kind == INT else 64)):
        raise NotImplementedError
    return x.graph.apply(name, x, count)


def _cathetus(x: Value) -> Value:
    return maths.sqrt((1 - x) * (1 + x))


ELEMENTWISE: dict[str, Callable[..., Value]] = {
    "add": add,
    "sub": subtract,
    "rsub": lambda a, b: subtract(b, a),
    "mul": multiply,
    "div": _instruction("fdiv"),
    "floor_divide": floor_divide,
    "remainder": remainder,
    "fmod": fmod,
    "pow": _power,
    "neg": negate,
    "abs": lambda x: abs(x) if x.kind == FLOAT else where(x < 0, negate(x), x),
    "sign": lambda x: subtract(x.graph.cast(x > 0, x.kind), x.graph.cast(x < 0, x.kind)),
    "copysign": _instruction("copysign"),
    "maximum": maximum,
    "minimum": minimum,
    "floor": _rounding("floor"),
    "ceil": _rounding("ceil"),
    "trunc": _rounding("trunc"),
    "round": _rounding("rint"),
    "reciprocal": lambda x: 1 / x,
    "sqrt": maths.sqrt,
    "exp": maths.exp,
    "expm1": maths.expm1,
    "log": maths.log,
    "log1p": maths.log1p,
    "sin": lambda x: maths.sin_cos(x)[0],
    "cos": lambda x: maths.sin_cos(x)[1],
    "tanh": maths.tanh,
    "erf": maths.erf,
    "atan2": maths.atan2,
    "atan": lambda x: maths.atan2(x, x.graph.constant(1)),
    "asin": lambda x: maths.atan2(x, _cathetus(x)),
    "acos": lambda x: maths.atan2(_cathetus(x), x),
    "bitwise_and": _instruction("and"),
    "bitwise_or": _instruction("or"),
    "bitwise_xor": _instruction("xor"),
    "bitwise_not": lambda x: ~x,
    "bitwise_left_shift": partial(_shift, "shl"),
    "bitwise_right_shift": partial(_shift, "ashr"),
}
COMPARISONS = {relation: partial(_compare, relation) for relation in ("lt", "le", "gt", "ge", "eq", "ne")}
REDUCTIONS: dict[str, Callable[[Value, Value], Value]] = {
    "sum": add,
    "prod": multiply,
    "amax": maximum,
    "amin": minimum,
    "any": add,
    "all": multiply,
}
