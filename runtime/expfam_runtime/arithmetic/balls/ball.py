"""A float64 value whose error is at most `rel * |mid| + rad`.

`rel` is one Python float for the whole array, so products and quotients track their error at no
cost per entry. `rad` is None, a scalar or an array that broadcasts to `mid`.

The operators expect `np.errstate(all="raise")`. Their fast forms are right while nothing overflows,
underflows or divides by zero; when NumPy reports that, the one operation is redone with care.
"""

import math
from collections.abc import Callable
from typing import Any, Self

import numpy as np

from expfam_runtime.arithmetic.bounded import (
    SMALLEST_NORMAL,
    TINY,
    UNIT,
    ZERO,
    Bounded,
    all_finite,
    everywhere,
    may_differ_from_zero,
    positive_part,
)
from expfam_runtime.arithmetic.interface import Shape, Value
from expfam_runtime.compiler.control import two_sum
from expfam_runtime.compiler.traced import Traced

_float64 = np.float64
_LARGEST_EXACT_INTEGER = 2**53
# The powers of two that formulas commonly scale by, which round nothing.
EXACT_FACTORS = frozenset(sign * 2.0**k for sign in (1, -1) for k in range(-3, 4))
# Above this size, a rounding bound also covers whatever its own computation lost to underflow.
UNDERFLOW_ZONE = SMALLEST_NORMAL / UNIT


class Ball(Bounded):
    """A float64 midpoint with a bound on its error."""

    # `excess` is set on 1 + x and 1 - x, so that their logarithm can use log1p. `factors` keeps a
    # matrix's factorisation, for the other functions of it and for the other blocks.
    __slots__ = ("excess", "factors", "mid", "rad", "rel")
    excess: tuple[int, "Ball"]
    factors: Any

    def __init__(self, mid: Any, rel: float = 0.0, rad: Any = None) -> None:
        self.mid = mid
        self.rel = rel
        self.rad = rad

    @property
    def shape(self) -> Shape:
        shape: Shape = self.mid.shape
        return shape

    def parts(self) -> tuple[Any, ...]:
        """The arguments that build this ball."""
        return self.mid, self.rel, self.rad

    def rearranged(self, move: Callable[[Any], Any]) -> Self:
        return type(self)(move(self.mid), self.rel, moved_radius(self, move))

    def expansion(self) -> tuple[Any, Any, Any]:
        return self.mid, ZERO, radius(self)

    def __neg__(self) -> Self:
        return type(self)(-self.mid, self.rel, self.rad)

    def __abs__(self) -> Self:
        return type(self)(abs(self.mid), self.rel, self.rad)

    def __add__(self, other: Value) -> "Ball":
        if type(other) is not Ball:
            return _mixed_sum(self, 1, other, 1)
        try:
            return _sum(self.mid + other.mid, self, other, other.mid)
        except FloatingPointError:
            return careful_sum(self, other)

    def __sub__(self, other: Value) -> "Ball":
        if type(other) is not Ball:
            return _mixed_sum(self, 1, other, -1)
        try:
            mid = self.mid - other.mid
            if type(mid) is _float64:
                return _sum(mid, self, other, -other.mid)
            return Ball(mid, *sum_error(self, other, UNIT))
        except FloatingPointError:
            return careful_sum(self, -other)

    def __mul__(self, other: Value) -> "Ball":
        rounding = UNIT
        if type(other) is not Ball:
            if type(other) in (int, float) and other in EXACT_FACTORS:
                rounding = 0.0
            other = lift(other)
            if type(other) is not Ball:
                return careful_product(self, other)
        try:
            rad = None if self.rad is None and other.rad is None else product_radius(self, other)
            return Ball(self.mid * other.mid, self.rel + other.rel + rounding, rad)
        except FloatingPointError:
            return careful_product(self, other)

    def __truediv__(self, other: Value) -> "Ball":
        rounding = UNIT
        if type(other) is not Ball:
            if type(other) in (int, float) and other in EXACT_FACTORS:
                rounding = 0.0
            other = lift(other)
            if type(other) is not Ball:
                return careful_quotient(self, other)
        if rounding and type(self.mid) is Traced and other.mid.size < self.mid.size:
            return self * (1 / other)  # One division then serves many entries.
        try:
            mid = self.mid / other.mid
            exact = self.rad is None and other.rad is None
            rad = None if exact else quotient_radius(mid, self, other)
            return Ball(mid, self.rel + other.rel + rounding, rad)
        except FloatingPointError:
            return careful_quotient(self, other)

    __radd__ = __add__
    __rmul__ = __mul__

    def __rsub__(self, other: Value) -> "Ball":
        return _mixed_sum(self, -1, other, 1)

    def __rtruediv__(self, other: Value) -> "Ball":
        return lift(other) / self


