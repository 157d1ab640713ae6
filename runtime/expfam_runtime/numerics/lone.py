"""A quick first try for formulas of single numbers: Python floats with a running error bound.

A ball costs over a microsecond an operation in NumPy's scalars, and a fifth of that here. Whatever
cancels is tried again on bare Arb balls, and whatever is out of the ordinary (an infinity, a pole)
is left to the ladder.
"""

import math
from collections.abc import Callable, Sequence
from functools import cache, partial
from types import SimpleNamespace
from typing import Any

import numpy as np

from expfam_runtime.numerics.arb.precision import holding
from expfam_runtime.numerics.arithmetic import Value
from expfam_runtime.numerics.balls.arithmetic import BALLS, trapping
from expfam_runtime.numerics.balls.ball import Ball
from expfam_runtime.numerics.balls.functions import CURVATURE
from expfam_runtime.numerics.bounded import SMALLEST_NORMAL, TINY, UNIT
from expfam_runtime.numerics.shared import SharedOperations
from expfam_runtime.numerics.special.table import FUNCTIONS

# Two limbs, which let 25 digits cancel.
_BITS = 128


class Lone:
    """One number, within `rad` of the truth. Overflow leaves `rad` infinite or NaN."""

    __slots__ = ("mid", "rad")

    def __init__(self, mid: float, rad: float) -> None:
        self.mid = mid
        self.rad = rad

    def __neg__(self) -> "Lone":
        return Lone(-self.mid, self.rad)

    def __abs__(self) -> "Lone":
        return Lone(abs(self.mid), self.rad)

    def __add__(self, other: Value) -> "Lone":
        if type(other) is Lone:
            mid = self.mid + other.mid
            return Lone(mid, self.rad + other.rad + UNIT * abs(mid))
        mid = self.mid + other
        return Lone(mid, self.rad + UNIT * abs(mid))

    def __sub__(self, other: Value) -> "Lone":
        if type(other) is Lone:
            mid = self.mid - other.mid
            return Lone(mid, self.rad + other.rad + UNIT * abs(mid))
        mid = self.mid - other
        return Lone(mid, self.rad + UNIT * abs(mid))

    def __rsub__(self, other: float) -> "Lone":
        mid = other - self.mid
        return Lone(mid, self.rad + UNIT * abs(mid))

    def __mul__(self, other: Value) -> "Lone":
        if type(other) is Lone:
            mid = self.mid * other.mid
            carried = (abs(self.mid) + self.rad) * other.rad + abs(other.mid) * self.rad
        else:
            mid, carried = self.mid * other, self.rad * abs(other)
        return Lone(mid, carried + UNIT * abs(mid) + TINY)

    def __truediv__(self, other: Value) -> "Lone":
        if type(other) is not Lone:
            mid = self.mid / other
            return Lone(mid, self.rad / abs(other) + UNIT * abs(mid) + TINY)
        mid = self.mid / other.mid
        carried = (self.rad + abs(mid) * other.rad + TINY) / _clearance(other)
        return Lone(mid, carried + UNIT * abs(mid) + TINY)

    def __rtruediv__(self, other: float) -> "Lone":
        return Lone(other, 0.0) / self

    def __pow__(self, exponent: Value) -> "Lone":
        if type(exponent) is int and 0 < exponent < 8:
            return self if exponent == 1 else self * self ** (exponent - 1)
        return _exp(_log(self) * exponent)

    def __rpow__(self, base: float) -> "Lone":
        return _exp(_log(base) * self)

    __radd__ = __add__
    __rmul__ = __mul__


def _number(a: Value) -> Lone:
    return a if type(a) is Lone else Lone(float(a), UNIT * abs(a) if abs(a) > 2**53 else 0.0)


def _clearance(x: Lone, shift: float = 0.0) -> float:
    """How far x + shift surely is from 0, with room for a function's curvature."""
    gap = abs(x.mid + shift) - CURVATURE * x.rad
    if not gap > 0:
        raise ZeroDivisionError
    return gap


def _conditioned(name: str, plain: Callable[[float], float] | None = None) -> Callable[..., Lone]:
    """A function whose entry in the table has a condition number."""
    function = FUNCTIONS[name]
    assert function.condition is not None
    (scale, offset), enclose, rounding = function.condition, function.enclose, function.rounding

    def apply(x: Value) -> Lone:
        x = _number(x)
        if plain is not None:
            y = plain(x.mid)
            rad = rounding * abs(y)
        else:
            assert enclose is not None
            value, relative, absolute = enclose(np.float64(x.mid))
            y = float(value)
            rad = relative * abs(y) + (absolute or 0.0)
        return Lone(y, rad + x.rad / _clearance(x) * (scale * abs(y) + offset) if x.rad else rad)

    return apply


