"""The interface that every formula is written against.

A formula takes an `Arithmetic`, called `xp`, and values of that arithmetic. Values support
``+ - * / **`` with each other and with Python numbers (taken as exact), unary minus, `abs`,
NumPy's broadcasting and indexing, and `.shape`. Vectors lie along the last axis and matrices
along the last two. Every function of `xp` also takes plain numbers and float64 arrays.
"""

from collections.abc import Callable, Sequence
from typing import Any, Protocol, TypeAlias

import numpy as np
from numpy.typing import NDArray

from expfam_runtime.arithmetic.stable import StableOperations

Array: TypeAlias = NDArray[np.float64]
Mask: TypeAlias = NDArray[np.bool_]
Shape: TypeAlias = tuple[int, ...]
# A number or an array in some arithmetic. Which class that is depends on the `xp` passed beside it.
Value: TypeAlias = Any
Unary: TypeAlias = Callable[[Value], Value]
Binary: TypeAlias = Callable[[Value, Value], Value]


class Arithmetic(StableOperations, Protocol):
    """What a formula may use: constants, functions and tensor operations.

    Nothing here shows a value, so a formula cannot branch on one, and runs alike everywhere.
    """

    pi: Value
    euler_gamma: Value
    inf: Value

    exp: Unary
    expm1: Unary
    log: Unary
    log1p: Unary
    softplus: Unary
    """log(1 + exp(x))."""
    sqrt: Unary
    sin: Unary
    cos: Unary
    tan: Unary
    sinh: Unary
    cosh: Unary
    tanh: Unary
    atan: Unary
    atan2: Binary
    sign: Unary
    lgamma: Unary
    """log Gamma(x). The bounded arithmetics define it, and its derivatives, for x >= 0."""
    digamma: Unary
    polygamma: Callable[[int, Value], Value]
    erf: Unary
    erfc: Unary
    log_erfc: Unary
    log_besseli: Binary
    """log I_v(x), for v > -1 and x >= 0."""
    bessel_ratio: Binary
    """I_{v+1}(x) / I_v(x), for v >= -1/2."""
    log_besselk: Binary
    """log K_v(x), for x >= 0."""
    log_abs_gamma: Binary
    """log |gamma(a + b i)|, for a >= 0."""
    lambertw: Unary
    """The principal branch of Lambert's W."""
    log_lowergamma: Binary
    """The logarithm of the integral of t**(a - 1) exp(-t) from 0 to x, for a > 0."""
    log_uppergamma: Binary
    """Likewise from x to infinity, for any a."""
    log_lowerbeta: Callable[[Value, Value, Value], Value]
    """The logarithm of the integral of t**(a - 1) (1 - t)**(b - 1) from 0 to x."""
    log_hyp1f1: Callable[[Value, Value, Value], Value]
    """log M(a, b, x), where Kummer's function M is positive."""
    zeta: Callable[[Value, Value, int], Value]
    """zeta(s, a, n): the n-th derivative in s of the Hurwitz zeta function."""

    def number(self, a: Value, /) -> Value:
        """Lift exact floats, or a value of any arithmetic, rounding into the radius."""

    def where_positive(self, test: Value, a: Value, b: Value, /) -> Value:
        """Choose `a` where test > 0, else `b`; unknown where the sign is uncertain."""

    def at_zero(self, gap: Value, limit: Value, formula: Value, /) -> Value:
        """Return a formula that is 0/0 where the gap is 0, with its limit there."""

    def broadcast(self, v: Value, shape: Shape, /) -> Value:
        """Broadcast to a shape, without copying."""

    def stack(self, values: Sequence[Value], axis: int) -> Value:
        """Broadcast the values together and join them along a new axis."""

    def sum(self, v: Value, axis: int) -> Value:
        """Sum along an axis, with an error that grows only as the logarithm of its length."""

    def solve(
        self,
        step: Callable[..., Sequence[Value]],
        unknowns: Sequence[Any],
        known: Sequence[Any],
        objective: Callable[..., Value] | None = None,
    ) -> tuple[Value, ...]:
        """Return the root of a system of equations, as `roots.solve` describes."""

    def integral(self, measure: Any, /, *arguments: Value) -> Any:
        """Return F and the moments of t at some theta, as `integration.Integral` describes."""

    def log_erf_gap(self, a: Value, b: Value, /) -> Value:
        """Return log(erf(b) - erf(a)), for a < b."""

    def lmvgamma(self, a: Value, d: int, /) -> Value:
        """Return the logarithm of the multivariate gamma function of dimension `d`."""

    def mvpolygamma(self, n: int, a: Value, d: int, /) -> Value:
        """Return the (n + 1)-th derivative of `lmvgamma`."""

    def total(self, v: Value, /) -> Value:
        """Sum the entries of a vector."""

    def inner(self, u: Value, v: Value, /) -> Value:
        """Return the inner product of two vectors."""

    def outer(self, u: Value, v: Value, /) -> Value:
        """Return the outer product of two vectors."""

    def matvec(self, matrix: Value, v: Value, /) -> Value:
        """Multiply a vector by a matrix."""

    def matmul(self, a: Value, b: Value, /) -> Value:
        """Multiply two matrices."""

    def transpose(self, matrix: Value, /) -> Value:
        """Swap the last two axes."""

    def trace(self, matrix: Value, /) -> Value:
        """Sum the diagonal of a matrix."""

    def identity(self, d: int, /) -> Value:
        """Return the identity matrix."""

    def ones(self, n: int, /) -> Value:
        """Return a vector of ones."""

    def append(self, v: Value, last: Value, /) -> Value:
        """Extend a vector by one entry, broadcasting the batch axes."""

    def inv(self, matrix: Value, /) -> Value:
        """Invert a symmetric positive definite matrix; NaN for one that is not."""

    def logdet(self, matrix: Value, /) -> Value:
        """Return the log determinant of a symmetric positive definite matrix, or NaN."""

    def cholesky(self, matrix: Value, /) -> Value:
        """Return the lower Cholesky factor of a symmetric positive definite matrix, or NaN."""

    def mahalanobis_squared(self, matrix: Value, v: Value, /) -> Value:
        """Return v' inv(matrix) v as a sum of squares, which cannot cancel."""

    def whitener(self, matrix: Value, /) -> Value:
        """Return the inverse of the lower Cholesky factor, or NaN."""


class Rung(Arithmetic, Protocol):
    """An arithmetic as the ladder and the solvers see it, with its precision and its errors."""

    unit: float
    """The unit roundoff, 2**-bits. It underflows to 0 at the highest precisions."""
    bits: int

    def midpoint(self, v: Value, /) -> Array:
        """Return the nearest float64 to the centre of `v`."""

    def radius(self, v: Value, /) -> Array:
        """Return a bound on the error of the full-precision centre; inf where it is unknown."""

    def exact(self, v: Value, /) -> Value:
        """Drop the radius and keep the full-precision centre. The result can be pickled."""

    def widen(self, v: Value, error: Value, /) -> Value:
        """Add abs(error) to the radius."""

    def where(self, condition: Any, a: Value, b: Value, /) -> Value:
        """Choose `a` where the boolean array holds, and `b` elsewhere."""
