"""Agreement with SciPy on ordinary members."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import integrate

from support.catalog import Example, every_family, families, is_discrete, is_univariate
from support.counterparts import SCIPY, counterpart, log_density

LEVELS = np.array([0.001, 0.13, 0.52, 0.91, 0.999])

_ENDS = {
    "HyperbolicSecant": (-200, 200),
    "Quartic": (-5, 5),
    "GeneralizedInverseGaussian": (0, 600),
}


def pair(name):
    example = Example(name)
    return example, counterpart(name, example.parameters)


def attribute(distribution, key):
    value = getattr(distribution, key)
    return value() if callable(value) else value


def has(key):
    return lambda name: hasattr(pair(name)[1], key)


@every_family
def test_density(name):
    example = Example(name)
    outside = counterpart(name, example.parameters)
    expected = [log_density(outside, x) for x in example.data[:10]]
    assert_allclose(example.member.logpdf(example.data[:10]), expected, rtol=1e-10)


@families(has("mean"))
def test_mean(name):
    example, outside = pair(name)
    assert_allclose(example.member.mean, attribute(outside, "mean"), rtol=1e-9, atol=1e-12)


@families(
    lambda name: (is_univariate(name) and has("var")(name)) or ("Wishart" in name and name in SCIPY)
)
def test_variance(name):
    example, outside = pair(name)
    assert_allclose(example.member.variance, outside.var(), rtol=1e-9)


@families(has("cov"))
def test_covariance(name):
    example, outside = pair(name)
    assert_allclose(example.member.covariance, attribute(outside, "cov"), rtol=1e-9, atol=1e-14)


@families(lambda name: is_univariate(name) and not has("var")(name))
def test_moments_that_scipy_lacks(name):
    example, outside = pair(name)

    def moment(power):
        if is_discrete(name):
            x = np.arange(1, 5000)
            return np.sum(x**power * np.exp(outside.logpmf(x)))
        ends = _ENDS.get(name, np.minimum(example.member.ppf([0, 1]), 200))
        return integrate.tanhsinh(lambda x: x**power * np.exp(outside.logpdf(x)), *ends).integral

    assert example.member.mean == pytest.approx(moment(1), rel=1e-9)
    assert example.member.variance == pytest.approx(moment(2) - moment(1) ** 2, rel=1e-9)


# SciPy 1.17 gives NaN for a half-infinite truncation, and lacks a factor d before the log 2 of the
# inverse Wishart. The sweep and the samples' mean log density check those two.
@families(lambda name: has("entropy")(name) and name not in ("TruncatedNormal", "InverseWishart"))
def test_entropy(name):
    example, outside = pair(name)
    assert example.member.entropy() == pytest.approx(outside.entropy(), rel=1e-8)


@families(is_univariate)
def test_distribution_functions(name):
    example, outside = pair(name)
    p, x = example.member, example.data[:5]
    assert_allclose(p.cdf(x), outside.cdf(x), rtol=1e-8)
    assert_allclose(p.sf(x), outside.sf(x), rtol=1e-8, atol=1e-15)
    assert_allclose(p.ppf(LEVELS), outside.ppf(LEVELS), rtol=1e-8)
    assert_allclose(p.cdf([-np.inf, np.inf, np.nan]), [0, 1, np.nan])


@families(is_univariate)
def test_distribution_functions_of_a_batch(name):
    example = Example(name)
    parameters = example.others(2)
    batch, singles = example.batch(parameters), [example.family(**p) for p in parameters]
    x = example.data[:3, None]
    assert_allclose(batch.cdf(x), np.hstack([p.cdf(x) for p in singles]), rtol=1e-9)
    assert_allclose(batch.ppf(0.3), [p.ppf(0.3) for p in singles], rtol=1e-9)


@families(is_univariate)
def test_to_scipy(name):
    example, outside = pair(name)
    frozen, x = example.member.to_scipy(), example.data[:3]
    assert_allclose(log_density(frozen, x), log_density(outside, x), rtol=1e-10)
    assert_allclose(frozen.cdf(x), outside.cdf(x), rtol=1e-8)
