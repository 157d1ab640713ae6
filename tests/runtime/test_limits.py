"""Formulas that are 0/0 or inf - inf at a member give their limit there."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import expfam as ef


def test_a_removable_singularity_inside_the_domain():
    flat, other = ef.ContinuousBernoulli(p=0.5), ef.ContinuousBernoulli(p=0.25)
    assert flat.logpdf([0, 0.2, 1]).tolist() == [0, 0, 0]
    assert_allclose([flat.mean, flat.variance, flat.entropy()], [1 / 2, 1 / 12, 0], rtol=1e-12)
    assert_allclose(ef.kl(flat, other), -other.logpdf(0.5), rtol=1e-11)
    assert_allclose(ef.kl(other, flat), -other.entropy(), rtol=1e-11)


def test_two_infinities_that_cancel_at_the_edge():
    other = ef.Logarithmic(p=0.75)
    assert_allclose(ef.kl(ef.Logarithmic(p=0), other), np.log(np.log(4) / 0.75), rtol=1e-12)


@pytest.mark.parametrize("entry", range(1, 12))
def test_a_singular_matrix_that_rounding_would_let_through(entry):
    singular = np.full((2, 2), entry)
    for covariance in singular, [np.eye(2), singular]:
        with pytest.raises(ValueError, match="positive definite"):
            ef.MultivariateNormal(mean=[0, 0], covariance=covariance)
    assert ef.Wishart(df=5, scale=np.eye(2)).logpdf(singular) == -np.inf
    ef.MultivariateNormal(mean=[0, 0], covariance=singular + 1e-12 * np.eye(2))
