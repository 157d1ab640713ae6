"""Families with an atom, in fits, mixtures and likelihoods of intervals; and a corner."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats

import expfam as ef

RAIN = ef.HurdleGamma(p=0.3, shape=2, scale=1.5)


def test_data_that_miss_the_atom_give_it_no_mass():
    x = np.random.default_rng(0).gamma(2, 1, 100)
    merged = ef.HurdleGamma.summarize(x[:50]) + ef.HurdleGamma.summarize(x[50:])
    for fit in (ef.HurdleGamma.fit(x), merged.fit()):
        assert_allclose([fit.p, fit.shape], [0, stats.gamma.fit(x, floc=0)[0]], rtol=1e-9)


@pytest.mark.parametrize("seed", range(4))
def test_counts_with_no_zeros_have_no_inflation(seed):
    with pytest.raises(ValueError, match="no maximum likelihood estimate"):
        ef.ZeroInflatedPoisson.fit(1 + np.random.default_rng(seed).poisson(3 + 5 * seed, 100))


def test_a_mixture_steps_at_the_atom():
    mixture = ef.Mixture(ef.HurdleGamma(p=[0.1, 0.5], shape=[2, 3], scale=1))
    level = 0.3 + 0.45 * stats.gamma.cdf(1, 2) + 0.25 * stats.gamma.cdf(1, 3)
    assert_allclose(mixture.cdf([-1e-300, 0, 1]), [0, 0.3, level], rtol=1e-10)
    assert_allclose(mixture.ppf([0.1, 0.299, level]), [0, 0, 1], rtol=1e-10)


def test_zeros_do_not_hide_a_collapse():
    rng = np.random.default_rng(0)
    x = np.r_[np.zeros(100), np.full(60, 9.0), np.ceil(rng.gamma(4, 1, 200))]
    fit = ef.fit_mixture(ef.HurdleGamma, x, 2, rng=0).mixture
    assert_allclose(fit.cdf(0), 100 / 360, rtol=0.02)
    assert fit.pdf(9) < 5  # no narrower than the step allows


def test_censored_and_truncated_rows_count_the_atom():
    x = RAIN.sample(300, rng=0)
    x = x[x < 8]
    late = x > 4
    found = ef.estimate(ef.HurdleGamma, np.minimum(x, 4), censored=late, truncated=(0, 8))
    p, rest = found.member.p, stats.gamma(found.member.shape, 0, found.member.scale)
    terms = np.where(late, rest.cdf(8) - rest.cdf(4), rest.pdf(x))
    terms = np.where(x == 0, p, (1 - p) * terms) / (p + (1 - p) * rest.cdf(8))
    assert_allclose(found.log_likelihood, np.log(terms).sum(), rtol=1e-10)
    assert ef.estimate(ef.HurdleGamma, x).goodness["ks"] < 0.06


def test_a_mass_is_not_ranked_against_a_density():
    with pytest.raises(ValueError, match="with an atom"):
        ef.compare([ef.HurdleGamma, ef.Exponential], RAIN.sample(50, rng=0))


@pytest.mark.parametrize("size", [5, 100, 1001])
def test_a_location_with_a_corner_is_a_median(size):
    x = np.sort(np.random.default_rng(size).laplace(3, 1, size))
    assert x[(size - 1) // 2] - 1e-10 <= ef.Laplace.fit(x).location <= x[size // 2] + 1e-10
