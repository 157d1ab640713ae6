"""Elementary functions of double-doubles, each for finite arguments in a stated range.

They are written in the arithmetic's own operations, which bound their rounding errors. Only the
truncation of a series, and its terms that are small enough for float64, need a bound by hand.
"""

import math
from collections.abc import Callable, Sequence
from fractions import Fraction
from functools import cache, partial
from typing import Any

import numpy as np

from expfam_runtime.arithmetic.bounded import UNIT
from expfam_runtime.arithmetic.doubled.number import (
    DOUBLED_UNIT,
    Doubled,
    constant,
    join,
    renormalised,
)
from expfam_runtime.compiler import control
from expfam_runtime.compiler.control import Table, horner, power_of_two, two_product, two_sum

PI = constant(Fraction("3.141592653589793238462643383279502884197"))
_LOG_2 = constant(Fraction("0.6931471805599453094172321214581765680755"))
# Table steps per unit of the argument of log, and per factor of two in exp.
_LOG_STEPS, _EXP_STEPS = 4096, 1024


class Series:
    """A power series whose first `precise` terms need double-doubles, and the rest only floats.

    The terms in floats must decrease, and the last coefficient serves only to bound the remainder
    for arguments up to `largest`.
    """

    def __init__(self, coefficients: Sequence[Fraction], precise: int, largest: float) -> None:
        self.head = [constant(c) for c in reversed(coefficients[:precise])]
        self.tail = [float(c) for c in reversed(coefficients[precise:-1])]
        self.remainder = 2 * abs(float(coefficients[-1])) * largest ** len(self.tail)

    def __call__(self, x: Doubled) -> Doubled:
        with np.errstate(under="ignore"):
            tail = horner(self.tail, x.mid)
        total = Doubled(tail, None, 0.0, 4 * UNIT * abs(tail) + self.remainder)
        for coefficient in self.head:
            total = total * x + coefficient
        return total


piecewise = partial(control.piecewise, join=join)


def _tabulated(values: Doubled) -> Callable[[Any], Doubled]:
    """Give a table one relative bound, so that a look-up gathers only the two words."""
    nonzero = values.mid != 0
    worst = float(np.max(values.xp.radius(values)[nonzero] / abs(values.mid[nonzero])))
    high, low = Table(values.mid), Table(values.low)
    return lambda index: Doubled(high[index], low[index], worst)


def sqrt(x: Doubled) -> Doubled:
    """Return the square root of an exact positive number, by one Newton step."""
    root = np.sqrt(x.mid)
    square, error = two_product(root, root)
    residual = (x.mid - square) - error
    if x.low is not None:
        residual += x.low
    return Doubled(*renormalised(root, residual / (2 * root)), 8 * DOUBLED_UNIT)


