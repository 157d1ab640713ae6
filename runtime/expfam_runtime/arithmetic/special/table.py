"""The table of elementwise functions. One entry gives a function to every arithmetic."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, partial
from typing import Any

import numpy as np

from expfam_runtime.arithmetic.bounded import SMALLEST_NORMAL, TINY, UNIT, positive_part
from expfam_runtime.arithmetic.special import arb_calls, bessel, gamma, hypergeometric, lambert
from expfam_runtime.arithmetic.special.gamma import Enclosure
from expfam_runtime.arithmetic.special.scipy_calls import scipy_function
from expfam_runtime.compiler.kernel import vectorised
from expfam_runtime.errors import InputError

# Beyond this erf rounds to 1, and further out SciPy's way to it underflows.
_ERF_IS_ONE = 7.0
_erf, _erfc, _erfcx = map(scipy_function, ("erf", "erfc", "erfcx"))


@dataclass(frozen=True, eq=False, slots=True)
class Function:
    """How to evaluate a function, and how to bound the error of doing so.

    Only `arb` is required: without `floats`, every arithmetic goes through Arb.
    """

    arb: Callable[..., Any]
    """The function of Arb balls."""
    floats: Callable[..., Any] | None = None
    """The function of float64 arrays."""
    rounding: float = 4 * UNIT
    """The relative error of `floats`, which must report overflow and underflow as a ufunc does."""
    enclose: Callable[..., Enclosure] | None = None
    """For any other `floats`: a function giving (value, relative error, absolute error)."""
    condition: tuple[float, float] | None = None
    """(a, b) such that |x f'(x)| <= a |f(x)| + b, which carries a relative error at no cost."""
    spread: Callable[..., Any] | None = None
    """Otherwise: given (f, *arguments, *their errors), a bound on how far f can move."""
    lower: float = -math.inf
    """The end of the domain of the last argument. Below it the function is undefined."""


def _softplus(x: Any) -> Any:
    return np.maximum(x, 0.0) + np.log1p(np.exp(-abs(x)))


@vectorised
def _log_erfc(x: Any) -> Any:
    right, left = np.maximum(x, 0.5), np.clip(x, -_ERF_IS_ONE, 0.5)
    tail = np.log(_erfcx(right)) - right * right
    return np.where(x > 0.5, tail, np.log1p(-_erf(left)))[()]


def _underflow(x: Any) -> Any:
    """Bound the underflow of a function that is close to x near 0."""
    return np.where((abs(x) < SMALLEST_NORMAL) & (x != 0), 2 * TINY, 0.0)[()]


def _enclose_erfc(x: Any) -> Enclosure:
    # SciPy's erfc flushes to 0 early. Rounding x**2 costs x**2 roundings in the exponential.
    right = np.clip(x, 0.0, 30.0)
    value = np.where(x > 1, _erfcx(right) * np.exp(-right * right), _erfc(x))[()]
    return value, 24 * UNIT, 2 * UNIT * right * right * value


def _gap(x: Any, e: Any) -> Any:
    """Return the distance from 0 to the ball x +- e."""
    return positive_part(abs(x) - e)


def _exp_spread(y: Any, x: Any, e: Any) -> Any:
    return e * np.exp(x + e)


def _cosh_spread(y: Any, x: Any, e: Any) -> Any:
    return e * np.cosh(abs(x) + e)


def _sigmoid_spread(y: Any, x: Any, e: Any) -> Any:
    # The slopes of atan, tanh and erf are all at most 1.13 / (1 + x**2).
    return 1.13 * e / (1 + _gap(x, e) ** 2)


def _bell(x: Any) -> Any:
    """Bound the slope of erf at x >= 0, by a number that does not underflow."""
    return 1.13 * np.exp(-(np.minimum(x, 20.0) ** 2))


def _log_erfc_spread(y: Any, x: Any, e: Any) -> Any:
    return e * (2 * positive_part(x + e) + _bell(positive_part(-x - e)))


