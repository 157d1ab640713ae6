"""Weighted sums over rows, with which a generated module's `totals` is written."""

import numpy as np

from expfam_runtime.arithmetic import Array, Rung, Value
from expfam_runtime.arithmetic.balls.ball import UNDERFLOW_ZONE, Ball
from expfam_runtime.arithmetic.bounded import TINY, UNIT
from expfam_runtime.arithmetic.dense import product_roundings
from expfam_runtime.compiler.graph import UntraceableError
from expfam_runtime.precision.exponentials import Deferred

# Beyond this dimension a loop over outer products gains little on BLAS, and is slow to compile.
_LONGEST_UNROLLED = 10


class Rows:
    """Weighted sums along one axis."""

    def __init__(self, xp: Rung, count: int, weights: Array | None, axis: int = 0) -> None:
        self.xp, self.axis = xp, axis
        self._weights: Value = None if weights is None else xp.number(weights)
        #: The total weight, summed just as the values are, so that a mean of ones is exactly 1.
        self.weight = xp.number(count) if weights is None else xp.sum(self._weights, 0)

    def _weighted(self, values: Value) -> Value:
        if self._weights is None:
            return values
        return values * self._weights[(...,) + (None,) * (len(values.shape) - 1 - self.axis)]

    def sum(self, values: Value) -> Value:
        """The weighted sum of one value per row."""
        return self.xp.sum(self._weighted(values), self.axis)

    def sum_outer(self, vectors: Value) -> Value:
        """The weighted sum of each row's outer product with itself, which is never formed."""
        return self.xp.matmul(self.xp.transpose(self._weighted(vectors)), vectors)


class GramRows(Rows):
    """Float64 sums of long vectors and of their outer products, each by one call of BLAS.

    By Cauchy and Schwarz, the sums of squares bound the sums of the terms' magnitudes, which would
    take as long again to add up.
    """

    _last: tuple[Value, tuple[Ball, Ball] | None] = (None, None)

    def _both(self, v: Value) -> tuple[Ball, Ball] | None:
        """The two sums; None unless the vectors and their squares are ordinary."""
        if type(v) is not Ball or v.rad is not None or v.ndim != self.axis + 2:
            return None
        if self._last[0] is not v:
            count, weights = v.shape[-2], self._weights
            with np.errstate(all="ignore"):
                scaled = v.mid if weights is None else v.mid * np.sqrt(weights.mid)[:, None]
                total = (np.ones(count) if weights is None else weights.mid) @ v.mid
                gram = scaled.mT @ scaled
                sizes = np.sqrt(squares := gram.diagonal(0, -2, -1))
                errors = sizes * (2 * v.rel + UNIT * (product_roundings(count) + 4))
                linear = Ball(total, 0.0, errors * np.sqrt(self.weight.mid) + count * TINY)
                square = Ball(gram, 0.0, errors[..., None] * sizes[..., None, :])
            ordinary = (
                squares.min() > UNDERFLOW_ZONE and max(squares.max(), self.weight.mid) < 1e308
            )
            self._last = v, (linear, square) if ordinary else None
        return self._last[1]

    def sum(self, values: Value) -> Value:
        """The weighted sum of one value per row."""
        return both[0] if (both := self._both(values)) else super().sum(values)

    def sum_outer(self, vectors: Value) -> Value:
        """The weighted sum of each row's outer product with itself."""
        return both[1] if (both := self._both(vectors)) else super().sum_outer(vectors)


class OneRow(Rows):
    """One row's share of those sums, which a compiled loop adds up."""

    def __init__(self, xp: Rung, weight: Value) -> None:
        self.xp, self.weight = xp, xp.number(weight)
        self._weights = None if type(weight) is int else self.weight

    def sum(self, values: Value) -> Value:
        """The value times the weight."""
        return self.xp.number(values) if self._weights is None else values * self._weights

    def sum_outer(self, vectors: Value) -> Value:
        """The outer product times the weight."""
        if vectors.shape[-1] > _LONGEST_UNROLLED:
            raise UntraceableError("BLAS is quicker")
        return self.sum(self.xp.outer(vectors, vectors))


class DeferredRows(Rows):
    """Weighted sums of deferred values."""

    def sum(self, values: Deferred) -> Deferred:
        """The weighted sum of one value per row, with the greatest exponent taken out."""
        if values.exponent is None:
            return Deferred(super().sum(values.factor))
        exponent = self.xp.broadcast(values.exponent, values.shape)
        greatest = self.xp.midpoint(exponent).max(self.axis, keepdims=True)
        shift = np.where(np.isfinite(greatest), greatest, 0.0)
        total = super().sum(values.factor * self.xp.exp(exponent - shift))
        return Deferred(total, self.xp.number(shift.squeeze(self.axis)))

    def sum_outer(self, vectors: Deferred) -> Deferred:
        """The weighted sum of each row's outer product with itself."""
        return Deferred(super().sum_outer(vectors.within(self.xp)))
