"""A double-double value `mid + low`, whose error is at most `rel * |mid| + rad`.

The algorithms and their bounds are those of Joldes, Muller and Popescu (2017). As with balls, the
operators expect `np.errstate(all="raise")`. When NumPy reports an error, the entries at infinity or
at the edge of float64's range take their result from the careful operation on balls.
"""

from collections.abc import Callable
from fractions import Fraction
from functools import partial
from typing import Any, Self

import numpy as np

from expfam_runtime.arithmetic.balls import ball
from expfam_runtime.arithmetic.balls.arithmetic import joined_radius
from expfam_runtime.arithmetic.balls.ball import Ball
from expfam_runtime.arithmetic.bounded import (
    UNIT,
    ZERO,
    Bounded,
    all_finite,
    may_differ_from_zero,
    select,
)
from expfam_runtime.arithmetic.interface import Shape, Value
from expfam_runtime.compiler.control import fma, two_product, two_sum
from expfam_runtime.compiler.traced import Traced

DOUBLED_UNIT = UNIT * UNIT
# Above this size, neither the low word nor the terms that make it up can underflow.
_SMALLEST_DOUBLED = 2.0**-900


def renormalised(high: Any, low: Any) -> tuple[Any, Any]:
    """Return high + low and its rounding error, where `high` is the larger (Dekker)."""
    total = high + low
    error = high - total
    error += low
    return total, error


class Doubled(Bounded):
    """An unevaluated sum of two floats, with a bound on its error. `low` is None for a float."""

    __slots__ = ("factors", "low", "mid", "rad", "rel")
    factors: Any  # A matrix's factorisation, kept for the other functions of it.

    def __init__(self, mid: Any, low: Any = None, rel: float = 0.0, rad: Any = None) -> None:
        self.mid = mid
        self.low = low
        self.rel = rel
        self.rad = rad

    @property
    def shape(self) -> Shape:
        shape: Shape = self.mid.shape
        return shape

    def parts(self) -> tuple[Any, ...]:
        """The arguments that build this value."""
        return self.mid, self.low, self.rel, self.rad

    def rearranged(self, move: Callable[[Any], Any]) -> Self:
        low = None if self.low is None else move(self.low)
        return type(self)(move(self.mid), low, self.rel, ball.moved_radius(self, move))

    def expansion(self) -> tuple[Any, Any, Any]:
        low = ZERO if self.low is None else self.low
        if not all_finite(self.mid):
            low = np.where(np.isfinite(self.mid), low, 0.0)[()]
        return self.mid, low, ball.radius(self)

    def scaled(self, factor: Any) -> Self:
        """Multiply by signed powers of two, or by 0, which rounds nothing."""
        low = None if self.low is None else self.low * factor
        rad = None if self.rad is None else self.rad * abs(factor)
        return type(self)(self.mid * factor, low, self.rel, rad)

    def __neg__(self) -> Self:
        return type(self)(-self.mid, None if self.low is None else -self.low, self.rel, self.rad)

    def __abs__(self) -> Self:
        low = None if self.low is None else self.low * np.sign(self.mid)
        return type(self)(abs(self.mid), low, self.rel, self.rad)

    def __add__(self, other: Value) -> "Doubled":
        return guarded(_sum, ball.careful_sum, self, lift(other))

    def __sub__(self, other: Value) -> "Doubled":
        return guarded(_sum, ball.careful_sum, self, -lift(other))

    def __rsub__(self, other: Value) -> "Doubled":
        return guarded(_sum, ball.careful_sum, -self, lift(other))

    def __mul__(self, other: Value) -> "Doubled":
        exact = type(other) in (int, float) and other in ball.EXACT_FACTORS
        return guarded(_scaled if exact else _product, ball.careful_product, self, lift(other))

    def __truediv__(self, other: Value) -> "Doubled":
        if type(other) in (int, float) and other in ball.EXACT_FACTORS:
            return self * (1 / float(other))
        return guarded(_quotient, ball.careful_quotient, self, lift(other))

    def __rtruediv__(self, other: Value) -> "Doubled":
        return lift(other) / self

    __radd__ = __add__
    __rmul__ = __mul__


