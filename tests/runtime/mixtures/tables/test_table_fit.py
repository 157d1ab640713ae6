"""Fits to tables, gaps, sparse and censored rows. Each must be a peak of SciPy's likelihood."""

import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import optimize, sparse, special, stats
from sklearn.model_selection import GridSearchCV

import expfam as ef
from expfam.sklearn import MixtureModel
from support.theory import user_family

COLUMNS = {
    "pay": ef.LogNormal,
    "job": ef.Categorical,
    "owner": ef.Bernoulli,
    "visits": ef.Poisson,
    ("east", "north"): ef.MultivariateNormal,
}
# Seven pathologists' ratings of 118 slides (Agresti 2002, table 13.1), and how many had each.
CARCINOMA = {
    "1111111": 34,
    "1111211": 2,
    "1211111": 6,
    "1211112": 1,
    "1211211": 4,
    "1211212": 5,
    "2111111": 2,
    "2121212": 1,
    "2211111": 2,
    "2211112": 1,
    "2211211": 2,
    "2211212": 7,
    "2211222": 1,
    "2212112": 1,
    "2212212": 2,
    "2212222": 3,
    "2221212": 13,
    "2221222": 5,
    "2222212": 10,
    "2222222": 16,
}


def people(rows=400, gaps=0.15):
    rng = np.random.default_rng(0)
    z = (rng.uniform(size=rows) < 0.4).astype(int)
    east = rng.normal(3 * z)
    frame = pd.DataFrame(
        {
            "pay": rng.lognormal(10 + z, 0.4),
            "job": np.array(["cook", "nurse", "vet"])[rng.binomial(2, 0.25 + 0.5 * z)],
            "owner": rng.uniform(size=rows) < 0.2 + 0.5 * z,
            "visits": rng.poisson(2 + 3 * z),
            "east": east,
            "north": rng.normal(east * (0.8 - z)),
        }
    )
    return frame.mask(rng.uniform(size=frame.shape) < gaps), z


@pytest.fixture(scope="module")
def fitted():
    frame, z = people()
    return frame, z, ef.fit_mixture(COLUMNS, frame, range(1, 4), missing=True)


def assert_is_peak(objective, point, value):
    """The objective has this value at the point, and a search from there gains next to nothing."""
    assert objective(point) == pytest.approx(value, rel=1e-9)
    best = optimize.minimize(lambda p: -objective(p), point, options={"maxiter": 15})
    assert -best.fun - value < 2e-3


def mixed(log_odds, logs):
    return special.logsumexp(logs + special.log_softmax([0, log_odds])[:, None], axis=0).sum()


def odds_of(fit):
    return np.log(fit.mixture.weights[1] / fit.mixture.weights[0])


def test_a_table_with_gaps_is_fitted_to_its_peak(fitted):
    frame, z, fit = fitted
    assert (fit.n_components, fit.n_parameters) == (2, 2 * 11 + 1)
    assert fit.mixture.categories == {"job": ("cook", "nurse", "vet"), "owner": (False, True)}
    assert (fit.mixture.labels(frame) == z).mean() > 0.97
    pay, owner, visits, east, north = frame.drop(columns="job").to_numpy(float).T
    job = frame.job.map({"cook": 0, "nurse": 1, "vet": 2}).to_numpy(float)

    def one(p):
        given = stats.norm.logpdf(north, p[7] + p[8] * (east - p[6]), np.exp(p[10]))
        alone = stats.norm.logpdf(north, p[7], np.hypot(p[8] * np.exp(p[9]), np.exp(p[10])))
        terms = [
            stats.lognorm.logpdf(pay, np.exp(p[1]), scale=np.exp(p[0])),
            np.r_[special.log_softmax([*p[2:4], 0]), 0][np.nan_to_num(job, nan=3).astype(int)],
            stats.bernoulli.logpmf(owner, special.expit(p[4])),
            stats.poisson.logpmf(visits, np.exp(p[5])),
            stats.norm.logpdf(east, p[6], np.exp(p[9])),
            np.where(np.isnan(east), alone, given),
        ]
        return np.nansum(terms, axis=0)

    def coordinates(pay, job, owner, visits, place):
        (a, b), (_, c) = place.covariance
        logs = np.log(
            np.array([pay.to_scipy().median(), pay.to_scipy().kwds["s"], *job.p[:2] / job.p[2]])
        )
        rest = special.logit(owner.p), np.log(visits.rate), *place.mean, b / a
        return [*logs, *rest, np.log(a) / 2, np.log(c - b * b / a) / 2]

    points = [coordinates(*(m[j] for m in fit.mixture.components.values())) for j in (0, 1)]
    point = np.r_[odds_of(fit), *points]
    assert_is_peak(
        lambda p: mixed(p[0], np.array([one(p[1:12]), one(p[12:])])), point, fit.log_likelihood
    )


