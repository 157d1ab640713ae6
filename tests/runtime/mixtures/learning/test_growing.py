"""More components never fit worse, and none is left empty."""

import numpy as np
import pytest
from sklearn.datasets import load_iris
from sklearn.mixture import GaussianMixture

import expfam as ef

pytestmark = pytest.mark.filterwarnings("ignore::expfam.DegeneracyWarning")


def test_splits_of_the_smaller_fit_beat_scikit_learn_on_iris():
    x = load_iris().data
    theirs = GaussianMixture(6, random_state=0).fit(x)
    fit = ef.fit_mixture(ef.MultivariateNormal, x, [5, 6])
    assert fit.candidates[6].log_likelihood > len(x) * theirs.score(x)


@pytest.mark.parametrize(("seed", "count"), [(5, 3), (7, 4), (11, 3)])
def test_an_empty_component_is_refilled(seed, count):
    x = np.random.default_rng(seed).gamma(4, 1, 100).round()
    fewer, fit = (ef.fit_mixture(ef.Normal, x, k, n_init=2) for k in (count - 1, count))
    assert fit.mixture.weights.min() > 1 / len(x)
    assert fit.mixture.logpdf(x).sum() > fewer.mixture.logpdf(x).sum() - 1e-6


def test_the_likelihood_does_not_fall_along_a_range():
    x = np.random.default_rng(22).normal(size=40)
    fits = ef.fit_mixture(ef.Normal, x, range(3, 6), n_init=1).candidates.values()
    assert np.diff([fit.mixture.logpdf(x).sum() for fit in fits]).min() > -1e-6