def lift(a: Value) -> Doubled:
    """Turn a number, an array or a value of another arithmetic into a double-double."""
    if type(a) is Doubled:
        return a
    if type(a) is float:
        return Doubled(np.float64(a))
    if type(a) is Traced:
        return Doubled(ball.lift(a).mid)
    if type(a) is int:
        return Doubled(np.float64(a)) if float(a) == a else constant(Fraction(a))
    if not isinstance(a, Bounded):
        return Doubled(np.asarray(a, np.float64)[()])
    high, low, radius = a.expansion()
    low, radius = (part if may_differ_from_zero(part) else None for part in (low, radius))
    return Doubled(high, low, 0.0, radius)


def constant(value: Fraction) -> Doubled:
    """Round a fraction."""
    high = float(value)
    return Doubled(np.float64(high), np.float64(value - Fraction(high)), DOUBLED_UNIT)


def join(merge: Callable[..., Any], *values: Value) -> Doubled:
    """Apply a function that only picks entries from its arguments."""
    parts = [lift(v) for v in values]
    low = None
    if any(v.low is not None for v in parts):
        low = merge(*(np.broadcast_to(ZERO if v.low is None else v.low, v.shape) for v in parts))
    rel = max(v.rel for v in parts)
    return Doubled(merge(*(v.mid for v in parts)), low, rel, joined_radius(merge, parts))


def guarded(
    fast: Callable[..., Doubled], careful: Callable[..., Ball], *operands: Doubled
) -> Doubled:
    """Run an operation, and if NumPy reports an error, let balls supply the doubtful entries."""
    try:
        return fast(*operands)
    except FloatingPointError:
        rough = careful(*map(ball.lift, operands))
    with np.errstate(all="ignore"):
        result = fast(*operands)
        sound = (abs(result.mid) > _SMALLEST_DOUBLED) & np.isfinite(result.mid)
        for part in (result.low, result.rad):
            if part is not None:
                sound = sound & np.isfinite(part)
        if fast is _quotient:
            sound = sound & (abs(operands[0].mid) > _SMALLEST_DOUBLED)
    return join(partial(select, sound), result, rough)


def _sum(a: Doubled, b: Doubled) -> Doubled:
    high, low = two_sum(a.mid, b.mid)
    if a.low is None and b.low is None:
        return Doubled(high, low, *ball.sum_error(a, b, 0.0))
    if a.low is None or b.low is None:
        low += b.low if a.low is None else a.low
        return Doubled(*renormalised(high, low), *ball.sum_error(a, b, 2 * DOUBLED_UNIT))
    if a.rel or b.rel:
        # The short form errs relative to the operands, as they already do themselves.
        low += a.low + b.low
        x, y = (Ball(v.mid, v.rel + 3 * DOUBLED_UNIT, v.rad) for v in (a, b))
        return Doubled(*renormalised(high, low), *ball.sum_error(x, y, 0.0))
    middle, last = two_sum(a.low, b.low)
    high, low = renormalised(high, low + middle)
    return Doubled(*renormalised(high, low + last), *ball.sum_error(a, b, 3 * DOUBLED_UNIT))


def _scaled(a: Doubled, factor: Doubled) -> Doubled:
    return a.scaled(factor.mid)


def _product(a: Doubled, b: Doubled) -> Doubled:
    high, low = two_product(a.mid, b.mid)
    rad = None if a.rad is None and b.rad is None else ball.product_radius(a, b)
    if a.low is None and b.low is None:
        return Doubled(high, low, a.rel + b.rel, rad)
    if a.low is not None:
        low = fma(a.low, b.mid, low)
    if b.low is not None:
        low = fma(a.mid, b.low, low)
    return Doubled(*renormalised(high, low), a.rel + b.rel + 8 * DOUBLED_UNIT, rad)


def _quotient(a: Doubled, b: Doubled) -> Doubled:
    high = a.mid / b.mid
    product, error = two_product(high, b.mid)
    low = a.mid - product
    low -= error
    if a.low is not None:
        low += a.low
    if b.low is not None:
        low -= high * b.low
    low /= b.mid
    rad = None if a.rad is None and b.rad is None else ball.quotient_radius(high, a, b)
    return Doubled(*renormalised(high, low), a.rel + b.rel + 16 * DOUBLED_UNIT, rad)
