"""NumPy's own samplers, for the families that one call and at most a shift or a scale gives."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from numpy import sqrt

from benchmarks.harness import Work
from benchmarks.members import DIMENSION, Member

NAME = "NumPy"


def _correlated(g: Any, size: int, covariance: Any, mean: Any = (0,) * DIMENSION) -> Any:
    return g.multivariate_normal(mean, covariance, size, method="cholesky")


def _uncorrelated(g: Any, size: int, mean: Any, variance: Any = 1) -> Any:
    return g.normal(mean, sqrt(variance), (size, *np.shape(mean)))


_SAMPLERS: dict[str, Callable[..., Any]] = {
    "Bernoulli": lambda g, size, p: g.binomial(1, p, size),
    "Beta": lambda g, size, alpha, beta: g.beta(alpha, beta, size),
    "Binomial": lambda g, size, p, n: g.binomial(n, p, size),
    "Categorical": lambda g, size, p: g.multinomial(1, p, size),
    "CenteredLaplace": lambda g, size, scale: g.laplace(0, scale, size),
    "CenteredMultivariateNormal": _correlated,
    "ChiSquared": lambda g, size, df: g.chisquare(df, size),
    "DiagonalNormal": _uncorrelated,
    "Dirichlet": lambda g, size, alpha: g.dirichlet(alpha, size),
    "Exponential": lambda g, size, rate: g.exponential(1 / rate, size),
    "FixedVarianceNormal": _uncorrelated,
    "Gamma": lambda g, size, shape, scale: g.gamma(shape, scale, size),
    "Geometric": lambda g, size, p: g.geometric(p, size) - 1,
    "HardyWeinberg": lambda g, size, p: g.binomial(2, p, size),
    "InverseGaussian": lambda g, size, mean, shape: g.wald(mean, shape, size),
    "IsotropicNormal": _uncorrelated,
    "LogNormal": lambda g, size, mean_of_log, variance_of_log: g.lognormal(
        mean_of_log, sqrt(variance_of_log), size
    ),
    "Logarithmic": lambda g, size, p: g.logseries(p, size),
    "Lomax": lambda g, size, shape, scale: scale * g.pareto(shape, size),
    "Multinomial": lambda g, size, p, n: g.multinomial(n, p, size),
    "MultivariateNormal": _correlated,
    "NegativeBinomial": lambda g, size, p, r: g.negative_binomial(r, p, size),
    "Normal": _uncorrelated,
    "Pareto": lambda g, size, shape, minimum: minimum * (1 + g.pareto(shape, size)),
    "Poisson": lambda g, size, rate: g.poisson(rate, size),
    "Rayleigh": lambda g, size, scale: g.rayleigh(scale, size),
    "UnitVarianceMultivariateNormal": _uncorrelated,
    "VonMises": lambda g, size, direction, concentration: g.vonmises(
        direction, concentration, size
    ),
    "Weibull": lambda g, size, scale, shape: scale * g.weibull(shape, size),
}


def sample(member: Member, size: int) -> dict[str, Work]:
    """That many draws."""
    if member.name not in _SAMPLERS:
        return {}
    return {NAME: partial(_SAMPLERS[member.name], np.random.default_rng(1), size, **member.values)}
