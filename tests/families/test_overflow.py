"""F, G and their gradients stay finite wherever their values are."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import special

from expfam import (
    bernoulli,
    beta,
    categorical,
    continuous_bernoulli,
    gamma,
    normal,
    poisson,
    von_mises_fisher,
    zero_truncated_poisson,
)

LOG_2PI = np.log(2 * np.pi)


# At these arguments, what each expected value leaves out is below float64's last digit.
@pytest.mark.parametrize(
    ("function", "blocks", "expected"),
    [
        (bernoulli.F, [1000.0], 1000),
        (bernoulli.F, [-700.0], np.exp(-700)),
        (bernoulli.grad_F, [1000.0], [1]),
        (bernoulli.G, [1e-300], 1e-300 * (np.log(1e-300) - 1)),
        (categorical.F, [[2000.0, 2000.0]], 2000 + np.log(2)),
        (categorical.grad_F, [[2000.0, 2000.0]], [[0.5, 0.5]]),
        (continuous_bernoulli.F, [1e4], 1e4 - np.log(1e4)),
        (continuous_bernoulli.grad_F, [1e4], [1 - 1e-4]),
        (zero_truncated_poisson.F, [50.0], np.exp(50)),
        (zero_truncated_poisson.grad_F, [50.0], [np.exp(50)]),
        (poisson.G, [1e300], 1e300 * (np.log(1e300) - 1)),
        (normal.F, [1e200, -1e200], 2.5e199),
        (normal.grad_F, [1e200, -1e200], [0.5, 0.25]),
        (normal.grad_G, [1e150, 2e300], [1e-150, -0.5e-300]),
        (gamma.F, [1e300, -1.0], special.gammaln(1e300)),
        (beta.F, [1e300, 1e300], -2e300 * np.log(2)),
        (von_mises_fisher.F, [[0, 3e3, 4e3]], 5e3 - np.log(5e3) + LOG_2PI),
        (von_mises_fisher.grad_F, [[0, 3e200, 4e200]], [[0, 0.6, 0.8]]),
    ],
    ids=lambda value: f"{value.__module__}.{value.__name__}" if callable(value) else "",
)
def test_a_finite_value_does_not_overflow(function, blocks, expected):
    assert_allclose(function(*blocks), expected, rtol=1e-10)


def test_outside_the_domain_the_functions_give_nan():
    assert np.isnan(normal.grad_G(2.0, 1.0)).all()
    assert_allclose(normal.grad_F(0.0, [1.0, -1.0]), [[np.nan, 0], [np.nan, 0.5]])
    assert np.isnan(normal.hess_F(0.0, 1.0)).all()
    assert np.isnan(gamma.grad_F(1.0, 0.0)).all()  # and not a mean of -inf
    assert poisson.grad_G(0.0) == (-np.inf,)