@cache
def _log_table() -> Callable[[Any], Doubled]:
    """Return log(j / 4096) from 3/4 to 3/2, as 2 atanh(s) with |s| <= 1/5."""
    points = Doubled(np.arange(3 * _LOG_STEPS // 4, 3 * _LOG_STEPS // 2 + 1) / _LOG_STEPS)
    s = (points - 1) / (points + 1)
    return _tabulated(s * Series([Fraction(2, 2 * k + 1) for k in range(25)], 12, 0.04)(s * s))


def _log_of_sum(high: Any, low: Any, extra: Any = None) -> Doubled:
    """Return log(high + low + extra) as e log 2 + log c + 2 atanh(s), for a tabulated c."""
    exponent = np.frexp(high * (4 / 3))[1] - 1
    scale = np.ldexp(1.0, -exponent)
    mantissa = high * scale
    steps = np.rint(mantissa * _LOG_STEPS)
    nearest = steps / _LOG_STEPS
    gap = Doubled(mantissa - nearest)
    for word in (low, extra):
        if word is not None:
            gap = gap + Doubled(word * scale)
    twice_s = gap / (gap * 0.5 + Doubled(nearest))
    with np.errstate(under="ignore"):
        # |s| < 2**-13, so the term in s**9 is below one rounding of the cubic one.
        square = twice_s.mid * twice_s.mid
        cubic = horner((1 / 448, 1 / 80, 1 / 12), square) * square * twice_s.mid
        rest = Doubled(cubic, None, 0.0, 8 * UNIT * abs(cubic))
    result = _log_table()(steps - 3 * _LOG_STEPS // 4) + (twice_s + rest)
    total: Doubled = result + _LOG_2 * exponent
    return total


def log(x: Doubled) -> Doubled:
    """Return the logarithm of an exact positive number."""
    return _log_of_sum(x.mid, x.low)


def log1p(x: Doubled) -> Doubled:
    """Return log(1 + x) for an exact x > -1. Three words hold 1 + x exactly."""
    high, low = two_sum(x.mid, 1.0)
    if x.low is None:
        return _log_of_sum(high, low)
    low, extra = two_sum(low, x.low)
    return _log_of_sum(*two_sum(high, low), extra)


def _expm1_series(terms: int, precise: int, largest: float) -> Series:
    return Series([Fraction(1, math.factorial(k + 1)) for k in range(terms)], precise, largest)


_EXP_STEP = _LOG_2.scaled(1 / _EXP_STEPS)
_SHORT_EXPM1 = _expm1_series(9, 3, 0.35 / _EXP_STEPS)


@cache
def _expm1_table() -> Callable[[Any], Doubled]:
    """Return 2**(j / 1024) - 1 for |j| <= 512."""
    x = _EXP_STEP * np.arange(-_EXP_STEPS // 2, _EXP_STEPS // 2 + 1)
    return _tabulated(x * _expm1_series(25, 13, 0.35)(x))


def _exp_parts(x: Doubled) -> tuple[Any, Doubled]:
    """Return a power of two and e, with exp(x) = power * (1 + e)."""
    steps = np.rint(x.mid * (_EXP_STEPS / math.log(2)))
    r = x - _EXP_STEP * steps
    shifted = steps + _EXP_STEPS // 2
    coarse, fine = _expm1_table()(shifted % _EXP_STEPS), r * _SHORT_EXPM1(r)
    return power_of_two(shifted // _EXP_STEPS), coarse + fine * (coarse + 1)


def exp(x: Doubled) -> Doubled:
    """Return exp(x) for |x| < 600."""
    power, excess = _exp_parts(x)
    return (excess + 1).scaled(power)


def expm1(x: Doubled) -> Doubled:
    """Return exp(x) - 1 for |x| < 600."""
    power, excess = _exp_parts(x)
    return excess.scaled(power) + (Doubled(power) - 1)


def softplus(x: Doubled) -> Doubled:
    """Return log(1 + exp(x))."""
    result: Doubled = x.scaled(1.0 * (x.mid > 0)) + x.xp.log1p(x.xp.exp(-abs(x)))
    return result


def sinh(x: Doubled) -> Doubled:
    """Return sinh(x) for |x| < 600."""
    excess = expm1(abs(x))
    return (excess + excess / (excess + 1)).scaled(np.sign(x.mid) / 2)


def cosh(x: Doubled) -> Doubled:
    """Return cosh(x) for |x| < 600."""
    growth = exp(x)
    return (growth + 1 / growth) / 2


def tanh(x: Doubled) -> Doubled:
    """Return tanh(x) for |x| < 300."""
    excess = expm1(2 * x)
    return excess / (excess + 2)


_SINE = Series([Fraction((-1) ** k, math.factorial(2 * k + 1)) for k in range(19)], 10, 3.0)


def _shifted_sine(x: Doubled, phase: float) -> Doubled:
    """Return sin(x + phase pi), reduced to within a quarter turn of 0."""
    half_turns = np.rint(x.mid / math.pi + phase)
    r = x - PI * (half_turns - phase)
    sine: Doubled = r * _SINE(r * r)
    return sine.scaled(1 - 2 * (half_turns % 2))


def sin(x: Doubled) -> Doubled:
    """Return sin(x) for |x| < 1e14."""
    return _shifted_sine(x, 0.0)


def cos(x: Doubled) -> Doubled:
    """Return cos(x) for |x| < 1e14."""
    return _shifted_sine(x, 0.5)


def atan2(y: Doubled, x: Doubled) -> Doubled:
    """Correct the float64 angle by the tangent of what is left, which is below 1e-15."""
    angle = Doubled(np.arctan2(y.mid + 0.0, x.mid + 0.0))
    sine, cosine = sin(angle), cos(angle)
    return angle + (y * cosine - x * sine) / (x * cosine + y * sine)
