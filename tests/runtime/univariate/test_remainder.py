"""Moments whose integrands still count at the last float."""

import numpy as np
from numpy.testing import assert_allclose

from expfam_runtime.univariate.integrals import moments_about
from expfam_runtime.univariate.line import Line


def exp_of_gamma(xp, x, shape, rate):
    y = xp.log(x)
    return shape * xp.log(rate) - xp.lgamma(shape) + (shape - 1) * xp.log(y) - (rate + 1) * y


def test_a_power_law_with_a_logarithmic_factor():
    shape, rate = np.array([2, 3, 2, 2]), np.array([1.01, 1.003, 1.001, 1])
    line = Line.flat("law", exp_of_gamma, [shape, rate], (1, np.inf), False, (4,))
    with np.errstate(divide="ignore"):
        expected = (rate / (rate - 1)) ** shape
    assert_allclose(moments_about(line, np.zeros(4), 1)[1], expected, rtol=1e-10)
