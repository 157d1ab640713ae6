"""Each family as an outside library has it, written without reference to the cards."""

from types import SimpleNamespace

import numpy as np
from scipy import special, stats


def mapped(base, forward, log_slope, inverse):
    """The law of x where forward(x), an increasing function, follows `base`."""
    return SimpleNamespace(
        logpdf=lambda x: base.logpdf(forward(x)) + log_slope(x),
        cdf=lambda x: base.cdf(forward(x)),
        sf=lambda x: base.sf(forward(x)),
        ppf=lambda q: inverse(base.ppf(q)),
    )


def _logit_normal(mean, variance):
    normal = stats.norm(mean, np.sqrt(variance))
    return mapped(normal, special.logit, lambda x: -np.log(x) - np.log1p(-x), special.expit)


def _hyperbolic_secant(tilt):
    odds = stats.betaprime(0.5 + tilt / np.pi, 0.5 - tilt / np.pi)
    return mapped(
        odds,
        lambda x: np.exp(np.pi * x),
        lambda x: np.log(np.pi) + np.pi * x,
        lambda y: np.log(y) / np.pi,
    )


def _continuous_bernoulli(p):
    rate = abs(special.logit(p))
    falling = stats.truncexpon(b=rate, scale=1 / rate)
    if p < 0.5:
        return falling
    return SimpleNamespace(
        logpdf=lambda x: falling.logpdf(1 - x),
        cdf=lambda x: falling.sf(1 - x),
        sf=lambda x: falling.cdf(1 - x),
        ppf=lambda q: 1 - falling.isf(q),
    )


def _zero_truncated_poisson(rate):
    whole = stats.poisson(rate)
    return SimpleNamespace(
        logpmf=lambda x: whole.logpmf(x) - whole.logsf(0),
        cdf=lambda x: (whole.cdf(x) - whole.pmf(0)) / whole.sf(0),
        sf=lambda x: whole.sf(x) / whole.sf(0),
        ppf=lambda q: whole.ppf(whole.pmf(0) + q * whole.sf(0)),
    )


def _normal_inverse_gamma(*parameters):
    joint = stats.normal_inverse_gamma(*parameters)
    return SimpleNamespace(logpdf=lambda x: joint.logpdf(*x), mean=joint.mean)


def _normal_inverse_wishart(location, pseudocount, df, scale):
    marginal = stats.invwishart(df, scale)

    def logpdf(x):
        given = stats.multivariate_normal(location, x[1:] / pseudocount)
        return marginal.logpdf(x[1:]) + given.logpdf(x[0])

    return SimpleNamespace(logpdf=logpdf, mean=lambda: np.vstack([location, marginal.mean()]))


def _normal(mean, variance):
    return stats.norm(mean, np.sqrt(variance))


#: Families that SciPy has, as functions of the parameters in the order of their recipes.
SCIPY = {
    "Bernoulli": stats.bernoulli,
    "Beta": stats.beta,
    "BetaPrime": stats.betaprime,
    "Binomial": lambda p, n: stats.binom(n, p),
    "Categorical": lambda p: stats.multinomial(1, p),
    "CenteredLaplace": lambda s: stats.laplace(0, s),
    "CenteredMultivariateNormal": lambda c: stats.multivariate_normal(None, c),
    "Chi": stats.chi,
    "ChiSquared": stats.chi2,
    "DiagonalNormal": lambda m, v: stats.multivariate_normal(m, np.diag(v)),
    "Dirichlet": stats.dirichlet,
    "Exponential": lambda rate: stats.expon(0, 1 / rate),
    "FixedVarianceNormal": _normal,
    "Gamma": lambda a, s: stats.gamma(a, 0, s),
    "Geometric": lambda p: stats.nbinom(1, p),
    "HalfNormal": lambda s: stats.halfnorm(0, s),
    "HardyWeinberg": lambda p: stats.binom(2, p),
    "InverseGamma": lambda a, s: stats.invgamma(a, 0, s),
    "InverseGaussian": lambda m, s: stats.invgauss(m / s, 0, s),
    "InverseWishart": stats.invwishart,
    "IsotropicNormal": stats.multivariate_normal,
    "Levy": lambda s: stats.levy(0, s),
    "LogNormal": lambda m, v: stats.lognorm(np.sqrt(v), 0, np.exp(m)),
    "Logarithmic": stats.logser,
    "Lomax": lambda a, s: stats.lomax(a, 0, s),
    "Maxwell": lambda s: stats.maxwell(0, s),
    "Multinomial": lambda p, n: stats.multinomial(n, p),
    "MultivariateNormal": stats.multivariate_normal,
    "Nakagami": lambda m, s: stats.nakagami(m, 0, np.sqrt(s)),
    "NegativeBinomial": lambda p, r: stats.nbinom(r, p),
    "Normal": _normal,
    "NormalInverseGamma": _normal_inverse_gamma,
    "Pareto": lambda a, m: stats.pareto(a, 0, m),
    "Poisson": stats.poisson,
    "Rayleigh": lambda s: stats.rayleigh(0, s),
    "SkewLogistic": stats.genlogistic,
    "TruncatedNormal": lambda m, v: stats.truncnorm(-m / np.sqrt(v), np.inf, m, np.sqrt(v)),
    "UnitVarianceMultivariateNormal": stats.multivariate_normal,
    "VonMises": lambda m, k: stats.vonmises(k, m),
    "VonMisesFisher": stats.vonmises_fisher,
    "Weibull": lambda s, c: stats.weibull_min(c, 0, s),
    "Wishart": stats.wishart,
}

#: The others, put together from SciPy's distributions.
COMPOSED = {
    "ContinuousBernoulli": _continuous_bernoulli,
    "HyperbolicSecant": _hyperbolic_secant,
    "LogitNormal": _logit_normal,
    "NormalInverseWishart": _normal_inverse_wishart,
    "ZeroTruncatedPoisson": _zero_truncated_poisson,
}


def counterpart(name, parameters):
    """The outside distribution with these parameters."""
    return (SCIPY | COMPOSED)[name](*parameters.values())


def log_density(distribution, x):
    """Its log density or log mass."""
    discrete = isinstance(getattr(distribution, "dist", None), stats.rv_discrete)
    if discrete or not hasattr(distribution, "logpdf"):
        return distribution.logpmf(x)
    return distribution.logpdf(x)
