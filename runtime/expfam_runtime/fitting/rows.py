"""Weighted sums over rows, with which a generated module's `totals` is written."""

from expfam_runtime.arithmetic import Array, Rung, Value
from expfam_runtime.compiler.graph import UntraceableError

# Beyond this dimension, BLAS multiplies matrices faster than a loop adds up outer products.
_LONGEST_UNROLLED = 6


class Rows:
    """Weighted sums along one axis."""

    def __init__(self, xp: Rung, count: int, weights: Array | None, axis: int = 0) -> None:
        self.xp, self.axis = xp, axis
        self._weights = None if weights is None else xp.number(weights)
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
