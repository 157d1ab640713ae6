"""For each elementwise function: its mpmath counterpart and where to sample it."""

import mpmath as mp
import numpy as np

from support.enclosures import log_uniform


def _positive(low, high):
    return lambda rng, n: [_mixed(rng, n, low, high)]


def _mixed(rng, n, low, high):
    """Half over many orders of magnitude, and half where zeros and changes of method lie."""
    moderate = np.minimum(log_uniform(rng, -1, 2, n - n // 2), 10.0**high)
    return np.concatenate([log_uniform(rng, low, high, n // 2), moderate])


def _signed(low, high):
    return lambda rng, n: [_mixed(rng, n, low, high) * rng.choice([-1, 1], n)]


def _bessel(rng, n):
    order = np.where(rng.random(n) < 0.5, rng.integers(-1, 8, n) / 2, log_uniform(rng, -2, 2.5, n))
    return [order, _mixed(rng, n, -12, 12)]


def _lambert(rng, n):
    near_branch = -np.exp(-1 - log_uniform(rng, -4, 2, n // 2))
    return [np.concatenate([near_branch, _mixed(rng, n - n // 2, -30, 300)])]


def _gamma_tail(rng, n):
    shape = log_uniform(rng, -2, 2.5, n)
    return [shape, shape * log_uniform(rng, -1.5, 1.5, n)]


def _any_gamma_tail(rng, n):
    shape, x = _gamma_tail(rng, n)
    return [np.where(np.arange(n) % 8, shape, -np.minimum(shape, 20)), x]


def _beta_tail(rng, n):
    return [*log_uniform(rng, -2, 2, (2, n)), 1 / (1 + log_uniform(rng, -2, 6, n))]


def _kummer(rng, n):
    a, gap = log_uniform(rng, -1, 1.3, (2, n))
    return [a, a + gap, *_signed(-9, 9)(rng, n)]


def _log_erfc(x):
    return mp.log1p(-mp.erf(x)) if x < 1 else mp.log(mp.erfc(x))


def _besseli(v, x):
    return mp.besseli(v, x, maxterms=10**6)


def _polygamma(n):
    return lambda xp, x: xp.polygamma(n, x), lambda x: mp.psi(n, x), _positive(-20, 20)


def _zeta(n):
    def sample(rng, size):
        return [1 + log_uniform(rng, -6, 1, size), log_uniform(rng, -3, 3, size)]

    return lambda xp, s, a: xp.zeta(s, a, n), lambda s, a: mp.zeta(s, a, n), sample


_NAMED = {
    "exp": (mp.exp, _signed(-20, 2.7)),
    "expm1": (mp.expm1, _signed(-20, 2.7)),
    "log": (mp.log, _positive(-200, 200)),
    "log1p": (mp.log1p, lambda rng, n: [np.expm1(_signed(-30, 1.4)(rng, n)[0])]),
    "softplus": (lambda x: mp.log1p(mp.exp(x)), _signed(-20, 2.7)),
    "sqrt": (mp.sqrt, _positive(-200, 200)),
    "sin": (mp.sin, _signed(-20, 3)),
    "cos": (mp.cos, _signed(-20, 3)),
    "tan": (mp.tan, _signed(-20, 1)),
    "sinh": (mp.sinh, _signed(-20, 2.7)),
    "cosh": (mp.cosh, _signed(-20, 2.7)),
    "tanh": (mp.tanh, _signed(-20, 2.4)),
    "atan": (mp.atan, _signed(-20, 20)),
    "atan2": (mp.atan2, lambda rng, n: _signed(-9, 9)(rng, n) + _signed(-9, 9)(rng, n)),
    "sign": (mp.sign, _signed(-20, 20)),
    "lgamma": (mp.loggamma, _positive(-60, 60)),
    "log_abs_gamma": (
        lambda a, b: mp.loggamma(mp.mpc(a, b)).real,
        lambda rng, n: _positive(-9, 9)(rng, n) + _signed(-9, 9)(rng, n),
    ),
    "digamma": (mp.digamma, _positive(-60, 60)),
    "erf": (mp.erf, _signed(-20, 2)),
    "erfc": (mp.erfc, _signed(-20, 1.3)),
    "log_erfc": (_log_erfc, _signed(-20, 9)),
    "log_besseli": (lambda v, x: mp.log(_besseli(v, x)), _bessel),
    "bessel_ratio": (lambda v, x: _besseli(v + 1, x) / _besseli(v, x), _bessel),
    "log_besselk": (lambda v, x: mp.log(mp.besselk(v, x)), _bessel),
    "lambertw": (mp.lambertw, _lambert),
    "log_lowergamma": (lambda a, x: mp.log(mp.gammainc(a, 0, x)), _gamma_tail),
    "log_uppergamma": (lambda a, x: mp.log(mp.gammainc(a, x)), _any_gamma_tail),
    "log_lowerbeta": (lambda a, b, x: mp.log(mp.betainc(a, b, 0, x)), _beta_tail),
    "log_hyp1f1": (lambda a, b, x: mp.log(mp.hyp1f1(a, b, x)), _kummer),
}

# name -> (call(xp, *arguments), reference(*arguments), sample(rng, size))
CASES = {
    name: (lambda xp, *arguments, name=name: getattr(xp, name)(*arguments), *rest)
    for name, rest in _NAMED.items()
} | {
    "polygamma1": _polygamma(1),
    "polygamma2": _polygamma(2),
    "polygamma5": _polygamma(5),
    "zeta0": _zeta(0),
    "zeta2": _zeta(2),
}