def test_every_kind_of_frame_gives_the_same_fit(fitted, tmp_path):
    frame, _, fit = fitted
    frame = frame.astype({"owner": "boolean"})
    again = ef.fit_mixture(COLUMNS, pl.from_pandas(frame), 2, missing=True)
    assert again.log_likelihood == pytest.approx(fit.log_likelihood, rel=1e-9)
    assert isinstance(again.mixture.sample(3), pl.DataFrame)
    # A row of weight 0 may hold anything.
    more = pd.concat([frame, frame[:1].assign(job="spy", pay=-1.0)], ignore_index=True)
    lazy = dd.from_pandas(more.assign(w=[2] * len(frame) + [0]), npartitions=3)
    twice = ef.fit_mixture(COLUMNS, lazy, 2, weights="w", missing=True)
    assert twice.log_likelihood == pytest.approx(2 * fit.log_likelihood, rel=1e-9)
    assert twice.mixture.categories == fit.mixture.categories
    ef.save(fit.mixture, tmp_path / "table.json")
    resumed = ef.fit_mixture(COLUMNS, frame, init=ef.load(tmp_path / "table.json"), missing=True)
    assert resumed.log_likelihood == pytest.approx(fit.log_likelihood, rel=1e-11)


def test_a_gap_is_an_error_that_names_its_place_and_the_option():
    frame = people(gaps=0)[0]
    frame.loc[7, "north"] = np.nan
    for family, x in ((COLUMNS, frame), (ef.MultivariateNormal, frame[["east", "north"]])):
        with pytest.raises(ValueError, match=r"row 7, column 'north'.*missing=True"):
            ef.fit_mixture(family, x, 2)
    with pytest.raises(ValueError, match=r"row 7, column 'north' is missing, but the rest"):
        ef.fit_mixture(
            {("pay", "north"): ef.Dirichlet},
            frame.assign(pay=0.5, north=frame.north * 0 + 0.5),
            1,
            missing=True,
        )
    with pytest.raises(ValueError, match=r"row 2, column 'pay' is -1"):
        ef.fit_mixture({"pay": ef.Gamma}, {"pay": [1, 2, -1]}, 1)


def test_a_mixture_of_one_family_keeps_its_columns():
    frame = people(gaps=0)[0][["east", "north"]]
    for model in (
        ef.fit_mixture(ef.Normal, frame, 2).mixture,
        ef.bregman_clustering(ef.Normal, frame, 2),
    ):
        assert (model.labels(frame[["north", "east"]]) == model.labels(frame.to_numpy())).all()


@pytest.mark.parametrize(("count", "published"), [(2, -317.2568), (3, -293.705)])
def test_carcinoma(count, published):
    frame = pd.DataFrame([[*map(int, ratings)] for ratings in CARCINOMA], columns=list("ABCDEFG"))
    weights = list(CARCINOMA.values())
    for family, x in ((ef.Categorical, frame), (ef.Bernoulli, sparse.csr_array(frame - 1))):
        fit = ef.fit_mixture(family, x, count, weights)
        assert fit.log_likelihood == pytest.approx(published, abs=6e-5)
        assert fit.n_parameters == 8 * count - 1


