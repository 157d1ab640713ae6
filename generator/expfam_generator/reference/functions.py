"""The scalar functions of the algebra, twice: in mpmath, and in float64 for cubature.

Both act entry by entry on arrays, are real, and give NaN outside a function's domain.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import numpy as np
from mpmath import mp
from mpmath.libmp import NoConvergence
from scipy import special

#: An mpf or an object array of them; in float64, a float or an array of floats.
Number = Any

# mpmath reduces the argument of exp or sin with as many bits as it has before the point, so
# exp(exp(1e100)) would never end. Past this many bits an argument counts as infinite.
_LARGEST_BITS = 2048
# Of a Bessel or zeta function. Only the probe of a tail goes further, and mpmath would not return.
_LARGEST_ORDER = 2**20


@dataclass(frozen=True, eq=False)
class Numbers:
    """A kind of number: how to make one, and its functions by name."""

    convert: Callable[[Any], Number]
    functions: Mapping[str, Callable[..., Number]]


def _tamed(x: Number) -> Number:
    return mp.inf * mp.sign(x) if x and mp.mag(x) > _LARGEST_BITS else x


def _power(base: Number, exponent: Number) -> Number:
    if not base and exponent < 0:
        return mp.inf
    if exponent == -1:
        return 1 / base
    if abs(exponent) > 2**20 and base > 0:
        return mp.exp(_tamed(exponent * mp.log(base)))
    return base**exponent


def _lgamma(x: Number) -> Number:
    if x > 0:
        return mp.loggamma(x)
    return mp.inf if x == 0 else mp.nan


def _log_erfc(x: Number) -> Number:
    # The next term of the expansion is smaller than the first by x**-4, and mpmath's erfc
    # overflows a float on such arguments.
    if abs(x) > 2 ** min(mp.prec, 400):
        return -x * x - mp.log(x * mp.sqrt(mp.pi)) if x > 0 else mp.log(2)
    return mp.log1p(-mp.erf(x)) if abs(x) < 1 else mp.log(mp.erfc(x))


def _log_erf_gap(a: Number, b: Number) -> Number:
    if a * b <= 0:
        return mp.ln(mp.erf(b) - mp.erf(a))
    near, far = (_log_erfc(x) for x in ((a, b) if a > 0 else (-b, -a)))
    return near + mp.ln(-mp.expm1(_tamed(far - near)))


def _is_far(order: Number, x: Number) -> bool:
    """Whether the first term of a Bessel function's expansion in 1/x has all the digits."""
    return bool(x > mp.ldexp(1 + order**2, mp.prec))


def _besseli(order: Number, x: Number) -> Number:
    usable = x >= 0 and abs(order) < _LARGEST_ORDER
    return mp.besseli(order, x, maxterms=10**5) if usable else mp.nan


def _log_besseli(order: Number, x: Number) -> Number:
    return x - mp.ln(2 * mp.pi * x) / 2 if _is_far(order, x) else mp.ln(_besseli(order, x))


def _bessel_ratio(order: Number, x: Number) -> Number:
    if _is_far(order, x):
        return mp.one
    return _besseli(order + 1, x) / _besseli(order, x) if x else mp.zero


def _log_besselk(order: Number, x: Number) -> Number:
    if _is_far(order, x):
        return -x - mp.ln(2 * x / mp.pi) / 2
    usable = x >= 0 and abs(order) < _LARGEST_ORDER
    if usable and mp.isint(order) and abs(order) < mp.prec and 0 < x < mp.prec:
        return mp.ln(_whole_besselk(abs(int(order)), x))
    return mp.ln(mp.besselk(mp.chop(order, mp.eps), x)) if usable else mp.nan


def _whole_besselk(order: int, x: Number) -> Number:
    """K of a whole order, which mpmath takes as a limit in the order, a hundred times slower.

    K0 is its series (DLMF 10.31.2), K1 is minus the derivative of that, and the rest follow by the
    recurrence. The terms reach exp(x) and their sum is exp(-x), which costs 3 x bits.
    """
    with mp.extraprec(int(3 * x) + 30):
        shift, square = mp.ln(x / 2) + mp.euler, x * x / 4
        term, below, value, count = mp.one, -shift, mp.one, 0
        while term > mp.eps:
            count += 1
            term, shift = term * square / count**2, shift - mp.one / count
            below, value = below - term * shift, value + term * (2 * count * shift + 1)
        value /= x
        for n in range(1, order):
            below, value = value, below + 2 * n / x * value
        return value if order else below


def _log_series(function: Callable[..., Number], shape: Number, *others: Number) -> Number:
    """The logarithm of a hypergeometric function."""
    usable = abs(shape) < _LARGEST_ORDER
    return mp.ln(function(shape, *map(_tamed, others))) if usable else mp.nan


def _kept(function: Callable[..., Number]) -> Callable[..., Number]:
    """A slow function with its latest values kept, since many formulas take it at one member."""
    known = lru_cache(maxsize=1024)(lambda bits, *arguments: function(*arguments))
    return lambda *arguments: known(mp.prec, *arguments)


