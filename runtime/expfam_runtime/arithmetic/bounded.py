"""What the values of every bounded arithmetic have in common.

Each entry of such a value is in one of four states: a number with a finite error bound; a certain
infinity; undefined (a certain NaN); or unknown, which a higher precision may resolve. A midpoint
that is not finite is certain exactly when its radius is finite.
"""

import math
from collections.abc import Callable
from typing import Any, ClassVar, Self

import numpy as np

from expfam_runtime.arithmetic.interface import Rung, Shape, Value
from expfam_runtime.compiler.traced import Traced

UNIT = 2.0**-53
TINY = 2.0**-1074
SMALLEST_NORMAL = 2.0**-1022
ZERO = np.float64(0)

# Repeated squaring loses n roundings, exp(n log x) about n |log x|; the first also needs no sign.
_LARGEST_SQUARED_POWER = 1024


def positive_part(x: Any) -> Any:
    """Return max(x, 0), without the cost of a ufunc call on a scalar."""
    if type(x) is np.float64:
        return ZERO if x < 0 else x
    return np.maximum(x, 0.0)


def everywhere(condition: Any) -> bool:
    """Return `condition.all()`, without the cost of a reduction on a scalar."""
    if type(condition) is np.ndarray:
        return bool(np.count_nonzero(condition) == condition.size)
    return bool(condition.all() if type(condition) is Traced else condition)


def all_finite(x: Any) -> bool:
    """Tell whether every entry of a float64 scalar or array is finite."""
    return math.isfinite(x) if isinstance(x, float) else everywhere(np.isfinite(x))


def may_differ_from_zero(x: Any) -> bool:
    """Tell whether an array has an entry other than 0. A traced one may."""
    return type(x) is Traced or bool(x.any())


def select(condition: Any, a: Any, b: Any) -> Any:
    """Return `np.where`, with a scalar in place of an array of no axes."""
    return np.where(condition, a, b)[()]


class Bounded:
    """A scalar or an array that carries a bound on its own error."""

    __slots__ = ()
    # Makes `array * value` call our reflected operator instead of looping over the array.
    __array_ufunc__ = None
    xp: ClassVar[Rung]

    @property
    def shape(self) -> Shape:
        """The shape, as of an array."""
        raise NotImplementedError

    def rearranged(self, move: Callable[[Any], Any]) -> Self:
        """Apply a function that only moves entries about, such as indexing or reshaping."""
        raise NotImplementedError

    def expansion(self) -> tuple[Any, Any, Any]:
        """Return floats (high, low, radius) such that high + low is within radius of the value."""
        raise NotImplementedError

    @property
    def ndim(self) -> int:
        """The number of axes."""
        return len(self.shape)

    def __getitem__(self, key: Any) -> Self:
        return self.rearranged(lambda array: array[key])

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self.xp.midpoint(self)} +- {self.xp.radius(self)})"

    def __pos__(self) -> Self:
        return self

    def __pow__(self: Value, exponent: Value) -> Value:
        if isinstance(exponent, int | float):
            if exponent == 2:
                return self * self
            if abs(exponent) <= _LARGEST_SQUARED_POWER:
                if exponent % 1 == 0:
                    return _integer_power(self, int(exponent))
                if abs(exponent) == 0.5:
                    return self.xp.sqrt(self) ** int(2 * exponent)
        return _real_power(self.xp, self, self.xp.number(exponent))

    def __rpow__(self, base: Value) -> Value:
        return _real_power(self.xp, self.xp.number(base), self)


def _integer_power(x: Value, n: int) -> Value:
    if n < 0:
        return 1 / _integer_power(x, -n)
    if n == 0:
        return x.xp.broadcast(1, x.shape)
    if n == 1:
        return x
    half = _integer_power(x, n // 2)
    return half * half * x if n % 2 else half * half


def _real_power(xp: Rung, base: Value, exponent: Value) -> Value:
    negative = np.signbit(xp.midpoint(base))
    if everywhere(~negative):
        return xp.exp(exponent * xp.log(base))
    # A negative base has a real power only at a whole exponent, which must be known to be whole.
    with np.errstate(all="ignore"):
        whole = np.rint(xp.midpoint(exponent))
        whole = select(np.isfinite(whole), whole, 0.0)
        odd = whole % 2 == 1
    signed = xp.exp(exponent * xp.log(abs(base))) * np.where(negative & odd, -1.0, 1.0)
    return xp.where_positive(abs(exponent - whole), xp.exp(exponent * xp.log(base)), signed)
