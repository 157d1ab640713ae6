"""Sums, products and factorisations of float64 balls.

A computed Cholesky factor L is the exact one of A + E. With W the inverse of L and F = W E W^T,
to first order

    d logdet = trace F,   dL = L tril(F),   dW = -tril(F) W,   d inv = -inv E inv.

The input's own radius is carried through these in full. Rounding errors, a few units each where A
is scaled to a unit diagonal, have no common sign, so they are added in quadrature: the worst case
would be too large by a power of the dimension. The tests measure the margin on hard matrices.
"""

import math
from functools import lru_cache
from typing import Any

import numpy as np

from expfam_runtime.arithmetic import dense
from expfam_runtime.arithmetic.balls.ball import (
    UNDERFLOW_ZONE,
    Ball,
    careful_error,
    is_undefined,
    radius,
    resolved,
)
from expfam_runtime.arithmetic.bounded import TINY, UNIT, ZERO, all_finite, everywhere
from expfam_runtime.lazy import lazy

# First-order bounds are trusted while the trace of |F| is below this.
LARGEST_PERTURBATION = 1 / 64
# From this size on, a pass over an array costs more than the calls that might avoid it.
_LONG = 4096


def sum_along(v: Ball, axis: int) -> Ball:
    """Sum along an axis."""
    rel = v.rel + UNIT * dense.sum_roundings(v.shape[axis])
    if type(v) is Ball:
        try:
            total = dense.pairwise_sum(v.mid, axis)
            if not rel and v.rad is None:
                return Ball(total)
            # Terms of one sign are their own magnitudes; a glance spares most others the test.
            long = type(v.mid) is np.ndarray and v.mid.size >= _LONG
            signed = not (long and v.mid.flat[:8].min() >= 0 and v.mid.min() >= 0)
            rad = rel * (dense.rough_sum(abs(v.mid), axis) if signed else total)
            if v.rad is not None:
                spread = v.rad if v.rad.shape == v.shape else np.broadcast_to(v.rad, v.shape)
                rad = rad + dense.rough_sum(spread, axis)
            return Ball(total, 0.0, rad)
        except FloatingPointError:
            pass
    with np.errstate(all="ignore"):
        errors = careful_error(Ball(v.mid, rel, v.rad))
        mid, rad = dense.pairwise_sum(v.mid, axis), dense.rough_sum(errors, axis)
        infinite = np.isinf(v.mid).any(axis) & np.isinf(mid) & (rad < np.inf)
        return resolved(mid, 0.0, rad, infinite | is_undefined(v.mid, errors).any(axis))


def product_error(a: Any, b: Any, rounding: float) -> Any:
    """Bound the error of a matrix product, given its relative rounding error per term."""
    size_a, size_b = abs(a.mid), abs(b.mid)
    rel = a.rel + b.rel + rounding
    if a.rad is None and b.rad is None:
        return (size_a @ size_b) * rel
    if a.rad is None:
        return size_a @ (rel * size_b + b.rad)
    rad = (rel * size_a + a.rad) @ size_b
    return rad if b.rad is None else rad + (size_a + a.rad) @ np.broadcast_to(b.rad, b.shape)


def matmul(a: Ball, b: Ball) -> Ball:
    """Multiply batches of matrices."""
    n = a.shape[-1]
    rounding = UNIT * dense.product_roundings(n)
    if type(a) is Ball and type(b) is Ball:
        try:
            return Ball(dense.flagged(a.mid @ b.mid), 0.0, product_error(a, b, rounding))
        except FloatingPointError:
            pass
    if np.isinf(a.mid).any() or np.isinf(b.mid).any():
        # Only the elementwise product knows that an exact 0 times infinity is 0.
        terms = (a[..., :, k, None] * b[..., None, k, :] for k in range(n))
        return sum(terms, Ball(ZERO))
    with np.errstate(all="ignore"):
        ea, eb, mid = careful_error(a), careful_error(b), a.mid @ b.mid
        rad = product_error(Ball(a.mid, 0.0, ea), Ball(b.mid, 0.0, eb), rounding)
        terms_used = np.sign(abs(a.mid) + ea) @ np.sign(abs(b.mid) + eb)
        rad = rad + TINY * np.where(rad < UNDERFLOW_ZONE, terms_used, 0.0)
        undefined = is_undefined(a.mid, ea).any(-1)[..., :, None]
        return resolved(mid, 0.0, rad, undefined | is_undefined(b.mid, eb).any(-2)[..., None, :])


def _transposed(matrix: Any) -> Any:
    return matrix.swapaxes(-1, -2)


@lru_cache(maxsize=4)
def _lower_ones(d: int) -> Any:
    return np.tri(d)


