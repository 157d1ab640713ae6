"""Sums of exponentials that lie beyond the range of floats, at nearly the speed of floats.

A statistic such as exp(-x/scale) or x**shape overflows or underflows on ordinary data, although
the estimate does not. Here an exponential stays an exponent until it is summed, and the greatest
exponent is then taken out of the sum, as in log-sum-exp.
"""

import operator
from collections.abc import Callable
from typing import Any

import numpy as np

from expfam_runtime.arithmetic import Rung, Value
from expfam_runtime.arithmetic.bounded import Bounded
from expfam_runtime.arithmetic.interface import Shape


def _plainly(operation: Callable[..., Value], reflected: bool = False) -> Callable[..., "Deferred"]:
    def apply(self: "Deferred", *others: Any) -> "Deferred":
        operands = [_evaluated(self), *map(_evaluated, others)]
        return Deferred(operation(*(operands[::-1] if reflected else operands)))

    return apply


class Deferred:
    """`factor * exp(exponent)`, both of a bounded arithmetic. Most values have no exponent."""

    __array_ufunc__ = None

    def __init__(self, factor: Value, exponent: Value = None) -> None:
        self.factor, self.exponent = factor, exponent

    @property
    def shape(self) -> Shape:
        """The shape, as of an array."""
        return np.broadcast_shapes(np.shape(self.factor), getattr(self.exponent, "shape", ()))

    def within(self, xp: Rung) -> Value:
        """The value in an arithmetic whose range holds it."""
        factor = xp.number(self.factor)
        return factor if self.exponent is None else factor * xp.exp(self.exponent)

    def __neg__(self) -> "Deferred":
        return Deferred(-self.factor, self.exponent)

    def __mul__(self, other: Any) -> "Deferred":
        if not isinstance(other, Deferred):
            return Deferred(self.factor * other, self.exponent)
        a, b = self.exponent, other.exponent
        return Deferred(self.factor * other.factor, b if a is None else a if b is None else a + b)

    def __truediv__(self, other: Any) -> "Deferred":
        if isinstance(other, Deferred):
            return self * (1 / other)
        return Deferred(self.factor / other, self.exponent)

    def __rtruediv__(self, other: Any) -> "Deferred":
        return Deferred(other / self.factor, None if self.exponent is None else -self.exponent)

    def __pow__(self, power: Any) -> "Deferred":
        if isinstance(power, Deferred):
            return power.__rpow__(self)
        return Deferred(_evaluated(self) ** power)

    def __rpow__(self, base: Any) -> "Deferred":
        base, power = _evaluated(base), _evaluated(self)
        xp = power.xp
        if np.signbit(xp.midpoint(base)).any():
            return Deferred(base**power)
        return Deferred(xp.number(1), power * xp.log(base))

    __rmul__ = __mul__
    __add__ = __radd__ = _plainly(operator.add)
    __sub__ = _plainly(operator.sub)
    __rsub__ = _plainly(operator.sub, reflected=True)
    __abs__ = _plainly(abs)
    __getitem__ = _plainly(operator.getitem)


def _evaluated(value: Any) -> Any:
    if isinstance(value, list):
        return [_evaluated(entry) for entry in value]
    return value.within(value.factor.xp) if isinstance(value, Deferred) else value


class Deferring:
    """A bounded arithmetic, whose values it wraps, with `exp` put off."""

    def __init__(self, xp: Rung) -> None:
        self._xp = xp

    def exp(self, x: Value) -> Deferred:
        """The exponential, kept as its exponent."""
        return Deferred(self._xp.number(1), self._xp.number(_evaluated(x)))

    def log1p(self, x: Value) -> Deferred:
        """log(1 + x), which for an exponential needs only its exponent."""
        xp = self._xp
        if isinstance(x, Deferred) and x.exponent is not None and (xp.midpoint(x.factor) > 0).all():
            return Deferred(xp.softplus(x.exponent + xp.log(x.factor)))
        return Deferred(xp.log1p(_evaluated(x)))

    def __getattr__(self, name: str) -> Any:
        member = getattr(self._xp, name)
        if not callable(member):
            return _wrapped(member)
        return lambda *arguments: _wrapped(member(*map(_evaluated, arguments)))


def _wrapped(value: Any) -> Any:
    return Deferred(value) if isinstance(value, Bounded) else value
