"""The operations that every arithmetic derives, in the same way, from its few primitives."""

import math
from collections.abc import Callable, Sequence
from functools import cache, partial
from typing import Any

import numpy as np

from expfam_runtime.arithmetic.bounded import select
from expfam_runtime.arithmetic.interface import Rung, Shape, Value
from expfam_runtime.arithmetic.special import table
from expfam_runtime.arithmetic.special.table import Function


class DerivedOperations(Rung):
    """A base for arithmetics: binds the table of functions, and builds the tensor operations."""

    @classmethod
    def build(cls, *arguments: Any) -> Rung:
        """Make an instance. Type checkers cannot see that the table completes the interface."""
        return cls(*arguments)

    def __init__(self) -> None:
        self.implementation = cache(self.implement)
        for name, function in table.FUNCTIONS.items():
            setattr(self, name, self.implement(function))
        self.polygamma = lambda n, x: self.implementation(table.polygamma(n))(x)
        self.zeta = lambda s, a, n: self.implementation(table.zeta(n))(s, a)

    def implement(self, function: Function) -> Callable[..., Value]:
        """Return this arithmetic's version of an entry of the table."""
        raise NotImplementedError

    def join(self, merge: Callable[..., Any], *values: Value) -> Value:
        """Apply a function that only picks entries from its arguments, such as `np.where`."""
        raise NotImplementedError

    def rearrange(self, v: Value, move: Callable[[Any], Any]) -> Value:
        """Apply a function that only moves entries about."""
        return self.number(v).rearranged(move)

    def where(self, condition: Any, a: Value, b: Value, /) -> Value:
        return self.join(partial(select, condition), a, b)

    def where_positive(self, test: Value, a: Value, b: Value, /) -> Value:
        test = self.number(test)
        sign = self.sign(test)
        side, doubt = self.midpoint(sign), self.radius(sign)
        chosen = self.where(side > 0, a, b)
        uncertain = ~(doubt < 1)
        return self.widen(chosen, np.where(uncertain, np.inf, 0)) if uncertain.any() else chosen

    def at_zero(self, gap: Value, limit: Value, formula: Value, /) -> Value:
        return self.where_positive(abs(gap), formula, limit)

    def broadcast(self, v: Value, shape: Shape, /) -> Value:
        v = self.number(v)
        if v.shape == tuple(shape):
            return v
        return self.rearrange(v, lambda array: np.broadcast_to(array, shape))

    def stack(self, values: Sequence[Value], axis: int) -> Value:
        return self.join(lambda *parts: np.stack(np.broadcast_arrays(*parts), axis), *values)

    def append(self, v: Value, last: Value, /) -> Value:
        v, last = self.number(v), self.number(last)
        batch = np.broadcast_shapes(v.shape[:-1], last.shape)
        return self.join(
            lambda *parts: np.concatenate(parts, -1),
            self.broadcast(v, (*batch, v.shape[-1])),
            self.broadcast(last, batch)[..., None],
        )

    def log_erf_gap(self, a: Value, b: Value, /) -> Value:
        a, b = self.number(a), self.number(b)
        left = self.midpoint(a) < -self.midpoint(b)  # Mirrored, both tails are small.
        near, far = (self.log_erfc(self.where(left, -v, u)) for u, v in ((a, b), (b, a)))
        return near + self.log(-self.expm1(far - near))

    def descending_halves(self, a: Value, d: int) -> Value:
        """Return a, a - 1/2, and so on, as a vector of `d` entries."""
        return self.number(a)[..., None] - self.number(np.arange(d) / 2)

    def lmvgamma(self, a: Value, d: int, /) -> Value:
        terms = self.lgamma(self.descending_halves(a, d))
        return self.total(terms) + d * (d - 1) / 4 * self.log(self.pi)

    def mvpolygamma(self, n: int, a: Value, d: int, /) -> Value:
        return self.total(self.polygamma(n, self.descending_halves(a, d)))

    def total(self, v: Value, /) -> Value:
        return self.sum(v, -1)

    def inner(self, u: Value, v: Value, /) -> Value:
        return self.sum(self.number(u) * self.number(v), -1)

    def outer(self, u: Value, v: Value, /) -> Value:
        return self.number(u)[..., :, None] * self.number(v)[..., None, :]

    def matvec(self, matrix: Value, v: Value, /) -> Value:
        matrix, v = self.number(matrix), self.number(v)
        *batch, m, n = matrix.shape
        if math.prod(batch) != 1 or (v.ndim == 1 and not batch):
            return self.matmul(matrix, v[..., None])[..., 0]
        # One matrix and many vectors make a single product, with the vectors as rows.
        shape = (1,) * (len(batch) + 1 - v.ndim) + v.shape[:-1] + (m,)
        rows = self.rearrange(v, lambda array: array.reshape(-1, n))
        columns = self.rearrange(matrix, lambda array: array.reshape(m, n).T)
        return self.rearrange(self.matmul(rows, columns), lambda array: array.reshape(shape))

    def transpose(self, matrix: Value, /) -> Value:
        return self.rearrange(matrix, lambda array: array.swapaxes(-1, -2))

    def diagonal(self, matrix: Value) -> Value:
        """Return the diagonal of a matrix as a vector."""
        return self.rearrange(matrix, lambda array: array.diagonal(0, -2, -1))

    def symmetric(self, matrix: Value) -> Value:
        """Mirror the lower triangle, which is all that a Cholesky factorisation reads."""
        lower = np.tri(matrix.shape[-1], dtype=bool)
        return self.rearrange(matrix, lambda array: np.where(lower, array, array.swapaxes(-1, -2)))

    def trace(self, matrix: Value, /) -> Value:
        return self.total(self.diagonal(matrix))

    def identity(self, d: int, /) -> Value:
        return self.number(np.eye(d))

    def ones(self, n: int, /) -> Value:
        return self.number(np.ones(n))

    def inv(self, matrix: Value, /) -> Value:
        whitener = self.whitener(matrix)
        return self.matmul(self.transpose(whitener), whitener)

    def mahalanobis_squared(self, matrix: Value, v: Value, /) -> Value:
        whitened = self.matvec(self.whitener(matrix), v)
        return self.inner(whitened, whitened)

    def logdet(self, matrix: Value, /) -> Value:
        return -2 * self.total(self.log(self.diagonal(self.whitener(matrix))))