class GuardedBall(Ball):
    """A ball with entries that are not finite. Every operation on it takes the careful form."""

    __slots__ = ()

    def __add__(self, other: Value) -> Ball:
        return careful_sum(self, lift(other))

    def __sub__(self, other: Value) -> Ball:
        return careful_sum(self, -lift(other))

    def __rsub__(self, other: Value) -> Ball:
        return careful_sum(-self, lift(other))

    def __mul__(self, other: Value) -> Ball:
        return careful_product(self, lift(other))

    def __truediv__(self, other: Value) -> Ball:
        return careful_quotient(self, lift(other))

    def __rtruediv__(self, other: Value) -> Ball:
        return careful_quotient(lift(other), self)

    __radd__ = __add__
    __rmul__ = __mul__


def lift(a: Value) -> Ball:
    """Turn a number, an array or a value of another arithmetic into a ball."""
    kind = type(a)
    if kind is float or kind is _float64:
        return Ball(_float64(a)) if math.isfinite(a) else GuardedBall(_float64(a))
    if kind is int:
        return Ball(_float64(a), 0.0 if abs(a) <= _LARGEST_EXACT_INTEGER else UNIT)
    if isinstance(a, Ball):
        return a
    if kind is Traced:
        return Ball(a * 1.0) if all_finite(a) else GuardedBall(a * 1.0)
    if not isinstance(a, Bounded):
        mid = np.asarray(a, _float64)[()]
        return GuardedBall(mid) if np.count_nonzero(np.isinf(mid)) else Ball(mid)
    high, low, rad = a.expansion()
    with np.errstate(all="ignore"):
        rad = rad + abs(low)
        return resolved(high, 0.0, rad, rad < np.inf) if may_differ_from_zero(rad) else lift(high)


def moved_radius(a: Any, move: Callable[[Any], Any]) -> Any:
    """Rearrange a value's `rad` as `move` rearranges its midpoint."""
    if a.rad is None or not a.rad.shape:
        return a.rad
    return move(a.rad if a.rad.shape == a.mid.shape else np.broadcast_to(a.rad, a.mid.shape))


def error(a: Any) -> Any:
    """Return a value's whole error bound, or None if it is exact."""
    if not a.rel:
        return a.rad
    total = abs(a.mid)
    total *= a.rel
    if a.rad is not None:
        total += a.rad
    return total


def radius(a: Any) -> Any:
    """Return `careful_error`, by a shorter way where every entry is ordinary."""
    if type(a.mid) is _float64 and type(a.rad) is not Traced:
        total = a.rel * abs(float(a.mid)) + float(a.rad or 0)
        if SMALLEST_NORMAL < total < math.inf:
            return _float64(total)
    if not a.rel and a.rad is None:
        return np.zeros(a.shape)[()]
    if type(a.mid) is Traced and a.mid.graph.optimistic and type(a) is not GuardedBall:
        return np.broadcast_to(error(a) + 0 * a.mid, a.shape)  # An underflow would be trapped.
    with np.errstate(all="ignore"):
        if type(a.mid) is np.ndarray and a.mid.size and all_finite(a.mid):
            totals = error(a)
            if totals.shape == a.shape and totals.min() > SMALLEST_NORMAL:
                return totals
        return careful_error(a)


def sum_error(a: Any, b: Any, rounding: float) -> tuple[float, Any]:
    """Return (rel, rad) for s = a + b or a - b.

    As |b| <= |s| + |a|, the relative parts add to at most (rel_a + rel_b) |a| + rel_b |s|. That
    reads one operand only: the smaller array, or else the less accurate one.
    """
    rad = a.rad if b.rad is None else b.rad if a.rad is None else a.rad + b.rad
    rel = a.rel + b.rel
    if not rel:
        return rounding, rad
    if (b.mid.size, a.rel) < (a.mid.size, b.rel):
        a, b = b, a
    carried = abs(a.mid)
    carried *= rel
    if rad is None:
        return b.rel + rounding, carried
    if type(rad) is np.ndarray and rad.shape != carried.shape:
        return b.rel + rounding, carried + rad
    carried += rad
    return b.rel + rounding, carried


def product_radius(a: Any, b: Any) -> Any:
    """Return the `rad` of a product, at least one of whose factors has one."""
    if a.rad is None:
        return abs(a.mid) * b.rad
    if b.rad is None:
        return abs(b.mid) * a.rad
    if a is b:
        return (2 * abs(a.mid) + a.rad) * a.rad
    return (abs(a.mid) + a.rad) * b.rad + abs(b.mid) * a.rad


def quotient_radius(quotient: Any, a: Any, b: Any) -> Any:
    """Return the `rad` of a / b, at least one of which has one."""
    if b.rad is None:
        return a.rad / abs(b.mid)
    moved = abs(quotient) * b.rad
    return (moved if a.rad is None else moved + a.rad) / positive_part(abs(b.mid) - b.rad)


