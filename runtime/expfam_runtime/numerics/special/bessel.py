"""Modified Bessel functions in float64, at any order and argument.

With r = hypot(v, x), Debye's expansion (DLMF 10.41) is a series in 1/r whose coefficients are
polynomials in (v/r)**2, so it serves large orders and large arguments alike. Below that range I
comes from its power series, and the ratio from its continued fraction. The `enclose_` functions
return a value and an absolute bound on its error.
"""

import math
from collections.abc import Callable
from fractions import Fraction
from functools import cache
from typing import Any

import numpy as np
from scipy import special

from expfam_runtime.numerics.bounded import TINY, UNIT, everywhere
from expfam_runtime.numerics.special.polynomial import horner

# At r = 32 the first of Debye's terms to be left out, the 17th, is below 2**-57.
_DEBYE_RADIUS = 32.0
_MOST_DEBYE_TERMS = 26
_LOG_2 = math.log(2)

_Pair = tuple[Any, Any]


@cache
def debye_polynomial(k: int, derivative: bool = False) -> tuple[Fraction, ...]:
    """Return U_k(p) / p**k as a polynomial in p**2, highest power first (DLMF 10.41.9).

    With `derivative`, U_k is replaced by U_k / 2 + p U_k', which the ratio needs.
    """
    if derivative:
        plain = debye_polynomial(k)
        return tuple(c * (Fraction(1, 2) + 3 * k - 2 * i) for i, c in enumerate(plain))
    if k == 0:
        return (Fraction(1),)
    result = [Fraction(0)] * (k + 1)
    for j, c in enumerate(reversed(debye_polynomial(k - 1))):
        power = k - 1 + 2 * j
        result[j] += c * (Fraction(power, 2) + Fraction(1, 8 * (power + 1)))
        result[j + 1] -= c * (Fraction(power, 2) + Fraction(5, 8 * (power + 3)))
    return tuple(reversed(result))


@cache
def _rounded_polynomial(k: int, derivative: bool) -> tuple[float, ...]:
    return tuple(map(float, debye_polynomial(k, derivative)))


def debye_terms(r: float, accuracy: float) -> int:
    """Count the terms that reach `accuracy`. Each polynomial is largest at p = 0."""
    k, power = 2, 1 / r / r
    while k < _MOST_DEBYE_TERMS and _rounded_polynomial(k, False)[-1] * power > accuracy:
        k, power = k + 1, power / r
    return k


def debye_sum(square: Any, step: Any, orders: range, derivative: bool = False) -> Any:
    """Sum polynomial_k(square) * step**(k - orders.start) over the orders."""
    total = 0.0
    for k in reversed(orders):
        total = total * step + horner(_rounded_polynomial(k, derivative), square)
    return total


def series_terms(x: float, bits: int) -> int:
    """Count the terms of the power series, at any order >= -1/2, for 53 to 90 bits.

    The terms peak near x / 2 and fall off like a bell of width sqrt(x) / 2.
    """
    return int(x / 2 + math.sqrt(x * bits / 2.5) + bits / 9)


def fraction_depth(x: float, bits: int) -> int:
    """Count the levels of the continued fraction; level k damps errors by about exp(-2k/x)."""
    return int(math.sqrt(x * bits * 0.75) + bits / 6)


def _least(x: Any) -> float:
    return float(x.min() if x.ndim else x)


def _greatest(x: Any) -> float:
    return float(x.max() if x.ndim else x)


def _debye_setup(v: Any, x: Any) -> tuple[Any, Any, int]:
    r = np.hypot(v, x)
    square = (v / r) ** 2 if v.ndim or v else 0.0
    return r, square, debye_terms(_least(r), UNIT / 16)


def _debye_log(v: Any, x: Any, sign: int) -> _Pair:
    """Return log I for sign 1, and log(K / pi) for sign -1."""
    r, square, terms = _debye_setup(v, x)
    order, step = abs(v), sign / r
    angle = np.arcsinh(order / x)
    if not everywhere(angle < np.inf):
        angle = np.where(angle < np.inf, angle, _LOG_2 + np.log(order) - np.log(x))[()]
    decay = order * angle
    series = np.log1p(step * debye_sum(square, step, range(1, terms)))
    value = sign * (r - decay) + (series - 0.5 * (np.log(r) + math.log(2 * math.pi)))
    return value, 4 * UNIT * r + 6 * UNIT * decay


