"""One observation of a member, from NumPy's generator `g` alone.

At extreme parameters it is only roughly distributed as the member is, and is moved into the
support where it would round out of it.
"""

import numpy as np
from scipy.special import gammaln

from .kinds import on_simplex, symmetric, unit


def positive(x):
    return np.clip(x, 1e-300, 1e300)


def fraction(x):
    return np.clip(x, 1e-300, 1 - 2.0**-53)


def gamma(g, shape):
    return np.maximum(g.standard_gamma(shape), 1e-60 * g.uniform(1, 9, np.shape(shape)))


def poisson(g, rate):
    return float(g.poisson(rate)) if rate < 1e15 else np.round(rate)


def growth(g, shape):
    """Exponential draws of that rate, kept small enough to exponentiate."""
    return min(g.exponential(1 / shape), g.uniform(100, 300))


def normal(g, mean, covariance):
    return mean + np.linalg.cholesky(covariance) @ g.normal(size=len(covariance))


def gram(g, df, scale):
    """Bartlett's factor, with a diagonal large enough for the product to be definite in float64."""
    d = len(scale)
    diagonal = np.maximum(np.sqrt(g.chisquare(df - np.arange(d))), g.uniform(0.01, 0.1, d))
    factor = np.linalg.cholesky(scale) @ (np.tril(g.normal(size=(d, d)), -1) + np.diag(diagonal))
    return symmetric(factor @ factor.T)


def inverse_gram(g, df, scale):
    sizes = np.outer(np.sqrt(np.diag(scale)), np.sqrt(np.diag(scale)))
    return symmetric(np.linalg.inv(gram(g, df, np.linalg.inv(scale / sizes)))) * sizes


def mean_and_variance(g, location, pseudocount, shape, scale):
    variance = scale / gamma(g, shape)
    return np.array([g.normal(location, np.sqrt(variance / pseudocount)), variance])


def mean_and_covariance(g, location, pseudocount, df, scale):
    covariance = inverse_gram(g, df, scale)
    return np.vstack([normal(g, location, covariance / pseudocount), covariance])


def mean_and_precision(g, location, pseudocount, shape, rate):
    mean, variance = mean_and_variance(g, location, pseudocount, shape, rate)
    return np.array([mean, 1 / variance])


def inverse(matrix):
    sizes = np.outer(np.sqrt(np.diag(matrix)), np.sqrt(np.diag(matrix)))
    return symmetric(np.linalg.inv(matrix / sizes)) / sizes


def mean_and_precisions(g, location, pseudocount, df, scale):
    precision = gram(g, df, scale)
    return np.vstack([normal(g, location, inverse(precision) / pseudocount), precision])


def matrix_and_precisions(g, location, rowcov, df, scale):
    precision = gram(g, df, scale)
    return np.vstack([matrix_normal(g, location, rowcov, inverse(precision)), precision])


def correlations(g, concentration, d):
    whole = gram(g, 2 * concentration + d - 1, np.eye(d))
    return np.where(np.eye(d), 1, whole / np.sqrt(np.outer(np.diag(whole), np.diag(whole))))


def sticks(g, alpha, beta):
    taken, left = gamma(g, alpha), gamma(g, beta)
    rests = np.cumprod(np.r_[1, left / (taken + left)])
    return on_simplex(rests * np.r_[taken / (taken + left), 1])[:-1]


def shared_rate(g, p, r):
    return [poisson(g, rate) for rate in g.gamma(r) * p / (1 - p.sum())]


def matrix_normal(g, mean, rowcov, colcov):
    return mean + np.linalg.cholesky(rowcov) @ [normal(g, 0, colcov) for _ in rowcov]


def circular(g, real, imag, variance=1):
    return g.normal(np.r_[real, imag], np.sqrt(variance / 2))


def complex_normal(g, real, imag, v, a, b):
    return normal(g, [real, imag], np.array([[v + a, b], [b, v - a]]) / 2)


def coefficients_and_precision(g, location, precision, shape, rate):
    tau = gamma(g, shape) / rate
    return np.r_[normal(g, location, inverse(precision) / tau), tau]


def truncated(g, location, squared_scale):
    sd = np.sqrt(squared_scale)
    if location > -sd:
        return abs(g.normal(location, sd))
    return g.gamma(2) * squared_scale / -location / 2


def progeny(g, offspring):
    total = alive = 1
    while alive:
        total += (alive := g.poisson(offspring * alive))
    return total


def axial(g, concentration, axis):
    while abs(concentration) <= 10:
        x = unit(g.normal(size=len(axis)))
        if np.log(g.random()) < concentration * (x @ axis) ** 2 - max(concentration, 0):
            return x
    noise, stretch = g.normal(size=len(axis)), np.sqrt(1 + 2 * abs(concentration))
    return unit(noise + axis * (noise @ axis) * (stretch ** np.sign(concentration) - 1))


def softened(g, location, squared_scale=1):
    return positive(np.logaddexp(0, g.normal(location, np.sqrt(squared_scale))))


def _among(g, points, log_mass):
    """One of the points, by Gumbel's trick."""
    return points[np.argmax(log_mass + g.gumbel(size=len(points)))]


def quartic(g, a, b, c, q):
    reach = max(abs(a / q) ** (1 / 3), abs(b / q) ** 0.5, abs(c / q), q**-0.25)
    x = reach * (np.linspace(-3, 3, 600) + g.uniform(0, 0.01))
    return _among(g, x, x * (a + x * (b + x * (c - q * x))))


def generalized_inverse_gaussian(g, p, a, b):
    x = np.sqrt(b / a) * np.exp(np.linspace(-18, 18, 1800) + g.uniform(0, 0.02))
    return _among(g, x, p * np.log(x) - (a * x + b / x) / 2)


def conway_maxwell(g, rate, dispersion):
    x = np.arange(int(3 * rate ** (1 / dispersion)) + 40)
    return _among(g, x, x * np.log(rate) - dispersion * gammaln(x + 1))


def ring(g, coupling, field):
    x = np.arange(256)[:, None] >> np.arange(8) & 1
    spins = 2 * x - 1
    return _among(g, x, (spins * (coupling * np.roll(spins, 1, 1) + field)).sum(axis=1))