def _sum(mid: Any, a: Ball, b: Ball, addend: Any) -> Ball:
    """Bound mid = a.mid + addend. On scalars the tight bound costs nothing, so it is used."""
    if type(mid) is not _float64:
        return Ball(mid, *sum_error(a, b, UNIT))
    rad = a.rad if b.rad is None else b.rad if a.rad is None else a.rad + b.rad
    if a.rel or b.rel:
        carried = a.rel * abs(a.mid) + b.rel * abs(addend)
        return Ball(mid, UNIT, carried if rad is None else carried + rad)
    if rad is None and mid - a.mid == addend and mid - addend == a.mid:
        return Ball(mid)
    return Ball(mid, UNIT, rad)


def _mixed_sum(a: Ball, sign_a: int, other: Value, sign_b: int) -> Ball:
    """Return sign_a * a + sign_b * other, where `other` is not yet a plain ball."""
    b = lift(other)
    if type(b) is not Ball:
        return careful_sum(a if sign_a > 0 else -a, b if sign_b > 0 else -b)
    result = a - b if sign_b < 0 else b - a if sign_a < 0 else a + b
    if sign_b > 0 and type(other) in (int, float) and other == 1:
        result.excess = (sign_a, a)
    return result


# The careful forms. They run with floating-point errors ignored, and track each entry's state.


def careful_error(a: Any) -> Any:
    """Return the error of each entry: 0 if exact or certainly not finite, and inf if unknown."""
    rad = ZERO if a.rad is None else np.fmin(a.rad, np.inf)  # NaN becomes inf.
    size = abs(a.mid)
    total = (
        rad + a.rel * size + TINY * ((a.rel * size < SMALLEST_NORMAL) & (size > 0) & (a.rel > 0))
    )
    return np.where(size < np.inf, total, np.where(rad < np.inf, 0.0, np.inf))[()]


def is_undefined(mid: Any, error: Any) -> Any:
    """Tell which entries are certainly NaN."""
    return (mid != mid) & (error == 0)


def resolved(mid: Any, rel: float, rad: Any, certain: Any) -> Ball:
    """Make a ball whose entries that are not finite are unknown, except where `certain`."""
    finite = np.isfinite(mid)
    rad = np.fmin(rad, np.inf)
    if everywhere(finite):
        return Ball(mid[()], rel, rad)
    return GuardedBall(mid[()], rel, np.where(finite, rad, np.where(certain, 0.0, np.inf))[()])


def careful_sum(a: Ball, b: Ball) -> Ball:
    """Add, where overflow is unknown. So is a sum of two infinities: poles may cancel."""
    with np.errstate(all="ignore"):
        ea, eb, mid = careful_error(a), careful_error(b), a.mid + b.mid
        rad = ea + eb
        infinite = (np.isinf(a.mid) ^ np.isinf(b.mid)) & np.isinf(mid) & (rad < np.inf)
        undefined = is_undefined(a.mid, ea) | is_undefined(b.mid, eb)
        # The rounding error itself, so that 0 + 1 is exactly 1.
        return resolved(mid, 0.0, rad + abs(two_sum(a.mid, b.mid)[1]), infinite | undefined)


def careful_product(a: Ball, b: Ball) -> Ball:
    """Multiply, where an exact 0 times a certain infinity is 0."""
    with np.errstate(all="ignore"):
        ea, eb, size_a, size_b = careful_error(a), careful_error(b), abs(a.mid), abs(b.mid)
        undefined = is_undefined(a.mid, ea) | is_undefined(b.mid, eb)
        zero = ((size_a + ea == 0) | (size_b + eb == 0)) & (ea + eb < np.inf) & ~undefined
        mid = np.where(zero, 0.0, a.mid * b.mid)
        rad = (size_a + ea) * eb + size_b * ea
        rad = np.where(zero, 0.0, rad + TINY * (abs(mid) + rad < UNDERFLOW_ZONE))
        infinite = (np.isinf(a.mid) | np.isinf(b.mid)) & (size_a > ea) & (size_b > eb)
        return resolved(mid, UNIT, rad, infinite | undefined)


def careful_quotient(a: Ball, b: Ball) -> Ball:
    """Divide, where an exact 0 is a tiny positive number.

    A number over infinity is not an exact 0, so that multiplying it by infinity stays unknown.
    """
    with np.errstate(all="ignore"):
        ea, eb, size_a, size_b = careful_error(a), careful_error(b), abs(a.mid), abs(b.mid)
        mid = a.mid / (b.mid + 0.0)
        rad = (ea + abs(mid) * eb + TINY * (eb > 0) * (size_a > 0)) / positive_part(size_b - eb)
        rad = rad + TINY * ((abs(mid) + rad < UNDERFLOW_ZONE) & (size_a + ea > 0))
        pole = size_b + eb == 0
        infinite = (size_a > ea) & np.isinf(mid) & (pole | (np.isinf(a.mid) & (size_b > eb)))
        return resolved(
            mid, UNIT, rad, infinite | is_undefined(a.mid, ea) | is_undefined(b.mid, eb)
        )
