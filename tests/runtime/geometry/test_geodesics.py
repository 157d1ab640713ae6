"""Geodesics, against the densities, moments and curves that define them."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import linalg

import expfam as ef
from support.catalog import Example, every_family
from support.geometry import TIMESTAMP, free

KINDS = ("exponential", "mixture", "fisher_rao")
every_kind = pytest.mark.parametrize("kind", KINDS)


def pair(name):
    example = Example(name)
    return example, example.member, example.family(**example.others(1)[0])


@every_family
def test_the_exponential_geodesic_is_the_geometric_mean_of_the_densities(name):
    example, p, q = pair(name)
    x = example.data[:5]
    gap = ef.geodesic(p, q, 0.3, "exponential").logpdf(x) - 0.7 * p.logpdf(x) - 0.3 * q.logpdf(x)
    assert_allclose(gap, gap[0], rtol=0, atol=1e-9)


@every_family
def test_the_mixture_geodesic_has_the_moments_of_the_mixture(name):
    _, p, q = pair(name)
    line = ef.geodesic(p, q, [0, 0.3, 1], "mixture")
    assert (line[0], line[2]) == (p, q)
    expected = 0.7 * free(p.expectation) + 0.3 * free(q.expectation)
    assert_allclose(free(line[1].expectation), expected, 1e-9)


@pytest.mark.parametrize(
    "name", ["Normal", "Binomial", "Categorical", "InverseGaussian", "Dirichlet", "VonMises"]
)
def test_the_shortest_path_has_constant_speed(name):
    _, p, q = pair(name)
    s = np.array([0, 1e-3, 0.25, 0.6, 1])
    line = ef.geodesic(p, q, s, "fisher_rao")
    assert (line[0], line[-1]) == (p, q)
    distance = ef.fisher_rao(p, q)
    assert_allclose(ef.fisher_rao(line[:-1], line[1:]), distance * np.diff(s), 0, 1e-9 * distance)


def test_the_shortest_path_between_covariances_is_a_matrix_power():
    _, p, q = pair("CenteredMultivariateNormal")
    power = linalg.fractional_matrix_power(np.linalg.solve(p.covariance, q.covariance), 0.3)
    got = ef.geodesic(p, q, 0.3, "fisher_rao").covariance
    assert_allclose(got, p.covariance @ power, rtol=0, atol=1e-9 * abs(got).max())


@every_kind
def test_an_offset_moves_the_line_and_changes_nothing_else(kind):
    plain, moved = (
        ef.geodesic(ef.Normal(mean=at, variance=1), ef.Normal(mean=at + 3, variance=2), 0.4, kind)
        for at in (0, TIMESTAMP)
    )
    assert_allclose(moved.variance, plain.variance, 1e-10)
    assert abs(moved.mean - TIMESTAMP - plain.mean) <= 4 * np.spacing(TIMESTAMP)


@every_kind
def test_positions_members_and_fixed_parameters_broadcast(kind):
    p, q = ef.Weibull(scale=[1, 4, 3], shape=[1, 2, 3]), ef.Weibull(scale=4, shape=[1, 2, 3])
    s = np.array([[0.9], [0], [0.2]])
    power = {"exponential": -p.shape, "mixture": p.shape}.get(kind)
    if power is None:
        expected = p.scale ** (1 - s) * 4**s
    else:
        expected = ((1 - s) * p.scale**power + s * 4**power) ** (1 / power)
    assert_allclose(ef.geodesic(p, q, s, kind).scale, expected, 1e-9, strict=True)


def test_lines_from_limit_members():
    s = np.array([0, 1e-3, 0.5, 1])
    p, q = ef.Poisson(rate=0), ef.Poisson(rate=4)
    assert_allclose(ef.geodesic(p, q, s, "exponential").rate, [0, 0, 0, 4])
    assert_allclose(ef.geodesic(p, q, s, "mixture").rate, 4 * s)
    assert_allclose(np.sqrt(ef.geodesic(p, q, s, "fisher_rao").rate), 2 * s, rtol=0, atol=1e-9)
    face = ef.Categorical(p=[0.2, 0.8, 0]), ef.Categorical(p=[0.8, 0.2, 0])
    assert_allclose(ef.geodesic(*face, 0.5, "fisher_rao").p, [0.5, 0.5, 0], 1e-9)
    with pytest.raises(ValueError, match="cannot be normalised"):
        ef.geodesic(ef.Bernoulli(p=0), ef.Bernoulli(p=1), 0.5, "exponential")


@every_kind
def test_a_line_passes_through_the_member_with_no_direction(kind):
    p, q = (ef.VonMisesFisher(direction=[sign, 0, 0], concentration=5) for sign in (1, -1))
    line = ef.geodesic(p, q, [0.25, 0.5, 0.75], kind)
    assert line.concentration[1] < 1e-9
    assert_allclose(line.natural[0][0], -line.natural[0][2], rtol=1e-9, atol=1e-12)


def test_straight_lines_go_on_until_they_leave_the_family():
    p, q = ef.Normal(mean=0, variance=1), ef.Normal(mean=0, variance=2)
    assert_allclose(ef.geodesic(p, q, [-0.5, 3], "mixture").variance, [0.5, 4])
    assert_allclose(ef.geodesic(p, q, [-2, 1.5], "exponential").variance, [0.5, 4])
    with pytest.raises(ValueError, match="left the family at s = 3"):
        ef.geodesic(p, q, [0.5, 3], "exponential")
    with pytest.raises(ValueError, match="leaves the family: variance"):
        ef.geodesic(p, q, -1, "mixture")


@pytest.mark.parametrize(
    ("s", "kind", "message"),
    [
        (0.5, "straight", "kind must be"),
        ([0.5, np.nan], "mixture", "finite.*index 1"),
        ([0, 0.5, 1], "mixture", "does not broadcast"),
        (1.5, "fisher_rao", "0 <= s <= 1, not s = 1.5"),
    ],
)
def test_bad_input(s, kind, message):
    with pytest.raises(ValueError, match=message):
        ef.geodesic(ef.Poisson(rate=[1, 2]), ef.Poisson(rate=3), s, kind)
