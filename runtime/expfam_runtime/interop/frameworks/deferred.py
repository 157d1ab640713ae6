"""Logarithms that may be infinite and exponentials that may overflow, held until they are used.

Formulas take 0 log(0) as 0, and exp(u) / (1 + exp(u)) as a number between 0 and 1 at any u. Plain
tensors would give NaN, in the value or in its gradient.
"""

import math
from typing import Any

from expfam_runtime.arithmetic import Value


class Deferred:
    """A value that becomes a plain tensor in any operation that it has no rule for."""

    __array_ufunc__ = None
    xp: Any
    shape: Any

    def value(self) -> Value:
        """Return the plain tensor."""
        raise NotImplementedError

    def __add__(self, other: Value) -> Value:
        return self.value() + other

    def __mul__(self, other: Value) -> Value:
        return self.value() * other

    def __neg__(self) -> Value:
        return -self.value()

    def __radd__(self, other: Value) -> Value:
        return self + other

    def __rmul__(self, other: Value) -> Value:
        return self * other

    def __sub__(self, other: Value) -> Value:
        return self + -other

    def __rsub__(self, other: Value) -> Value:
        return -self + other

    def __truediv__(self, other: Value) -> Value:
        return self.value() / other

    def __rtruediv__(self, other: Value) -> Value:
        return other / self.value()

    def __pow__(self, other: Value) -> Value:
        return self.value() ** other

    def __rpow__(self, other: Value) -> Value:
        return other ** self.value()

    def __abs__(self) -> Value:
        return abs(self.value())

    def __getitem__(self, key: Any) -> Value:
        return self.value()[key]


class Logarithm(Deferred):
    """A finite part, which carries the derivative, plus a `pole` that is 0, infinite or NaN."""

    def __init__(self, xp: Any, finite: Value, pole: Value) -> None:
        self.xp, self.finite, self.pole, self.shape = xp, finite, pole, finite.shape

    @classmethod
    def of(cls, xp: Any, function: Any, x: Value, edge: float) -> Value:
        """Apply `log` or `log1p`, whose domain begins at `edge`."""
        if xp.surely(x, edge):
            return function(x)
        where, ordinary = xp.ops.where, (x > edge) & (x < math.inf)
        pole = where(x == edge, -math.inf, where(x > edge, xp.detach(x), math.nan))
        return cls(xp, function(where(ordinary, x, edge + 1)), where(ordinary, 0, pole))

    def value(self) -> Value:
        return self.finite + self.pole

    def __neg__(self) -> Value:
        return Logarithm(self.xp, -self.finite, -self.pole)

    def __mul__(self, other: Value) -> Value:
        xp, factor = self.xp, self.xp.number(other)
        pole = xp.ops.where((factor == 0) | (self.pole == 0), 0, self.pole * xp.detach(factor))
        return self.finite * factor + pole

    def __getitem__(self, key: Any) -> Value:
        return Logarithm(self.xp, self.finite[key], self.pole[key])


class Scaled(Deferred):
    """`mantissa` times exp(`shift`). The shift has no derivative, and is mostly 0."""

    def __init__(self, xp: Any, mantissa: Value, shift: Value) -> None:
        self.xp, self.mantissa, self.shape = xp, mantissa, mantissa.shape
        self.shift = xp.ops.broadcast_to(shift, mantissa.shape)

    @classmethod
    def exp(cls, xp: Any, u: Value, less_one: bool = False) -> Value:
        """Return exp(u), or expm1(u)."""
        # Below this, a product of four such factors is finite.
        ops, limit = xp.ops, math.log(xp.huge) / 4
        if xp.surely(u, below=limit):
            return ops.expm1(u) if less_one else ops.exp(u)
        large = u > limit
        shift = ops.where(large, ops.clip(xp.detach(u), None, xp.huge), 0)
        if less_one:
            return cls(xp, ops.expm1(u - shift) - ops.expm1(-shift), shift)
        return cls(xp, ops.exp(u - shift), shift)

    def value(self) -> Value:
        return self.mantissa * self.xp.ops.exp(self.shift)

    def _parts(self, other: Value) -> tuple[Value, Value]:
        if isinstance(other, Scaled):
            return other.mantissa, other.shift
        return self.xp.number(other), self.xp.number(0)

    def __neg__(self) -> Value:
        return Scaled(self.xp, -self.mantissa, self.shift)

    def __add__(self, other: Value) -> Value:
        ops, (mantissa, shift) = self.xp.ops, self._parts(other)
        top = ops.maximum(self.shift, shift)
        total = self.mantissa * ops.exp(self.shift - top) + mantissa * ops.exp(shift - top)
        return Scaled(self.xp, total, top)

    def __mul__(self, other: Value) -> Value:
        if isinstance(other, Logarithm):
            return other * self
        mantissa, shift = self._parts(other)
        return Scaled(self.xp, self.mantissa * mantissa, self.shift + shift)

    def __truediv__(self, other: Value) -> Value:
        mantissa, shift = self._parts(other)
        return Scaled(self.xp, self.mantissa / mantissa, self.shift - shift)

    def __rtruediv__(self, other: Value) -> Value:
        return Scaled(self.xp, self.xp.number(other) / self.mantissa, -self.shift)

    def __pow__(self, other: Value) -> Value:
        if isinstance(other, int | float):
            return Scaled(self.xp, self.mantissa**other, self.shift * other)
        return Scaled.exp(self.xp, self.xp.number(self.log() * other))

    def __getitem__(self, key: Any) -> Value:
        return Scaled(self.xp, self.mantissa[key], self.shift[key])

    def log(self) -> Value:
        """Return the logarithm."""
        return self.xp.log(self.mantissa) + self.shift

    def log1p(self) -> Value:
        """Return the logarithm of 1 more."""
        ops, large = self.xp.ops, self.shift > 0
        small = ops.where(large, 0, self.mantissa) * ops.exp(ops.where(large, 0, self.shift))
        return ops.where(large, (self + 1).log(), ops.log1p(small))

    def sum(self, axis: int) -> Value:
        """Sum along an axis."""
        ops = self.xp.ops
        top = ops.amax(self.shift, axis, keepdims=True)
        total = ops.sum(self.mantissa * ops.exp(self.shift - top), axis)
        return Scaled(self.xp, total, ops.squeeze(top, axis))
