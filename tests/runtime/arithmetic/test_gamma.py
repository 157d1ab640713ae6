"""The float64 gamma functions keep their error bounds."""

import math

import mpmath as mp
import numpy as np
import pytest

from expfam_runtime.arithmetic import BALLS, FLOATS, trapping


def gap(a, b):
    return mp.loggamma(b) - mp.loggamma(a) - (b - a) * mp.digamma(a)


def pairs(count, decades):
    """Positive pairs, from far apart to a few units in the last place."""
    rng = np.random.default_rng(0)
    a = 10 ** rng.uniform(-decades, decades, count)
    return a, a * np.exp(rng.normal(size=count) * 10 ** rng.uniform(-15, 1, count))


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


@pytest.mark.parametrize("middle", [7.0, 7.5, 5000.0])
def test_lgamma_of_a_long_array_of_mostly_small_counts(middle):
    x = np.r_[np.arange(1.0, 1000), middle, np.arange(1.0, 1000)]
    np.testing.assert_allclose(FLOATS.lgamma(x), [math.lgamma(u) for u in x], rtol=1e-14)