class Factors:
    """The factorisation of symmetric positive definite matrices, and the functions of it."""

    def __init__(self, matrix: Ball) -> None:
        d, mid = matrix.shape[-1], dense.arranged(matrix.mid)
        self.lower = _lower_ones(d)
        # Errors measured on correlated, banded and random matrices stay under 0.6 of the bounds.
        self.rounding = UNIT * (8 + 0.6 * math.sqrt(d))
        with np.errstate(all="ignore"):
            # Scaling by powers of two is exact, and brings the diagonal into [1/2, 2).
            self.exponents = np.frexp(mid.diagonal(0, -2, -1))[1] // 2
            self.scale = np.ldexp(1.0, -self.exponents)
            self.scaled = self._rescaled(mid)
            self.input_error = None
            if matrix.rel or matrix.rad is not None:
                self.input_error = self._rescaled(dense.arranged(radius(matrix)))
            self.factor = dense.cholesky(self.scaled)
            self.inverse = dense.invert_lower(self.factor)
            self.squares = self.inverse * self.inverse
            self.row_squares = dense.pairwise_sum(self.squares, -1)
            self.trace = self.rounding * dense.pairwise_sum(self.row_squares, -1)
            self.carried = None
            if self.input_error is not None:
                size = abs(self.inverse)
                self.carried = dense.product(size, self.input_error, _transposed(size))
                self.trace = self.trace + self.carried.diagonal(0, -2, -1).sum(-1)
            self.trusted = self.trace < LARGEST_PERTURBATION
            self.undefined: Any = (
                np.False_ if everywhere(self.trusted) else self._indefinite(matrix)
            )

    def _rescaled(self, matrix: Any) -> Any:
        return matrix * self.scale[..., :, None] * self.scale[..., None, :]

    def _indefinite(self, matrix: Ball) -> Any:
        """Tell which matrices have a NaN, or an eigenvalue too negative to be an error."""
        slack = self.rounding * abs(self.scaled).sum((-1, -2))
        if self.input_error is not None:
            slack = slack + self.input_error.sum((-1, -2))
        tested = np.asarray(~self.trusted & (slack < np.inf))
        negative = np.zeros(tested.shape, bool)
        negative[tested] = (
            np.linalg.eigvalsh(self.scaled[tested])[:, 0] < -np.asarray(slack)[tested]
        )
        return negative | is_undefined(matrix.mid, careful_error(matrix)).any((-1, -2))

    def _ball(self, mid: Any, rad: Any, event: tuple[Any, ...]) -> Ball:
        # The factor covers the second-order terms.
        rad = rad * (1 + 4 * LARGEST_PERTURBATION)
        if everywhere(self.trusted) and all_finite(mid):
            return Ball(mid, UNIT, rad)
        mid = np.where(self.trusted[event], mid, np.nan)
        return resolved(mid, UNIT, rad, self.undefined[event])

    def _matrix(self, mid: Any, rad: Any) -> Ball:
        return self._ball(mid, rad, (..., None, None))

    @lazy
    def logdet(self) -> Ball:
        """The log determinant."""
        with np.errstate(all="ignore"):
            logs = 2 * np.log(np.ldexp(self.factor.diagonal(0, -2, -1), self.exponents))
            total = sum_along(Ball(logs, 2 * UNIT), -1)
            return self._ball(total.mid, total.rad + self.trace, ())

    @lazy
    def whitener(self) -> Ball:
        """The inverse of the lower Cholesky factor."""
        with np.errstate(all="ignore"):
            # |F_ik| is about rounding * |w_i| |w_k|, for the rows w of W.
            rows = self.row_squares[..., :, None]
            rad = self.rounding * np.sqrt(rows * dense.product(self.lower, rows * self.squares))
            if self.carried is not None:
                rad += dense.product(self.carried * self.lower, abs(self.inverse))
            scale = self.scale[..., None, :]
            return self._matrix(self.inverse * scale, rad * scale)

    @lazy
    def cholesky(self) -> Ball:
        """The lower Cholesky factor."""
        with np.errstate(all="ignore"):
            rows = self.row_squares[..., None, :]
            tails = dense.product(rows * self.factor**2, self.lower)
            rad = self.rounding * np.sqrt(rows * tails)
            if self.carried is not None:
                rad += dense.product(abs(self.factor), self.carried * self.lower)
            scale = self.scale[..., :, None]
            return self._matrix(self.factor / scale, rad / scale)

    @lazy
    def inv(self) -> Ball:
        """The inverse."""
        with np.errstate(all="ignore"):
            inverse = dense.product(_transposed(self.inverse), self.inverse)
            # An entry of E is as large as the terms and the result of that entry of L L^T.
            terms, squares = self.factor**2, inverse**2
            variance = dense.product(terms, _transposed(terms)) + self.scaled**2
            own = dense.product(_transposed(self.squares), self.squares)
            rad = self.rounding * np.sqrt(dense.product(squares, variance, squares) + own)
            if self.input_error is not None:
                rad += dense.product(abs(inverse), self.input_error, abs(inverse))
            return self._matrix(self._rescaled(inverse), self._rescaled(rad))


def factors(matrix: Ball) -> Factors:
    """Factorise a ball, or recall its factorisation."""
    found: Factors | None = getattr(matrix, "factors", None)
    if found is None:
        found = matrix.factors = Factors(matrix)
    return found
