"""Bregman hard clustering."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.cluster import KMeans
from sklearn.datasets import load_iris

import expfam as ef

pytestmark = pytest.mark.filterwarnings("error")


def test_a_unit_variance_gives_k_means():
    x = load_iris().data
    found = ef.bregman_clustering(ef.UnitVarianceMultivariateNormal, x, 3)
    theirs = KMeans(3, n_init=20, tol=0, random_state=0).fit(x).cluster_centers_
    assert_allclose(found.centres.mean, theirs[theirs[:, 0].argsort()], rtol=1e-12)


@pytest.mark.parametrize(
    "components",
    [
        ef.Poisson(rate=[0.3, 8.0, 40.0]),  # G(t(x)) is a limit at 0
        ef.Normal(mean=[0.0, 5.0, 12.0], variance=[1.0, 1.0, 4.0]),  # and infinite everywhere
        ef.Gamma(shape=9.0, scale=[1.0, 5.0, 30.0]),
        ef.Bernoulli(p=np.random.default_rng(0).choice([0.05, 0.95], (3, 24))),
    ],
    ids=lambda components: type(components).__name__,
)
def test_each_centre_fits_the_rows_that_are_nearest_to_it(components):
    truth, family = ef.Mixture(components), type(components)
    x, weights = truth.sample(3000, rng=0), np.random.default_rng(0).uniform(1, 2, 3000)
    found = ef.bregman_clustering(family, x, 3, weights, n_init=3)
    logs = np.array([found.centres[j].logpdf(x).reshape(len(x), -1).sum(1) for j in range(3)])
    labels = found.labels(x)
    assert found.converged
    assert_array_equal(labels, logs.argmax(axis=0))
    assert_allclose(found.log_likelihood, weights @ logs.max(axis=0), rtol=1e-10)
    assert_allclose(found.mixture.weights, np.bincount(labels, weights) / weights.sum())
    for j in range(3):
        own = family.fit(x[labels == j], weights=weights[labels == j])
        assert_allclose(found.centres[j].expectation, own.expectation, rtol=1e-9)
        assert np.bincount(truth.labels(x)[labels == j]).max() > 0.95 * (labels == j).sum()


def test_more_clusters_than_distinct_rows_is_an_error():
    with pytest.raises(ValueError, match="only 2 distinct rows"):
        ef.bregman_clustering(ef.Poisson, [1, 1, 5], 3)
