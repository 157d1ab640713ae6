"""Estimates from censored, binned and truncated rows, beside SciPy and published fits."""

import pickle

import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import optimize, stats

import expfam as ef
from expfam_runtime.univariate.masses import Masses
from support.catalog import Example

INF = np.inf
SCALAR = [name for name, family in ef.FAMILIES.items() if not family.definition.support.rank]
# The families whose fixed parameters are estimated too.
FREE = {"FixedVarianceNormal", "Lomax", "NegativeBinomial", "Weibull"}
# Weeks in remission on 6-MP (Freireich et al. 1963). The last twelve are censored.
WEEKS = np.array([6, 6, 6, 7, 10, 13, 16, 22, 23, 6, 9, 10, 11, 17, 19, 20, 25, 32, 32, 34, 35.0])
OPEN = np.arange(21) >= 9


def lifetimes(member, count, seed=0):
    rng = np.random.default_rng(seed)
    life, watched = member.sample(count, rng), member.ppf(rng.uniform(0.3, 1, count))
    return np.minimum(life, watched), life > watched


def test_a_published_fit():
    """Cox and Oakes give a shape of 1.35, and 9 events in 359 weeks."""
    assert ef.estimate(ef.Weibull, WEEKS, censored=OPEN).member.shape == pytest.approx(
        1.35, abs=5e-3
    )
    r = ef.estimate(ef.Exponential, WEEKS, censored=OPEN)
    assert_allclose([r.member.rate, r.standard_errors["rate"]], [9 / 359, 3 / 359], 1e-5)
    assert_allclose(r.log_likelihood, 9 * np.log(9 / 359) - 9, 1e-12)
    assert_allclose([r.aic, r.bic], np.array([2, np.log(21)]) - 2 * r.log_likelihood)


@pytest.mark.parametrize("name", SCALAR)
def test_every_kind_of_row_in_every_family(name):
    truth = Example(name).member
    family, unit = type(truth), truth.definition.support.integer
    known = {} if name in FREE else truth.fixed
    x, (start, a, b, c, d) = truth.sample(300, 1), truth.ppf([0.05, 0.2, 0.5, 0.6, 0.85])
    x, top = x[x >= start].astype(float), truth.ppf(1)
    kind, weights = np.arange(len(x)) % 3, 1 + np.arange(len(x)) % 2
    cases = [(kind == 0) & (x > d), (kind == 1) & (x <= a), (kind == 2) & (b <= x) & (x <= c)]
    low, high = np.select(cases, [d + unit, -INF, b], x), np.select(cases, [top, a, c], x)
    r = ef.estimate(family, low, upper=high, truncated=(start, top), weights=weights, known=known)

    def log_likelihood(p):
        masses = p.cdf(high) - p.cdf(np.nextafter(np.maximum(low, start), -INF))
        terms = np.where(low == high, p.pdf(x), masses) / (
            p.cdf(top) - p.cdf(np.nextafter(start, -INF))
        )
        return weights @ np.log(terms)

    assert_allclose(r.log_likelihood, log_likelihood(r.member), 1e-10)
    # A step along a column of the covariance has no slope, and the curvature that it states.
    for column in np.linalg.cholesky(r.covariance).T / 300:
        moved = (
            dict(zip(r.parameters, [*r.parameters.values()] + s * column, strict=True))
            for s in (1, -1)
        )
        up, down = (log_likelihood(family(**values, **known)) for values in moved)
        assert abs(up - down) < 1e-6
        assert_allclose((2 * r.log_likelihood - up - down) * 300**2, 1, 2e-3)


@pytest.mark.parametrize(
    "truth",
    [
        ef.Weibull(scale=1e9, shape=40),
        ef.Weibull(scale=1e-9, shape=0.1),
        ef.Normal(mean=1e9, variance=1),
        ef.Normal(mean=0, variance=1e-30),
        ef.Gamma(shape=0.03, scale=1e5),
        ef.Lomax(shape=0.5, scale=1e12),
        ef.Poisson(rate=1e7),
        ef.NegativeBinomial(r=0.3, p=1e-4),
    ],
    ids=repr,
)
def test_no_scale_needs_a_start(truth):
    x, censored = lifetimes(truth, 400)
    r = ef.estimate(type(truth), x, censored=censored)
    expected = [np.where(censored, p.logsf(x), p.logpdf(x)).sum() for p in (r.member, truth)]
    assert_allclose(r.log_likelihood, expected[0], 1e-9)
    assert 0 < r.log_likelihood - expected[1] < 6


def test_a_peak_on_a_bent_ridge():
    """The log of a truncated log-normal is a truncated normal, which `fit` solves another way."""
    x = ef.TruncatedNormal(location=-4, squared_scale=1).sample(100, 5)
    plain, found = (
        ef.TruncatedNormal.fit(x),
        ef.estimate(ef.LogNormal, np.exp(x), truncated=(1, None)),
    )
    assert_allclose([*found.parameters.values()], [*plain.parameters.values()], 1e-4)


