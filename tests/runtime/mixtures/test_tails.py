"""Distribution functions and quantiles of mixtures."""

import mpmath as mp
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import integrate, stats

import expfam as ef
from support.catalog import families, is_discrete, is_univariate
from support.mixtures import example_mixture

LEVELS = np.array([1e-6, 0.1, 0.5, 0.77, 0.999])


@families(is_univariate)
def test_quantiles_invert_the_integral_of_the_density(name):
    mixture, _ = example_mixture(name)
    x = mixture.ppf(LEVELS)
    levels = mixture.cdf(x)
    assert_allclose(levels + mixture.sf(x), 1, rtol=1e-10)
    if is_discrete(name):
        assert (mixture.cdf(x - 1) < LEVELS).all() and (levels >= LEVELS).all()
        assert_array_equal(mixture.ppf(levels), x)
        assert_allclose(mixture.pmf(np.arange(x[3] + 1)).sum(), levels[3], rtol=1e-10)
    else:
        # Every level up to the mass of an atom at 0 belongs to that atom.
        atom = mixture.pdf(0) if mixture.components.definition.support.atoms else 0
        expected = np.maximum(LEVELS, atom)
        assert_allclose(levels, expected, rtol=1e-8)
        mass, _ = integrate.fixed_quad(mixture.pdf, x[2], x[3], n=200)
        assert_allclose(mass, expected[3] - expected[2], rtol=1e-9)


def test_far_tails_and_gaps_against_mpmath():
    parts = [(0.5, -12, 1), (0.25, 10, 1), (0.25, 14, 3)]
    w, mean, deviation = np.transpose(parts)
    mixture = ef.Mixture(ef.Normal(mean=mean, variance=deviation**2), w)
    levels = [1e-300, 1e-20, 0.3, 0.5, 1 - 1e-15]
    with mp.workdps(60):

        def cdf(x):
            return sum(w * mp.ncdf(x, m, s) for w, m, s in parts)

        for q, x in zip(levels, mixture.ppf(levels), strict=True):
            assert cdf(x - 1e-12 * abs(x)) < q < cdf(x + 1e-12 * abs(x))
        assert_allclose(mixture.sf(50), float(1 - cdf(50)), rtol=1e-12)
    assert abs(ef.Mixture(ef.Normal(mean=[-20, 20], variance=1)).ppf(0.5)) < 1e-14
    assert abs(ef.Mixture(ef.Normal(mean=[-900, 900], variance=1)).ppf(0.5)) < 890


def test_components_on_very_different_scales():
    mixture = ef.Mixture(ef.Exponential(rate=[1e200, 1, 1e-200]))
    expected = np.log(2) * np.array([1e-200, 1, 1e200])
    assert_allclose(mixture.ppf([1 / 6, 1 / 2, 5 / 6]), expected, rtol=1e-12)
    counts = ef.Mixture(ef.Geometric(p=[0.5, 1e-12]))
    assert_allclose(counts.ppf(0.75), ef.Geometric(p=1e-12).ppf(0.5), atol=1)


def test_the_ends_and_shapes():
    mixture = ef.Mixture(ef.Binomial(p=[0, 0.4, 0.5], n=[3, 7, 50]), [0.3, 0.7, 0])
    assert_array_equal(mixture.ppf([[0, 1], [-0.1, np.nan]]), [[0, 7], [np.nan, np.nan]])
    assert_array_equal(mixture.cdf([-1, 7, np.inf, np.nan]), [0, 1, 1, np.nan])
    assert_allclose(mixture.sf(2.5), 0.7 * stats.binom.sf(2, 7, 0.4))
    assert mixture.ppf(0.3).shape == () and mixture.ppf([]).shape == (0,)
    assert ef.Mixture(ef.Normal(mean=np.arange(49), variance=1)).cdf(np.inf) == 1
    with pytest.raises(TypeError, match="needs scalar data"):
        ef.Mixture(ef.Poisson(rate=np.ones((2, 3)))).cdf([1, 1, 1])


@pytest.mark.parametrize("family", [ef.Normal, ef.DiagonalNormal, ef.MultivariateNormal])
def test_a_mixture_fitted_to_one_column(family):
    x = np.random.default_rng(0).normal(np.repeat([0, 6], 100))[:, None]
    mixture = ef.fit_mixture(family, x, 2).mixture
    parts = stats.norm(
        mixture.components.mean.ravel(), np.sqrt(mixture.components.variance.ravel())
    )
    assert_allclose(mixture.cdf(x), parts.cdf(x) @ mixture.weights, rtol=1e-10, strict=True)
    assert_allclose(mixture.sf(20), parts.sf(20) @ mixture.weights, rtol=1e-10)
    assert_allclose(mixture.cdf(mixture.ppf(LEVELS)), LEVELS, rtol=1e-10, strict=True)


def test_levels_near_one():
    q = 1 - np.array([1e-12, 1e-15])
    mixture = ef.Mixture(ef.HalfNormal(scale=[1, 1.01]))
    assert_allclose(stats.norm.sf(mixture.ppf(q) / [[1], [1.01]]).sum(axis=0), 1 - q, rtol=1e-10)
    counts = ef.Mixture(ef.Geometric(p=[0.5, 1e-6]))
    assert_array_equal(counts.ppf(q), np.ceil(np.log(2 * (1 - q)) / np.log1p(-1e-6)) - 1)