def _exp(x: Value) -> Lone:
    x = _number(x)
    y = math.exp(x.mid)
    return Lone(y, (y + TINY) * (2 * UNIT + math.expm1(x.rad)) + TINY)


def _log1p(x: Value) -> Lone:
    x = _number(x)
    y = math.log1p(x.mid)
    return Lone(y, 2 * UNIT * abs(y) + x.rad / _clearance(x, 1.0))


def _through_balls(name: str) -> Callable[..., Lone]:
    function = getattr(BALLS, name)

    def apply(*arguments: Value) -> Lone:
        balls = [
            Ball(np.float64(x.mid), 0.0, np.float64(x.rad) if x.rad else None)
            for x in map(_number, arguments)
        ]
        with trapping():
            result = function(*balls)
        return Lone(float(result.mid), float(BALLS.radius(result)) + 0 * float(result.mid))

    return apply


_log = _conditioned("log", math.log)
_OPERATIONS: dict[str, Any] = {
    **{name: _through_balls(name) for name in FUNCTIONS},
    "log": _log,
    "sqrt": _conditioned("sqrt", math.sqrt),
    "lgamma": _conditioned("lgamma"),
    "digamma": _conditioned("digamma"),
    "exp": _exp,
    "log1p": _log1p,
    "number": _number,
    "pi": Lone(math.pi, UNIT * math.pi),
    "euler_gamma": Lone(np.euler_gamma, UNIT),
}
_LONE: Any = SimpleNamespace(**_OPERATIONS)
_LONE.lgamma_gap = partial(SharedOperations.lgamma_gap, _LONE)


def suits(function: Callable[..., Value]) -> bool:
    """Tell whether a function's code names nothing but operations on single numbers."""
    code = getattr(function, "__code__", None)
    return code is not None and not code.co_freevars and {*code.co_names} <= {*vars(_LONE), "abs"}


def attempt(function: Callable[..., Value], arguments: Sequence[Any]) -> Sequence[Lone] | None:
    """Evaluate a function that `suits`, if its arguments are float64 scalars and all goes well."""
    values = []
    for argument in arguments:
        if type(argument) is not np.float64:
            return None
        values.append(Lone(float(argument), 0.0))
    try:
        returned = function(_LONE, *values)
    except (ArithmeticError, ValueError):
        return None
    results = returned if type(returned) is tuple else (returned,)
    for result in results:
        if not abs(result.mid) + result.rad < math.inf:
            return None
    return results


@cache
def _bare_arb() -> Any:
    from flint import arb

    operations = {name: partial(_on_balls, arb, entry.arb) for name, entry in FUNCTIONS.items()}
    xp: Any = SimpleNamespace(**operations, number=arb, pi=arb.pi(), euler_gamma=arb.const_euler())
    xp.lgamma_gap = partial(SharedOperations.lgamma_gap, xp)
    return xp


def _on_balls(arb: Any, function: Callable[..., Any], *arguments: Value) -> Any:
    return function(*map(arb, arguments))


def settle(
    function: Callable[..., Value], arguments: Sequence[Any], tolerance: float
) -> list[float] | None:
    """The results of a function that `suits` to a relative tolerance, or None if it takes more."""
    if (rough := attempt(function, arguments)) is None:
        return None
    sure = [result.mid for result in rough if result.rad <= tolerance * abs(result.mid)]
    if len(sure) == len(rough):
        return sure
    with holding(_BITS):
        xp = _bare_arb()
        returned = function(xp, *map(xp.number, arguments))
        results = map(xp.number, returned if type(returned) is tuple else (returned,))
        sure = [float(ball) for ball in results if _is_float(ball, tolerance)]
    return sure if len(sure) == len(rough) else None


def _is_float(ball: Any, tolerance: float) -> bool:
    """Whether one float stands for an Arb ball, with no loss to overflow or underflow."""
    size = abs(float(ball))
    return bool(
        ball.is_zero() or (SMALLEST_NORMAL < size < math.inf and ball.rad() <= tolerance * size)
    )
