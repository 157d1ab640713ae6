"""The four approximations to KL between mixtures."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import integrate, stats

import expfam as ef

F = ef.Mixture(ef.Normal(mean=[0, 4], variance=[1, 2]), [0.3, 0.7])
G = ef.Mixture(ef.Normal(mean=[0.5, 3, 7], variance=[1, 1, 3]), [0.2, 0.5, 0.3])
METHODS = ["monte_carlo", "bound", "matching", "unscented"]


def density(mixture, x):
    members = mixture.components
    each = stats.norm.pdf(np.asarray(x)[..., None], members.mean, np.sqrt(members.variance))
    return each @ mixture.weights


def by_quadrature(f, g, span=20):
    def integrand(x):
        p, q = density(f, x), density(g, x)
        return p * np.log(p / q) - p + q

    return integrate.fixed_quad(integrand, -span, span, n=800)[0]


def test_monte_carlo_is_unbiased_and_knows_its_error():
    runs = [ef.mixture_kl(F, G, n_samples=500, rng=seed, with_error=True) for seed in range(100)]
    values, errors = np.transpose(runs)
    assert abs(values.mean() - by_quadrature(F, G)) < 3 * values.std() / 10
    assert_allclose(errors.mean(), values.std(), rtol=0.2)


def test_monte_carlo_keeps_its_relative_accuracy_for_near_mixtures():
    near = ef.Mixture(ef.Normal(mean=[1e-5, 4], variance=[1, 2]), F.weights)
    assert_allclose(ef.mixture_kl(F, near), by_quadrature(F, near), rtol=0.03)
    assert ef.mixture_kl(F, F) == ef.mixture_kl(F, F, "unscented") == 0


def test_monte_carlo_across_families_and_supports():
    counts = ef.Mixture(ef.Binomial(p=[0.2, 0.7], n=6))
    mass = stats.binom.pmf(np.arange(7)[:, None], 6, [0.2, 0.7]).mean(axis=1)
    exact = mass @ np.log(mass / stats.poisson.pmf(np.arange(7), 3))
    assert_allclose(ef.mixture_kl(counts, ef.Poisson(rate=3)), exact, rtol=0.03)
    assert ef.mixture_kl(ef.Poisson(rate=3), counts) == np.inf


def test_the_closed_forms_against_quadrature_of_their_parts():
    singles = [[ef.Mixture(m.components[[j]]) for j in range(m.n_components)] for m in (F, G)]
    table = np.array([[by_quadrature(p, q) for q in singles[1]] for p in singles[0]])
    assert_allclose(ef.mixture_kl(F, G, "bound"), F.weights @ table @ G.weights)
    assert ef.mixture_kl(F, G, "bound") > by_quadrature(F, G)
    matched = (table + np.log(F.weights[:, None] / G.weights)).min(axis=1)
    assert_allclose(ef.mixture_kl(F, G, "matching"), F.weights @ matched)
    points = np.array([[-1, 1], [4 - 2**0.5, 4 + 2**0.5]])
    ratios = np.log(density(F, points) / density(G, points))
    assert_allclose(ef.mixture_kl(F, G, "unscented"), F.weights @ ratios.mean(axis=1))


@pytest.mark.parametrize("method", ["matching", "unscented"])
def test_components_far_apart_make_the_approximation_exact(method):
    mean, covariance = np.array([[0, 0], [100, 50]]), [[2, 0.7], [0.7, 1]]
    p = ef.MultivariateNormal(mean=mean, covariance=covariance)
    q = ef.MultivariateNormal(mean=mean + 0.5, covariance=np.eye(2))
    exact = np.dot([0.3, 0.7], ef.kl(p, q) + np.log([0.3 / 0.6, 0.7 / 0.4]))
    f, g = ef.Mixture(p, [0.3, 0.7]), ef.Mixture(q[::-1], [0.4, 0.6])
    assert_allclose(ef.mixture_kl(f, g, method), exact)


@pytest.mark.parametrize("method", METHODS)
def test_columns_are_a_diagonal_vector_and_weights_of_zero_are_ignored(method):
    mean, variance = np.array([[0, 1, 2], [2, 0, 1], [9, 9, 9]]), np.array([[1, 2, 3]] * 3)
    columns = ef.Normal(mean=mean, variance=variance)
    vectors = ef.MultivariateNormal(mean=mean[:2], covariance=np.diag(variance[0]))
    got = ef.mixture_kl(ef.Mixture(columns, [0.9, 0.1, 0]), ef.Mixture(columns[:2]), method)
    expected = ef.mixture_kl(ef.Mixture(vectors, [0.9, 0.1]), ef.Mixture(vectors), method)
    assert_allclose(got, expected, rtol=0.03 if method == "monte_carlo" else 1e-10)


@pytest.mark.parametrize(
    ("f", "g", "method", "message"),
    [
        (ef.Gamma(shape=0.002, scale=1), ef.Exponential(rate=1), "monte_carlo", "pile up"),
        (F, G, "exact", "method must be one of"),
        (F, ef.Poisson(rate=1), "monte_carlo", "a probability mass"),
        (ef.Poisson(rate=1), ef.Poisson(rate=2), "unscented", "real numbers"),
        (ef.Gamma(shape=0.5, scale=1), ef.Gamma(shape=2, scale=1), "unscented", "in the support"),
        (ef.Pareto(shape=1, minimum=1), F, "unscented", "finite variance"),
    ],
)
def test_what_cannot_be_compared(f, g, method, message):
    with pytest.raises(ValueError, match=message):
        ef.mixture_kl(f, g, method)
