"""The gamma family of functions in float64, with measured error bounds.

SciPy evaluates these one entry at a time. On long arrays it is three or more times faster to
shift the argument by 4 and apply Stirling's series in whole-array passes. The `enclose_` functions
return (value, relative error, absolute error).
"""

import math
from typing import Any

import numpy as np
from scipy import special

from expfam_runtime.numerics.bounded import SMALLEST_NORMAL, UNIT, everywhere
from expfam_runtime.numerics.special.polynomial import horner

Enclosure = tuple[Any, float, Any]

# Below this size the fixed cost of some thirty NumPy calls outweighs the faster passes.
_BULK = 1024
# Within this range no intermediate of the shifted forms overflows or underflows.
_LEAST, _GREATEST = 1e-70, 1e70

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
_BERNOULLI = (-3617 / 510, 7 / 6, -691 / 2730, 5 / 66, -1 / 30, 1 / 42, -1 / 30, 1 / 6)
_TRIGAMMA_SHIFT = 10
_LGAMMA_TABLE = special.gammaln(np.arange(4096.0))


def suits_bulk(x: Any, size: int = _BULK) -> bool:
    """Tell whether the whole-array forms are safe and quicker for an argument."""
    return type(x) is np.ndarray and x.size >= size and x.min() > _LEAST and x.max() < _GREATEST


def _on_half_line(function: Any, x: Any) -> Any:
    """Evaluate with NaN for negative arguments, and with -0.0 taken as 0."""
    if type(x) is np.ndarray:
        return function(x if x.size and x.min() > 0 else np.where(x < 0, np.nan, abs(x)))
    return function(np.nan if x < 0 else abs(x))


def _shifted(x: Any) -> tuple[Any, Any, Any]:
    """Return z = x + 4, t = x (x + 3), and x (x + 1) (x + 2) (x + 3) = t (t + 2)."""
    t = x + 3.0
    t *= x
    rising = t + 2.0
    rising *= t
    return x + 4.0, t, rising


def _looked_up(x: Any) -> Any:
    """Return log Gamma of a long array of small whole numbers; None for anything else."""
    if type(x) is not np.ndarray or x.size < _BULK or x.item(0) % 1 or x.item(-1) % 1:
        return None
    if not (x.min() >= 1 and x.max() < len(_LGAMMA_TABLE)):
        return None
    whole = x.astype(np.intp)
    return None if np.count_nonzero(whole != x) else _LGAMMA_TABLE[whole]


def lgamma(x: Any) -> Any:
    """Return log Gamma(x), as SciPy does."""
    found = _looked_up(x)
    return special.gammaln(x) if found is None else found


def enclose_lgamma(x: Any) -> Enclosure:
    """Return log Gamma(x). Near its zeros, at 1 and 2, only the absolute error is small."""
    if (found := _looked_up(x)) is not None:
        return found, 5 * UNIT, None
    if not suits_bulk(x):
        at_zero = type(x) is np.float64 and x in (1, 2)
        return _on_half_line(special.gammaln, x), 5 * UNIT, None if at_zero else 6 * UNIT
    z, scratch, rising = _shifted(x)
    step = 1.0 / z
    small = horner(_LGAMMA_REMAINDER, np.multiply(step, step, out=scratch))
    small *= step
    small += (math.log(2 * math.pi) - 1) / 2
    value = np.log(z, out=step)
    value -= 1.0
    z -= 0.5
    value *= z
    value -= np.log(rising, out=rising)
    value += small
    return value, 9 * UNIT, 32 * UNIT


def enclose_digamma(x: Any) -> Enclosure:
    """Return digamma(x). Near its zero only the absolute error is small."""
    if not suits_bulk(x):
        return _on_half_line(special.digamma, x), 4 * UNIT, 3 * UNIT
    z, t, rising = _shifted(x)
    # 1/x + ... + 1/(x + 3) is the logarithmic derivative of t (t + 2).
    poles = x * 4.0
    poles += 6.0
    t += 1.0
    poles *= t
    poles /= rising
    step = np.divide(1.0, z, out=t)
    small = horner(_DIGAMMA_REMAINDER, np.multiply(step, step, out=rising))
    small *= step
    small += 0.5
    small *= step
    value = np.log(z, out=z)
    value -= poles
    value -= small
    return value, 7 * UNIT, 12 * UNIT


