"""A collapse is mended where it occurs, moves no mean, and invents no component."""

import warnings

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

import expfam as ef

pytestmark = pytest.mark.filterwarnings("error")

R = np.random.default_rng
BULK = R(0).normal(size=300)
LABELS = np.repeat([0, 1, 2], 100)
FLAGGED = np.c_[BULK + 20 + 9 * LABELS, 1 + (np.arange(300) == 7)]
NORMALS = [ef.Normal, ef.DiagonalNormal, ef.MultivariateNormal]


def mended(family, x, count, **options):
    with pytest.warns(ef.DegeneracyWarning, match="collapse"):
        fit = ef.fit_mixture(family, x, count, **{"n_init": 2} | options)
    assert fit.converged
    logs = fit.mixture.logpdf(x) * options.get("weights", 1)
    assert_allclose(fit.log_likelihood, logs.sum(), rtol=1e-9)
    return fit


@pytest.mark.parametrize("family", [*NORMALS, ef.Gamma])
def test_a_flag_column_leaves_the_other_column_alone(family):
    found = mended(family, FLAGGED, 3).mixture.components
    assert_allclose(found.mean, FLAGGED.reshape(3, 100, 2).mean(axis=1), rtol=1e-5)
    alone = ef.Gamma if family is ef.Gamma else ef.Normal
    assert_allclose(found.variance[:, 0], alone.fit(FLAGGED[:, 0].reshape(3, 100).T).variance, 1e-3)


@pytest.mark.parametrize("family", NORMALS)
def test_a_flag_column_does_not_change_the_choice_in_any_units(family):
    scale = np.array([1e-6, 1e9])
    plain, scaled = (mended(family, x, range(1, 5)) for x in (FLAGGED, FLAGGED * scale))
    assert (plain.n_components, plain.bic) == (3, min(plain.bic_table.values()))
    variances = plain.mixture.components.variance
    assert_allclose(scaled.mixture.components.variance, variances * scale**2, rtol=1e-5)
    assert_allclose(plain.candidates[1].mixture.variance, FLAGGED.var(axis=0), rtol=1e-9)


def test_a_flag_too_rare_for_any_sample_is_seen():
    x = np.c_[R(0).normal(np.repeat([0, 50], 30_000)), np.arange(60_000) == 7]
    assert_allclose(mended(ef.Normal, x, 2).mixture.components.mean[:, 0], [0, 50], atol=0.02)


@pytest.mark.parametrize("counts", [(80, 10, 10), (30, 30, 30)])
@pytest.mark.parametrize(
    "family", [ef.Normal, ef.LogNormal, ef.Gamma, ef.Beta, ef.VonMises, ef.InverseGaussian]
)
def test_each_tied_value_gets_its_own_component(family, counts):
    values = np.array([0.2, 0.4, 0.6])
    mixture = mended(family, values.repeat(counts), 3).mixture
    order = mixture.components.mean.argsort()
    # A log-normal keeps the mean of log x, so that of x rises by half the variance of log x.
    rtol = 0.012 if family is ef.LogNormal else 1e-3
    assert_allclose(mixture.components.mean[order], values, rtol=rtol)
    assert_allclose(mixture.weights[order], np.array(counts) / sum(counts), rtol=1e-3)


@pytest.mark.parametrize("copies", [3, 10])
@pytest.mark.parametrize(
    ("bulk", "point"),
    [
        (ef.Normal(mean=0, variance=1), 10.0),
        (ef.Gamma(shape=3, scale=1), 60.0),
        (ef.VonMises(direction=0, concentration=30), 2.5),
        (ef.IsotropicNormal(mean=[0.0, 0.0], variance=1), [9.0, 9.0]),
        (ef.Dirichlet(alpha=[20.0, 30.0, 40.0]), [0.9, 0.05, 0.05]),
        (ef.VonMisesFisher(direction=[1.0, 0, 0], concentration=50), [0, 0, 1.0]),
        (ef.Wishart(df=30, scale=np.eye(2)), [[900.0, 5], [5, 300]]),
    ],
    ids=lambda value: type(value).__name__,
)
def test_copies_of_a_far_point_keep_their_place_and_move_nothing(bulk, point, copies):
    family, rest = type(bulk), bulk.sample(100, rng=0)
    fit = mended(family, np.concatenate([rest, [point] * copies]), 2, n_init=8)
    (j,) = fit.broadened
    assert_allclose(fit.mixture.components.mean[j], point, rtol=1e-3, atol=1e-3)
    assert_allclose(fit.mixture.components.mean[1 - j], family.fit(rest).mean, rtol=1e-6)


def test_a_cluster_on_a_line_is_widened_only_across_it():
    line = np.c_[BULK[:100] + 12, 2 * BULK[:100]]
    fit = mended(ef.MultivariateNormal, np.r_[R(1).normal(size=(200, 2)), line], range(1, 4))
    assert (fit.n_components, fit.broadened) == (2, (1,))
    assert_allclose(fit.mixture.components.mean[1], line.mean(axis=0), rtol=1e-9)
    assert_allclose(fit.mixture.components.covariance[1], np.cov(line.T, ddof=0), rtol=1e-4)