def test_a_peak_beside_a_limit_and_none_beyond_it():
    """A truncated Weibull law tends to Pareto's as its shape falls, and its scale far faster."""
    y = np.random.default_rng(20).gamma(1.08, 1, 300)

    def slope(shape):
        return 1 / shape + y.mean() - y @ np.exp(shape * y) / np.expm1(shape * y).sum()

    r = ef.estimate(ef.Weibull, np.exp(y), truncated=(1, None))
    assert_allclose(r.member.shape, optimize.brentq(slope, 1e-3, 1), 1e-4)
    assert r.member.scale < 1e-150
    x = ef.Weibull(scale=10, shape=1.5).sample(200, 0)
    with pytest.raises(ef.NoMaximumError, match="scale falls and shape falls"):
        ef.estimate(ef.Weibull, x, truncated=(x / 2, None), censored=x > 12)


@pytest.mark.parametrize("count", [100, 101])
@pytest.mark.parametrize("limit", [5, INF])
def test_a_likelihood_with_corners(count, limit):
    """The location is a median, however far above it the rows are censored."""
    x = ef.Laplace(location=3, scale=2).sample(count, 0)
    r = ef.estimate(ef.Laplace, np.minimum(x, limit), censored=x > limit)
    scale = abs(np.minimum(x, limit) - np.median(x)).sum() / (x <= limit).sum()
    assert_allclose(r.member.scale, scale, 1e-6)
    assert (x < r.member.location - 1e-6).sum() <= 50 >= (x > r.member.location + 1e-6).sum()
    assert_allclose(r.standard_errors["location"], scale / np.sqrt(count), 0.03)
    for end in r.intervals(names="location")["location"]:
        wider = abs(np.minimum(x, limit) - end).sum() / (x <= limit).sum()
        assert_allclose(
            2 * (x <= limit).sum() * np.log(wider / scale), stats.chi2.ppf(0.95, 1), 1e-3
        )


def test_known_parameters():
    r = ef.estimate(ef.Gamma, WEEKS, known={"shape": 2})
    assert_allclose(r.member.scale, WEEKS.mean() / 2, 1e-9)
    assert (list(r.standard_errors), r.n_parameters) == (["scale"], 1)
    r = ef.estimate(ef.Binomial, [3, 11, 6], known={"n": [10, 40, 15]})
    assert_allclose(r.parameters["p"], 20 / 65, 1e-9)
    assert_allclose(r.log_likelihood, stats.binom.logpmf([3, 11, 6], [10, 40, 15], 20 / 65).sum())
    r = ef.estimate(ef.Binomial, [3, 11], censored=[0, 1], known={"n": [10, 400]})
    p = r.parameters["p"]
    assert_allclose(r.log_likelihood, stats.binom.logpmf(3, 10, p) + stats.binom.logsf(11, 400, p))
    r = ef.estimate(ef.Normal, [1, 2, 4], known={"variance": [1, 0.5, 0.2]})
    assert_allclose([r.parameters["mean"], r.standard_errors["mean"]], [25 / 8, 8**-0.5], 1e-6)


def test_vector_families():
    x = np.random.default_rng(0).normal(size=(50, 2)) @ [[1, 2], [0, 1]]
    r = ef.estimate(ef.MultivariateNormal, x, known={"mean": [0, 0]})
    plain = ef.estimate(ef.CenteredMultivariateNormal, x)
    assert_allclose(r.member.covariance, x.T @ x / 50, 1e-8)
    assert_allclose(r.log_likelihood, stats.multivariate_normal(cov=x.T @ x / 50).logpdf(x).sum())
    assert_allclose(r.covariance, plain.covariance, 1e-4)
    assert_allclose(r.standard_errors["covariance"], plain.standard_errors["covariance"], 1e-4)
    r = ef.estimate(ef.Multinomial, [[1, 2, 0], [4, 1, 0]], known={"n": [3, 5]})
    assert_allclose(r.parameters["p"], [5 / 8, 3 / 8, 0], 1e-7)


def test_weights_that_are_not_counts_need_a_sample_size():
    whole = ef.estimate(ef.Weibull, WEEKS, censored=OPEN)
    shares = {"censored": OPEN, "weights": np.full(21, 1 / 21)}
    r = ef.estimate(ef.Weibull, WEEKS, **shares)
    assert_allclose(r.member.shape, whole.member.shape, 1e-8)
    assert "sample_size" in repr(r)
    for name in ("bic", "aic", "standard_errors", "covariance", "goodness"):
        with pytest.raises(ef.InputError, match="Pass `sample_size`"):
            getattr(r, name)
    r = ef.estimate(ef.Weibull, WEEKS, **shares, sample_size=21)
    assert_allclose(r.bic, whole.bic)
    assert_allclose(r.covariance, whole.covariance, 1e-4)
    assert_allclose(r.intervals()["shape"], whole.intervals()["shape"], 1e-6)


