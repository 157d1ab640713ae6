"""Goodness of fit, rankings, tables and plots."""

import numpy as np
import pandas as pd
import pytest
from matplotlib import pyplot
from numpy.testing import assert_allclose
from scipy import integrate, stats

import expfam as ef
from expfam_runtime.inference.empirical import empirical

X = ef.Gamma(shape=3, scale=2).sample(80, 0)


@pytest.fixture(autouse=True)
def _no_windows():
    pyplot.switch_backend("agg")
    yield
    pyplot.close("all")


def legend(ax):
    return [text.get_text() for text in ax.get_legend().get_texts()]


@pytest.mark.parametrize("x", [X, np.round(X), np.r_[np.tile(X, 40), 400]], ids=len)
def test_the_textbook_statistics(x):
    r, law = ef.estimate(ef.Normal, x), stats.norm(x.mean(), x.std())
    logs = law.logcdf(np.sort(x)) + law.logsf(np.sort(x))[::-1]
    darling = -len(x) - np.mean(np.arange(1, 2 * len(x), 2) * logs)
    expected = [stats.kstest(x, law.cdf).statistic, stats.cramervonmises(x, law.cdf).statistic]
    assert_allclose([*r.goodness.values()], [*expected, darling], 1e-8)


def test_the_statistics_of_counts():
    """Deaths by horse kick (von Bortkiewicz 1898)."""
    counts = np.array([109, 65, 22, 3, 1])
    r = ef.estimate(ef.Poisson, range(5), weights=counts)
    u, seen = np.r_[0, stats.poisson.cdf(range(5), 0.61), 1], np.r_[0, np.cumsum(counts) / 200, 1]

    def integral(weight):
        def term(v):
            return 200 * (np.interp(v, u, seen) - v) ** 2 * weight(v)

        return integrate.quad(term, 0, 1, points=u, epsabs=1e-13)[0]

    expected = [abs(seen - u).max(), integral(lambda v: 1), integral(lambda v: 1 / v / (1 - v))]
    assert_allclose([*r.goodness.values()], expected, 1e-7)
    assert min(r.p_values(49).values()) > 0.5


def test_a_p_value_allows_for_the_estimation():
    """Stephens's 5% point of A^2 for a fitted normal is 0.752; for a known one it is 2.492."""
    samples = (ef.estimate(ef.Normal, x) for x in np.random.default_rng(0).normal(size=(200, 80)))
    r = min(samples, key=lambda r: abs(r.goodness["anderson_darling"] - 0.745))
    assert 0.02 < r.p_values()["anderson_darling"] < 0.09


@pytest.mark.parametrize("design", ["censored", "binned", "truncated"])
def test_p_values_are_uniform_and_find_a_wrong_family(design):
    rng, truth = np.random.default_rng(0), ef.Weibull(scale=3, shape=2)

    def p_value(family):
        x, c = truth.sample(250, rng), rng.uniform(0, 8, 250)
        rows = {
            "censored": {"x": np.minimum(x, c), "censored": x > c},
            "binned": {"x": np.floor(x), "upper": np.floor(x) + 1},
            "truncated": {"x": x[x > c / 4], "truncated": (c[x > c / 4] / 4, None)},
        }
        return ef.estimate(family, **rows[design]).p_values(99)["cramer_von_mises"]

    assert stats.kstest([p_value(ef.Weibull) for _ in range(30)], "uniform").pvalue > 0.01
    assert p_value(ef.Exponential) == 0.01


def test_a_ranking():
    families = [ef.Exponential, ef.Beta, (ef.Gamma, {"shape": 3}), ef.Poisson, ef.Pareto]
    ranking = ef.compare(families, np.minimum(X, 9), censored=X > 9)
    assert [r.family for r in ranking] == [ef.Gamma, ef.Exponential]
    assert list(ranking.failures) == ["Beta", "Poisson", "Pareto"]
    assert "Gamma (shape=3)" in repr(ranking)
    assert "&gt; 0 and &lt; 1" in ranking._repr_html_()
    assert f"{ranking[0].standard_errors['scale']:.4g}" in repr(ranking[0])
    with pytest.raises(ef.InputError, match="Gamma gives a density, but Poisson gives a prob"):
        ef.compare([ef.Gamma, ef.Poisson], [1, 2, 5])
    with pytest.raises(ef.InputError, match=r"(?s)none of these.*Beta: x must be"):
        ef.compare([ef.Beta], X)


