"""Numerical means, variances and entropies, against closed forms and mpmath's sums."""

from dataclasses import replace
from itertools import product

import mpmath as mp
import numpy as np
import pytest
from scipy import stats

import expfam as ef
from expfam_runtime import univariate
from expfam_runtime.core.formula import Formula, Scalar, Vector
from expfam_runtime.univariate.integrals import moments_about
from expfam_runtime.univariate.line import Line
from support.bare import bare

MEMBERS = [
    ef.Normal(mean=[0, 1e9, -1e50, 1e-30, 3], variance=[1, 1e-6, 1e80, 1e-70, 1e200]),
    ef.Gamma(shape=[1e-12, 0.5, 3, 1e6, 1e18], scale=[1, 1e-100, 1e100, 1, 1e-9]),
    ef.Beta(alpha=[3e-4, 0.5, 2, 1e9, 1e12], beta=[3e-4, 0.5, 1e7, 1e9, 3]),
    ef.LogNormal(mean_of_log=[0, 200, -3], variance_of_log=[60, 1e-12, 1]),
    ef.InverseGaussian(mean=[1, 1e6, 1e-3], shape=[1, 1e-6, 1e9]),
    ef.Pareto(shape=[2.01, 5, 1e12], minimum=3.0),
    ef.CenteredLaplace(scale=[1e-100, 2]),
    ef.Weibull(scale=2.0, shape=[0.1, 300]),
    ef.Geometric(p=[1e-12, 1e-3, 0.02, 0.5, 1 - 1e-12]),
    ef.Bernoulli(p=[0, 1e-300, 0.5, 1]),
]


@pytest.mark.parametrize("member", MEMBERS, ids=lambda member: type(member).__name__)
def test_closed_forms_are_reproduced(member):
    stripped = bare(type(member))(**member.parameters)
    error = np.abs(univariate.mean(stripped) - member.mean)
    assert np.all(error <= 1e-11 * (np.abs(member.mean) + np.sqrt(member.variance)))
    np.testing.assert_allclose(univariate.variance(stripped), member.variance, rtol=1e-10)
    np.testing.assert_allclose(univariate.entropy(stripped), member.entropy(), rtol=1e-11)


def test_a_corner_far_from_most_of_the_mass():
    def log_mass(xp, x, decay):
        return xp.log(xp.tanh(decay / 2)) - decay * abs(x - 5000)

    decay = np.array([1e-6, 1e-3, 0.02])
    line = Line.flat("law", log_mass, [decay], (-np.inf, np.inf), True, decay.shape)
    variance = moments_about(line, np.full(3, 5000.0), 2)[2]
    np.testing.assert_allclose(variance, 0.5 / np.sinh(decay / 2) ** 2, rtol=1e-9)


def test_moments_that_diverge_are_infinite():
    member = bare(ef.Pareto)(shape=[0.01, 1, 1.001, 2, 3], minimum=1.0)
    np.testing.assert_allclose(member.mean, [np.inf, np.inf, 1001, 2, 1.5], rtol=1e-10)
    np.testing.assert_allclose(member.variance, [np.inf] * 4 + [0.75], rtol=1e-11)
    np.testing.assert_allclose(member.entropy()[0], np.log(100) + 101, rtol=1e-11)
    assert bare(ef.Levy)(scale=2.0).mean == np.inf


def with_density(template, function, **parameters):
    definition = replace(bare(template).definition, log_density=Formula(function))
    return type("Custom", (template,), {"definition": definition})(**parameters)


def test_a_mean_with_two_heavy_tails_is_undefined():
    def density(xp, x: Scalar, scale: Scalar) -> Scalar:
        return -xp.log(xp.pi * scale * (1 + (x / scale) ** 2))

    member = with_density(ef.CenteredLaplace, density, scale=3.0)
    assert np.isnan(member.mean)
    assert np.isnan(member.variance)
    assert member.entropy() == pytest.approx(np.log(12 * np.pi), rel=1e-12)


