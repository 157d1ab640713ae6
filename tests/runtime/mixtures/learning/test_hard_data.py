"""Offsets, scales, ties, outliers and limits give a sound fit or a clear error."""

import warnings

import numpy as np
import pytest
from numpy.testing import assert_allclose

import expfam as ef

pytestmark = pytest.mark.filterwarnings("error")

RNG = np.random.default_rng(0)
TWO = np.r_[RNG.normal(0, 1, 200), RNG.normal(4, 1.5, 300)]
PLANE = np.c_[TWO, RNG.normal(size=500)]
POSITIVE = np.r_[RNG.gamma(3, 1, 200), RNG.gamma(15, 1, 200)]


@pytest.mark.parametrize(
    ("family", "x", "scale", "shift"),
    [
        (ef.Normal, TWO, 1e-5, 0),
        (ef.Normal, TWO, 1e100, 0),
        (ef.Normal, TWO, 1e-100, 0),
        (ef.Normal, TWO, 1, 1.7e9),
        (ef.FixedVarianceNormal, TWO, 1, 1.7e9),
        (ef.MultivariateNormal, PLANE, np.array([1e-5, 1e5]), np.array([1e3, 1e12])),
        (ef.Gamma, POSITIVE, 1e100, 0),
        (ef.LogNormal, POSITIVE, 1e-100, 0),
        (ef.Weibull, POSITIVE, 1e-5, 0),
    ],
)
def test_a_shift_or_a_rescaling_changes_nothing(family, x, scale, shift):
    y = x * scale + shift
    plain, moved = (ef.fit_mixture(family, data, 2, n_init=3) for data in (x, y))
    assert_allclose(moved.mixture.responsibilities(y), plain.mixture.responsibilities(x), atol=1e-4)
    jacobian = len(x) * np.log(scale).sum()
    assert_allclose(moved.log_likelihood + jacobian, plain.log_likelihood, rtol=1e-8)
    assert_allclose(moved.log_likelihood, moved.mixture.logpdf(y).sum(), rtol=1e-10)


@pytest.mark.parametrize(
    "components",
    [
        ef.Normal(mean=[0.0, 30.0, 1e9], variance=1.0),
        ef.Normal(mean=[0.0, 1e6], variance=[1e-12, 1e6]),
        ef.MultivariateNormal(mean=[[0.0, 0.0], [1e9, 1e9]], covariance=np.eye(2)),
        ef.Gamma(shape=1e12, scale=[1e-12, 1.0001e-12]),
        ef.Poisson(rate=[3.0, 100.0, 1e12]),
    ],
    ids=lambda components: type(components).__name__,
)
def test_clusters_far_apart_are_each_fitted_as_if_alone(components):
    family, count = type(components), components.batch_shape[0]
    parts = [components[j].sample(100, rng=j) for j in range(count)]
    x = np.concatenate(parts)
    fit = ef.fit_mixture(family, x, count, n_init=2)
    for j, part in enumerate(parts):
        for name, value in family.fit(part).parameters.items():
            assert_allclose(fit.mixture.components.parameters[name][j], value, rtol=1e-8)
    assert_allclose(fit.log_likelihood, fit.mixture.logpdf(x).sum(), rtol=1e-10)


def test_limit_members_are_components_too():
    pixels = ef.Bernoulli(p=[[0, 0.9, 0.9, 0.1, 1, 1], [0, 0.1, 0.1, 0.9, 0, 1]])
    x = ef.Mixture(pixels).sample(400, rng=0)
    fit = ef.fit_mixture(ef.Bernoulli, x, 2)
    assert (fit.mixture.components.p[:, 0] == 0).all()
    assert_allclose(fit.mixture.components.p[::-1], pixels.p, atol=0.06)
    assert_allclose(fit.log_likelihood, fit.mixture.logpdf(x).sum(), rtol=1e-10)


@pytest.mark.parametrize(("family", "least"), [(ef.Poisson, 0), (ef.ZeroTruncatedPoisson, 1)])
def test_an_excess_of_the_least_count_is_a_component_at_the_limit(family, least):
    rest = np.random.default_rng(0).poisson(30, 200)
    fit = ef.fit_mixture(family, np.r_[np.full(100, least), rest], 2)
    assert_allclose(fit.mixture.components.rate, [0, rest.mean()], atol=1e-9)
    assert_allclose(fit.mixture.weights, [1 / 3, 2 / 3], rtol=1e-9)


@pytest.mark.parametrize(
    ("family", "x"),
    [
        (ef.Normal, RNG.normal(0, 2, 400).round()),
        (ef.Normal, np.r_[0.3, 0.1 + 0.2, RNG.normal(size=300)]),
        (ef.Normal, np.r_[RNG.normal(size=200), 0.5, 0.5 + 1e-9]),
        (ef.Gamma, RNG.gamma(12, 1, 400).round()),
        (ef.MultivariateNormal, RNG.normal(0, 1.5, (300, 2)).round()),
    ],
    ids=["rounded", "tied to rounding", "close pair", "rounded positive", "rounded vectors"],
)
def test_a_spike_on_tied_values_never_wins(family, x):
    fit = ef.fit_mixture(family, x, range(1, 4), n_init=4, max_iter=100)
    assert fit.n_components == 1


