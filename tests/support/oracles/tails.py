"""Both tails of every scalar family but those of angles, from textbook formulas in mpmath."""

import mpmath as mp

from .base import exact
from .compound import Borel, unsoftened


def _gamma(a, z):
    if z < a + 1:
        below = mp.exp(a * mp.log(z) - z - mp.loggamma(a + 1)) * mp.hyp1f1(
            1, a + 1, z, maxterms=1e6
        )
        return below, 1 - below
    above = mp.gammainc(a, z, regularized=True)
    return 1 - above, above


def _beta(a, b, odds):
    x, y = odds / (1 + odds), 1 / (1 + odds)
    if x > (a + 1) / (a + b + 2):
        return _beta(b, a, 1 / odds)[::-1] if odds < mp.inf else (1, 0)
    series = mp.hyp2f1(a + b, 1, a + 1, x, maxterms=1e6)
    below = x**a * y**b / (a * mp.beta(a, b)) * series
    return below, 1 - below


def _normal(z):
    z = min(max(z, -1e9), 1e9)
    return mp.ncdf(z), mp.ncdf(-z)


def _exponential(z):
    return -mp.expm1(-min(z, 1e9)), mp.exp(-min(z, 1e9))


def _wald(x, mean, shape):
    root = mp.sqrt(shape / x)
    with mp.extradps(200):
        mirror = mp.exp(2 * shape / mean) * mp.ncdf(-root * (x / mean + 1))
        z = root * (x / mean - 1)
        return mp.ncdf(z) + mirror, mp.ncdf(-z) - mirror


def _truncated(x, location, squared_scale):
    scale = mp.sqrt(squared_scale)
    with mp.extradps(330):
        start, end = -location / scale, (x - location) / scale
        mass = mp.ncdf(end) - mp.ncdf(start) if end < 0 else mp.ncdf(-start) - mp.ncdf(-end)
        return mass / mp.ncdf(-start), mp.ncdf(-end) / mp.ncdf(-start)


def _tilted(x, p):
    rate = mp.log(p / (1 - p))
    return mp.expm1(rate * x) / mp.expm1(rate), mp.expm1(rate * (x - 1)) / mp.expm1(-rate)


def _logarithmic(x, p):
    # The terms beyond x are the integral of t**x/(1 - t) up to p; here t = p exp(-u/(x + 1)).
    def term(u):
        return mp.exp(-u) / (1 - p * mp.exp(-u / (x + 1)))

    with mp.workdps(32):
        knots = [0, *(mp.mpf(10) ** k for k in range(-18, 3, 3)), mp.inf]
        integral = mp.quad(term, knots)
    above = p ** (x + 1) / (x + 1) * integral / -mp.log1p(-p)
    return 1 - above, above


def _positive_counts(x, rate):
    above = _gamma(x + 1, rate)[0] / -mp.expm1(-rate)
    return (_gamma(x + 1, rate)[1] - mp.exp(-rate)) / -mp.expm1(-rate), above


def _hurdle(p, rest):
    return p + (1 - p) * rest[0], (1 - p) * rest[1]


def _borel(x, offspring):
    above = Borel(offspring=offspring).sum_from(x + 1, lambda _: 1)
    return 1 - above, above


def _trials(x, p, n):
    return _beta(n - x, x + 1, (1 - p) / p)


