"""The quick routes below the ladder keep their error bounds."""

import math

import mpmath as mp
import numpy as np
import pytest

from expfam_runtime.numerics import BALLS, FLOATS, lone, trapping

FORMULAS = [
    (lambda xp, a, b: a * xp.log(a / b) - a + b, lambda a, b: a * mp.log(a / b) - a + b),
    (
        lambda xp, a, b: xp.log1p(a) / xp.sqrt(b) - 3 / (a + 1) ** 2,
        lambda a, b: mp.log1p(a) / mp.sqrt(b) - 3 / (a + 1) ** 2,
    ),
    (lambda xp, a, b: (a / b) ** (1 / (1 + a)) - 1, lambda a, b: (a / b) ** (1 / (1 + a)) - 1),
    (
        lambda xp, a, b: xp.exp(-a / b) * xp.cos(xp.pi / (1 + b)),
        lambda a, b: mp.exp(-a / b) * mp.cos(mp.pi / (1 + b)),
    ),
    (lambda xp, a, b: xp.lgamma_gap(a + b, 2 * b), lambda a, b: gap(a + b, 2 * b)),
]


def gap(a, b):
    return mp.loggamma(b) - mp.loggamma(a) - (b - a) * mp.digamma(a)


def pairs(count, decades):
    """Positive pairs, from far apart to a few units in the last place."""
    rng = np.random.default_rng(0)
    a = 10 ** rng.uniform(-decades, decades, count)
    return a, a * np.exp(rng.normal(size=count) * 10 ** rng.uniform(-15, 1, count))


@pytest.mark.parametrize(("formula", "exact"), FORMULAS)
@pytest.mark.parametrize("decades", [1, 200])
def test_single_numbers_lie_within_their_radius(formula, exact, decades):
    assert lone.suits(formula)
    answered = 0
    with mp.workdps(500):
        for a, b in zip(*pairs(40, decades), strict=True):
            for result in lone.attempt(formula, [a, b]) or ():
                assert abs(result.mid - exact(mp.mpf(a), mp.mpf(b))) <= result.rad
                answered += 1
    assert answered > 25


def test_poles_overflows_and_tensors_are_left_to_the_ladder():
    zero, huge = np.float64(0), np.float64(1e300)
    assert lone.attempt(lambda xp, a: xp.log(a), [zero]) is None
    assert lone.attempt(lambda xp, a: 1 / (a * a), [huge]) is None
    assert lone.attempt(lambda xp, a: a, [np.ones(2)]) is None
    assert not lone.suits(lambda xp, a: xp.stack([a, a], -1))


@pytest.mark.parametrize("decades", [1, 3, 40])
@pytest.mark.parametrize("divisor", [1, 3])
def test_the_gap_of_lgamma_on_long_arrays(decades, divisor):
    a, b = pairs(1100, decades)
    with trapping():
        result = BALLS.lgamma_gap(BALLS.number(a) / divisor, BALLS.number(b) / divisor)
    with mp.workdps(90):
        exact = [gap(mp.mpf(u) / divisor, mp.mpf(v) / divisor) for u, v in zip(a, b, strict=True)]
        errors = np.array(abs(np.array(exact) - result.mid), float)
    assert (errors / BALLS.radius(result)).max() < 0.8
    close = (abs(b / a - 1) < 1e-3) & (a < 10)
    assert BALLS.radius(result)[close].max() < 3e-16


def test_log1p_of_a_long_array_keeps_within_its_bound():
    rng = np.random.default_rng(0)
    x = np.r_[-(10 ** rng.uniform(-20, -1e-9, 1500)), 10 ** rng.uniform(-20, 14, 1500)]
    with trapping():
        result = BALLS.log1p(BALLS.number(x))
    with mp.workdps(50):
        errors = [abs(mp.log1p(u) - v) for u, v in zip(x, BALLS.midpoint(result), strict=True)]
    assert (np.array(errors, float) <= BALLS.radius(result)).all()


@pytest.mark.parametrize("middle", [7.0, 7.5, 5000.0])
def test_lgamma_of_a_long_array_of_mostly_small_counts(middle):
    x = np.r_[np.arange(1.0, 1000), middle, np.arange(1.0, 1000)]
    np.testing.assert_allclose(FLOATS.lgamma(x), [math.lgamma(u) for u in x], rtol=1e-14)


def test_single_numbers_that_cancel_are_settled_or_declined():
    def excess(xp, u):
        return xp.exp(u) - 1 - u

    assert lone.settle(excess, [np.float64(1e-10)], 1e-11) == pytest.approx([5e-21], 1e-10, 0)
    assert lone.settle(excess, [np.float64(1e-100)], 1e-11) is None