@pytest.mark.parametrize(
    "family", [ef.DiagonalNormal, ef.IsotropicNormal, ef.CenteredMultivariateNormal, ef.Normal]
)
def test_one_member_with_gaps(family):
    x = people(100)[0][["east", "north"]].to_numpy()
    fit = ef.fit_mixture(family, x, 1, missing=True)
    if family is ef.CenteredMultivariateNormal:
        (a, b), (_, c) = fit.mixture.covariance
        both = ~np.isnan(x).any(axis=1)

        def objective(p):
            whole = stats.multivariate_normal.logpdf(x[both], cov=[p[:2], p[1:]]).sum()
            return whole + np.nansum(stats.norm.logpdf(x[~both], 0, np.sqrt(p[::2])))

        assert_is_peak(objective, np.array([a, b, c]), fit.log_likelihood)
    else:
        squares = (x - np.nanmean(x, axis=0)) ** 2
        variance = np.nanmean(squares, axis=None if family is ef.IsotropicNormal else 0)
        np.testing.assert_allclose(fit.mixture.mean, np.nanmean(x, axis=0), 1e-5)
        np.testing.assert_allclose(fit.mixture.variance, variance, 1e-5)


def test_tied_values_beside_gaps_do_not_collapse():
    x = people(200, 0.1)[0][["east", "north"]].to_numpy().round(1)
    x[:60, 0] = 9.0
    with pytest.warns(ef.DegeneracyWarning, match="collapse"):
        mixture = ef.fit_mixture(ef.MultivariateNormal, x, 2, missing=True).mixture
    assert 1e-5 < mixture.components.covariance[1, 0, 0] < 1e-2


def documents(rows=150, words=400):
    rng = np.random.default_rng(0)
    topics, z = rng.dirichlet(np.full(words, 0.1), 3), rng.integers(3, size=rows)
    return sparse.csr_array(rng.multinomial(rng.integers(0, 40, rows), topics[z])), z


@pytest.mark.parametrize("family", [ef.Multinomial, ef.Poisson])
def test_sparse_documents(family, tmp_path):
    x, z = documents()
    fit = ef.fit_mixture(family, x, 3)
    members, dense = fit.mixture.components, x.toarray()
    shares = fit.mixture.responsibilities(x)
    if family is ef.Multinomial:
        logs = special.xlogy(dense, members.p[:, None]) - special.gammaln(dense + 1)
        logs = logs.sum(axis=2) + special.gammaln(dense.sum(axis=1) + 1)
        np.testing.assert_allclose(
            members.p, shares.T @ dense / (shares.T @ dense.sum(axis=1))[:, None], atol=1e-6
        )
    else:
        logs = stats.poisson.logpmf(dense, members.rate[:, None]).sum(axis=2)
    expected = special.logsumexp(logs, axis=0, b=fit.mixture.weights[:, None])
    assert fit.log_likelihood == pytest.approx(expected.sum(), rel=1e-10)
    assert pd.crosstab(z, fit.mixture.labels(x)).max().sum() > 0.9 * len(z)
    ef.save(fit.mixture, tmp_path / "m.json")
    np.testing.assert_allclose(ef.load(tmp_path / "m.json").logpdf(dense), expected, 1e-9, 1e-12)


@pytest.mark.parametrize("family", [ef.Multinomial, ef.Poisson, ef.Bernoulli, ef.Geometric])
def test_smoothing_gives_every_row_a_finite_score(family):
    x = documents()[0].sign()
    everything = np.r_[np.ones((1, 400)), np.eye(400)]
    assert ef.fit_mixture(family, x, 2).mixture.logpdf(everything).min() == -np.inf
    fit = ef.fit_mixture(family, x, 2, smoothing=1.0)
    assert np.isfinite(fit.mixture.logpdf(everything)).all()
    assert fit.log_likelihood == pytest.approx(fit.mixture.logpdf(x).sum(), rel=1e-10)


def test_smoothing_is_in_rows_worth():
    x = np.r_[np.zeros((30, 20)), np.ones((10, 20))]
    p = ef.fit_mixture(ef.Bernoulli, x, 2, smoothing=4).mixture.components.p
    centre = 10.5 / 41
    np.testing.assert_allclose(p[:, 0], [4 * centre / 34, (10 + 4 * centre) / 14], 1e-9)
    y = np.random.default_rng(0).normal(1e3 * x[:, :12])
    means = ef.fit_mixture(ef.Normal, y, 2, smoothing=0.01).mixture.components.mean
    np.testing.assert_allclose(means[1], (y[30:].sum(axis=0) + 0.01 * y.mean(axis=0)) / 10.01, 1e-9)


