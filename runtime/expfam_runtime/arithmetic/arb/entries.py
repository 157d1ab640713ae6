"""Arithmetic on single entries, which adds limits to Arb's finite balls.

An entry is an Arb ball (unknown if it is not finite), or a Python float for a certain infinity or
a certain NaN, or `INDETERMINATE` for a form such as inf - inf, which only a limit can resolve.
"""

import math
import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from flint import arb

from expfam_runtime.arithmetic.bounded import SMALLEST_NORMAL, TINY, UNIT
from expfam_runtime.arithmetic.special.table import Function


class Indeterminate:
    """The type of `INDETERMINATE`."""


INDETERMINATE = Indeterminate()
UNKNOWN = arb.nan()
# A number over infinity: far below any float, yet not the exact 0 that would cancel an infinity.
_VANISHING = arb(0, (1, -(2**40)))


def from_floats(high: float, low: float = 0.0, radius: float = 0.0) -> Any:
    """Make an entry from high + low +- radius."""
    if not radius < math.inf:
        return UNKNOWN
    if not math.isfinite(high):
        return float(high)
    centre = arb(high) + low if low else arb(high)
    return centre + arb(0, radius) if radius else centre


def power_of_two(exponent: int) -> Any:
    """Return 2**exponent, however large the exponent."""
    return arb((1, exponent))


def nudge(epsilon: Any, drift: float, x: Any) -> Any:
    """Move 0, 1 and infinity inwards by epsilon, and any other number by `drift` times that."""
    if type(x) is float:
        return math.copysign(1, x) / epsilon if math.isinf(x) else x
    if x == 0 or x == 1:
        return epsilon if x == 0 else 1 - epsilon
    return x * (1 + drift * epsilon) if drift else x


def midpoint(x: Any) -> float:
    """Return the float nearest to the centre."""
    if type(x) is arb:
        return float(x) if x.is_finite() else math.nan
    return math.nan if x is INDETERMINATE else float(x)


def radius(x: Any) -> float:
    """Return the radius, rounded up. A ball wholly beyond float64's range is a certain infinity."""
    if type(x) is not arb:
        return math.inf if x is INDETERMINATE else 0.0
    if not x.is_finite():
        return math.inf
    if math.isinf(float(x)):
        return 0.0 if math.isinf(float(x.abs_lower())) else math.inf
    size = float(x.rad())
    return size if size >= SMALLEST_NORMAL or x.is_exact() else size + TINY


def expansion(x: Any) -> tuple[float, float, float]:
    """Return floats (high, low, radius) that enclose the entry."""
    high = midpoint(x)
    if not math.isfinite(high):
        return high, 0.0, 0.0 if type(x) is float else math.inf
    rest = x - high
    low = float(rest)
    rest = rest - low
    return high, low, 0.0 if rest.is_zero() else float(rest.abs_upper()) * (1 + 2 * UNIT) + TINY


def _stand_in(x: Any) -> float | None:
    """Return a float that behaves like the entry beside an infinity, if its sign is certain."""
    if type(x) is float:
        return x
    return 0.0 if x.is_zero() else 1.0 if x > 0 else -1.0 if x < 0 else None


def _without_value(*entries: Any) -> Any:
    """Return what an operation gives if one of its operands has no value, and otherwise None."""
    if any(type(x) is float and math.isnan(x) for x in entries):
        return math.nan
    if any(x is INDETERMINATE for x in entries):
        return INDETERMINATE
    if any(type(x) is arb and not x.is_finite() for x in entries):
        return UNKNOWN
    return None


def _additive(operation: Callable[[Any, Any], Any]) -> Callable[[Any, Any], Any]:
    def apply(a: Any, b: Any) -> Any:
        if type(a) is arb and type(b) is arb:
            return operation(a, b)
        if (result := _without_value(a, b)) is not None:
            return result
        if type(a) is float and type(b) is float:
            return INDETERMINATE  # A pole's sign is a convention, so even inf + inf may cancel.
        return operation(a if type(a) is float else 0.0, b if type(b) is float else 0.0)

    return apply


add = _additive(operator.add)
subtract = _additive(operator.sub)


def multiply(a: Any, b: Any) -> Any:
    """Multiply, where an exact 0 times a certain infinity is 0."""
    if type(a) is arb and type(b) is arb:
        return a * b
    if (result := _without_value(a, b)) is not None:
        return result
    x, y = _stand_in(a), _stand_in(b)
    if x is None or y is None:
        return INDETERMINATE
    return x * y if x and y else arb(0)


def divide(a: Any, b: Any) -> Any:
    """Divide, where an exact 0 is a tiny positive number."""
    if type(a) is arb and type(b) is arb and not b.is_zero():
        return a / b
    if (result := _without_value(a, b)) is not None:
        return result
    x, y = _stand_in(a), _stand_in(b)
    if type(b) is float:
        return INDETERMINATE if type(a) is float else a if x == 0 else _VANISHING
    if not x or y is None:
        return INDETERMINATE
    return math.copysign(math.inf, x * (y or 1.0))


def negate(x: Any) -> Any:
    """Negate exactly."""
    return x.neg(exact=True) if type(x) is arb else x if x is INDETERMINATE else -x


def absolute(x: Any) -> Any:
    """Return the absolute value."""
    return x if x is INDETERMINATE else abs(x)


def centre(x: Any) -> Any:
    """Drop the radius."""
    return x.mid() if type(x) is arb and x.is_finite() else x


def widen(x: Any, error: Any) -> Any:
    """Add abs(error) to the radius."""
    if x is INDETERMINATE or (type(x) is float and math.isnan(x)):
        return x
    if type(error) is not arb or not error.is_finite():
        return INDETERMINATE if error is INDETERMINATE else UNKNOWN
    return x + arb(0, error.abs_upper()) if type(x) is arb else x


def choose(test: Any, a: Any, b: Any) -> Any:
    """Return `a` if test > 0, and `b` if it certainly is not."""
    if test is INDETERMINATE:
        return test
    if type(test) is float:
        return a if test > 0 else b
    return a if test > 0 else b if test <= 0 else UNKNOWN


def apply(function: Function, *arguments: Any) -> Any:
    """Apply an entry of the table of functions."""
    last, finite = arguments[-1], all(type(x) is arb and x.is_finite() for x in arguments)
    if not finite and (result := _without_value(*arguments)) is not None:
        return result
    if function.lower > -math.inf and last < function.lower:
        return INDETERMINATE if type(last) is float else math.nan
    if finite and (function.lower == -math.inf or last != function.lower or not last.is_exact()):
        return function.arb(*arguments)
    # At infinity, or at the end of the domain, the float function knows the limit.
    if function.floats is None or any(_stand_in(x) is None for x in arguments):
        return INDETERMINATE
    with np.errstate(all="ignore"):
        limit = float(function.floats(*(np.float64(midpoint(x)) for x in arguments)))
    if math.isinf(limit):
        return limit
    if limit == 0 and type(last) is float and last > 0:
        return _VANISHING
    if limit.is_integer():
        return arb(limit)
    return function.arb(*arguments) if finite else INDETERMINATE
