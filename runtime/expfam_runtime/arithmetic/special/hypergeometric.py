"""Logarithms of the incomplete gamma and beta functions, and of Kummer's function.

Float64 values are SciPy's where those are sound, and otherwise Arb's. SciPy works through
exponentials, so the error of a logarithm is some roundings of the terms in their exponents.
"""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from expfam_runtime.arithmetic.arb.precision import holding
from expfam_runtime.arithmetic.bounded import TINY, UNIT, positive_part
from expfam_runtime.arithmetic.special.gamma import Enclosure
from expfam_runtime.arithmetic.special.scipy_calls import scipy_function

_gammainc, _gammaincc, _gammaln, _betainc, _hyp1f1 = map(
    scipy_function, ("gammainc", "gammaincc", "gammaln", "betainc", "hyp1f1")
)
# Against Arb, SciPy erred by at most a fifth of this for each unit of size, up to such shapes.
_ROUNDING, _LARGEST_SHAPE = 128 * UNIT, 1e4
# Below this a float is close to underflow, and may have lost digits on the way.
_SMALLEST = 1e-280
# Beyond this lower parameter Arb's own methods can take seconds and fail, so a series is summed.
_ARB_SHAPE, _MOST_TERMS = 200, 100_000


def _series(x: Any, above: list[Any], below: Any) -> Any:
    """Return the hypergeometric function with one lower parameter, and one or two upper ones."""
    from flint import ctx

    if below > _ARB_SHAPE and x > 0 and all(a > 0 for a in above):
        term = total = type(x)(1)
        first, second = above[0], above[-1] if above[1:] else None
        for n in range(_MOST_TERMS):
            rise, fall = (first + n) / (n + 1), (1 if second is None else second + n) / (below + n)
            # Each of the two factors moves steadily towards its limit, 1 or 0.
            later = x * rise.max(1) * (fall if second is None else fall.max(1))
            if later < 1 and (rest := term * later / (1 - later)) < total / 2**ctx.prec:
                return total + type(x)(0, rest.upper())
            term *= x * rise * fall
            total += term
    return x.hypgeom_2f1(*above, below) if above[1:] else x.hypgeom_1f1(*above, below)


def arb_lower_gamma(a: Any, x: Any) -> Any:
    """Return the logarithm of the integral of t**(a - 1) exp(-t) up to x."""
    if x > a + 1:
        return a.lgamma() + (-x.gamma_upper(a) * a.rgamma()).log1p()
    return a * x.log() - x + (_series(x, [type(x)(1)], a + 1) / a).log()


def arb_upper_gamma(a: Any, x: Any) -> Any:
    """Return the logarithm of that integral from x on."""
    if a > 1 and x < a:
        return a.lgamma() + (-(arb_lower_gamma(a, x) - a.lgamma()).exp()).log1p()
    return x.gamma_upper(a).log()


def arb_lower_beta(a: Any, b: Any, x: Any) -> Any:
    """Return the logarithm of the integral of t**(a - 1) (1 - t)**(b - 1) up to x."""
    whole = a.lgamma() + b.lgamma() - (a + b).lgamma()
    if b > 0 and x * (a + b + 2) > a + 1:
        return whole + (-(arb_lower_beta(b, a, 1 - x) - whole).exp()).log1p() if x != 1 else whole
    return a * x.log() + b * (-x).log1p() + (_series(x, [type(x)(1), a + b], a + 1) / a).log()


def arb_kummer(a: Any, b: Any, x: Any) -> Any:
    """Return log M(a, b, x)."""
    if not abs(x) < _MOST_TERMS / 2:
        return x.hypgeom_1f1(a, b).log()
    return x + _series(-x, [b - a], b).log() if x < 0 else _series(x, [a], b).log()


def _by_arb(function: Callable[..., Any], *arguments: float) -> float:
    from flint import arb

    for bits in (128, 1024, 4096):
        with holding(bits):
            value = function(*map(arb, arguments))
            if value.is_finite() and value.rel_one_accuracy_bits() > 53:
                return float(value)
    return math.nan


def _completed(
    function: Callable[..., Any], value: Any, size: Any, sound: Any, *arguments: Any
) -> Enclosure:
    """An enclosure, with Arb's values where SciPy's are not sound and the arguments are finite."""
    value, size, sound, *arrays = np.broadcast_arrays(value, size, sound, *arguments)
    value = value.copy()
    redo = ~sound & np.isfinite(arrays).all(axis=0) & (arrays[-1] != 0)
    rows = zip(*(array[redo].tolist() for array in arrays), strict=True)
    value[redo] = [_by_arb(function, *row) for row in rows]
    return value[()], 2 * UNIT, (_ROUNDING * (1 + np.where(redo, 0, size)))[()]


def _x_log(a: Any, x: Any) -> Any:
    return abs(a * np.log(np.where(x > 0, x, 1)))


