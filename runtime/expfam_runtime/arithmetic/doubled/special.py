"""Gamma, error and Bessel functions of double-doubles, for finite arguments in their domains."""

import math
from fractions import Fraction
from functools import cache, reduce
from operator import add, mul
from typing import Any

import numpy as np

from expfam_runtime.arithmetic.balls.arithmetic import BALLS
from expfam_runtime.arithmetic.bounded import UNIT, may_differ_from_zero
from expfam_runtime.arithmetic.doubled.elementary import PI, Series, piecewise
from expfam_runtime.arithmetic.doubled.number import Doubled, constant, lift
from expfam_runtime.arithmetic.special import bessel
from expfam_runtime.compiler.traced import Traced

_HALF_LOG_2PI = constant(Fraction("0.9189385332046727417803297364056176398614"))

# From 16 on, Stirling's series reaches 1e-31 in 18 terms, of which four exceed 1e-14.
_SHIFT, _STIRLING_TERMS, _PRECISE_TERMS = 16, 19, 4


@cache
def _bernoulli(n: int) -> Fraction:
    """The n-th Bernoulli number."""
    if n == 0:
        return Fraction(1)
    return -sum((math.comb(n + 1, k) * _bernoulli(k) for k in range(n)), Fraction(0)) / (n + 1)


@cache
def _stirling(n: int) -> Series:
    """Return the series in 1/z**2 of polygamma(n, z), where n = -1 stands for lgamma."""
    coefficients = [
        _bernoulli(2 * k) * Fraction(math.factorial(2 * k + n - 1), math.factorial(2 * k))
        for k in range(1, _STIRLING_TERMS + 1)
    ]
    return Series(coefficients, _PRECISE_TERMS, _SHIFT**-2)