@pytest.mark.parametrize("kinds", [4, 200])
def test_an_unseen_category_gets_what_a_declared_one_would(kinds):
    jobs = [f"job {i}" for i in range(kinds)]
    frame = pd.DataFrame({"job": [*jobs, None] * 6, "visits": np.arange(6 * kinds + 6) % 2 * 9})
    columns, new = {"job": ef.Categorical, "visits": ef.Poisson}, {"job": ["spy"], "visits": [0]}
    declared = frame.astype({"job": pd.CategoricalDtype([*jobs, "spy"])})
    a, b = (ef.fit_mixture(columns, x, 2, missing=True, smoothing=1) for x in (frame, declared))
    assert a.mixture.logpdf(new) == pytest.approx(b.mixture.logpdf(new), abs=0.1)
    assert a.log_likelihood == pytest.approx(a.mixture.logpdf(frame).sum(), rel=1e-10)
    with pytest.raises(ValueError, match="row 0, column 'job' is 'spy'"):
        ef.fit_mixture(columns, declared, 2, missing=True).mixture.labels(new)


def test_censored_lifetimes():
    rng = np.random.default_rng(0)
    life = np.r_[rng.weibull(2, 120), 6 * rng.weibull(4, 180)]
    end = rng.uniform(0, 12, 300)
    x, alive = np.minimum(life, end), life > end
    fit = ef.fit_mixture(ef.Weibull, x, 2, censored=alive)

    def objective(p):
        each = stats.weibull_min(np.exp(p[1:3, None]), scale=np.exp(p[3:, None]))
        return mixed(p[0], np.where(alive, each.logsf(x), each.logpdf(x)))

    members = fit.mixture.components
    assert_is_peak(
        objective, np.r_[odds_of(fit), np.log([*members.shape, *members.scale])], fit.log_likelihood
    )
    assert fit.mixture.logpdf(x, censored=alive).sum() == pytest.approx(fit.log_likelihood)
    frame = pd.DataFrame({"time": x, "end": np.where(alive, np.inf, x)})
    table = ef.fit_mixture({"time": (ef.Weibull, {"upper": "end"})}, frame, 2)
    assert table.mixture.logpdf(frame).sum() == pytest.approx(fit.log_likelihood)
    with pytest.raises(ValueError, match=r"upper must be at least x.*row 0"):
        ef.fit_mixture(ef.Weibull, x, 2, upper=x - 1)


def test_each_row_has_its_own_fixed_parameter():
    rng = np.random.default_rng(0)
    z, trials = rng.integers(2, size=200), rng.integers(1, 30, 200)
    hits = rng.binomial(trials, 0.2 + 0.4 * z)
    fit = ef.fit_mixture(ef.Binomial, hits, 2, n=trials)
    point = np.r_[odds_of(fit), fit.mixture.components.p]
    assert_is_peak(
        lambda p: mixed(p[0], stats.binom.logpmf(hits, trials, p[1:, None].clip(0, 1))),
        point,
        fit.log_likelihood,
    )
    assert fit.mixture.logpdf(hits, n=trials).sum() == pytest.approx(fit.log_likelihood)
    with pytest.raises(TypeError, match=r"pass n=\.\.\."):
        fit.mixture.labels(hits)
    lazy = ef.fit_mixture(ef.Binomial, da.from_array(hits, 70), 2, n=da.from_array(trials, 50))
    table = ef.fit_mixture({"hits": ef.Binomial}, {"hits": hits, "of": trials}, 2, n="of")
    assert lazy.log_likelihood == pytest.approx(table.log_likelihood) == fit.log_likelihood
    variances = rng.uniform(0.1, 3, 200)
    y = rng.normal(1e6 + 4 * z, np.sqrt(variances))
    fit = ef.fit_mixture(ef.FixedVarianceNormal, y, 2, variance=variances)
    point = np.r_[odds_of(fit), fit.mixture.components.mean - 1e6]
    assert_is_peak(
        lambda p: mixed(p[0], stats.norm.logpdf(y - 1e6, p[1:, None], variances**0.5)),
        point,
        fit.log_likelihood,
    )