@np.errstate(all="ignore")
def _incomplete_gamma(function: Callable[..., Any], share: Any, a: Any, x: Any) -> Enclosure:
    whole, sound = _gammaln(a), (share > _SMALLEST) & (a > 0) & (a < _LARGEST_SHAPE)
    size = abs(whole) + np.where(share < 1, _x_log(a, x) + x, 0)
    return _completed(function, np.log(share) + whole, size, sound, a, x)


def enclose_lower_gamma(a: Any, x: Any) -> Enclosure:
    """Enclose `arb_lower_gamma`, for a > 0."""
    return _incomplete_gamma(arb_lower_gamma, _gammainc(a, x), a, x)


def enclose_upper_gamma(a: Any, x: Any) -> Enclosure:
    """Enclose `arb_upper_gamma`, for any a."""
    return _incomplete_gamma(arb_upper_gamma, _gammaincc(a, x), a, x)


@np.errstate(all="ignore")
def enclose_lower_beta(a: Any, b: Any, x: Any) -> Enclosure:
    """Enclose `arb_lower_beta`, for a > 0."""
    share, gammas = _betainc(a, b, x), (_gammaln(a), _gammaln(b), -_gammaln(a + b))
    size = sum(map(abs, gammas)) + _x_log(a, x) + _x_log(b, 1 - x)
    sound = (share > _SMALLEST) & (np.minimum(a, b) > 0) & (a + b < _LARGEST_SHAPE)
    return _completed(arb_lower_beta, np.log(share) + sum(gammas), size, sound, a, b, x)


@np.errstate(all="ignore")
def enclose_kummer(a: Any, b: Any, x: Any) -> Enclosure:
    """Enclose `arb_kummer`. Where M would overflow, it is exp(x) M(b - a, b, -x)."""
    usual, large = (a > 0) & (a < b) & (b < _LARGEST_SHAPE) & (abs(x) < 1e15), x > 500
    first, point = np.where(large, b - a, a), np.where(large, -x, x)
    scaled = _hyp1f1(first, b, np.where(usual, point, 0))
    value = np.log(scaled) + np.where(large, x, 0)
    size = abs(np.log(scaled)) + b * np.log(2 + abs(x))
    value, relative, error = _completed(
        arb_kummer, value, size, usual & (scaled > _SMALLEST), a, b, x
    )
    # Near 0 the series of M - 1 keeps the logarithm's own digits. Its terms fall as 1/n! at least.
    small, excess = usual & (abs(x) < 0.5), 0.0
    for n in reversed(range(16)):
        excess = (1 + excess) * x * (a + n) / ((b + n) * (n + 1))
    near = np.log1p(excess)
    return (
        np.where(small, near, value)[()],
        relative,
        np.where(small, _ROUNDING * abs(near) + TINY * (x != 0), error)[()],
    )


# In each spread, a slope in a shape is the mean of a logarithm under the integrand.


def lower_gamma_spread(y: Any, a: Any, x: Any, ea: Any, ex: Any) -> Any:
    """Bound the effect of errors in the arguments."""
    least, near = positive_part(a - ea), positive_part(x - ex)
    logs = np.maximum(abs(np.log(np.minimum(least, near))), abs(np.log(np.minimum(a + ea, x + ex))))
    return ex * (a + ea) / near + ea * (logs + 1 + 2 / least)


def upper_gamma_spread(y: Any, a: Any, x: Any, ea: Any, ex: Any) -> Any:
    """Bound the effect of errors in the arguments."""
    near = positive_part(x - ex)
    logs = np.maximum(abs(np.log(near)), np.log(x + ex + np.maximum(a + ea, 1)))
    return ex * (1 + positive_part(1 - a + ea) / near) + ea * logs


def lower_beta_spread(y: Any, a: Any, b: Any, x: Any, ea: Any, eb: Any, ex: Any) -> Any:
    """Bound the effect of errors in the arguments."""
    least, near, rest = positive_part(a - ea), positive_part(x - ex), positive_part(1 - x - ex)
    along_a = np.log1p((abs(b) + eb) / least) + 1 / least - np.log(near)
    return ex * (a + ea + positive_part(eb - b)) / (near * rest) + ea * along_a - eb * np.log(rest)


def kummer_spread(y: Any, a: Any, b: Any, x: Any, ea: Any, eb: Any, ex: Any) -> Any:
    """Bound the effect of errors in the arguments, where M or its mirror has a positive series."""
    least = positive_part(np.minimum(np.minimum(a, b), np.where(x < ex, b - a, b)) - ea - eb)
    rate = np.maximum(1, (a + ea) / positive_part(b - eb))
    shapes = 2 * (ea + eb) * (1 / least + np.log1p((abs(x) + ex) * rate / least))
    return ex * rate + shapes
