"""Each family as an outside library has it, written without reference to the cards."""

from types import SimpleNamespace

import numpy as np
from scipy import integrate, optimize, special, stats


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


def _with_zeros(p, rest):
    """0 with probability p, and otherwise a draw from `rest`."""
    discrete = isinstance(rest.dist, stats.rv_discrete)

    def log_density(x):
        if discrete:
            zero = np.log(p + (1 - p) * rest.pmf(0))
            return np.where(x == 0, zero, np.log1p(-p) + rest.logpmf(x))
        return np.where(x == 0, np.log(p), np.log1p(-p) + rest.logpdf(x))

    return SimpleNamespace(
        **{"logpmf" if discrete else "logpdf": log_density},
        cdf=lambda x: p * (x >= 0) + (1 - p) * rest.cdf(x),
        sf=lambda x: p * (x < 0) + (1 - p) * rest.sf(x),
        ppf=lambda q: np.where(q <= p, 0, rest.ppf((q - p) / (1 - p))),
    )


def _borel(offspring):
    """By the hitting time theorem, x individuals have x - 1 children, in one order out of x."""
    x = np.arange(1, 8000)
    mass = stats.poisson.pmf(x - 1, offspring * x) / x
    return SimpleNamespace(
        logpmf=lambda x: stats.poisson.logpmf(x - 1, offspring * x) - np.log(x),
        cdf=lambda n: np.less_equal.outer(x, n).T @ mass,
        sf=lambda n: np.greater.outer(x, n).T @ mass,
        ppf=lambda q: x[np.searchsorted(np.cumsum(mass), q)],
    )


def _softplus_normal(location, variance=1):
    return mapped(
        _normal(location, variance),
        lambda x: np.log(np.expm1(x)),
        lambda x: -np.log1p(-np.exp(-x)),
        special.softplus,
    )


