"""The gamma family of functions in float64, with measured error bounds.

Each shifts its argument up by a few steps and applies Stirling's series, with no branch. The
`enclose_` functions return (value, relative error, absolute error).
"""

import math
from typing import Any

import numpy as np

from expfam_runtime.arithmetic.bounded import SMALLEST_NORMAL, UNIT, everywhere, positive_part
from expfam_runtime.arithmetic.special.scipy_calls import scipy_function
from expfam_runtime.compiler.control import fma, horner
from expfam_runtime.compiler.kernel import vectorised

Enclosure = tuple[Any, float, Any]

#: Within this range no intermediate of the shifted forms overflows or underflows. Beyond it, the
#: shift and the series are far below one rounding of the leading term.
LEAST, GREATEST = 1e-70, 1e70

# Chebyshev fits, in w = 1 / z**2 on z >= 4, to z * (lgamma(z) - (z - 1/2) log z + z - log(2 pi)/2)
# and to z**2 * (log z - 1/(2z) - digamma(z)). Their errors add under 1 and 3 roundings.
_LGAMMA_REMAINDER = (
    -0.009270537961723677,
    0.004897400222972809,
    -0.0018485657084907699,
    0.0008398890452701349,
    -0.0005952098662897389,
    0.0007936505792475166,
    -0.00277777777714881,
    0.08333333333333302,
)
_DIGAMMA_REMAINDER = (
    -0.12187734127140076,
    0.060156789876368126,
    -0.02005399419388151,
    0.007547968675167764,
    -0.004166247559344269,
    0.003968250794862893,
    -0.008333333324038556,
    0.0833333333333288,
)
# Bernoulli numbers B_16 to B_2. At z >= 10 the next term of trigamma is under 6e-18.
BERNOULLI = (-3617 / 510, 7 / 6, -691 / 2730, 5 / 66, -1 / 30, 1 / 42, -1 / 30, 1 / 6)
TRIGAMMA_SHIFT = 10

zeta = scipy_function("zeta")


def _on_half_line(x: Any) -> Any:
    """Make negative arguments NaN, and take -0.0 as 0."""
    return x if everywhere(x > 0) else np.where(x < 0, np.nan, abs(x))[()]


def shifted(x: Any) -> tuple[Any, Any, Any]:
    """Return 1 / (x + 4), t = x (x + 3), and x (x + 1) (x + 2) (x + 3) = t (t + 2)."""
    t = (x + 3) * x
    return 1 / (x + 4), t, (t + 2) * t


def lgamma_series(step: Any) -> Any:
    """Return lgamma(z) - (z - 1/2) log(z) + z - log(2 pi)/2, at z = 1/step >= 4."""
    return horner(_LGAMMA_REMAINDER, step * step) * step


def digamma_series(step: Any) -> Any:
    """Return z (log(z) - digamma(z)), at z = 1/step >= 4."""
    return fma(horner(_DIGAMMA_REMAINDER, step * step), step, 0.5)


def digamma_deficit(x: Any, step: Any, t: Any, rising: Any) -> Any:
    """Return log(x + 4) - digamma(x). The shift's poles are the derivative of log(t (t + 2))."""
    return fma(digamma_series(step), step, fma(x, 4, 6) * (t + 1) / rising)


@vectorised
def lgamma(x: Any) -> Any:
    """Return log Gamma(x)."""
    x = _on_half_line(x)
    step, _, rising = shifted(np.minimum(x, GREATEST))
    value = fma(np.log(x + 4) - 1, x + 3.5, -np.log(rising))
    value += lgamma_series(step) + (math.log(2 * math.pi) - 1) / 2
    return np.where((x == 1) | (x == 2), 0.0, value)[()]


def enclose_lgamma(x: Any) -> Enclosure:
    """Return log Gamma(x). Near its zeros, at 1 and 2, only the absolute error is small."""
    return lgamma(x), 9 * UNIT, 32 * UNIT * ((x != 1) & (x != 2))


@vectorised
def digamma(x: Any) -> Any:
    """Return the derivative of log Gamma."""
    x = _on_half_line(x)
    near = np.minimum(x, GREATEST)
    return np.log(x + 4) - digamma_deficit(near, *shifted(near))


def enclose_digamma(x: Any) -> Enclosure:
    """Return digamma(x). Near its zero only the absolute error is small."""
    return digamma(x), 7 * UNIT, 12 * UNIT


