"""Clusters too rare for the samples of the search."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse

import expfam as ef

SIZES = np.array([150_000, 150_000, 10])


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize(
    "components",
    [ef.Normal(mean=[0, 6, 14], variance=[1, 1, 0.25]), ef.Poisson(rate=[5, 40, 110])],
    ids=["Normal", "Poisson"],
)
def test_ten_rows_apart_get_the_spare_component(components, weighted):
    rng, family = np.random.default_rng(0), type(components)
    x = rng.permutation(np.concatenate([components[j].sample(n, rng) for j, n in enumerate(SIZES)]))
    weights = rng.integers(1, 3, len(x)) if weighted else None
    best = ef.fit_mixture(family, x, weights=weights, init=ef.Mixture(components, SIZES / len(x)))
    assert ef.fit_mixture(family, x, 3, weights).log_likelihood > best.log_likelihood - 0.01


def test_a_rare_cluster_of_sparse_rows_is_found():
    rates, sizes = np.diag([4.0, 4.0, 40.0]) + 0.05, np.array([40_000, 40_000, 5])
    x = np.random.default_rng(0).poisson(rates.repeat(sizes, axis=0))
    truth = ef.Mixture(ef.Poisson(rate=rates), sizes / len(x))
    assert ef.fit_mixture(ef.Poisson, sparse.csr_array(x), 3).log_likelihood > truth.logpdf(x).sum()


def test_a_rare_cluster_is_found_where_the_search_can_afford_one_start():
    means, sizes = np.outer([0, 3, 12], np.ones(14)), np.array([40_000, 40_000, 40])
    x = np.random.default_rng(0).normal(means.repeat(sizes, axis=0))
    weights = ef.fit_mixture(ef.MultivariateNormal, x, 3).mixture.weights
    assert_allclose(weights, sizes / len(x), rtol=1e-3)