def _watson(concentration, axis):
    """Under the uniform law, half of 1 plus the cosine to an axis is a beta variable."""
    d = len(axis)
    heights = stats.beta((d - 1) / 2, (d - 1) / 2, -1, 2)
    mean = integrate.quad(lambda w: np.exp(concentration * w * w) * heights.pdf(w), -1, 1)[0]
    log_area = np.log(2) + d / 2 * np.log(np.pi) - special.gammaln(d / 2)
    return SimpleNamespace(
        logpdf=lambda x: concentration * (x @ axis) ** 2 - np.log(mean) - log_area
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


def _normal_gamma(location, pseudocount, shape, rate):
    def logpdf(x):
        given = stats.norm(location, (pseudocount * x[1]) ** -0.5)
        return stats.gamma(shape, 0, 1 / rate).logpdf(x[1]) + given.logpdf(x[0])

    return SimpleNamespace(logpdf=logpdf, mean=[location, shape / rate])


def _by_precision(mean, precision):
    return stats.multivariate_normal(mean, np.linalg.inv(precision))


def _normal_wishart(location, pseudocount, df, scale):
    marginal = stats.wishart(df, scale)

    def logpdf(x):
        return marginal.logpdf(x[1:]) + _by_precision(location, pseudocount * x[1:]).logpdf(x[0])

    return SimpleNamespace(logpdf=logpdf, mean=np.vstack([location, marginal.mean()]))


def _matrix_normal_wishart(location, rowcov, df, scale):
    marginal, rows = stats.wishart(df, scale), len(location)

    def logpdf(x):
        given = stats.matrix_normal(location, rowcov, np.linalg.inv(x[rows:]))
        return marginal.logpdf(x[rows:]) + given.logpdf(x[:rows])

    return SimpleNamespace(logpdf=logpdf, mean=np.vstack([location, marginal.mean()]))


def _lkj(concentration, d):
    """A Wishart matrix's correlations are independent of its chi-squared diagonal."""
    df = 2 * concentration + d - 1
    whole, diagonal = stats.wishart(df, np.eye(d)), d * stats.chi2(df).logpdf(1)
    return SimpleNamespace(logpdf=lambda x: whole.logpdf(x) - diagonal, mean=np.eye(d))


def _generalized_dirichlet(alpha, beta):
    def logpdf(x):
        left = 1 - np.r_[0, np.cumsum(x)[:-1]]
        return np.sum(stats.beta(alpha, beta, 0, left).logpdf(x))

    shares = stats.beta(alpha, beta).mean()
    return SimpleNamespace(logpdf=logpdf, mean=shares * np.cumprod(np.r_[1, 1 - shares[:-1]]))


def _negative_multinomial(p, r):
    whole, shares = stats.nbinom(r, 1 - p.sum()), p / p.sum()
    return SimpleNamespace(
        logpmf=lambda x: whole.logpmf(x.sum()) + stats.multinomial.logpmf(x, x.sum(), shares),
        mean=whole.mean() * shares,
        cov=whole.mean() * np.diag(shares)
        + (whole.var() - whole.mean()) * np.outer(shares, shares),
    )


def _integrated(exponent, reach):
    """A law on (-reach, reach) from its exponent, by a Gauss-Legendre rule."""
    nodes, weights = np.polynomial.legendre.leggauss(160)

    def between(lower, upper):
        lower, upper = (np.clip(end, -reach, reach)[..., None] for end in (lower, upper))
        half = (upper - lower) / 2
        return np.exp(exponent(lower + half * (1 + nodes))) * half @ weights

    mass = between(-reach, reach)

    def quantile(share):
        return optimize.brentq(
            lambda x: between(-reach, x) / mass - share, -reach, reach, xtol=1e-15
        )

    return SimpleNamespace(
        logpdf=lambda x: exponent(x) - np.log(mass),
        cdf=lambda x: between(-reach, x) / mass,
        sf=lambda x: between(x, reach) / mass,
        ppf=np.vectorize(quantile),
    )


def _quartic(a, b, c, q):
    return _integrated(lambda x: x * (a + x * (b + x * (c - q * x))), 5)


def _generalized_inverse_gaussian(p, a, b):
    """SciPy has the density, but integrates it anew for each point of a distribution function."""
    of_log = _integrated(lambda y: p * y - (a * np.exp(y) + b * np.exp(-y)) / 2, 8)
    law = mapped(of_log, np.log, lambda x: -np.log(x), np.exp)
    law.logpdf = stats.geninvgauss(p, np.sqrt(a * b), 0, np.sqrt(b / a)).logpdf
    return law


def _conway_maxwell_poisson(rate, dispersion):
    x = np.arange(150)
    mass = special.softmax(x * np.log(rate) - dispersion * special.gammaln(x + 1))
    law = stats.rv_discrete(values=(x, mass))
    above = np.vectorize(lambda count: mass[x > count].sum())
    return SimpleNamespace(logpmf=law.logpmf, cdf=law.cdf, sf=above, ppf=law.ppf)


def _ising(coupling, field):
    """The normalizer of a ring is the trace of a power of its transfer matrix."""
    spins = np.array([-1, 1])
    transfer = np.exp(coupling * np.outer(spins, spins) + field * spins)
    ring = np.linalg.matrix_power(transfer, 8)

    def logpmf(x):
        sites = np.asarray(x, int)
        return np.log(transfer[sites, np.roll(sites, 1, -1)].prod(axis=-1) / ring.trace())

    return SimpleNamespace(logpmf=logpmf, mean=lambda: np.full(8, ring[1, 1] / ring.trace()))


def _matrix_dirichlet(alpha):
    rows = [stats.dirichlet(row) for row in alpha]
    return SimpleNamespace(
        logpdf=lambda x: sum(law.logpdf(row) for law, row in zip(rows, x, strict=True)),
        mean=[law.mean() for law in rows],
    )


def _matrix_normal(*parameters):
    law = stats.matrix_normal(*parameters)
    return SimpleNamespace(logpdf=law.logpdf, mean=law.mean, entropy=law.entropy)


def _of_parts(real, imag, covariance):
    law = stats.multivariate_normal(np.r_[real, imag], covariance)
    return SimpleNamespace(logpdf=law.logpdf, mean=law.mean, entropy=law.entropy)


def _multivariate_normal_gamma(location, precision, shape, rate):
    def logpdf(x):
        given = _by_precision(location, x[-1] * precision)
        return stats.gamma(shape, 0, 1 / rate).logpdf(x[-1]) + given.logpdf(x[:-1])

    return SimpleNamespace(logpdf=logpdf, mean=np.r_[location, shape / rate])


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
    "ComplexVonMises": lambda a, b: stats.vonmises(np.hypot(a, b), np.arctan2(b, a)),
    "DiagonalNormal": lambda m, v: stats.multivariate_normal(m, np.diag(v)),
    "Dirichlet": stats.dirichlet,
    "Erlang": lambda rate, shape: stats.erlang(shape, 0, 1 / rate),
    "Exponential": lambda rate: stats.expon(0, 1 / rate),
    "FixedCovarianceNormal": stats.multivariate_normal,
    "FixedVarianceNormal": _normal,
    "Gamma": lambda a, s: stats.gamma(a, 0, s),
    "Geometric": lambda p: stats.nbinom(1, p),
    "HalfNormal": lambda s: stats.halfnorm(0, s),
    "HardyWeinberg": lambda p: stats.binom(2, p),
    "InverseGamma": lambda a, s: stats.invgamma(a, 0, s),
    "InverseGaussian": lambda m, s: stats.invgauss(m / s, 0, s),
    "InverseWishart": stats.invwishart,
    "IsotropicNormal": stats.multivariate_normal,
    "Laplace": lambda s, m: stats.laplace(m, s),
    "Levy": lambda s: stats.levy(0, s),
    "LogNormal": lambda m, v: stats.lognorm(np.sqrt(v), 0, np.exp(m)),
    "Logarithmic": stats.logser,
    "Lomax": lambda a, s: stats.lomax(a, 0, s),
    "MatrixNormal": _matrix_normal,
    "Maxwell": lambda s: stats.maxwell(0, s),
    "Multinomial": lambda p, n: stats.multinomial(n, p),
    "MultivariateNormal": stats.multivariate_normal,
    "Nakagami": lambda m, s: stats.nakagami(m, 0, np.sqrt(s)),
    "NegativeBinomial": lambda p, r: stats.nbinom(r, p),
    "Normal": _normal,
    "NormalInverseGamma": _normal_inverse_gamma,
    "Pareto": lambda a, m: stats.pareto(a, 0, m),
    "Poisson": stats.poisson,
    "PoissonWithExposure": lambda rate, exposure: stats.poisson(rate * exposure),
    "PrecisionNormal": _by_precision,
    "Rayleigh": lambda s: stats.rayleigh(0, s),
    "SkewLogistic": stats.genlogistic,
    "TruncatedNormal": lambda m, v: stats.truncnorm(-m / np.sqrt(v), np.inf, m, np.sqrt(v)),
    "UnitVarianceLogNormal": lambda m: stats.lognorm(1, 0, np.exp(m)),
    "UnitVarianceMultivariateNormal": stats.multivariate_normal,
    "UnitVarianceNormal": stats.norm,
    "VonMises": lambda m, k: stats.vonmises(k, m),
    "VonMisesFisher": stats.vonmises_fisher,
    "Weibull": lambda s, c: stats.weibull_min(c, 0, s),
    "Wishart": stats.wishart,
}

