"""Predictive distributions with mass beyond the range of floats, and vague priors."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import special, stats

import expfam as ef


def normal_inverse_gamma(weight):
    return ef.NormalInverseGamma(location=0, pseudocount=weight, shape=weight, scale=weight)


@pytest.mark.parametrize("shape", [1e-6, 1e-3, 2.0])
def test_the_log_of_a_predicted_pareto_is_lomax(shape):
    predicted = ef.predictive(ef.Gamma(shape=shape, scale=1), ef.Pareto, minimum=1)
    x = np.array([1.5, 1e10, 1e300])
    assert_allclose(predicted.sf(x), stats.lomax(shape).sf(np.log(x)), rtol=1e-9)


@pytest.mark.parametrize(
    ("family", "link"), [(ef.LogNormal, np.log), (ef.LogitNormal, special.logit)]
)
def test_the_link_of_a_prediction_is_students_t(family, link):
    ends = ef.predictive(normal_inverse_gamma(1), family).interval(0.9)
    assert_allclose(link(ends), stats.t(2, scale=np.sqrt(2)).interval(0.9), rtol=1e-10)


def test_a_mean_that_diverges_only_beyond_the_floats_is_infinite():
    pareto = ef.predictive(ef.Gamma(shape=1000, scale=0.005), ef.Pareto, minimum=1)
    assert pareto.mean == pareto.variance == np.inf
    assert ef.predictive(normal_inverse_gamma(1000), ef.LogNormal).mean == np.inf
    lomax = ef.predictive(ef.Gamma(shape=2, scale=1), ef.Exponential)
    assert_allclose([lomax.mean, lomax.variance], [1, np.inf])


def test_a_vague_prior_can_be_sampled():
    draws = ef.predictive(normal_inverse_gamma(1e-3), ef.Normal).sample(4000, rng=0)
    expected = 2 * stats.t(2e-3, scale=np.sqrt(1001)).sf(1e50)
    assert abs(np.mean(abs(draws) > 1e50) - expected) < 0.03


def test_a_posterior_that_rounds_to_a_singular_matrix_says_so():
    prior = ef.NormalInverseWishart(location=[0, 0], pseudocount=1, df=4, scale=np.eye(2))
    with pytest.raises(ValueError, match="does not survive rounding"):
        ef.posterior(prior, ef.MultivariateNormal, np.full((5, 2), 1e12))


def test_mass_that_lies_mostly_beyond_the_floats():
    predicted = ef.predictive(normal_inverse_gamma(1e-3), ef.LogNormal)
    assert_allclose(predicted.cdf(3), stats.t(2e-3, scale=np.sqrt(1001)).cdf(np.log(3)), rtol=1e-9)
    pareto = ef.predictive(ef.Gamma(shape=3, scale=1), ef.Pareto, minimum=1)
    assert_allclose(pareto.entropy(), stats.lomax(3).entropy() + stats.lomax(3).mean(), rtol=1e-10)


@pytest.mark.parametrize("location", [3, -1e9])
@pytest.mark.parametrize("weight", [1e-6, 1e-3, 0.1])
def test_a_vague_prior_away_from_zero_predicts_students_t(location, weight):
    prior = ef.NormalInverseGamma(location=location, pseudocount=1, shape=weight, scale=weight)
    predicted, oracle = ef.predictive(prior, ef.Normal), stats.t(2 * weight, location, np.sqrt(2))
    x = location + np.array([-1e100, -1, 7, 1e50])
    assert_allclose([predicted.cdf(x), predicted.sf(x)], [oracle.cdf(x), oracle.sf(x)], rtol=1e-10)
    assert_allclose(predicted.ppf(oracle.cdf(x[:3])), x[:3], rtol=1e-8)


def test_mass_that_cannot_be_followed_towards_an_end():
    predicted = ef.predictive(normal_inverse_gamma(1e-3), ef.LogitNormal)
    oracle, x = stats.t(2e-3, scale=np.sqrt(1001)), np.array([1e-200, 0.3, 1 - 1e-12])
    assert_allclose(predicted.sf(x), oracle.sf(np.log(x / (1 - x))), rtol=1e-9)


def test_a_shoulder_far_from_the_mass():
    predicted, x = ef.predictive(ef.Gamma(shape=0.5, scale=1e-8), ef.SkewLogistic), [-1e9, 0.3, 13]
    oracle = stats.lomax(0.5, scale=1e8)
    assert_allclose(predicted.sf(x), oracle.cdf(np.logaddexp(0, np.negative(x))), rtol=1e-10)
