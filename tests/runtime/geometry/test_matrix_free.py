"""The distance in many dimensions, against closed forms."""

import numpy as np
import pytest
from scipy import linalg

import expfam as ef
from expfam_runtime.geometry.members import picked
from expfam_runtime.geometry.solvers.matrix_free import matrix_free_length
from support.geometry import TIMESTAMP, rows


def test_covariances_in_thirty_dimensions():
    a, b = (x @ x.T for x in np.random.default_rng(0).normal(size=(2, 30, 60)))
    p, q = (ef.MultivariateNormal(mean=np.full(30, TIMESTAMP), covariance=c) for c in (a, b))
    exact = np.linalg.norm(np.log(linalg.eigvalsh(a, b))) / 2**0.5
    assert ef.fisher_rao(p, q) == pytest.approx(exact, rel=1e-8)


def length(p, q):
    return matrix_free_length(p, *(picked(end, 0) for end in rows(p, q)))


def test_a_product_of_hyperbolic_planes():
    rng = np.random.default_rng(1)
    (m, n), (s, t) = rng.normal(size=(2, 6)), rng.lognormal(0, 0.5, (2, 6))
    each = 2**0.5 * np.arccosh(1 + ((m - n) ** 2 / 2 + (s - t) ** 2) / (2 * s * t))
    found = length(
        ef.DiagonalNormal(mean=m, variance=s**2), ef.DiagonalNormal(mean=n, variance=t**2)
    )
    assert found == pytest.approx(np.linalg.norm(each), rel=1e-8)


def test_members_too_near_for_floats_are_left_to_the_other_solver():
    assert np.isnan(length(ef.Dirichlet(alpha=[1, 2, 3]), ef.Dirichlet(alpha=[1, 2, 3 + 1e-9])))