def test_a_second_peak_beyond_an_empty_valley_is_found():
    def density(xp, x: Scalar, scale: Scalar) -> Scalar:
        return -((abs(x) - scale) ** 2) / 2 - xp.log(8 * xp.pi) / 2

    member = with_density(ef.CenteredLaplace, density, scale=1000.0)
    assert member.variance == pytest.approx(1e6 + 1, rel=1e-11)
    assert member.cdf(0) == pytest.approx(0.5, rel=1e-11)


def test_a_density_with_the_wrong_mass_is_refused():
    def density(xp, x: Scalar, scale: Scalar) -> Scalar:
        return -abs(x) / scale

    with pytest.raises(ArithmeticError, match="mass came to 2"):
        with_density(ef.CenteredLaplace, density, scale=1.0).entropy()


@pytest.mark.parametrize("s", [1.001, 1.5, 2.0, 4.0, 40.0])
def test_power_laws_on_the_integers(s):
    def density(xp, x: Scalar, rate: Scalar) -> Scalar:
        return -rate * xp.log(x + 1) - xp.log(xp.zeta(rate, 1, 0))

    member = with_density(ef.Poisson, density, rate=s)
    with mp.workdps(40):
        entropy = mp.log(mp.zeta(s)) - s * mp.zeta(s, 1, 1) / mp.zeta(s)
        mean = mp.zeta(s - 1) / mp.zeta(s) - 1 if s > 2 else mp.inf
        tails = [float(mp.zeta(s, k + 2) / mp.zeta(s)) for k in (0, 5000, 10**6)]
    np.testing.assert_allclose(member.entropy(), float(entropy), rtol=1e-11)
    np.testing.assert_allclose(member.mean, float(mean), rtol=1e-11)
    np.testing.assert_allclose(member.sf([0, 5000, 10**6]), tails, rtol=1e-10)


def summed(log_mass, points):
    with mp.workdps(350 if len(points) < 10 else 40):
        return float(-mp.fsum(mp.exp(v) * v for v in map(log_mass, points)))


def test_counts_from_tiny_rates_to_huge_ones():
    rates = [1e-300, 1e-9, 0.7, 30.0, 400.0, 2500.0]
    expected = [
        summed(
            lambda k, r=r: k * mp.log(r) - r - mp.loggamma(k + 1),
            range(max(0, int(r - 12 * r**0.5)), int(r + 12 * r**0.5 + (30 if r > 0.1 else 5))),
        )
        for r in rates
    ]
    large = np.array([1e6, 1e9, 1e15, 1e30])
    expected += list(np.log(2 * np.pi * np.e * large) / 2 - 1 / (12 * large) - 1 / (24 * large**2))
    found = ef.Poisson(rate=[0, *rates, *large]).entropy()
    np.testing.assert_allclose(found, [0, *expected], rtol=1e-12)


def test_many_trials():
    n, p = 1e11, np.array([0, 0.3, 0.5, 1])
    found = ef.Binomial(p=p, n=n).entropy()
    variance = n * p[1:3] * (1 - p[1:3])
    expected = np.log(2 * np.pi * np.e * variance) / 2 - (1 - 2 * p[1:3]) ** 2 / (12 * variance)
    np.testing.assert_allclose(found, [0, *expected, 0], rtol=1e-12)


def long_sum(term, first, scale):
    """Sum directly up to 200, then by Euler and Maclaurin's formula."""
    knots = [200 * mp.mpf(4) ** i for i in range(int(mp.log(scale, 4)) + 2)]
    corrections = term(200) / 2 - mp.diff(term, 200) / 12 + mp.diff(term, 200, 3) / 720
    return mp.fsum(map(term, range(first, 200))) + mp.quad(term, knots) + corrections