def test_a_grid_search_chooses_the_classes_of_binary_data():
    rng = np.random.default_rng(0)
    x = rng.uniform(size=(240, 25)) < rng.choice([0.01, 0.5, 0.99], (3, 25))[np.arange(240) % 3]
    search = GridSearchCV(MixtureModel(ef.Bernoulli), {"n_components": [2, 3, 6]}, cv=2)
    assert np.isfinite(search.fit(sparse.csr_array(x)).cv_results_["mean_test_score"]).all()
    assert search.best_params_ == {"n_components": 3}


def test_the_estimator_takes_a_table(fitted):
    frame, z, _ = fitted
    model = MixtureModel(COLUMNS, 2, missing=True).fit(frame)
    assert (model.predict(frame[frame.columns[::-1]]) == z).mean() > 0.97
    assert np.isfinite(model.score(frame.assign(job="spy")))
    assert model.bic(frame) == pytest.approx(model.result_.bic)
    assert list(model.sample(2)[0]) == list(frame)


@pytest.mark.parametrize("name", ["missing", "smoothing", "upper"])
def test_a_card_keeps_the_name_of_an_option(name, tmp_path):
    (path := tmp_path / "card.yaml").write_text(
        f"name: With{name.title()}\nsupport: count\nparameters: {{rate: positive}}\n"
        f"fixed: {{{name}: positive}}\nnatural: {{theta: log(rate)}}\nt: x\nF: {name}*exp(theta)\n"
        f"k: x*log({name}) - log(factorial(x))\n"
    )
    family, x = user_family(path), np.array([1, 2, 9])
    assert ef.fit_mixture(family, x, 1, **{name: 2}).mixture.components.rate == pytest.approx(2)
    each = {name: [1, 1, 2]}
    mixture = ef.fit_mixture(family, x, 1, **each).mixture
    np.testing.assert_allclose(mixture.logpdf(x, **each), stats.poisson.logpmf(x, [3, 3, 6]))


def test_columns_with_gaps_may_be_tied_or_far_apart():
    rng = np.random.default_rng(0)
    x = rng.normal(np.repeat([[0, 0], [1e9, 5]], 100, axis=0)).round(1)
    x[:100, 1] = 0
    x[rng.uniform(size=x.shape) < [0.1, 0]] = np.nan
    x[:5, 1] = np.nan
    with pytest.warns(ef.DegeneracyWarning, match=r"components \[0\] would collapse"):
        members = ef.fit_mixture(ef.Normal, x, 2, missing=True).mixture.components
    assert members.variance[0, 0] == pytest.approx(np.nanvar(x[:100, 0]))
    assert 0.1**2 / 100 < members.variance[0, 1] < 0.1**2


@pytest.mark.parametrize(
    ("family", "count", "options"),
    [
        (ef.IsotropicNormal, 2, {}),
        (ef.DiagonalNormal, 1, {"smoothing": 1}),
        (ef.VonMisesFisher, 2, {}),
    ],
)
def test_sparse_densities_are_fitted_as_dense_ones_are(family, count, options):
    x = documents(90, 30)[0].toarray() * (np.random.default_rng(1).uniform(size=(90, 30)) < 0.5)
    x = x[x.any(axis=1)][:, x.any(axis=0)]
    x = x / np.linalg.norm(x, axis=1, keepdims=True)
    fit = ef.fit_mixture(family, sparse.csr_array(x), count, n_init=1, **options)
    dense = ef.fit_mixture(family, x, init=fit.mixture, **options)
    assert dense.log_likelihood == pytest.approx(fit.log_likelihood, rel=1e-6)


def test_hard_clusters_of_sparse_documents():
    x, z = documents()
    labels = ef.bregman_clustering(ef.Multinomial, x, 3, smoothing=1.0, n_init=2).labels(x)
    assert pd.crosstab(z, labels).max().sum() > 0.9 * len(z)
