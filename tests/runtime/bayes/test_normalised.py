"""Priors that are normalised numerically, against closed forms and SciPy's quadrature."""

import numpy as np
import pytest
from scipy import integrate, special, stats

import expfam as ef
from support.catalog import Example

Prior = ef.ConjugatePrior


@pytest.mark.parametrize("coordinates", ["source", "natural"])
def test_the_jeffreys_prior_of_a_probability(coordinates):
    p = np.array([1e-9, 0.3])
    member = ef.Binomial(p=p, n=[[1], [10**6]])
    expected = stats.beta(0.5, 0.5).pdf(p) * (p * (1 - p) if coordinates == "natural" else 1)
    np.testing.assert_allclose(
        ef.jeffreys_prior(member, coordinates, normalised=True), [expected] * 2, rtol=1e-8
    )


@pytest.mark.parametrize("d", [2, 3, 8])
def test_the_jeffreys_prior_of_shares(d):
    p = np.random.default_rng(d).dirichlet(np.ones(d))
    found = ef.log_jeffreys_prior(ef.Categorical(p=p), normalised=True)
    assert found == pytest.approx(stats.dirichlet(np.full(d, 0.5)).logpdf(p), abs=1e-8)


@pytest.mark.parametrize(
    "name",
    ["Poisson", "Normal", "Logarithmic", "ConwayMaxwellPoisson", "ZeroInflatedPoisson", "Wishart"],
)
def test_an_improper_jeffreys_prior_is_refused(name):
    with pytest.raises(ef.InputError, match=f"Jeffreys prior of {name} is improper"):
        ef.jeffreys_prior(Example(name).member, normalised=True)


@pytest.mark.parametrize(("g", "v"), [(3, 2), (0.01, 0.01), (1e7, 1e6)])
def test_the_evidence_of_counts(g, v):
    x, weights = np.array([1, 14, 2, 0]), np.array([1, 2, 0, 3.5])
    total, n = g + weights @ x, v + weights.sum()
    exact = special.gammaln(total) - special.gammaln(g) + g * np.log(v) - total * np.log(n)
    found = ef.log_evidence(Prior(ef.Poisson, (g,), v), ef.Poisson, x, weights=weights)
    assert found == pytest.approx(exact - weights @ special.gammaln(x + 1), abs=1e-7)


def test_an_offset_costs_the_evidence_no_digits():
    x = np.array([1, 4, 2, 0.0])
    prior = Prior.around(ef.FixedVarianceNormal(mean=1.7e9, variance=2), 4)
    exact = stats.multivariate_normal(cov=2 * np.eye(4) + 0.5).logpdf(x)
    assert prior.log_evidence(x + 1.7e9) == pytest.approx(exact, abs=1e-8)


def test_batches_broadcast():
    g, x = np.array([1.0, 2.5]), np.array([[0, 1], [1, 1]])
    exact = special.betaln(g + x.sum(0), 5 - g - x.sum(0)) - special.betaln(g, 3 - g)
    prior = Prior(ef.Bernoulli, (g,), 3)
    np.testing.assert_allclose(prior.log_evidence(x), exact, atol=1e-8)
    np.testing.assert_array_equal(prior.log_evidence(x[:0]), [0, 0])


def test_two_parameters_with_no_named_prior():
    prior = Prior.around(ef.Gamma(shape=2, scale=2), 3)
    (logs, total), v = prior.g, prior.v

    def over_rate(k):
        exponent = special.gammaln(v * k + 1) - (v * k + 1) * np.log(total)
        return np.exp((k - 1) * logs - v * special.gammaln(k) + exponent)

    exact = np.log(integrate.quad(over_rate, 0, 200, epsabs=0, epsrel=1e-11)[0])
    assert prior.log_normaliser() == pytest.approx(exact, abs=1e-7)
    member = ef.Gamma(shape=1, scale=1)
    assert prior.log_density(member, normalised=True) == pytest.approx(-total - exact, abs=1e-7)


def test_a_direction():
    prior = Prior(ef.VonMises, (1.0, 2.0), 4)

    def ring(k):
        return k * special.i0(k * 5**0.5) / special.i0(k) ** 4 / (2 * np.pi) ** 3

    exact = np.log(integrate.quad(ring, 0, 60, epsabs=0)[0])
    assert prior.log_normaliser() == pytest.approx(exact, abs=1e-7)


def test_five_dimensions_are_sampled():
    covariance = np.eye(5) + 0.5
    prior = Prior.around(ef.FixedCovarianceNormal(mean=np.zeros(5), covariance=covariance), 2)
    exact = stats.multivariate_normal(cov=1.5 * covariance).logpdf(np.ones(5))
    assert prior.log_evidence(np.ones((1, 5))) == pytest.approx(exact, abs=5e-3)


def test_a_matrix():
    d = 2
    scatter, x = 6 * (np.eye(d) + 0.5), np.random.default_rng(0).normal(size=(4, d))
    prior = Prior.around(ef.CenteredMultivariateNormal(covariance=scatter / 6), 6)
    named = ef.InverseWishart(df=6 + d + 1, scale=scatter)
    exact = ef.log_evidence(named, ef.CenteredMultivariateNormal, x)
    assert prior.log_evidence(x) == pytest.approx(exact, abs=1e-6)


def test_a_flat_prior_on_a_bounded_space():
    assert Prior(ef.HyperbolicSecant).log_normaliser() == pytest.approx(np.log(np.pi), abs=1e-8)


@pytest.mark.parametrize(
    "prior",
    [
        Prior(ef.Poisson),
        Prior(ef.Poisson, (0,), 2),
        Prior(ef.Normal).update([3.0]),
        Prior(ef.Gamma),
    ],
)
def test_an_improper_conjugate_prior_has_no_evidence(prior):
    with pytest.raises(ef.InputError, match="is improper"):
        prior.log_evidence([1, 2])


def test_too_many_dimensions_are_refused():
    prior = Prior.around(ef.MultivariateNormal(mean=np.zeros(10), covariance=np.eye(10)), 3)
    with pytest.raises(ef.ConvergenceError, match="65 dimensions are too many"):
        prior.log_normaliser()
