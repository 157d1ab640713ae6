"""The generating functions of t."""

import numpy as np
import pytest

import expfam as ef
from support import oracles
from support.catalog import Example, every_family
from support.theory import assert_digits


@every_family
def test_tilting_one_member_gives_another(name):
    """q(x) = p(x) exp(<u, t(x)>) / M(u) at every x, for u = theta(q) - theta(p)."""
    example = Example(name)
    (other,), x, p = example.others(1), example.data[0], example.member
    u = [b - a for a, b in zip(p.natural, example.family(**other).natural, strict=True)]
    tilt = sum(np.sum(a * b) for a, b in zip(u, example.module.t(x, **example.fixed), strict=True))
    expected = oracles.logpdf(name, example.parameters, x) + tilt - oracles.logpdf(name, other, x)
    assert_digits(ef.cumulant_generating_function(p, *u), expected, 9)
    assert_digits(ef.moment_generating_function(p, *u), np.exp(expected))
    assert ef.cumulant_generating_function(p, *(0 * block for block in u)) == 0
    slope = sum(np.sum(a * b) for a, b in zip(u, p.expectation, strict=True))
    assert_digits(ef.cumulant_generating_function(p, *(1e-30 * b for b in u)), 1e-30 * slope, 9)


def test_infinite_outside_the_domain():
    p = ef.Gamma(shape=2, scale=4)
    got = ef.moment_generating_function(p, [0, 0, 0, -2, -3.5, 1], [0.125, 0.25, 9, 0, 0, 0])
    assert_digits(got, [4, np.inf, np.inf, np.inf, np.inf, 8])


def test_a_large_offset_and_limit_members():
    p = ef.Normal(mean=1e12, variance=2)
    assert_digits(ef.cumulant_generating_function(p, 1e-12, 0), 1.0)
    assert_digits(ef.cumulant_generating_function(ef.Binomial(p=[0, 1], n=3), 2), [0, 6])
    got = ef.moment_generating_function(ef.Categorical(p=[0.5, 0.5, 0]), [1, 2])
    assert_digits(got, (np.e + np.e**2) / 2)


def test_only_the_symmetric_part_of_a_matrix_counts():
    p = ef.CenteredMultivariateNormal(covariance=np.eye(2))
    got = ef.moment_generating_function(p, [[[0, 0.5], [0, 0]], [[0, 2], [0, 0]]])
    assert_digits(got, [0.75**-0.5, np.inf])


def test_bad_steps():
    p = ef.MultivariateNormal(mean=[0, 0], covariance=np.eye(2))
    with pytest.raises(TypeError, match="theta1, theta2"):
        ef.moment_generating_function(p, [1, 1])
    for first in ([1, 1, 1], 1, [np.nan, 1]):
        with pytest.raises(ValueError, match="for theta1"):
            ef.cumulant_generating_function(p, first, np.eye(2))
