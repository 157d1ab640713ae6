"""Chernoff information and its exponent."""

import mpmath as mp
import numpy as np
import pytest

import expfam as ef
from support import members, theory
from support.catalog import Example, every_family
from support.theory import assert_digits


@every_family
def test_the_middle_member_is_as_far_from_both(name):
    example, rng = Example(name), members.seeded(name)
    wide = members.draw_other(name, example.parameters, rng, members.Level.WIDE)
    others = [*example.others(1), members.nudged(name, example.parameters, 1e-9, rng), wide]
    p, qs = example.member, example.batch(others)
    results = zip(others, ef.chernoff(p, qs), ef.chernoff_exponent(p, qs), strict=True)
    for other, value, alpha in results:
        to_p, to_q = theory.sides(name, example.parameters, other, alpha)
        assert_digits(value, float(alpha * to_p + (1 - mp.mpf(alpha)) * to_q))
        # An exponent near 1 has only absolute precision.
        assert abs(to_p / to_q - 1) < 1e-9 + 1e-15 / (1 - alpha)


@pytest.mark.parametrize("ratio", [1 + 1e-12, 3.0, 1e200])
def test_the_closed_form_for_counts(ratio):
    with mp.workdps(60):
        r = mp.mpf(ratio)
        alpha = mp.log((r - 1) / mp.log(r)) / mp.log(r)
        value = alpha * r + 1 - alpha - r**alpha
    p, q = ef.Poisson(rate=ratio), ef.Poisson(rate=1)
    assert_digits([ef.chernoff(p, q), ef.chernoff(q, p)], [float(value)] * 2)
    assert_digits(ef.chernoff_exponent(p, q), float(alpha))
    assert_digits(ef.chernoff_exponent(q, p), float(1 - alpha))


def test_an_exponent_very_near_an_end():
    # Where the means' term dominates, alpha is sd_p / (sd_p + sd_q).
    p, q = ef.Normal(mean=0, variance=1e-100), ef.Normal(mean=1e40, variance=1)
    assert_digits(ef.chernoff_exponent(p, q), 1e-50)
    assert_digits([ef.chernoff(p, q), ef.chernoff(q, p)], [5e79] * 2)


def test_limit_members():
    p, q = ef.Binomial(p=[0, 1, 0, 0.3], n=5), ef.Binomial(p=[0.4, 0.4, 1, 0], n=5)
    assert_digits(
        ef.chernoff(p, q), -5 * np.array([np.log(0.6), np.log(0.4), -np.inf, np.log(0.7)])
    )
    assert ef.chernoff_exponent(p, q).tolist() == [0, 0, 0.5, 1]
    p, q = ef.Categorical(p=[0.8, 0.2, 0]), ef.Categorical(p=[0.2, 0.8, 0])
    assert_digits([ef.chernoff(p, q), ef.chernoff_exponent(p, q)], [-np.log(0.8), 0.5])