@vectorised
def enclose_gap(a: Any, b: Any) -> tuple[Any, Any]:
    """Return lgamma(b) - lgamma(a) - (b - a) digamma(a) and its error, within the range above.

    Each logarithm of the shifted series is taken of a ratio, from the exact difference. The error
    then shrinks with b - a, where that of three separate functions would stay as it is.
    """
    (step_a, ta, rising_a), (step_b, tb, rising_b) = shifted(a), shifted(b)
    change = b - a
    distance = abs(change)
    # The two rising products differ by (b - a) (a + b + 3) (ta + tb + 2).
    shift = np.log1p((a + b + 3) * (ta + tb + 2) * distance / np.minimum(rising_a, rising_b))
    growth = np.log1p(distance / (np.minimum(a, b) + 4)) * (b + 3.5)
    slope = digamma_deficit(a, step_a, ta, rising_a)
    value = fma(slope - 1, change, lgamma_series(step_b) - lgamma_series(step_a))
    value += np.where(change < 0, shift - growth, growth - shift)
    return value, fma(fma(slope + 1, distance, growth + shift), 6 * UNIT, 2 * UNIT)


@vectorised
def _trigamma(x: Any) -> Any:
    x = _on_half_line(x)
    step = 1 / (x + TRIGAMMA_SHIFT)
    value = horner((horner(BERNOULLI, step * step), 0.5, 1.0), step) * step
    for k in reversed(range(TRIGAMMA_SHIFT)):
        pole = 1 / (x + k)
        value = fma(pole, pole, value)
    return value


def polygamma(n: int, x: Any) -> Any:
    """Return the n-th derivative of digamma, for n >= 1."""
    if n == 1:
        return _trigamma(x)
    return (-1.0) ** (n + 1) * math.factorial(n) * zeta(n + 1, _on_half_line(x))


def enclose_polygamma(n: int, x: Any) -> Enclosure:
    """Return the n-th derivative of digamma, which underflows without notice."""
    value, lost = polygamma(n, x), SMALLEST_NORMAL * math.factorial(n)
    # So small a radius would itself underflow in every later product, so it is left out if it can.
    return value, (17 + 2 * n) * UNIT, None if everywhere(abs(value) > lost / UNIT) else lost


def enclose_zeta(s: Any, a: Any) -> Enclosure:
    """Return the Hurwitz zeta function for s > 1, where SciPy has it."""
    value = zeta(s, a)
    # Each (a + k)**-s magnifies the rounding of a + k by s. Beyond 1e8 SciPy keeps two terms of
    # the expansion in 1/a, and so omits s (s - 1) / (12 a**2) of the value.
    omitted = np.where(a > 1e8, (s / np.maximum(a, 1e8)) ** 2, 0.0)
    return value, 16 * UNIT, (2 * UNIT * s + omitted) * value + SMALLEST_NORMAL


def enclose_log_abs_gamma(a: Any, b: Any) -> Enclosure:
    """Enclose log |gamma(a + b i)| for a >= 0, by the real part of Stirling's series."""
    a = _on_half_line(a)
    u = a + TRIGAMMA_SHIFT
    size, angle = np.hypot(u, b), np.arctan2(b, u)
    logs = [np.log(np.hypot(a + j, b)) for j in range(TRIGAMMA_SHIFT)]
    rising, falling = (u - 0.5) * np.log(size) + math.log(2 * math.pi) / 2, b * angle + u
    step = 1 / np.minimum(size, 1e18)  # Beyond it the series is below a rounding of the rest.
    series = sum(
        number / (n * (n - 1)) * step ** (n - 1) * np.cos((n - 1) * angle)
        for n, number in zip(range(16, 0, -2), BERNOULLI, strict=True)
    )
    error = 8 * UNIT * (rising + falling + sum(map(abs, logs)))
    return rising - falling - sum(logs) + series, UNIT, error


def log_abs_gamma_spread(y: Any, a: Any, b: Any, ea: Any, eb: Any) -> Any:
    """Bound its change: for a >= 0, digamma(z) is log(z + 1) - 1/z to within 1."""
    pole = 1 / positive_part(np.hypot(a, b) - ea - eb)
    change = ea * (np.log(a + abs(b) + ea + eb + 1) + 1 + pole) + eb * (3 + pole)
    return np.where(a >= ea, change, np.inf)[()]