def test_many_rows_in_memory_in_a_map_and_in_dask(tmp_path):
    x, censored = lifetimes(ef.Gamma(shape=1, scale=3), 40_000)
    entry = x * np.random.default_rng(1).uniform(0, 0.2, len(x))
    rate = (~censored).sum() / (x - entry).sum()
    np.save(tmp_path / "x.npy", x)
    frame = dd.from_pandas(pd.DataFrame({"x": x, "c": censored, "e": entry}), 3)
    for rows, flags, start in [
        (x, censored, entry),
        (np.load(tmp_path / "x.npy", mmap_mode="r"), censored, entry),
        (da.from_array(x, 15_000), da.from_array(censored, 9000), entry),
        (frame.x, frame.c, frame.e),
    ]:
        r = ef.estimate(ef.Exponential, rows, censored=flags, truncated=(start, None))
        assert_allclose(r.member.rate, rate, 1e-9)
    r = ef.estimate(ef.Gamma, x, censored=censored, known={"shape": 1})
    assert_allclose(r.member.scale, x.sum() / (~censored).sum(), 1e-9)
    x[35_000] = -1
    with pytest.raises(ef.InputError, match="row 35000 has -1"):
        ef.estimate(ef.Gamma, da.from_array(x, 15_000))


def test_a_result_keeps_its_own_rows():
    x = WEEKS.copy()
    r, expected = (ef.estimate(ef.Weibull, x, censored=OPEN) for _ in range(2))
    expected = expected.intervals()
    x[:] = 1
    assert pickle.loads(pickle.dumps(r)).intervals() == r.intervals() == expected


@pytest.mark.parametrize(
    ("family", "x", "options", "error", "words"),
    [
        (ef.Gamma, [1, 2], {"censored": [1, 1]}, ef.NoMaximumError, "censored on the right"),
        (ef.Normal, [-INF] * 2, {"upper": [1, 2]}, ef.NoMaximumError, "censored on the left"),
        (ef.Gamma, [1, 2, 3], {"censored": [1, 1, 0]}, ef.NoMaximumError, "the same value"),
        (ef.Normal, [-INF, 2], {"upper": [2, INF]}, ef.NoMaximumError, "the same value"),
        (ef.Lomax, WEEKS, {"censored": OPEN}, ef.NoMaximumError, "shape rises and scale rises"),
        (ef.Weibull, WEEKS, {"truncated": (WEEKS, None)}, ef.NoMaximumError, "on one end"),
        (ef.Gamma, [], {}, ef.NoMaximumError, "nothing to fit"),
        (ef.Gamma, [1, np.nan], {}, ef.InputError, "NaN.*row 1"),
        (ef.Gamma, [1, 2], {"censored": [1, 2]}, ef.InputError, "True or False, but row 1"),
        (ef.Gamma, [1, 2], {"censored": [True]}, ef.InputError, "each of the 2 rows"),
        (ef.Gamma, [1, 2], {"upper": [1, np.nan]}, ef.InputError, "at least x.*row 1"),
        (ef.Gamma, [1, -3], {"upper": [1, -2]}, ef.InputError, "must hold a value.*row 1"),
        (ef.Poisson, [1, 2.2], {"upper": [1, 2.8]}, ef.InputError, "must hold a value.*row 1"),
        (ef.Gamma, [3, 1], {"truncated": (2, None)}, ef.InputError, "within `truncated`.*row 1"),
        (ef.Gamma, [3, 1], {"truncated": 2}, ef.ArgumentError, "must be a pair"),
        (ef.Gamma, [3, 1], {"known": {"rate": 1}}, ef.ArgumentError, "no parameter 'rate'"),
        (ef.Gamma, [3, 1], {"known": {"shape": -1}}, ef.InputError, "shape must be a positive"),
        (ef.Gamma, [3, 1], {"known": {"shape": [1, 2, 3]}}, ef.InputError, "value in each row"),
        (ef.Binomial, [3, 1], {}, ef.ArgumentError, 'known={"n"'),
        (ef.VonMises, [3, 1], {"censored": [0, 1]}, ef.InputError, "at most one turn"),
        (ef.Dirichlet, [[0.5, 0.5]], {"censored": [1]}, ef.ArgumentError, "need scalar data"),
        (
            ef.Gamma,
            pd.Series([1, 2]),
            {"censored": pd.Series([0, 1], [1, 0])},
            ValueError,
            "labels",
        ),
    ],
)
def test_an_error_names_its_cause(family, x, options, error, words):
    with pytest.raises(error, match=words):
        ef.estimate(family, x, **options)


def test_the_mass_on_intervals():
    low, high = np.array([-1, 0.5, 900, 0, 3]), np.array([0.5, 4, INF, INF, 3])
    values = {"shape": np.array([[0.02], [2]]), "scale": np.float64(1)}
    logs = Masses(ef.Gamma.definition, low, high, {})(values, 2)
    assert_allclose(
        logs[1],
        [*np.log(np.diff(stats.gamma(2).cdf([0, 0.5, 4]))), np.log(901) - 900, 0, -INF],
        1e-11,
        1e-12,
    )
    tail = Masses(ef.Geometric.definition, np.array([6.0]), np.array([INF]), {})
    assert_allclose(tail({"p": np.float64(1e-5)}, 1), 7 * np.log1p(-1e-5), 1e-9)