@pytest.mark.parametrize(("r", "p"), [(0.5, 1e-9), (1e-12, 1e-9), (3.0, 1e-4)])
def test_overdispersed_counts(r, p):
    def term(k):
        ways = mp.loggamma(k + mp.mpf(r)) - mp.loggamma(r) - mp.loggamma(k + 1)
        log_mass = ways + r * mp.log(p) + k * mp.log1p(-p)
        return -mp.exp(log_mass) * log_mass

    with mp.workdps(36):
        expected = float(long_sum(term, 0, 1 / p))
    assert ef.NegativeBinomial(p=p, r=r).entropy() == pytest.approx(expected, rel=1e-12, abs=0)


def test_a_logarithmic_tail():
    p = 1 - 1e-11

    def term(k):
        log_mass = k * mp.log(p) - mp.log(k) - mp.log(-mp.log1p(-p))
        return -mp.exp(log_mass) * log_mass

    with mp.workdps(25):
        expected = float(long_sum(term, 1, 1e11))
    assert ef.Logarithmic(p=p).entropy() == pytest.approx(expected, rel=1e-12)


def test_a_batch_longer_than_a_block_keeps_its_order_and_shape():
    rate = np.linspace(0.1, 20, 600).reshape(2, 300)
    k = np.arange(90)[:, None, None]
    expected = stats.entropy(stats.poisson.pmf(k, rate))
    np.testing.assert_allclose(ef.Poisson(rate=rate).entropy(), expected, rtol=1e-12)
    assert ef.Poisson(rate=np.empty((0, 2))).entropy().shape == (0, 2)


@pytest.mark.parametrize("family", [ef.Multinomial, bare(ef.Multinomial)])
@pytest.mark.parametrize(
    "p", [[0.2, 0.3, 0.5], [0, 0.25, 0.75], [0, 1, 0], [2**-50, 2**-50, 1 - 2**-49]]
)
@pytest.mark.parametrize("n", [1, 7])
def test_count_vectors(family, p, n):
    def log_mass(x):
        terms = (k * mp.log(q) - mp.loggamma(k + 1) for k, q in zip(x, p, strict=True) if k)
        return mp.loggamma(n + 1) + mp.fsum(terms)

    points = [x for x in product(*(range(n + 1 if q else 1) for q in p)) if sum(x) == n]
    found = univariate.entropy(family(p=p, n=n))
    assert found == pytest.approx(summed(log_mass, points), rel=1e-12, abs=1e-300)


def test_count_vectors_of_many_trials_and_cells():
    n, p = 1e13, np.array([[0.25] * 4, [0.125, 0.125, 0.25, 0.5]])
    expected = (3 * np.log(2 * np.pi * np.e * n) + np.log(p).sum(axis=1)) / 2
    np.testing.assert_allclose(ef.Multinomial(p=p, n=n).entropy(), expected, rtol=1e-12)
    wide = ef.Multinomial(p=np.full(1024, 2.0**-10), n=2)
    assert wide.entropy() == pytest.approx((20 - 1023 / 1024) * np.log(2), rel=1e-12)


def test_count_vectors_of_another_form_are_listed():
    def density(xp, x: Vector, p: Vector, n: Scalar) -> Scalar:
        return 0 * xp.total(x) - xp.log((n + 1) * (n + 2) / 2)

    member = with_density(ef.Multinomial, density, p=[0.2, 0.3, 0.5], n=[2, 5])
    np.testing.assert_allclose(member.entropy(), np.log([6, 21]), rtol=1e-12)


def test_independent_entries():
    variance = np.array([[1e-9, 2.0, 1e30], [1, 1, 1]])
    member = bare(ef.DiagonalNormal)(mean=[0, 1e6, -3], variance=variance)
    expected = np.log(2 * np.pi * np.e * variance).sum(axis=1) / 2
    np.testing.assert_allclose(member.entropy(), expected, rtol=1e-12)


def test_other_vectors_name_the_key_that_they_need():
    member = bare(ef.Dirichlet)(alpha=[1.0, 2.0])
    with pytest.raises(NotImplementedError, match="`mean_k`"):
        member.entropy()
    with pytest.raises(NotImplementedError, match="`mean`"):
        univariate.mean(member)
    with pytest.raises(NotImplementedError, match="`variance`"):
        univariate.variance(member)
