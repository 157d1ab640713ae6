"""The gaps of `arithmetic/stable.py`, with full relative accuracy in one precision.

Each takes its plain form where the two arguments are apart, and a series in their difference where
they are near.
"""

import math
from typing import Any

import numpy as np

from expfam_runtime.arithmetic import Value
from expfam_runtime.compiler.control import horner
from expfam_runtime.interop.frameworks import special

# Five terms of (u - log1p(u)) / u**2 and of (expm1(u) - u) / u**2. They reach full precision for
# |u| < 2 eps**(1/4). Beyond that the plain forms err by eps / |u|: 1e-12 in float64.
_LOG_SERIES = [(-1) ** k / k for k in range(6, 1, -1)]
_EXP_SERIES = [1 / math.factorial(k) for k in range(6, 1, -1)]
# The integral of (1 - t) f(t) over [0, 1], by Gauss's rule.
_ROOTS, _WEIGHTS = np.polynomial.legendre.leggauss(5)
_SHARES, _TAPERED = (1 + _ROOTS) / 2, _WEIGHTS * (1 - _ROOTS) / 4


def _near(xp: Any) -> float:
    """The gap below which a series takes over."""
    return 2 * math.sqrt(xp.eps)


def _series(xp: Any, a: Value, b: Value, change: Value) -> Value:
    u = (b - a) / a
    if change is not None:
        # If the terms of `change` cancel, it can be worse than the rounded difference.
        finer = change / a
        u = xp.ops.where(abs(finer - u) < 16 * xp.eps, finer, u)
    return u * u * horner(_LOG_SERIES, u)


def log_gap(xp: Any, a: Value, b: Value, change: Value = None) -> Value:
    """Return b/a - 1 - log(b/a)."""
    ratio = b / a
    # Both terms see the same rounded ratio, so its error cancels as they do.
    value = (ratio - 1) - xp.ops.log(xp.finite(ratio))
    return xp.refined(value, value < _near(xp), lambda *xs: _series(xp, *xs), (a, b, change))


def xlogx_gap(xp: Any, a: Value, b: Value, change: Value = None) -> Value:
    """Return a log(a/b) - a + b."""
    ops, ratio = xp.ops, a / b

    def inside(ratio: Value, a: Value, b: Value) -> Value:
        value = ratio * ops.log(ratio) - (ratio - 1)
        near = value < _near(xp)
        return xp.refined(value * b, near, lambda *xs: xs[0] * _series(xp, *xs), (a, b, change))

    if xp.surely(ratio, 0):
        return inside(ratio, a, b)
    ordinary = (ratio > 0) & (ratio < math.inf)
    edge = ops.where(a <= b, b - a, xp.detach(a - b) * math.inf)
    a, b = ops.where(ordinary, a, 1), ops.where(ordinary, b, 2)
    return ops.where(ordinary, inside(a / b, a, b), edge)


def power_gap(xp: Any, a: Value, b: Value, power: Value) -> Value:
    """Return r - 1 - log(r), where r = (b/a)**power."""
    ops = xp.ops
    u = power * xp.piecewise(
        2 * b > a, lambda a, b: ops.log1p((b - a) / a), lambda a, b: ops.log(b / a), a, b
    )
    value = ops.expm1(u) - u
    return xp.refined(value, value < _near(xp), lambda u: u * u * horner(_EXP_SERIES, u), (u,))


def lgamma_remainder_gap(xp: Any, a: Value, b: Value, change: Value = None) -> Value:
    """Return the gap of lgamma(z) - z log(z) + z."""
    change = b - a if change is None else change
    value = special.lgamma_remainder(xp, b) - special.lgamma_remainder(xp, a)
    value = value - change * special.digamma_remainder(xp, a)

    def integrated(a: Value, change: Value) -> Value:
        z = a[..., None] + change[..., None] * xp.number(_SHARES)
        terms = special.trigamma_remainder(z) * change[..., None] * xp.number(_TAPERED)
        return change * xp.ops.sum(terms, -1)

    # The rule errs by about (change / 4a)**9, and the plain form by eps (a / change)**2.
    return xp.refined(value, abs(change) < xp.eps ** (1 / 12) * a, integrated, (a, change))


def logdet_gap(xp: Any, a: Value, b: Value, change: Value = None) -> Value:
    """Return tr(a inv(b)) - d - logdet(a) + logdet(b), as a sum of terms that are not negative.

    With Cholesky factors A and B, and C = inv(B) A, it is the sum of the squares below the diagonal
    of C, and of the gaps of -log at the squares on it.
    """
    ops, identity = xp.ops, xp.identity(a.shape[-1])
    lower = xp.cholesky(b)
    quotient = xp.solve_lower(lower, xp.cholesky(a))
    roots, below = xp.diagonal(quotient), ops.tril(quotient, -1)
    value = xp.total(xp.total(below * below) + (roots * roots - 1 - 2 * ops.log(roots)))

    def from_change(lower: Value, quotient: Value, change: Value) -> Value:
        # N = C - I has N + N' + N N' = -inv(B) change inv(B)', and N N' needs only a rough N.
        whitened = xp.solve_lower(lower, xp.transpose(xp.solve_lower(lower, -change)))
        rough = quotient - identity
        below = ops.tril(whitened - rough @ xp.transpose(rough), -1)
        squares = xp.total(below * below)
        excess = xp.diagonal(whitened) - squares
        return xp.total(squares + log_gap(xp, xp.number(1), 1 + excess, excess))

    arguments = (lower, quotient, b - a if change is None else change)
    return xp.refined(value, value < _near(xp), from_change, arguments, (2, 2, 2))