def _paired_factors(x: Doubled) -> list[Doubled]:
    """Return (x + k) (x + 15 - k) for k below 8."""
    base = x * (x + (_SHIFT - 1))
    return [base + k * (_SHIFT - 1 - k) if k else base for k in range(_SHIFT // 2)]


def _far_lgamma(z: Doubled) -> Any:
    step = 1 / z
    return (z - 0.5) * z.xp.log(z) - z + (_HALF_LOG_2PI + step * _stirling(-1)(step * step))


def _near_lgamma(x: Doubled) -> Any:
    value = _far_lgamma(x + _SHIFT) - x.xp.log(reduce(mul, _paired_factors(x)))
    at_zero = ((x.mid == 1) | (x.mid == 2)) & (True if x.low is None else x.low == 0)
    return value.scaled(1.0 - at_zero)


def lgamma(x: Doubled) -> Any:
    """Return log Gamma(x)."""
    return piecewise(x.mid < _SHIFT, _near_lgamma, _far_lgamma, x)


def _far_digamma(z: Doubled) -> Any:
    step = 1 / z
    square = step * step
    return z.xp.log(z) - (step / 2 + square * _stirling(0)(square))


def _near_digamma(x: Doubled) -> Any:
    poles = reduce(add, (1 / factor for factor in _paired_factors(x)))
    return _far_digamma(x + _SHIFT) - (2 * x + (_SHIFT - 1)) * poles


def digamma(x: Doubled) -> Any:
    """Return digamma(x)."""
    return piecewise(x.mid < _SHIFT, _near_digamma, _far_digamma, x)


def polygamma(n: int, x: Doubled) -> Any:
    """Return the n-th derivative of digamma, for n >= 1."""

    def far(z: Doubled) -> Any:
        step = 1 / z
        rest = math.factorial(n) / 2 + step * _stirling(n)(step * step)
        return step**n * (math.factorial(n - 1) + step * rest)

    def near(x: Doubled) -> Any:
        poles = reduce(add, ((1 / (x + k)) ** (n + 1) for k in range(_SHIFT)))
        return far(x + _SHIFT) + math.factorial(n) * poles

    return (-1) ** (n + 1) * piecewise(x.mid < _SHIFT, near, far, x)


# At this argument 64 terms of the series, or levels of the fraction, both reach about 1e-30.
_ERF_SWITCH, _ERF_TERMS = 3.0, 64


def _near_erf(x: Doubled) -> Any:
    """Sum the series of positive terms, DLMF 7.6.2."""
    square = x * x
    total = x.xp.widen(1, 1.0)
    for k in range(_ERF_TERMS, 0, -1):
        total = total * square / (k + 0.5) + 1
    return 2 * x * total * x.xp.exp(-square) / x.xp.sqrt(PI)


def _scaled_erfc(x: Doubled) -> Any:
    """Return exp(x**2) erfc(x) by its continued fraction, from a wide guess at its tail."""
    tail = x.xp.widen(0, x.mid / 2) + _ERF_TERMS / 2 / (x + math.sqrt(_ERF_TERMS) / 2)
    for k in range(_ERF_TERMS - 1, 0, -1):
        tail = k / 2 / (x + tail)
    return 1 / ((x + tail) * x.xp.sqrt(PI))


def _far_erf(x: Doubled) -> Any:
    return (1 - _scaled_erfc(abs(x)) * x.xp.exp(-x * x)) * np.sign(x.mid)


def erf(x: Doubled) -> Any:
    """Return erf(x)."""
    return piecewise(abs(x.mid) < _ERF_SWITCH, _near_erf, _far_erf, x)


def erfc(x: Doubled) -> Any:
    """Return erfc(x)."""
    xp = x.xp
    return piecewise(
        x.mid < _ERF_SWITCH, lambda x: 1 - erf(x), lambda x: _scaled_erfc(x) * xp.exp(-x * x), x
    )


def log_erfc(x: Doubled) -> Any:
    """Return log erfc(x)."""
    xp = x.xp
    return piecewise(
        x.mid < _ERF_SWITCH,
        lambda x: xp.log1p(-erf(x)),
        lambda x: xp.log(_scaled_erfc(x)) - x * x,
        x,
    )


# At r = 64 Debye's series reaches 2**-90 in 23 terms, of which seven exceed 1e-12.
_DEBYE_RADIUS, _BESSEL_BITS, _PRECISE_ORDERS = 64.0, 90, 7


@cache
def _debye_polynomial(k: int, derivative: bool) -> list[Doubled]:
    return [constant(c) for c in bessel.debye_polynomial(k, derivative)]


def _extent(reduction: Any, x: Doubled) -> float:
    """Return the least or the greatest argument of a series; in a trace, the worst there can be."""
    return _DEBYE_RADIUS if type(x.mid) is Traced else float(reduction(x.mid))


def _debye_sum(v: Doubled, r: Doubled, derivative: bool = False) -> Any:
    step, accuracy = 1 / r, 2.0**-_BESSEL_BITS
    square = (v * step) ** 2
    terms = max(bessel.debye_terms(_extent(np.min, r), accuracy) + 1, _PRECISE_ORDERS + 1)
    orders = range(_PRECISE_ORDERS, terms)
    with np.errstate(under="ignore"):
        tail = bessel.debye_sum(square.mid, step.mid, orders, derivative)
        # The coefficients alternate in sign, so this sums the sizes of the terms.
        size = bessel.debye_sum(-square.mid, step.mid, orders, derivative)
    total = Doubled(tail, None, 0.0, 24 * UNIT * size)
    for k in reversed(range(_PRECISE_ORDERS)):
        polynomial = _debye_polynomial(k, derivative)
        value = (
            reduce(lambda a, c: a * square + c, polynomial)
            if may_differ_from_zero(v.mid)
            else polynomial[-1]
        )
        total = total * step + value
    return v.xp.widen(total, (32 if derivative else 1) * accuracy)


def _far_log_besseli(v: Doubled, x: Doubled) -> Any:
    xp, order = x.xp, abs(v)
    r = xp.sqrt(v * v + x * x)
    decay = order * xp.log1p(order * (1 + order / (r + x)) / x)
    return r - decay + (xp.log(_debye_sum(v, r) / xp.sqrt(r)) - _HALF_LOG_2PI)


def _far_ratio(v: Doubled, x: Doubled) -> Any:
    r = x.xp.sqrt(v * v + x * x)
    return x * (1 / (r + v) - _debye_sum(v, r, True) / (_debye_sum(v, r) * r * r))


def _near_log_besseli(v: Doubled, x: Doubled) -> Any:
    xp, quarter = x.xp, x * x / 4
    # By the last term each is under half the one before, so the rest add up to less than it.
    tail = xp.widen(0, 1.0)
    for k in range(bessel.series_terms(_extent(np.max, x), _BESSEL_BITS), 0, -1):
        tail = (tail + 1) * quarter / ((v + k) * k)
    series = xp.log1p(tail)
    return (
        series + (v * xp.log(x / 2) - xp.lgamma(v + 1)) if may_differ_from_zero(v.mid) else series
    )


def _near_ratio(v: Doubled, x: Doubled) -> Any:
    # The deep levels come from float64; the others damp their error by the remaining bits.
    depth = bessel.fraction_depth(_extent(np.max, x), _BESSEL_BITS - 45)
    square, tail = x * x, x * lift(BALLS.bessel_ratio(v + depth, x))
    for k in range(depth, 1, -1):
        tail = square / (2 * (v + k) + tail)
    return x / (2 * (v + 1) + tail)


def log_besseli(v: Doubled, x: Doubled) -> Any:
    """Return log I_v(x)."""
    near = v.mid**2 + x.mid**2 < _DEBYE_RADIUS**2
    return piecewise(near, _near_log_besseli, _far_log_besseli, v, x)


def bessel_ratio(v: Doubled, x: Doubled) -> Any:
    """Return I_{v+1}(x) / I_v(x)."""
    return piecewise(v.mid**2 + x.mid**2 < _DEBYE_RADIUS**2, _near_ratio, _far_ratio, v, x)