def _real(function: Callable[..., Number], arity: int) -> Callable[..., Number]:
    def guarded(*arguments: Number) -> Number:
        if any(map(mp.isnan, arguments)):
            return mp.nan
        try:
            value = function(*arguments)
        except (ArithmeticError, ValueError, NoConvergence):
            return mp.nan
        if isinstance(value, mp.mpc):
            return mp.nan if value.imag else value.real
        return value

    return np.frompyfunc(guarded, arity, 1)


_UNARY: dict[str, Callable[..., Number]] = {
    "exp": lambda x: mp.exp(_tamed(x)),
    "expm1": lambda x: mp.expm1(_tamed(x)),
    "sin": lambda x: mp.sin(_tamed(x)),
    "cos": lambda x: mp.cos(_tamed(x)),
    "tan": lambda x: mp.tan(_tamed(x)),
    "sinh": lambda x: mp.sinh(_tamed(x)),
    "cosh": lambda x: mp.cosh(_tamed(x)),
    "tanh": lambda x: mp.tanh(_tamed(x)),
    "softplus": lambda x: max(x, 0) + mp.log1p(mp.exp(_tamed(-abs(x)))),
    "log": mp.ln,
    "log1p": mp.log1p,
    "sqrt": mp.sqrt,
    "atan": mp.atan,
    "asinh": mp.asinh,
    "sign": mp.sign,
    "abs": abs,
    "erf": mp.erf,
    "lambertw": mp.lambertw,
    "lgamma": _kept(_lgamma),
    "log_erfc": _log_erfc,
}
_BINARY: dict[str, Callable[..., Number]] = {
    "power": _power,
    "atan2": mp.atan2,
    "log_abs_gamma": lambda a, b: mp.re(mp.loggamma(mp.mpc(a, b))) if a >= 0 else mp.nan,
    "polygamma": lambda n, x: mp.psi(int(n), x) if x > 0 else mp.nan,
    "log_erf_gap": _log_erf_gap,
    "log_besseli": _log_besseli,
    "bessel_ratio": _bessel_ratio,
    "log_besselk": _log_besselk,
    "log_lowergamma": lambda a, x: _log_series(mp.gammainc, a, 0, x) if a > 0 else mp.nan,
    "log_uppergamma": lambda a, x: _log_series(mp.gammainc, a, x),
}


def _zeta(s: Number, a: Number, n: Number) -> Number:
    return mp.zeta(s, a, int(n)) if 1 < s < _LARGEST_ORDER and a > 0 else mp.nan


def _where(test: Number, a: Number, b: Number) -> Number:
    return test if mp.isnan(test) else a if test > 0 else b


def _to_mpf(value: Any) -> Number:
    return value if type(value) is mp.mpf else +mp.convert(value)


#: mpmath, at the ambient precision.
PRECISE = Numbers(
    convert=np.frompyfunc(_to_mpf, 1, 1),
    functions={
        **{name: _real(function, 1) for name, function in _UNARY.items()},
        **{name: _real(_kept(function), 2) for name, function in _BINARY.items()},
        "power": _real(_power, 2),
        "zeta": _real(_kept(_zeta), 3),
        "log_lowerbeta": _real(_kept(lambda a, b, x: _log_series(mp.betainc, a, b, 0, x)), 3),
        "log_hyp1f1": _real(_kept(lambda a, b, x: _log_series(mp.hyp1f1, a, b, x)), 3),
        "where_positive": np.frompyfunc(_where, 3, 1),
    },
)


def floats(value: Any) -> Number:
    """A number or an array of any kind, rounded to float64."""
    return np.asarray(value, dtype=float)[()]


def _through_mpmath(name: str) -> Callable[..., Number]:
    function = PRECISE.functions[name]
    return lambda *arguments: floats(function(*map(PRECISE.convert, arguments)))


#: float64, for integrals with too many nodes for mpmath.
FLOAT = Numbers(
    convert=floats,
    functions={
        **{name: _through_mpmath(name) for name in PRECISE.functions},
        **{name: getattr(np, name) for name in (*_UNARY, *_BINARY) if hasattr(np, name)},
        "softplus": lambda x: np.logaddexp(0, x),
        "erf": special.erf,
        "lgamma": lambda x: np.where(x >= 0, special.gammaln(x), np.nan),
        "log_abs_gamma": lambda a, b: special.loggamma(a + 1j * b).real,
        "polygamma": lambda n, x: np.where(x > 0, special.polygamma(n, x), np.nan),
        "log_erfc": lambda x: np.log(2) + special.log_ndtr(-np.sqrt(2) * x),
        "log_besseli": lambda v, x: np.log(special.ive(v, x)) + x,
        "log_besselk": lambda v, x: np.log(special.kve(v, x)) - x,
        "where_positive": lambda test, a, b: np.where(test > 0, a, b),
    },
)