def _debye_ratio(v: Any, x: Any) -> _Pair:
    r, square, terms = _debye_setup(v, x)
    step = 1 / r
    correction = debye_sum(square, step, range(terms), True) / debye_sum(square, step, range(terms))
    value = x / r * (1 / (1 + v / r) - step * correction)
    return value, 8 * UNIT * value + TINY


def _series_log_i(v: Any, x: Any) -> _Pair:
    quarter, tail, terms = x * x / 4, 0.0, series_terms(_greatest(x), 53)
    if v.ndim:
        for k in range(terms, 0, -1):
            tail = (tail + 1.0) * quarter / (k * (v + k))
    else:
        counts = np.arange(1.0, terms + 1)
        tail = quarter * horner((1 / np.cumprod(counts * (v + counts)))[::-1], quarter)
    series = np.log1p(tail)
    if not v.ndim and v == 0:
        return series, 6 * UNIT * series + TINY * (x > 0)
    log_x, scale = np.log(x), special.gammaln(v + 1)
    power = np.where(v == 0, 0.0, v * (log_x - _LOG_2))[()]
    size = series + abs(power) + abs(scale) + abs(v) + (v != 0)
    return power - scale + series, 6 * UNIT * size + TINY * (x > 0)


def _fraction_ratio(v: Any, x: Any) -> _Pair:
    square, tail = x * x, 0.0
    for k in range(fraction_depth(_greatest(x), 53), 1, -1):
        tail = square / (tail + 2 * (v + k))
    value = x / (2 * (v + 1) + tail)
    return value, 8 * UNIT * value + TINY * (x > 0)


def _small_log_k(v: Any, x: Any) -> _Pair:
    order = abs(v)
    value = np.log(special.kve(order, x)) - x
    # With v < 32, K overflows only where x < 1e-8 and its leading term is exact to rounding.
    leading = special.gammaln(order) - _LOG_2 + order * (_LOG_2 - np.log(x))
    value = np.where(value < np.inf, value, np.where(order > 0.5, leading, np.nan))
    value = np.where(x == 0, np.inf, value)[()]
    # AMOS loses up to 3 digits near x = 2, where it changes method.
    return value, UNIT * (4096 + 8 * abs(value))


def _debye_log_k(v: Any, x: Any) -> _Pair:
    value, error = _debye_log(v, x, -1)
    return value + math.log(math.pi), error


def _piecewise(
    v: Any,
    x: Any,
    lowest_order: float,
    small: Callable[[Any, Any], _Pair],
    large: Callable[[Any, Any], _Pair],
    at_infinity: float,
) -> _Pair:
    v, x = np.asarray(v, np.float64)[()], np.asarray(x, np.float64)[()]
    with np.errstate(all="ignore"):
        valid = (v >= lowest_order) & (abs(v) < np.inf) & (x >= 0)
        near = v * v + x * x < _DEBYE_RADIUS**2
        pieces = ((small, valid & near), (large, valid & ~near & (x < np.inf)))
        for method, chosen in pieces:
            if chosen.size and everywhere(chosen):
                return method(v, x)
        value, error = np.where(valid, at_infinity, np.nan), np.zeros(valid.shape)
        for method, chosen in pieces:
            if chosen.any():
                orders = np.broadcast_to(v, chosen.shape)[chosen] if v.ndim else v
                points = np.broadcast_to(x, chosen.shape)[chosen]
                value[chosen], error[chosen] = method(orders, points)
        return value[()], error[()]


def enclose_log_i(v: Any, x: Any) -> _Pair:
    """Return log I_v(x), for v > -1."""
    return _piecewise(v, x, -1 + UNIT, _series_log_i, lambda v, x: _debye_log(v, x, 1), np.inf)


def enclose_ratio(v: Any, x: Any) -> _Pair:
    """Return I_{v+1}(x) / I_v(x), for v > -1."""
    return _piecewise(v, x, -1 + UNIT, _fraction_ratio, _debye_ratio, 1.0)


def enclose_log_k(v: Any, x: Any) -> _Pair:
    """Return log K_v(x)."""
    return _piecewise(v, x, -np.inf, _small_log_k, _debye_log_k, -np.inf)
