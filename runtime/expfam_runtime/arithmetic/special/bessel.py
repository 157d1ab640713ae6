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

from expfam_runtime.arithmetic.bounded import SMALLEST_NORMAL, TINY, UNIT, everywhere
from expfam_runtime.arithmetic.special.gamma import lgamma
from expfam_runtime.arithmetic.special.scipy_calls import scipy_function
from expfam_runtime.compiler.control import fma, horner, piecewise
from expfam_runtime.compiler.kernel import vectorised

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
        polynomial = _rounded_polynomial(k, derivative)
        total = fma(total, step, polynomial[-1] if is_zero(square) else horner(polynomial, square))
    return total


def series_terms(x: float, bits: int) -> int:
    """Count the terms of the power series, at any order >= -1/2, for 53 to 90 bits.

    The terms peak near x / 2 and fall off like a bell of width sqrt(x) / 2.
    """
    return int(x / 2 + math.sqrt(x * bits / 2.5) + bits / 9)


def fraction_depth(x: float, bits: int) -> int:
    """Count the levels of the continued fraction; level k damps errors by about exp(-2k/x)."""
    return int(math.sqrt(x * bits * 0.75) + bits / 6)


def is_zero(v: Any) -> bool:
    """Tell whether an order is the constant 0, at which much of the work drops out."""
    return isinstance(v, float) and v == 0


def _debye_setup(v: Any, x: Any) -> tuple[Any, Any, int]:
    r = x if is_zero(v) else np.hypot(v, x)
    return r, v if is_zero(v) else (v / r) ** 2, debye_terms(_DEBYE_RADIUS, UNIT / 16)


def _debye_log(v: Any, x: Any, sign: int) -> _Pair:
    """Return log I for sign 1, and log(K / pi) for sign -1."""
    r, square, terms = _debye_setup(v, x)
    order, step = abs(v), sign / r
    angle = order if is_zero(v) else np.arcsinh(order / x)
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
    return value, 8 * UNIT * value + _underflow(value, x)


def _debye_log_i(v: Any, x: Any) -> _Pair:
    return _debye_log(v, x, 1)


def _series_log_i(v: Any, x: Any) -> _Pair:
    quarter, coefficients = x * x / 4, [1.0]
    for k in range(1, series_terms(_DEBYE_RADIUS, 53) + 1):
        coefficients.append(coefficients[-1] / (k * (v + k)))
    series = np.log1p(quarter * horner(coefficients[:0:-1], quarter))
    if is_zero(v):
        return series, 6 * UNIT * series + _underflow(series, x)
    log_x, scale = np.log(x), lgamma(v + 1)
    power = np.where(v == 0, 0.0, v * (log_x - _LOG_2))[()]
    size = series + abs(power) + 2 * abs(scale) + abs(v) + 7 * (v != 0)
    return power - scale + series, 6 * UNIT * size + _underflow(series, x)


def _underflow(value: Any, x: Any) -> Any:
    return np.where((value < SMALLEST_NORMAL / UNIT) & (x > 0), TINY, 0.0)[()]


def _fraction_ratio(v: Any, x: Any) -> _Pair:
    """The continued fraction as a quotient of two sums of positive terms, with one division."""
    square, deeper, denominator = x * x, 0.0, 1.0
    for k in range(fraction_depth(_DEBYE_RADIUS, 53), 0, -1):
        deeper, denominator = denominator, fma(2 * (v + k), denominator, square * deeper)
    value = x * (deeper / denominator)
    return value, 8 * UNIT * value + _underflow(value, x)


def _small_log_k(v: Any, x: Any) -> _Pair:
    order = abs(v)
    value = np.log(scipy_function("kve")(order, x)) - x
    # With v < 32, K overflows only where x < 1e-8 and its leading term is exact to rounding.
    leading = lgamma(order) - _LOG_2 + order * (_LOG_2 - np.log(x))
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
    value, error = piecewise(v * v + x * x < _DEBYE_RADIUS**2, small, large, v, x)
    valid = (v >= lowest_order) & (abs(v) < np.inf) & (x >= 0)
    ordinary = valid & (x < np.inf)
    if everywhere(ordinary):
        return value, error
    value = np.where(ordinary, value, np.where(valid, at_infinity, np.nan))
    return value[()], np.where(ordinary, error, 0.0)[()]


@vectorised
def enclose_log_i(v: Any, x: Any) -> _Pair:
    """Return log I_v(x), for v > -1."""
    return _piecewise(v, x, -1 + UNIT, _series_log_i, _debye_log_i, np.inf)


@vectorised
def enclose_ratio(v: Any, x: Any) -> _Pair:
    """Return I_{v+1}(x) / I_v(x), for v > -1."""
    return _piecewise(v, x, -1 + UNIT, _fraction_ratio, _debye_ratio, 1.0)


@vectorised
def enclose_log_k(v: Any, x: Any) -> _Pair:
    """Return log K_v(x)."""
    return _piecewise(v, x, -np.inf, _small_log_k, _debye_log_k, -np.inf)
