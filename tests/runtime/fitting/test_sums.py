"""Compiled sums: their bounds, and that every way to a fit gives the same one."""

from fractions import Fraction

import mpmath as mp
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import expfam as ef
from expfam_runtime.compiler.kernel import compiling
from expfam_runtime.fitting import summary
from expfam_runtime.fitting.moments import totals
from expfam_runtime.fitting.observations import Observations
from expfam_runtime.fitting.offsets import measure_about_a_row
from expfam_runtime.fitting.short import short_fit
from expfam_runtime.fitting.sums import Precision, sum_rows
from expfam_runtime.precision.schedule import DOUBLE, SINGLE

WEIGHTS = (np.random.default_rng(0).exponential(size=300) - 0.2).clip(0)


@pytest.fixture(params=[True, False], ids=["compiled", "numpy"])
def either_way(request):
    with compiling(request.param):
        yield


def exactly(array):
    return np.vectorize(Fraction, [object])(array)


@pytest.mark.usefixtures("either_way")
@pytest.mark.parametrize("bits", [SINGLE, DOUBLE])
@pytest.mark.parametrize("shape", [(300, 2), (300, 2, 2), (60, 11)])
@pytest.mark.parametrize("weighted", [False, True])
def test_the_exact_sums_lie_within_the_bounds(bits, shape, weighted):
    rng = np.random.default_rng(2)
    x = rng.normal(size=shape) * 10.0 ** rng.integers(-6, 6, shape)
    weights = WEIGHTS[: len(x)] if weighted else np.ones(len(x))
    data = Observations(ef.MultivariateNormal.definition, x, weights if weighted else None, {})
    w, v = exactly(weights), exactly(np.moveaxis(x, 0, -1))
    expected = [w.sum(), (v * w).sum(-1), -(v * w) @ v.swapaxes(-1, -2)]
    for got, exact in zip(sum_rows(totals, data, Precision(bits), {}), expected, strict=True):
        high, low, radius = got.expansion()
        assert np.all(abs(exactly(high) + exactly(low) - exact) <= exactly(radius))
        assert np.max(radius) < 2.0 ** (22 - bits) * np.max(abs(high))


@pytest.mark.parametrize("weights", [None, WEIGHTS], ids=["plain", "weighted"])
@pytest.mark.parametrize(
    "member",
    [
        ef.Normal(mean=1e6, variance=2),
        ef.Gamma(shape=3e4, scale=1),
        ef.Binomial(p=1, n=7),
        ef.Poisson(rate=0),
        ef.MultivariateNormal(mean=[0, 5], covariance=[[2, 1], [1, 1]]),
        ef.Dirichlet(alpha=[1, 2, 3]),
    ],
    ids=lambda member: type(member).__name__,
)
def test_a_short_fit_is_the_general_one(member, weights):
    family, x = type(member), member.sample(300, rng=np.random.default_rng(1))
    assert short_fit(family.definition, x, weights, member.fixed) is not None
    short = family.fit(x, weights=weights, **member.fixed)
    with compiling(False):
        general = family.fit(x, weights=weights, **member.fixed)
    assert vars(short).keys() == vars(general).keys()
    assert (short.dimension, short.batch_shape) == (general.dimension, ())
    for name, value in general.parameters.items():
        own = short.parameters[name]
        assert (type(own), own.flags.writeable) == (type(value), False)
        assert_allclose(own, value, rtol=2e-11)


@pytest.mark.usefixtures("either_way")
@pytest.mark.parametrize(
    ("x", "keywords", "message"),
    [
        ([1, 2, 8], {"n": 7}, "row 2 is 8"),
        ([1, 2.5, 3], {"n": 7}, "row 1 is 2.5"),
        ([1, np.nan, 3], {"n": 7}, "NaN or masked in row 1"),
        ([1, 2, 3], {"n": 7.5}, "n must be"),
        ([1, 2, 3], {"n": np.nan}, "n must be"),
        ([1, 2, 3], {"n": 7, "weights": np.array([1.0, -1, 3])}, "that of row 1 is -1"),
        ([1, 2, 3], {"n": 7, "weights": np.array([1, np.inf, 3])}, "that of row 1 is inf"),
        ([1, 2, 3], {"n": 7, "weights": np.ones(1)}, "one entry for each"),
        ([1, 2, 3], {"n": 7, "weights": np.array(2.0)}, "one entry for each"),
        ([1, 2, 3], {"n": 7, "weights": np.zeros(3)}, "nothing to fit"),
    ],
)
def test_bad_input_is_named(x, keywords, message):
    with pytest.raises(ValueError, match=message):
        ef.Binomial.fit(np.array(x), **keywords)


@pytest.mark.parametrize("wrap", [list, pd.Series, np.ma.array])
def test_any_container_of_few_rows_takes_the_short_way(wrap, monkeypatch):
    monkeypatch.setattr(summary, "measure", None)
    assert ef.Poisson.fit(wrap([0, 1, 4]), weights=wrap([2, 1, 1])).rate == 1.25


def test_blocks_on_numpy_add_to_compiled_ones():
    x, weights = np.random.default_rng(3).normal(3, 2, 70_000), np.ones(70_000)
    mean, variance = x[:-1].mean(), x[:-1].var()
    x[-1], weights[-1] = np.nan, 0
    member = ef.Normal.fit(x, weights=weights)
    assert_allclose([member.mean, member.variance], [mean, variance], rtol=1e-13)


def test_concentrated_columns_stay_compiled(monkeypatch):
    x = np.random.default_rng(3).gamma([3, 3e4, 1e9], size=(200, 3))
    monkeypatch.setattr(Observations, "block", None)
    monkeypatch.setattr(summary, "side_of_edge", None)
    member = ef.Gamma.fit(x)
    with mp.workdps(50):
        for column, shape in zip(x.T, member.shape, strict=True):
            gap = mp.log(mp.fsum(column) / 200) - mp.fsum(map(mp.log, column)) / 200
            assert_allclose(float((mp.log(shape) - mp.digamma(shape)) / gap), 1, rtol=1e-11)


@pytest.mark.parametrize("family", [ef.Gamma, ef.Beta, ef.InverseGaussian, ef.Nakagami])
def test_many_close_rows_are_summed_about_one(family):
    """A frequency table of the same rows is short, and goes through double-double."""
    rng = np.random.default_rng(0)
    values, picks = rng.normal(0.3, 1e-3, 50), rng.integers(0, 50, 140_000)
    data = Observations(family.definition, values[picks], None, {})
    assert measure_about_a_row(data, {}) is not None
    found, expected = family.fit(values[picks]), family.fit(values, weights=np.bincount(picks))
    assert_allclose([*found.parameters.values()], [*expected.parameters.values()], 1e-11)