#: The others, put together from SciPy's distributions.
COMPOSED = {
    "Borel": _borel,
    "ComplexNormal": lambda x, y, v, a, b: _of_parts(x, y, np.array([[v + a, b], [b, v - a]]) / 2),
    "ContinuousBernoulli": _continuous_bernoulli,
    "ConwayMaxwellPoisson": _conway_maxwell_poisson,
    "GeneralizedInverseGaussian": _generalized_inverse_gaussian,
    "HurdleGamma": lambda p, a, s: _with_zeros(p, stats.gamma(a, 0, s)),
    "GeneralizedDirichlet": _generalized_dirichlet,
    "HyperbolicSecant": _hyperbolic_secant,
    "Ising": _ising,
    "IsotropicComplexNormal": lambda x, y, v: _of_parts(x, y, v / 2),
    "LKJ": _lkj,
    "LogitNormal": _logit_normal,
    "MatrixDirichlet": _matrix_dirichlet,
    "MatrixNormalWishart": _matrix_normal_wishart,
    "MultivariateNormalGamma": _multivariate_normal_gamma,
    "NegativeMultinomial": _negative_multinomial,
    "NormalGamma": _normal_gamma,
    "NormalInverseWishart": _normal_inverse_wishart,
    "Quartic": _quartic,
    "RectifiedNormal": lambda p, m, v: _with_zeros(p, SCIPY["TruncatedNormal"](m, v)),
    "SoftplusNormal": _softplus_normal,
    "UnitVarianceComplexNormal": lambda x, y: _of_parts(x, y, 0.5),
    "UnitVarianceMultivariateComplexNormal": lambda x, y: _of_parts(x, y, 0.5),
    "UnitVarianceSoftplusNormal": _softplus_normal,
    "Watson": _watson,
    "ZeroInflatedPoisson": lambda rate, w: _with_zeros(w, stats.poisson(rate)),
    "NormalWishart": _normal_wishart,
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
