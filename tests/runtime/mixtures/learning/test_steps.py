"""Plain steps are the textbook's, on every route, and acceleration never lowers the likelihood."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import optimize, special, stats

import expfam as ef

pytestmark = pytest.mark.filterwarnings("ignore::expfam.ConvergenceWarning")


def textbook(x, counts, weights, means, covariances, steps):
    for _ in range(steps):
        members = map(stats.multivariate_normal, means, covariances)
        shares = special.softmax(np.log(weights)[:, None] + [p.logpdf(x) for p in members], axis=0)
        shares *= counts
        weights = shares.sum(axis=1) / counts.sum()
        means = [np.average(x, axis=0, weights=own) for own in shares]
        covariances = [np.atleast_2d(np.cov(x.T, aweights=own, ddof=0)) for own in shares]
    return weights, np.array(means), np.array(covariances)


@pytest.mark.parametrize(
    ("rows", "d", "k", "gap"),
    [(300, 1, 2, 1), (300, 3, 5, 1), (40_000, 2, 3, 1), (3000, 40, 2, 0.3), (40_000, 2, 3, 1e5)],
    ids=["few", "features", "blocks", "whitened", "far apart"],
)
def test_plain_steps_are_those_of_the_textbook(rows, d, k, gap):
    rng = np.random.default_rng(0)
    start = ef.Mixture(
        ef.MultivariateNormal(mean=gap * rng.normal(size=(k, d)), covariance=np.eye(d))
    )
    x, counts = start.sample(rows, rng=1), rng.integers(0, 4, rows)
    fit = ef.fit_mixture(
        ef.MultivariateNormal, x, k, counts, init=start, max_iter=5, tol=0, accelerate=False
    )
    expected = textbook(x, counts, start.weights, *start.components.parameters.values(), 5)
    found = (fit.mixture.weights, *fit.mixture.components.parameters.values())
    for ours, theirs in zip(found, expected, strict=True):
        assert_allclose(ours, theirs, rtol=1e-9, atol=1e-10)
    assert (fit.n_iter, fit.converged) == (5, False)
    assert_allclose(fit.log_likelihood, counts @ fit.mixture.logpdf(x), rtol=1e-10)


@pytest.mark.parametrize(
    "components",
    [
        ef.Normal(mean=[0.0, 1.0, 2.0], variance=1.0),
        ef.Gamma(shape=[3.0, 5.0], scale=1.0),
        ef.Multinomial(p=[[0.5, 0.3, 0.2], [0.4, 0.3, 0.3]], n=9),
        ef.VonMisesFisher(direction=[[0.6, 0.8, 0.0], [0.8, 0.6, 0.0]], concentration=9.0),
        ef.NegativeBinomial(p=0.5, r=[3.0, 7.0]),
    ],
    ids=lambda components: type(components).__name__,
)
def test_more_steps_never_lower_the_likelihood(components):
    start, family = ef.Mixture(components), type(components)
    x = start.sample(500, rng=0)
    fits = [ef.fit_mixture(family, x, init=start, max_iter=steps, tol=0) for steps in range(19)]
    assert [fit.n_iter for fit in fits] == list(range(19))
    assert_allclose(fits[0].log_likelihood, start.logpdf(x).sum(), rtol=1e-10)
    assert np.diff([fit.log_likelihood for fit in fits]).min() > -1e-10
    plain = ef.fit_mixture(family, x, init=start, max_iter=18, tol=0, accelerate=False)
    assert fits[-1].log_likelihood > plain.log_likelihood


def test_the_number_of_threads_changes_no_bit(monkeypatch):
    start = ef.Mixture(ef.Gamma(shape=[2.0, 9.0], scale=1.0))
    x, fits = start.sample(100_000, rng=0), []
    for threads in "13":
        monkeypatch.setenv("EXPFAM_NUM_THREADS", threads)
        fits.append(ef.fit_mixture(ef.Gamma, x, init=start, max_iter=6))
    assert fits[0].mixture.components == fits[1].mixture.components
    assert fits[0].log_likelihood == fits[1].log_likelihood


def test_acceleration_reaches_a_maximum_on_the_boundary():
    rng = np.random.default_rng(0)
    x = np.where(rng.random(1000) < 0.3, 0, rng.poisson(2, 1000))
    fit = ef.fit_mixture(ef.Poisson, x, 2)
    # With one rate at 0, the other is that of the zero-truncated counts.
    rate = optimize.brentq(lambda r: r / -np.expm1(-r) - x[x > 0].mean(), 1, 3)
    assert_allclose(fit.mixture.components.rate, [0, rate], atol=1e-6)
    assert fit.n_iter < 100
