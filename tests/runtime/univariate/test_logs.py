"""Log tails, inverse survival, intervals and hazards, beside mpmath."""

import mpmath as mp
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

import expfam as ef


def gamma_tail(a, x):
    return mp.gammainc(a, x, regularized=True)


def gamma_head(a, x):
    return mp.gammainc(a, 0, x, regularized=True)


# A member, its P(X > x), its density, and points.
UPPER = {
    "closed": (
        ef.Normal(mean=0, variance=1),
        lambda x: mp.ncdf(-x),
        mp.npdf,
        [-30, -6, 0.3, 30, 39, 1e3, 1e9, 1e30],
    ),
    "scipy": (
        ef.Gamma(shape=2.5, scale=1),
        lambda x: gamma_tail(2.5, x),
        lambda x: x**1.5 * mp.exp(-x) / mp.gamma(2.5),
        [1e-20, 2, 600, 800, 1e6, 1e18],
    ),
    "power": (
        ef.InverseGamma(shape=3, scale=1),
        lambda x: gamma_head(3, 1 / x),
        lambda x: x**-4 * mp.exp(-1 / x) / 2,
        [0.01, 1e50, 1e120, 1e290],
    ),
    "bounded": (
        ef.Beta(alpha=2, beta=400),
        lambda x: (1 - x) ** 400 * (1 + 400 * x),
        lambda x: 400 * 401 * x * (1 - x) ** 399,
        [1e-9, 0.3, 0.9, 1 - 1e-12],
    ),
    "counts": (
        ef.Poisson(rate=3),
        lambda k: gamma_head(k + 1, 3) if k >= 0 else 1,
        lambda k: mp.exp(-3) * 3**k / mp.factorial(k),
        [0, 4, 150, 400, 1e6],
    ),
    "slow counts": (
        ef.Geometric(p=2**-20),
        lambda k: (1 - mp.mpf(2) ** -20) ** (k + 1),
        lambda k: (1 - mp.mpf(2) ** -20) ** k / 2**20,
        [0, 1e6, 1e9, 1e17],
    ),
    "predictive": (
        ef.predictive(ef.Gamma(shape=50, scale=1), ef.Exponential),
        lambda x: (1 + x) ** -50,
        lambda x: 50 * (1 + x) ** -51,
        [1e-12, 1, 1e8, 1e100],
    ),
    "mixture": (
        ef.Mixture(ef.Normal(mean=[0, 1], variance=[4, 1]), [0.25, 0.75]),
        lambda x: mp.ncdf(-x / 2) / 4 + 3 * mp.ncdf(1 - x) / 4,
        lambda x: mp.npdf(x, 0, 2) / 4 + 3 * mp.npdf(x, 1, 1) / 4,
        [-20, 0.5, 4, 100, 1e7],
    ),
}


@pytest.mark.parametrize("name", UPPER)
def test_the_upper_tail_and_the_hazard(name):
    law, tail, density, points = UPPER[name]
    with mp.workdps(320):
        x = [mp.mpf(point) for point in points]
        logs = [float(mp.log(tail(v))) for v in x]
        rates = [float(density(v) / tail(v - ("counts" in name))) for v in x]
    assert_allclose(law.logsf(points), logs, rtol=1e-10)
    assert_allclose(law.hazard(points), rates, rtol=1e-10)


@pytest.mark.parametrize(
    ("law", "head", "points"),
    [
        (ef.Gamma(shape=40, scale=1), lambda x: gamma_head(40, x), [1e-290, 1e-9, 30, 300]),
        (ef.InverseGamma(shape=3, scale=1), lambda x: gamma_tail(3, 1 / x), [1e-12, 1e-3, 1e9]),
        (ef.Poisson(rate=5000), lambda k: gamma_tail(mp.floor(k) + 1, 5000), [0, 7.5, 2500, 5600]),
        (UPPER["mixture"][0], lambda x: mp.ncdf(x / 2) / 4 + 3 * mp.ncdf(x - 1) / 4, [-1e4, 20]),
    ],
)
def test_the_lower_tail(law, head, points):
    with mp.workdps(150):
        logs = [float(mp.log(head(mp.mpf(x)))) for x in points]
    assert_allclose(law.logcdf(points), logs, rtol=1e-10)


def test_the_ends_of_the_support_and_batches():
    law = ef.Binomial(p=[[0.5], [0]], n=2000)
    x, half = [-1, 1999, 2000, np.nan], -2000 * np.log(2)
    assert_allclose(law.logsf(x), [[0, half, -np.inf, np.nan], [0, -np.inf, -np.inf, np.nan]])
    assert_allclose(law[0].hazard([-1, 1999.5, 2000, 2001]), [0, 0, 1, np.nan])
    assert_array_equal(ef.Gamma(shape=2, scale=1).logcdf([-1, 0, np.inf]), [-np.inf, -np.inf, 0])
    with pytest.raises(ef.ArgumentError, match="hazard needs scalar data"):
        ef.Dirichlet(alpha=[1, 2]).hazard(0.5)


def test_isf_and_interval():
    q = np.array([1e-250, 1e-20, 0.3, 0.999])
    assert_allclose(ef.Gamma(shape=2.5, scale=1).isf(q), stats.gamma(2.5).isf(q), rtol=1e-10)
    assert ef.Poisson(rate=10).interval(0.9) == stats.poisson(10).interval(0.9)
    mixture, tail = UPPER["mixture"][:2]
    assert_allclose([float(tail(mp.mpf(x))) for x in mixture.isf(q)], q, rtol=1e-10)
    assert_allclose(mixture.cdf(mixture.interval(0.9)), [0.05, 0.95], rtol=1e-10)
    assert_array_equal(mixture.isf([0, 1]), [np.inf, -np.inf])
    counts = ef.Mixture(ef.Poisson(rate=[1, 9]))
    assert_array_equal(counts.isf(counts.sf([0, 5, 90])), [0, 5, 90])
    with pytest.raises(ef.InputError, match="level must lie between 0 and 1"):
        counts.interval(95)