def test_the_curves_of_kaplan_meier_and_turnbull():
    x, censored = np.round(X), np.arange(80) % 3 == 0
    curve = empirical(ef.estimate(ef.Gamma, x, censored=censored)._data.rows())
    expected = stats.ecdf(stats.CensoredData.right_censored(x, censored)).cdf
    assert_allclose(np.cumsum(curve.masses)[:-1], expected.evaluate(curve.high[:-1]))
    # Mass p on (0, 1] and 1 - p on (2, 3] gives these rows the likelihood p**2 (1 - p).
    curve = empirical(ef.estimate(ef.Normal, [0, -1, 2, 0], upper=[1, 1.5, 3, 3])._data.rows())
    assert_allclose(curve, [[0, 2], [1, 3], [2 / 3, 1 / 3]], 1e-5)


@pytest.mark.parametrize(
    ("family", "options"),
    [
        (ef.Gamma, {"x": X}),
        (ef.Gamma, {"x": np.floor(X), "upper": np.floor(X) + 1}),
        (ef.Gamma, {"x": X[X > 3], "truncated": (3, None), "censored": X[X > 3] > 9}),
        (ef.Poisson, {"x": np.round(X)}),
        (ef.VonMises, {"x": X / 3 + 1}),
    ],
)
def test_a_good_fit_lies_on_the_diagonals(family, options):
    *_, qq, pp = ef.estimate(family, **options).plot().axes
    assert abs(np.subtract(*pp.lines[0].get_data())).max() < 0.15
    assert np.median(abs(np.subtract(*qq.lines[0].get_data()))) <= 1


def test_plots_name_families_and_columns():
    days = pd.Series(X, name="cost in $ or $")
    ax = ef.compare([ef.Gamma, ef.Weibull], days, censored=days > 9).plot("survival")
    assert {"Kaplan-Meier", "Gamma", "Weibull"} < set(legend(ax))
    assert ax.get_xlabel() == r"cost in \$ or \$"
    ax = ef.plot(ef.Weibull.fit(X), days, ef.plot(ef.Gamma.fit(X), days))
    assert [label.split(":")[0] for label in legend(ax)] == ["Gamma", "Weibull", "data"]
    frame = pd.DataFrame(X.reshape(-1, 2), columns=["east", "north"])
    ax = ef.plot(ef.MultivariateNormal.fit(frame), frame)
    assert (ax.get_xlabel(), ax.get_ylabel()) == ("east", "north")
    by_row = ef.estimate(ef.Binomial, [3, 11, 6], known={"n": [10, 40, 15]})
    assert [panel.get_title() for panel in by_row.plot().axes] == ["P-P"]


def test_bins_hold_whole_steps():
    x = np.round(ef.Normal(mean=20, variance=1).sample(3000, 0), 1).astype(np.float32)
    for ax in (ef.plot(ef.Normal.fit(x), x), ef.estimate(ef.Normal, x).plot("density")):
        edges = np.array([bar.get_x() for bar in ax.patches])
        assert_allclose(edges * 10 % 1, 0.5, atol=1e-3)


def test_rows_on_the_ends_of_their_window():
    """They count as if they lay a little inside, unless so many do that it is a misfit."""
    x = X[(X > 3) & (X < 12)]
    fits = (
        ef.estimate(ef.Gamma, np.r_[ends, x], truncated=(3, 12), known={"shape": 3})
        for ends in ([3, 12], [(3 + x.min()) / 2, (12 + x.max()) / 2], [3] * 12)
    )
    on, near, heaped = (r.goodness["anderson_darling"] for r in fits)
    assert on == pytest.approx(near, abs=0.1)
    assert 3 < heaped < np.inf
    assert ef.estimate(ef.Exponential, [0, 1, 2, 5]).p_values(49)["anderson_darling"] > 0.1


@pytest.mark.parametrize("truth", [ef.Exponential(rate=0.3), ef.Geometric(p=0.2)], ids=repr)
def test_few_incomplete_rows_are_resampled_as_they_came(truth):
    """With three draws, a true model's statistic takes each of the four ranks equally often."""
    rng, ranks = np.random.default_rng(0), []
    for _ in range(32):
        entry = rng.integers(0, 4, 15)
        x, c = entry + truth.sample(15, rng), entry + rng.integers(1, 12, 15)
        r = ef.estimate(type(truth), np.minimum(x, c), censored=x > c, truncated=(entry, None))
        ranks.append(round(4 * r.p_values(3, rng)["ks"]))
    assert stats.chisquare(np.bincount(ranks, minlength=5)[1:]).pvalue > 0.01


@pytest.mark.parametrize("top", [None, 30])
def test_a_value_on_the_start_of_the_window_takes_only_its_share(top):
    x = np.r_[3, 3, X[X > 3]]
    ends = top and np.where(x > 9, 12, x), np.where(x > 9, 9, x)
    r = ef.estimate(ef.Gamma, ends[1] if top else x, upper=ends[0], truncated=(3, top))
    assert_allclose(empirical(r._data.rows()).masses[0], 2 / len(x), 1e-4)
