"""Sums, products and factorisations of double-doubles, with the heavy work done by BLAS."""

import math
from typing import Any

import numpy as np

from expfam_runtime.arithmetic import dense
from expfam_runtime.arithmetic.balls import ball
from expfam_runtime.arithmetic.balls import linalg as rough
from expfam_runtime.arithmetic.bounded import UNIT, everywhere
from expfam_runtime.arithmetic.doubled.number import Doubled, guarded
from expfam_runtime.compiler.control import two_sum

# Each refinement squares the residual, so four take any usable float64 start to full precision.
_REFINEMENTS = 4
_REFINED = 2.0**-80


def _sum_along(v: Doubled, axis: int) -> Doubled:
    """Add the high words in a tree, and all that this rounds away in plain floats."""
    n = v.shape[axis]
    if n == 0:
        return Doubled(v.mid.sum(axis))
    high = dense.contiguous(np.moveaxis(v.mid, axis, 0))
    lost = [np.zeros(high[:1].shape) if v.low is None else np.moveaxis(v.low, axis, 0)]
    while len(high) > 1:
        half = len(high) // 2
        total, error = two_sum(high[:half], high[half : 2 * half])
        high = np.concatenate([total, high[-1:]]) if len(high) % 2 else total
        lost.append(error)
    errors = np.concatenate(lost)
    rad = dense.pairwise_sum(abs(errors), 0) * (UNIT * dense.sum_roundings(len(errors)))
    if (carried := ball.error(v)) is not None:
        rad += dense.pairwise_sum(np.broadcast_to(carried, v.shape), axis)
    return Doubled(*two_sum(high[0], dense.pairwise_sum(errors, 0)), 0.0, rad)


def sum_along(v: Doubled, axis: int) -> Doubled:
    """Sum along an axis."""
    return guarded(lambda v: _sum_along(v, axis), lambda v: rough.sum_along(v, axis), v)


def _top_exponent(array: Any, axis: int) -> Any:
    return np.frexp(abs(array).max(axis, keepdims=True, initial=0.0))[1]


def _slices(v: Doubled, axis: int, bits: int) -> tuple[Any, Any, Any]:
    """Cut into two slices of `bits` bits, aligned along the axis, and the remainder."""
    rounder = np.ldexp(1.5, _top_exponent(v.mid, axis) + (52 - bits))
    first = (v.mid + rounder) - rounder
    rest = v.mid - first
    rounder = rounder * 2.0**-bits
    second = (rest + rounder) - rounder
    rest -= second
    return first, second, rest if v.low is None else rest + v.low


def _matmul(a: Doubled, b: Doubled) -> Doubled:
    """Multiply by Ozaki's scheme: products of short enough slices are exact in float64."""
    n = a.shape[-1]
    # Moving powers of two along the inner axis keeps mixed scales from sharing one alignment.
    shift = (_top_exponent(b.mid, -1).swapaxes(-1, -2) - _top_exponent(a.mid, -2)) // 2
    a, b = a.scaled(np.ldexp(1.0, shift)), b.scaled(np.ldexp(1.0, -shift).swapaxes(-1, -2))
    bits = (53 - math.ceil(math.log2(max(n, 1)))) // 2
    (a1, a2, a3), (b1, b2, b3) = _slices(a, -1, bits), _slices(b, -2, bits)
    pairs = ((a1, b3), (a2, b2 + b3), (a3, b.mid))
    rest = sum(x @ y for x, y in pairs)
    rad = sum(abs(x) @ abs(y) for x, y in pairs) * (UNIT * (dense.product_roundings(n) + 5))
    if a.rel or b.rel or a.rad is not None or b.rad is not None:
        rad += rough.product_error(a, b, 0.0)
    leading = Doubled(dense.flagged(a1 @ b1))
    return leading + (Doubled(a1 @ b2) + Doubled(a2 @ b1)) + Doubled(rest, None, 0.0, rad)


def matmul(a: Doubled, b: Doubled) -> Doubled:
    """Multiply batches of matrices."""
    return guarded(_matmul, rough.matmul, a, b)


class Factors:
    """The float64 inverse Cholesky factor W, refined and bounded by its residual F = W A W^T - I.

    To first order the exact one is W - tril(F) W, with the diagonal of F halved.
    """

    def __init__(self, matrix: Doubled) -> None:
        xp, d = matrix.xp, matrix.shape[-1]
        self.matrix, self.lower = matrix, np.tri(d)
        with np.errstate(all="ignore"):
            inverse = Doubled(dense.invert_lower(dense.cholesky(matrix.mid)))
        for attempt in range(_REFINEMENTS + 1):
            self.factor = matmul(matrix, xp.transpose(inverse))
            residual = matmul(inverse, self.factor) - np.eye(d)
            with np.errstate(all="ignore"):
                if attempt == _REFINEMENTS or not (abs(residual.mid) > _REFINED).any():
                    break
                correction = (residual.mid * (self.lower - np.eye(d) / 2)) @ inverse.mid
            inverse = xp.exact(inverse - correction)
        with np.errstate(all="ignore"):
            size = abs(residual.mid) + xp.radius(residual)
            self.trusted = size.sum((-1, -2), keepdims=True) < rough.LARGEST_PERTURBATION
            self.change = (size + 4 * size @ size) * self.lower
            rad = self.change @ abs(inverse.mid)
        self.whitener = self._checked(Doubled(inverse.mid, inverse.low, 0.0, rad), "whitener")

    def _checked(self, result: Doubled, name: str) -> Any:
        """Where refinement failed, let balls tell an indefinite matrix from an unknown one."""
        if everywhere(self.trusted):
            return result
        fallback = getattr(rough.factors(ball.lift(self.matrix)), name)
        return result.xp.where(self.trusted, result, fallback)

    def cholesky(self) -> Any:
        """Return A W^T, whose error is far less than that of W multiplied through."""
        with np.errstate(all="ignore"):
            moved = abs(self.factor.mid) @ self.change.swapaxes(-1, -2)
        factor = self.factor.xp.widen(self.factor, moved)
        return self._checked(factor.xp.where(self.lower > 0, factor, 0), "cholesky")