_TAILS = {
    "Bernoulli": lambda x, p: (1 - p, p),
    "Beta": lambda x, alpha, beta: _beta(alpha, beta, x / (1 - x)),
    "BetaPrime": lambda x, alpha, beta: _beta(alpha, beta, x),
    "Binomial": _trials,
    "Borel": _borel,
    "CenteredLaplace": lambda x, scale: (
        (half := _exponential(abs(x) / scale)[1] / 2),
        1 - half,
    )[:: 1 if x < 0 else -1],
    "Chi": lambda x, df: _gamma(df / 2, x * x / 2),
    "ChiSquared": lambda x, df: _gamma(df / 2, x / 2),
    "ContinuousBernoulli": _tilted,
    "Erlang": lambda x, rate, shape: _gamma(shape, rate * x),
    "Exponential": lambda x, rate: _exponential(rate * x),
    "FixedVarianceNormal": lambda x, mean, variance: _normal((x - mean) / mp.sqrt(variance)),
    "Gamma": lambda x, shape, scale: _gamma(shape, x / scale),
    "Geometric": lambda x, p: _exponential(-(x + 1) * mp.log1p(-p)),
    "HalfNormal": lambda x, scale: _gamma(mp.mpf(0.5), (x / scale) ** 2 / 2),
    "HardyWeinberg": lambda x, p: _trials(x, p, 2),
    "HurdleGamma": lambda x, p, shape, scale: _hurdle(p, _gamma(shape, x / scale)),
    "HyperbolicSecant": lambda x, tilt: _beta(
        0.5 + tilt / mp.pi, 0.5 - tilt / mp.pi, mp.exp(mp.pi * x)
    ),
    "InverseGamma": lambda x, shape, scale: _gamma(shape, scale / x)[::-1],
    "InverseGaussian": _wald,
    "Laplace": lambda x, scale, location: _TAILS["CenteredLaplace"](x - location, scale),
    "Levy": lambda x, scale: _gamma(mp.mpf(0.5), scale / x / 2)[::-1],
    "LogNormal": lambda x, mean_of_log, variance_of_log: _normal(
        (mp.log(x) - mean_of_log) / mp.sqrt(variance_of_log)
    ),
    "Logarithmic": _logarithmic,
    "LogitNormal": lambda x, mean_of_logit, variance_of_logit: _normal(
        (mp.log(x / (1 - x)) - mean_of_logit) / mp.sqrt(variance_of_logit)
    ),
    "Lomax": lambda x, shape, scale: _exponential(shape * mp.log1p(x / scale)),
    "Maxwell": lambda x, scale: _gamma(mp.mpf(1.5), (x / scale) ** 2 / 2),
    "Nakagami": lambda x, shape, spread: _gamma(shape, shape * x * x / spread),
    "NegativeBinomial": lambda x, p, r: _beta(r, x + 1, p / (1 - p)),
    "Normal": lambda x, mean, variance: _normal((x - mean) / mp.sqrt(variance)),
    "Pareto": lambda x, shape, minimum: _exponential(shape * mp.log(x / minimum)),
    "Poisson": lambda x, rate: _gamma(x + 1, rate)[::-1],
    "PoissonWithExposure": lambda x, rate, exposure: _gamma(x + 1, rate * exposure)[::-1],
    "Rayleigh": lambda x, scale: _exponential((x / scale) ** 2 / 2),
    "RectifiedNormal": lambda x, p, **normal: _hurdle(p, _truncated(x, **normal)),
    "SkewLogistic": lambda x, shape: _exponential(shape * mp.log1p(mp.exp(-x)))[::-1],
    "SoftplusNormal": lambda x, location, squared_scale: _normal(
        (unsoftened(x) - location) / mp.sqrt(squared_scale)
    ),
    "TruncatedNormal": _truncated,
    "UnitVarianceLogNormal": lambda x, mean_of_log: _normal(mp.log(x) - mean_of_log),
    "UnitVarianceNormal": lambda x, mean: _normal(x - mean),
    "UnitVarianceSoftplusNormal": lambda x, location: _normal(unsoftened(x) - location),
    "Weibull": lambda x, scale, shape: _exponential((x / scale) ** shape),
    "ZeroInflatedPoisson": lambda x, rate, inflation: _hurdle(inflation, _gamma(x + 1, rate)[::-1]),
    "ZeroTruncatedPoisson": _positive_counts,
}
NAMES = sorted(_TAILS)


def tails(name, parameters, x):
    """P(X <= x) and P(X > x), at a point that has mass on both sides."""
    with mp.workdps(70):
        found = _TAILS[name](exact(x), **{key: exact(v) for key, v in parameters.items()})
        return float(found[0]), float(found[1])