def enclose_gap(a: Any, b: Any) -> tuple[Any, Any, Any]:
    """Return lgamma(b) - lgamma(a) - (b - a) digamma(a), its error and |b - a|, for long arrays.

    Each logarithm of the shifted series is taken of a ratio, from the exact difference. The error
    then shrinks with b - a, where that of three separate functions would stay as it is.
    """
    (za, ta, rising_a), (zb, tb, rising_b) = _shifted(a), _shifted(b)
    change = b - a
    distance = abs(change)

    # The two rising products differ by (b - a) (a + b + 3) (ta + tb + 2).
    ta += 1.0
    tb += 1.0
    tb += ta
    shift = np.add(za, b)
    shift -= 1.0
    shift *= tb
    shift *= distance
    shift /= np.minimum(rising_a, rising_b, out=rising_b)
    np.log1p(shift, out=shift)
    growth = np.divide(distance, np.minimum(za, zb, out=tb), out=tb)
    np.log1p(growth, out=growth)
    growth *= np.subtract(zb, 0.5, out=rising_b)

    # The slope at a, less log(za) + 1: the poles of the shift, and the series.
    slope = a * 4.0
    slope += 6.0
    slope *= ta
    slope /= rising_a
    step = np.divide(1.0, za, out=za)
    square = np.multiply(step, step, out=ta)
    series = horner(_DIGAMMA_REMAINDER, square)
    series *= step
    series += 0.5
    series *= step
    slope += series
    below = horner(_LGAMMA_REMAINDER, square)
    below *= step
    step = np.divide(1.0, zb, out=zb)
    value = horner(_LGAMMA_REMAINDER, np.multiply(step, step, out=square))
    value *= step
    value -= below

    error = np.add(slope, 1.0, out=rising_a)
    error *= distance
    error += growth
    error += shift
    error *= 6 * UNIT
    error += 2 * UNIT
    slope -= 1.0
    slope *= change
    value += slope
    growth -= shift
    growth *= np.sign(change, out=change)
    value += growth
    return value, error, distance


def _far_trigamma(z: Any) -> Any:
    step = 1.0 / z
    return ((horner(_BERNOULLI, step * step) * step + 0.5) * step + 1.0) * step


def scalar_trigamma(x: float) -> float:
    """Return the derivative of digamma at a Python float whose square does not underflow."""
    poles = 0.0
    while x < _TRIGAMMA_SHIFT:
        poles += 1.0 / (x * x)
        x += 1.0
    return poles + float(_far_trigamma(x))


def _bulk_trigamma(x: Any) -> Any:
    value = _far_trigamma(x + _TRIGAMMA_SHIFT)
    for k in reversed(range(_TRIGAMMA_SHIFT)):
        step = x + float(k)
        step *= step
        value += np.divide(1.0, step, out=step)
    return value


def polygamma(n: int, x: Any) -> Any:
    """Return the n-th derivative of digamma, for n >= 1."""
    # SciPy's zeta is ten times slower than its lgamma, so the passes pay much sooner.
    if n == 1 and suits_bulk(x, _BULK // 4):
        return _bulk_trigamma(x)
    scale = (-1.0) ** (n + 1) * math.factorial(n)
    return scale * _on_half_line(lambda a: special.zeta(n + 1, a), x)


def enclose_polygamma(n: int, x: Any) -> Enclosure:
    """Return the n-th derivative of digamma. SciPy's zeta underflows without notice."""
    value, lost = polygamma(n, x), SMALLEST_NORMAL * math.factorial(n)
    # So small a radius would itself underflow in every later product, so it is left out if it can.
    return value, (17 + 2 * n) * UNIT, None if everywhere(abs(value) > lost / UNIT) else lost


def enclose_zeta(s: Any, a: Any) -> Enclosure:
    """Return the Hurwitz zeta function for s > 1, where SciPy has it."""
    value = special.zeta(s, a)
    # Each (a + k)**-s magnifies the rounding of a + k by s. Beyond 1e8 SciPy keeps two terms of
    # the expansion in 1/a, and so omits s (s - 1) / (12 a**2) of the value.
    omitted = np.where(a > 1e8, (s / np.maximum(a, 1e8)) ** 2, 0.0)
    return value, 16 * UNIT, (2 * UNIT * s + omitted) * value + SMALLEST_NORMAL