@pytest.mark.parametrize(
    ("family", "x", "far"),
    [
        (ef.Normal, TWO, 1e6),
        (ef.Gamma, POSITIVE, 1e9),
        (ef.Weibull, POSITIVE, 1e6),
        (ef.MultivariateNormal, PLANE, [1e4, -1e4]),
    ],
)
def test_a_far_outlier_gets_its_own_component_and_moves_no_other(family, x, far):
    clean = ef.fit_mixture(family, x, 2, n_init=3).mixture
    with pytest.warns(ef.DegeneracyWarning, match="collapse"):
        fit = ef.fit_mixture(family, np.concatenate([x, [far]]), 3, n_init=3)
    (broad,) = fit.broadened
    assert fit.converged
    assert_allclose(fit.mixture.weights[broad], 1 / len(x), rtol=0.5)
    assert_allclose(np.delete(fit.mixture.components.mean, broad, 0), clean.components.mean, 0.01)


@pytest.mark.parametrize(
    ("components", "tie"),
    [
        (ef.Normal(mean=[0.0, 20.0], variance=1.0), 0.0),
        (ef.Gamma(shape=[4.0, 40.0], scale=0.5), 2.0),
        (ef.HalfNormal(scale=[0.1, 20.0]), 0.0),
        (ef.Weibull(scale=[1.0, 20.0], shape=5.0), 1.0),
    ],
)
def test_a_start_that_collapses_is_rescued(components, tie):
    x = np.r_[np.full(50, tie), TWO + 20]
    with pytest.warns(ef.DegeneracyWarning, match=r"components \[0\]"):
        fit = ef.fit_mixture(type(components), x, init=ef.Mixture(components))
    assert fit.broadened == (0,)
    assert_allclose(fit.mixture.components.mean[0], tie, atol=0.1)
    assert_allclose(fit.mixture.weights[0], 50 / len(x), atol=1 / len(x))


def test_heaped_values_give_no_component_narrower_than_their_spacing():
    x = np.r_[RNG.weibull(2, 200) * 80, np.full(50, 50.0), np.full(10, 51.0)]
    with warnings.catch_warnings(action="ignore", category=ef.DegeneracyWarning):
        fit = ef.fit_mixture(ef.Normal, x, 2, n_init=4)
    assert fit.mixture.components.variance.min() > 1e-4


def test_a_parameter_that_runs_off_gains_nothing_from_rounding():
    # These counts are less dispersed than any member, so r grows towards the limiting family.
    parts = [RNG.binomial(20, 0.2, 300), RNG.binomial(200, 0.5, 300)]
    fit = ef.fit_mixture(ef.NegativeBinomial, np.concatenate(parts), 2, n_init=2)
    limit = sum(ef.Poisson.fit(part).logpdf(part).sum() for part in parts) - 600 * np.log(2)
    assert limit - 0.01 < fit.log_likelihood < limit


@pytest.mark.parametrize("family", [ef.MultivariateNormal, ef.CenteredMultivariateNormal])
def test_no_component_is_flattened_onto_a_few_rows(family):
    for seed in range(4):
        x = np.random.default_rng(seed).normal(size=(9, 3))
        with warnings.catch_warnings(action="ignore", category=ef.DegeneracyWarning):
            fit = ef.fit_mixture(family, x, 3, n_init=3)
        assert np.linalg.cond(fit.mixture.components.covariance).max() < 1e8


def test_an_empty_component_stays_where_it_was():
    start = ef.Mixture(ef.Normal(mean=[0.0, 1e4], variance=1.0))
    with pytest.warns(ef.DegeneracyWarning, match=r"\[1\] are empty"):
        fit = ef.fit_mixture(ef.Normal, TWO, init=start)
    assert_allclose(fit.mixture.components.mean, [TWO.mean(), 1e4], rtol=1e-12)
    assert_allclose(fit.mixture.weights, [1, 0], atol=1e-15)


@pytest.mark.parametrize(
    ("family", "x", "count", "message"),
    [
        (ef.Normal, [1, 1, 2, 2], 3, "only 2 distinct rows"),
        (ef.Gamma, [2.0] * 9, 1, "constant"),
        (ef.Normal, np.c_[PLANE, np.full(500, 0.1)], 2, "column 2 of x is constant"),
        (ef.MultivariateNormal, np.c_[PLANE, np.full(500, 0.1)], 2, "column 2 of x is constant"),
        (ef.MultivariateNormal, np.c_[PLANE, PLANE.sum(axis=1)], 2, "into a plane"),
    ],
)
def test_data_that_allow_no_fit_get_the_reason(family, x, count, message):
    with pytest.raises(ValueError, match=message):
        ef.fit_mixture(family, x, count)


def test_a_range_leaves_out_what_cannot_be_fitted():
    with pytest.warns(ef.DegeneracyWarning, match=r"\[3, 4\] gave no fit"):
        fit = ef.fit_mixture(ef.Poisson, [1, 1, 2, 2], range(1, 5))
    assert list(fit.bic_table) == [1, 2]
