"""Default settings reach published optima."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.datasets import load_iris
from sklearn.mixture import GaussianMixture

import expfam as ef

pytestmark = pytest.mark.filterwarnings("error")

# The days on which 0 to 9 women over 80 died in London, 1910-12 (Hasselblad, 1969).
DEATHS, DAYS = np.arange(10), np.array([162, 267, 271, 185, 111, 61, 27, 8, 3, 1])


@pytest.mark.parametrize("seed", range(3))
def test_london_deaths_reach_the_figures_of_the_squarem_vignette(seed):
    fit = ef.fit_mixture(ef.Poisson, DEATHS, 2, DAYS, rng=seed)
    assert_allclose(fit.mixture.components.rate, [1.2560951, 2.6634044], rtol=1e-6)
    assert_allclose(fit.mixture.weights[1], 0.6401146, rtol=1e-6)
    assert round(fit.log_likelihood, 3) == -1989.946
    assert_allclose(fit.bic, -2 * fit.log_likelihood + 3 * np.log(1096), rtol=1e-14)
    assert_allclose(fit.aic, -2 * fit.log_likelihood + 6, rtol=1e-14)


def test_acceleration_takes_a_fortieth_of_the_steps_on_london_deaths():
    start = ef.Mixture(ef.Poisson(rate=[1.0, 4.0]), [0.3, 0.7])
    quick, plain = (
        ef.fit_mixture(ef.Poisson, DEATHS, 2, DAYS, init=start, tol=1e-12, accelerate=accelerate)
        for accelerate in (True, False)
    )
    assert 40 * quick.n_iter < plain.n_iter
    assert_allclose(quick.log_likelihood, plain.log_likelihood, rtol=1e-11)


@pytest.mark.parametrize("seed", range(3))
def test_iris_reaches_the_best_sound_optimum(seed):
    x = load_iris().data
    theirs = GaussianMixture(3, n_init=3, tol=1e-10, reg_covar=0, random_state=0).fit(x)
    fit = ef.fit_mixture(ef.MultivariateNormal, x, 3, rng=seed)
    assert_allclose(fit.log_likelihood, len(x) * theirs.score(x), rtol=1e-8)
    assert_allclose(fit.bic, theirs.bic(x), rtol=1e-8)