@pytest.mark.parametrize(
    ("family", "x"),
    [
        (ef.Normal, R(1).normal(50, 0.7, 1000).round()),
        (ef.Normal, 0.1 * R(2).normal(50.3, 0.4, 5000).round()),
        (
            ef.Normal,
            (R(1).normal(50, 0.7, 1000).round() + 1e3 * BULK.repeat(4)[:1000])
            - 1e3 * BULK.repeat(4)[:1000],
        ),
        (ef.LogNormal, 5 * R(1).lognormal(3, 0.05, 1000).round()),
        (ef.Gamma, R(1).gamma(400, 0.04, 1000).round()),
        (ef.Exponential, R(0).exponential(2, 2000).round()),
        (ef.IsotropicNormal, R(0).normal(0, 0.7, (1000, 2)).round()),
    ],
)
def test_rounding_invents_no_component(family, x):
    fit = ef.fit_mixture(family, x, range(1, 4), n_init=2, max_iter=100)
    assert (fit.n_components, fit.broadened) == (1, ())
    assert_allclose(fit.log_likelihood, family.fit(x).logpdf(x).sum(), rtol=1e-10)


@pytest.mark.parametrize("share", [0.04, 0.06, 0.085])
@pytest.mark.parametrize("family", [ef.Normal, ef.MultivariateNormal])
def test_a_column_just_narrower_than_its_step_invents_no_component(family, share):
    x = np.c_[R(0).normal(size=20_000), np.arange(20_000) < 20_000 * share]
    with warnings.catch_warnings(action="ignore", category=ef.DegeneracyWarning):
        fit = ef.fit_mixture(family, x, [1, 2], n_init=2)
    assert fit.n_components == 1


@pytest.mark.parametrize("deviation", [0.26, 0.29, 0.32])
def test_a_spread_near_a_third_of_the_step_invents_no_component(deviation):
    x = R(0).normal(50, deviation, 100_000).round()
    with warnings.catch_warnings(action="ignore", category=ef.DegeneracyWarning):
        assert ef.fit_mixture(ef.Normal, x, [1, 2, 3], n_init=2).n_components == 1


TIMES = np.arange(40) * 100.1


@pytest.mark.parametrize(
    "near", [(TIMES + 12.3) - TIMES, np.repeat([12.3, float(np.float32(12.3))], 20)]
)
def test_values_tied_up_to_rounding_are_fitted_like_exact_ties(near):
    fits = [mended(ef.Normal, np.r_[BULK, ties], 2) for ties in (near, np.full(40, 12.3))]
    assert_allclose(fits[0].log_likelihood, fits[1].log_likelihood, atol=0.01)


@pytest.mark.parametrize(
    "narrow",
    [
        R(1).normal(12.3, 1e-7, 8),
        R(1).normal(12.3, 1e-7, 40).repeat(3),
        np.repeat([12, 13], [99, 1]),
    ],
)
def test_a_narrow_cluster_with_a_true_maximum_is_left_alone(narrow):
    bulk = BULK.round() if narrow.dtype.kind == "i" else BULK
    fit = ef.fit_mixture(ef.Normal, np.r_[bulk, narrow], 2, n_init=2)
    assert_allclose(fit.mixture.components.variance, [bulk.var(), narrow.var()], rtol=1e-7)
    assert_allclose(fit.bic, -2 * fit.log_likelihood + 5 * np.log(300 + len(narrow)), rtol=1e-14)


def test_sparse_unit_vectors_are_no_ties():
    rng, words = R(0), np.ones((3, 300))
    for j, boost in enumerate((20, 50, 100)):
        words[j, 10 * j : 10 * j + 10] = boost
    x = np.array([rng.multinomial(8, words[j] / words[j].sum()) for j in LABELS], float)
    x /= np.linalg.norm(x, axis=1, keepdims=True)
    start = ef.Mixture([ef.VonMisesFisher.fit(x[j == LABELS]) for j in range(3)])
    assert ef.fit_mixture(ef.VonMisesFisher, x, init=start).log_likelihood > start.logpdf(x).sum()


def test_a_few_close_rows_are_not_a_component():
    x = np.r_[stats.norm.ppf(np.linspace(0.01, 0.99, 60)), 1.0, 1.00001, 1.00002, 1.00003]
    fit = ef.fit_mixture(ef.Normal, x, [1, 2])
    assert (fit.n_components, fit.bic) == (1, min(fit.bic_table.values()))


def test_hard_clustering_follows_the_same_rule():
    with pytest.warns(ef.DegeneracyWarning, match="collapse"):
        found = ef.bregman_clustering(ef.MultivariateNormal, FLAGGED, 3)
    assert_array_equal(found.labels(FLAGGED), LABELS)
    assert_allclose(found.centres.mean, FLAGGED.reshape(3, 100, 2).mean(axis=1), rtol=1e-12)


def test_the_scale_of_weights_that_are_not_counts_changes_no_fit():
    weights = R(0).uniform(0.5, 2, 300)
    a, b = (mended(ef.Normal, FLAGGED, 3, weights=f * weights).mixture for f in (1e-3, 1e30))
    assert_allclose(a.components.variance, b.components.variance, rtol=1e-7)
