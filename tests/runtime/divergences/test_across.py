"""KL between different families, and between different fixed parameters."""

import mpmath as mp
import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import special, stats

import expfam as ef


def weibull_kl(a, k, b, m):
    with mp.workdps(60):
        a, k, b, m = map(mp.mpf, (a, k, b, m))
        logs = mp.log(k / a**k) - mp.log(m / b**m) + (k - m) * (mp.log(a) - mp.euler / k)
        return float(logs + (a / b) ** m * mp.gamma(m / k + 1) - 1)


def test_two_weibulls_near_and_far():
    cases = [(400, 1.3, 380, 1.5), (1, 2, 1, 2 + 1e-9), (1e-9, 0.2, 1e9, 3), (2, 0.5, 1, 9)]
    a, k, b, m = np.transpose([*cases, (1, 300, 1.01, 200), (3, 2, 3, 2), (3, 2, 4, 2)])
    found = ef.kl(ef.Weibull(scale=a, shape=k), ef.Weibull(scale=b, shape=m))
    assert_allclose(found, [*map(weibull_kl, a, k, b, m)], rtol=1e-10, atol=1e-50)


@pytest.mark.parametrize(
    ("p", "q", "same"),
    [
        (ef.Gamma(shape=0.01, scale=3), ef.Exponential(rate=2), ef.Gamma(shape=1, scale=0.5)),
        (ef.Gamma(shape=1e8, scale=1), ef.ChiSquared(df=4), ef.Gamma(shape=2, scale=2)),
        (ef.Gamma(shape=1, scale=0.5), ef.Exponential(rate=2), ef.Gamma(shape=1, scale=0.5)),
        (ef.Beta(alpha=0.3, beta=0.05), ef.ContinuousBernoulli(p=0.5), ef.Beta(alpha=1, beta=1)),
        (ef.Bernoulli(p=0.3), ef.Binomial(p=0.6, n=1), ef.Bernoulli(p=0.6)),
        (ef.Bernoulli(p=0), ef.Binomial(p=0.6, n=1), ef.Bernoulli(p=0.6)),
        (ef.Bernoulli(p=0.5), ef.Binomial(p=0, n=1), ef.Bernoulli(p=0)),
        (
            ef.Poisson(rate=1e9),
            ef.PoissonWithExposure(rate=1, exposure=1e9 + 9),
            ef.Poisson(rate=1e9 + 9),
        ),
        (
            ef.Normal(mean=1e9, variance=2),
            ef.UnitVarianceNormal(mean=1e9),
            ef.Normal(mean=1e9, variance=1),
        ),
    ],
)
def test_a_family_inside_another(p, q, same):
    assert_allclose(ef.kl(p, q), ef.kl(p, same), rtol=1e-10)


def test_the_sums_of_kl():
    p, q, same = ef.Gamma(shape=3, scale=3), ef.Exponential(rate=2), ef.Gamma(shape=1, scale=0.5)
    assert_allclose(ef.jeffreys(p, q), ef.jeffreys(p, same), rtol=1e-10)
    assert_allclose(ef.cross_entropy(p, q), ef.cross_entropy(p, same), rtol=1e-10)


def test_a_narrower_support():
    assert_allclose(ef.kl(ef.HalfNormal(scale=1), ef.Normal(mean=0, variance=1)), np.log(2), 1e-11)
    assert_allclose(ef.kl(*(ef.Pareto(shape=3, minimum=m) for m in (2, 1))), np.log(8), 1e-11)
    k = np.arange(21)
    expected = special.rel_entr(stats.binom.pmf(k, 20, 0.2), stats.poisson.pmf(k, 4)).sum()
    assert_allclose(ef.kl(ef.Binomial(p=0.2, n=20), ef.Poisson(rate=4)), expected, 1e-11)
    assert_allclose(ef.kl(ef.Binomial(p=0, n=9), ef.Binomial(p=0.5, n=2)), np.log(4), 1e-11)


def test_heavy_tails():
    shape = np.array([1.02, 3])
    entropy = 1 + 1 / shape - np.log(shape)
    found = ef.kl(ef.Lomax(shape=shape, scale=1), ef.Exponential(rate=1))
    assert_allclose(found, 1 / (shape - 1) - entropy, rtol=1e-10)


@pytest.mark.parametrize(
    ("p", "q"),
    [
        (ef.Normal(mean=100, variance=1), ef.Gamma(shape=1e4, scale=0.01)),
        (ef.Poisson(rate=1), ef.Binomial(p=0.001, n=1000)),
        (ef.Pareto(shape=3, minimum=1), ef.Pareto(shape=3, minimum=2)),
        (ef.Lomax(shape=1, scale=1), ef.Exponential(rate=1)),
        (ef.Lomax(shape=1.9, scale=1), ef.Normal(mean=0, variance=1)),
        (ef.Exponential(rate=1), ef.InverseGamma(shape=2, scale=1)),
        (ef.RectifiedNormal.fit([0, 1, 2, 4]), ef.Exponential(rate=1)),
    ],
)
def test_infinite(p, q):
    assert ef.kl(p, q) == np.inf


def test_atoms():
    q = ef.HurdleGamma.fit([0, 1, 2, 4])
    assert_allclose(ef.kl(ef.Gamma.fit([1, 2, 4]), q), np.log(4 / 3), 1e-10)
    p, k = ef.ZeroInflatedPoisson.fit([0, 0, 0, 3, 4, 6]), np.arange(80)
    expected = special.rel_entr(p.pmf(k), stats.poisson.pmf(k, 2)).sum()
    assert_allclose(ef.kl(p, ef.Poisson(rate=2)), expected, 1e-10)


def test_normal_vectors():
    x = np.random.default_rng(0).normal(size=(9, 2, 3)) + 1e6
    families = ef.MultivariateNormal, ef.DiagonalNormal, ef.IsotropicNormal, ef.PrecisionNormal
    members = [family.fit(x) for family in (*families, ef.UnitVarianceMultivariateNormal)]
    members += [ef.FixedCovarianceNormal.fit(x[:, 0], covariance=np.eye(3) + c) for c in (0, 1)]
    members += [ef.CenteredMultivariateNormal(covariance=np.eye(3))]
    for p, q in zip(members, members[1:] + members[:1], strict=True):
        full = (ef.MultivariateNormal(mean=m.mean, covariance=m.covariance) for m in (p, q))
        assert_allclose(ef.kl(p, q), ef.kl(*full), rtol=1e-10)
    unit = ef.UnitVarianceMultivariateNormal(mean=[1, 2])
    assert ef.kl(unit, ef.MultivariateNormal(mean=[1, 2], covariance=np.eye(2))) == 0


def test_all_pairs():
    members = ef.Weibull(scale=[1, 2], shape=[1.5, 3])
    expected = [[0, weibull_kl(1, 1.5, 2, 3)], [weibull_kl(2, 3, 1, 1.5), 0]]
    assert_allclose(ef.pairwise(members), expected, rtol=1e-10)


def test_what_cannot_be_compared():
    with pytest.raises(TypeError, match="a mass on whole numbers"):
        ef.kl(ef.Poisson(rate=1), ef.Exponential(rate=1))
    with pytest.raises(ValueError, match="differ in shape"):
        ef.kl(ef.Dirichlet(alpha=[1, 2]), ef.Beta(alpha=1, beta=2))
    with pytest.raises(ef.UnsupportedError, match="no closed form"):
        ef.kl(*(ef.Multinomial(p=[0.5, 0.5], n=n) for n in (2, 3)))
