"""The compiled log density hands over whatever its bound does not cover."""

import mpmath as mp
import numpy as np
import pytest
from numpy.testing import assert_allclose

import expfam as ef


def inverse_gaussian(x, mean, shape):
    return mp.log(shape / (2 * mp.pi * x**3)) / 2 - shape * (x - mean) ** 2 / (2 * mean**2 * x)


def weibull(x, scale, shape):
    return mp.log(shape / x) + shape * mp.log(x / scale) - (x / scale) ** shape


def log_normal(x, mean_of_log, variance_of_log):
    square = (mp.log(x) - mean_of_log) ** 2 / (2 * variance_of_log)
    return -square - mp.log(2 * mp.pi * variance_of_log) / 2 - mp.log(x)


@pytest.mark.parametrize(
    ("family", "exact", "x", "parameters"),
    [
        # A coefficient underflows; the base of a power does; a difference rounds to 0.
        (ef.InverseGaussian, inverse_gaussian, 1e-258, {"mean": 1e90, "shape": 1e-227}),
        (ef.Weibull, weibull, 1e-300, {"scale": 1e30, "shape": 1e-3}),
        (ef.LogNormal, log_normal, np.exp(20.0), {"mean_of_log": 20.0, "variance_of_log": 1e-40}),
    ],
)
def test_a_zero_that_rounding_made_is_not_trusted(family, exact, x, parameters):
    with mp.workdps(60):
        expected = float(exact(mp.mpf(x), *map(mp.mpf, parameters.values())))
    assert_allclose(family(**parameters).logpdf(x), expected, rtol=1e-11)
    twice = family(**{name: [value] * 2 for name, value in parameters.items()})
    assert_allclose(ef.Mixture(twice).logpdf([x]), expected, rtol=1e-11)


def test_long_arrays_of_booleans_and_of_the_widest_integers():
    assert_allclose(ef.Bernoulli(p=0.3).logpdf(np.ones(50_000, bool)), np.log(0.3))
    x = np.r_[np.zeros(50_000, np.int64), 2**63 - 1, -(2**63)]
    assert_allclose(ef.Geometric(p=0.5).logpdf(x)[-2:], [2.0**63 * np.log(0.5), -np.inf])