def _atan2_spread(angle: Any, y: Any, x: Any, ey: Any, ex: Any) -> Any:
    r = _gap(np.hypot(x, y), ex + ey)
    turn = (abs(x) + ex) / r * (ey / r) + (abs(y) + ey) / r * (ex / r)
    return np.where((x < 0) & (abs(y) <= ey) & (ey > 0), np.inf, turn)[()]


def _log_bessel_spread(y: Any, v: Any, x: Any, ev: Any, ex: Any, *, decays: bool) -> Any:
    # |d/dx| is |v|/x plus a ratio of neighbouring orders; |d/dv| is about asinh(|v|/x).
    order, near = abs(v) + ev, _gap(x, ex)
    if decays:
        along_x, poles = 1 + (order + 1) / near, 1
    else:
        poles = 1 / positive_part(1 + v - ev)
        along_x = np.minimum((x + ex) * poles, 1 + poles) + order / near
    return ex * along_x + ev * (np.arcsinh((order + 1) / near) + 1 + poles)


def _ratio_spread(y: Any, v: Any, x: Any, ev: Any, ex: Any) -> Any:
    # The ratio is near x / (2v + 2) for small x, and flatter in both arguments beyond.
    return y * (ex / _gap(x, ex) + 2 * ev / positive_part(1 + v - ev))


def _zeta_spread(y: Any, s: Any, a: Any, es: Any, ea: Any) -> Any:
    # The logarithmic derivatives are at most s/a, and |log a| + 1/(s - 1) + 1.
    change = ea * s / _gap(a, ea) + es * (abs(np.log(a)) + 1 + 1 / _gap(s - 1, es))
    return y * np.expm1(change)


def _bessel(
    arb: Callable[..., Any], enclose: Callable[..., tuple[Any, Any]], spread: Callable[..., Any]
) -> Function:
    def enclosure(v: Any, x: Any) -> Enclosure:
        value, error = enclose(v, x)
        return value, 2 * UNIT, error

    return Function(arb, lambda v, x: enclose(v, x)[0], enclose=enclosure, spread=spread, lower=0)


def _hypergeometric(name: str, lower: float = 0) -> Function:
    parts = f"arb_{name}", f"enclose_{name}", f"{name}_spread"
    arb, enclose, spread = (getattr(hypergeometric, part) for part in parts)
    return Function(arb, lambda *xs: enclose(*xs)[0], enclose=enclose, spread=spread, lower=lower)


