"""`FLOATS`, the arithmetic with no error bounds."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from expfam_runtime.arithmetic import dense
from expfam_runtime.arithmetic.arb.arithmetic import through_arb
from expfam_runtime.arithmetic.bounded import UNIT, Bounded
from expfam_runtime.arithmetic.derived import DerivedOperations
from expfam_runtime.arithmetic.interface import Array, Rung, Value
from expfam_runtime.arithmetic.special.table import Function
from expfam_runtime.compiler.traced import Traced

# BLAS adds up a product this short as accurately as a pairwise sum does.
_SHORT_PRODUCT = 16
_FLOAT64 = np.dtype(np.float64)


class FloatArithmetic(DerivedOperations):
    """Plain NumPy. Its functions are the ufuncs themselves, and warn as they do."""

    unit, bits = UNIT, 53
    pi, euler_gamma, inf = math.pi, np.euler_gamma, math.inf

    def implement(self, function: Function) -> Callable[..., Value]:
        return function.floats or (lambda *xs: self.number(through_arb(function, xs, self.bits)))

    def join(self, merge: Callable[..., Any], *values: Value) -> Value:
        return merge(*map(self.number, values))

    def rearrange(self, v: Value, move: Callable[[Any], Any]) -> Value:
        return move(self.number(v))

    def number(self, a: Value, /) -> Value:
        if (type(a) is np.ndarray and a.dtype is _FLOAT64 and a.ndim) or type(a) is Traced:
            return a
        return a.xp.midpoint(a) if isinstance(a, Bounded) else np.asarray(a, np.float64)[()]

    midpoint = exact = number

    def radius(self, v: Value, /) -> Array:
        return np.zeros(np.shape(v))[()]

    def widen(self, v: Value, error: Value, /) -> Value:
        return v

    def where_positive(self, test: Value, a: Value, b: Value, /) -> Value:
        return self.where(np.greater(test, 0), a, b)

    def sum(self, v: Value, axis: int) -> Value:
        return dense.pairwise_sum(self.number(v), axis)

    def inner(self, u: Value, v: Value, /) -> Value:
        if not type(u) is type(v) is np.ndarray:
            u, v = self.number(u), self.number(v)
        if u.ndim + v.ndim == 3 and u.shape[-1] == v.shape[-1] <= _SHORT_PRODUCT:
            return u @ v if v.ndim == 1 else v @ u
        return dense.pairwise_sum(u * v, -1)

    def matvec(self, matrix: Value, v: Value, /) -> Value:
        if type(matrix) is type(v) is np.ndarray and matrix.ndim == v.ndim == 2:
            return v @ matrix.T
        return super().matvec(matrix, v)

    def matmul(self, a: Value, b: Value, /) -> Value:
        return np.matmul(a, b)

    def cholesky(self, matrix: Value, /) -> Value:
        return dense.cholesky(self.number(matrix))

    def whitener(self, matrix: Value, /) -> Value:
        return dense.invert_lower(self.cholesky(matrix))

    def logdet(self, matrix: Value, /) -> Value:
        return 2 * self.total(np.log(self.diagonal(self.cholesky(matrix))))


FLOATS: Rung = FloatArithmetic.build()
