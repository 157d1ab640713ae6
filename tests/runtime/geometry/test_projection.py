"""Projections, against Pythagoras' theorem and known solutions."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import optimize, special

import expfam as ef
from support.catalog import Example, every_family
from support.geometry import TIMESTAMP, free


@every_family
@pytest.mark.parametrize("coordinates", ["natural", "expectation"])
def test_pythagoras(name, coordinates):
    example = Example(name)
    p, r = example.member, example.family(**example.others(1)[0])
    point = free(getattr(r, coordinates))
    matrix = example.rng.normal(size=((len(point) + 1) // 2, len(point)))
    c = ef.project(p, matrix, matrix @ point, coordinates)
    assert_allclose(matrix @ free(getattr(c, coordinates)), matrix @ point, 1e-9)
    a, b = (p, r) if coordinates == "natural" else (r, p)
    assert_allclose(ef.kl(a, c) + ef.kl(c, b), ef.kl(a, b), 1e-9)


@every_family
def test_the_three_point_property(name):
    example = Example(name)
    p, q, r = (example.family(**parameters) for parameters in example.others(3))
    blocks = zip(p.natural, q.natural, r.expectation, q.expectation, strict=True)
    angle = sum(np.sum((a - b) * (c - d)) for a, b, c, d in blocks)
    assert_allclose(ef.kl(q, p) + ef.kl(r, q), ef.kl(r, p) + angle, 1e-9)


def test_the_die_of_greatest_entropy_with_a_given_mean():
    faces = np.arange(1, 7)
    tilt = optimize.brentq(lambda t: special.softmax(t * faces) @ faces - 4.5, 0, 1, xtol=1e-15)
    die = ef.project(ef.Categorical(p=np.ones(6) / 6), faces[:-1] - 6, 4.5 - 6, "expectation")
    assert_allclose(die.p, special.softmax(tilt * faces), 1e-11)


def test_a_table_with_an_empty_cell_projects_onto_the_product_of_its_margins():
    table = np.array([[0.5, 0], [0.2, 0.3]])
    independent = ef.project(ef.Categorical(p=table.ravel()), [1, -1, -1], 0, "natural")
    assert_allclose(independent.p, np.outer(table.sum(axis=1), table.sum(axis=0)).ravel(), 1e-10)


def test_an_impossible_outcome_stays_impossible():
    p = ef.Categorical(p=[0.5, 0, 0.25, 0.25])
    assert_allclose(ef.project(p, [1, 0, 0], 0.2, "expectation").p, [0.2, 0, 0.4, 0.4], 1e-10)
    with pytest.raises(ValueError, match="infinite divergence"):
        ef.project(p, [0, 1, 0], 0.2, "expectation")


def test_far_sets_and_large_offsets_keep_ten_digits():
    p = ef.Normal(mean=[[0], [TIMESTAMP]], variance=0.3)
    means = np.array([2, 1e6, TIMESTAMP + 5])
    c = ef.project(p, [1, 0], means, "expectation")
    assert_allclose([c.mean, c.variance], np.broadcast_arrays(means, np.full((2, 3), 0.3)), 1e-10)
    c = ef.project(p[1, 0], [0, 1], -0.25, "natural")
    assert_allclose([c.mean, c.variance], [TIMESTAMP, 2], 1e-14)
    gamma = ef.Gamma(shape=3, scale=1)
    assert_allclose(
        ef.project(gamma, [0, 1], [3e-20, 3e20], "expectation").scale, [1e-20, 1e20], 1e-10
    )
    assert_allclose(ef.project(gamma, [1, 0], 3e8 - 1, "natural").scale, 1e-8, 1e-10)


def test_a_set_may_end_on_a_removable_singularity():
    assert_allclose(ef.project(ef.ContinuousBernoulli(p=0.7), [1], 0, "natural").p, 0.5, 1e-12)


def test_repeated_constraints_and_none():
    p = ef.Gamma(shape=3, scale=1)
    assert_allclose(ef.project(p, [[0, 1], [0, 0], [0, 2]], [6, 0, 12], "expectation").scale, 2)
    assert ef.project(p, np.zeros((0, 2)), [], "natural") == p
    with pytest.raises(ValueError, match="contradict each other"):
        ef.project(p, [[0, 1], [0, 2]], [6, 13], "expectation")


@pytest.mark.parametrize(
    ("p", "matrix", "values", "coordinates", "message"),
    [
        (ef.Gamma(shape=3, scale=1), np.eye(2), [1, 2], "expectation", r"exp\(eta1\) < eta2"),
        (ef.Exponential(rate=1), [1], [-1, 1], "natural", "index 1.*misses.*theta < 0"),
    ],
)
def test_a_set_that_misses_the_family(p, matrix, values, coordinates, message):
    with pytest.raises(ValueError, match=message):
        ef.project(p, matrix, values, coordinates)


@pytest.mark.parametrize(
    ("matrix", "values", "coordinates", "message"),
    [
        ([1, 0], 1, "source", "coordinates must be"),
        ([1, 0, 0], 1, "natural", "each of the 2 free coordinates"),
        ([[1, 0]], [1, 2], "natural", "each of the 1 rows"),
        ([1, 0], [1, 2, 3], "natural", "does not broadcast"),
        ([1, 0], np.nan, "natural", "finite"),
    ],
)
def test_bad_input(matrix, values, coordinates, message):
    with pytest.raises(ValueError, match=message):
        ef.project(ef.Gamma(shape=[2, 3], scale=1), matrix, values, coordinates)