FUNCTIONS: dict[str, Function] = {
    "exp": Function(lambda x: x.exp(), np.exp, 2 * UNIT, spread=_exp_spread),
    "expm1": Function(arb_calls.expm1, np.expm1, spread=_exp_spread),
    "log": Function(lambda x: x.log(), np.log, 2 * UNIT, condition=(0, 1), lower=0),
    "log1p": Function(
        lambda x: x.log1p(),
        np.log1p,
        4 * UNIT,
        spread=lambda y, x, e: e / positive_part(1.0 + x - e),
        lower=-1,
    ),
    "softplus": Function(
        arb_calls.softplus,
        _softplus,
        6 * UNIT,
        spread=lambda y, x, e: e * np.exp(-positive_part(-x - e)),
    ),
    "sqrt": Function(arb_calls.sqrt, np.sqrt, UNIT, condition=(0.5, 0), lower=0),
    "sin": Function(lambda x: arb_calls.phase(x).sin(), np.sin, spread=lambda y, x, e: e),
    "cos": Function(lambda x: arb_calls.phase(x).cos(), np.cos, spread=lambda y, x, e: e),
    "tan": Function(
        lambda x: arb_calls.phase(x).tan(),
        np.tan,
        spread=lambda y, x, e: e * (1 + y * y) / positive_part(1 - 2 * e * (1 + abs(y))),
    ),
    "sinh": Function(lambda x: x.sinh(), np.sinh, spread=_cosh_spread),
    "cosh": Function(lambda x: x.cosh(), np.cosh, spread=_cosh_spread),
    "tanh": Function(lambda x: x.tanh(), np.tanh, spread=_sigmoid_spread),
    "atan": Function(lambda x: x.atan(), np.arctan, spread=_sigmoid_spread),
    "atan2": Function(
        arb_calls.atan2,
        lambda y, x: np.arctan2(y + 0.0, x + 0.0),
        spread=_atan2_spread,
    ),
    "sign": Function(
        lambda x: x.sgn(), np.sign, 0.0, spread=lambda y, x, e: 2.0 * ((abs(x) <= e) & (e > 0))
    ),
    "lgamma": Function(
        lambda x: x.lgamma(),
        gamma.lgamma,
        enclose=gamma.enclose_lgamma,
        condition=(2, 1.5),
        lower=0,
    ),
    "log_abs_gamma": Function(
        arb_calls.log_abs_gamma,
        lambda a, b: gamma.enclose_log_abs_gamma(a, b)[0],
        enclose=gamma.enclose_log_abs_gamma,
        spread=gamma.log_abs_gamma_spread,
    ),
    "digamma": Function(
        lambda x: x.digamma(),
        gamma.digamma,
        enclose=gamma.enclose_digamma,
        condition=(1, 1.5),
        lower=0,
    ),
    "erf": Function(
        lambda x: x.erf(),
        _erf,
        enclose=lambda x: (_erf(np.clip(x, -_ERF_IS_ONE, _ERF_IS_ONE)), 6 * UNIT, _underflow(x)),
        spread=_sigmoid_spread,
    ),
    "erfc": Function(
        lambda x: x.erfc(),
        _erfc,
        enclose=_enclose_erfc,
        spread=lambda y, x, e: 1.13 * e * np.exp(-(_gap(x, e) ** 2)),
    ),
    "log_erfc": Function(
        arb_calls.log_erfc,
        _log_erfc,
        enclose=lambda x: (_log_erfc(x), 24 * UNIT, _underflow(x)),
        spread=_log_erfc_spread,
    ),
    "log_besseli": _bessel(
        arb_calls.log_besseli, bessel.enclose_log_i, partial(_log_bessel_spread, decays=False)
    ),
    "bessel_ratio": _bessel(arb_calls.bessel_ratio, bessel.enclose_ratio, _ratio_spread),
    "log_besselk": _bessel(
        lambda v, x: x.bessel_k(v, scaled=True).log() - x,
        bessel.enclose_log_k,
        partial(_log_bessel_spread, decays=True),
    ),
    "lambertw": Function(
        lambda x: x.lambertw(),
        lambert.lambertw,
        enclose=lambert.enclose,
        spread=lambert.spread,
        lower=lambert.LEAST,
    ),
    "log_lowergamma": _hypergeometric("lower_gamma"),
    "log_uppergamma": _hypergeometric("upper_gamma"),
    "log_lowerbeta": _hypergeometric("lower_beta"),
    "log_hyp1f1": _hypergeometric("kummer", lower=-math.inf),
}


def _check_order(n: int) -> None:
    if n < 0 or n != int(n):
        raise InputError(f"the order of a derivative must be a whole number >= 0, not {n!r}")


@cache
def polygamma(n: int) -> Function:
    """Return the entry for the n-th derivative of digamma."""
    _check_order(n)
    if n == 0:
        return FUNCTIONS["digamma"]
    return Function(
        partial(arb_calls.polygamma, n),
        partial(gamma.polygamma, n),
        enclose=partial(gamma.enclose_polygamma, n),
        condition=(n + 1, 0),
        lower=0,
    )


@cache
def zeta(n: int) -> Function:
    """Return the entry for the n-th derivative in s of the Hurwitz zeta function."""
    _check_order(n)
    arb = partial(arb_calls.zeta, n)
    if n > 0:
        return Function(arb, lower=0)
    return Function(arb, gamma.zeta, enclose=gamma.enclose_zeta, spread=_zeta_spread, lower=0)
