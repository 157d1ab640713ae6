"""Mixtures from streams, against fits to all the rows at once."""

import pickle
from functools import partial

import numpy as np
import pytest
from numpy.testing import assert_allclose

import expfam as ef
from expfam_runtime.mixtures import online as module
from support.catalog import every_family
from support.mixtures import example_mixture

TRUTH = ef.Mixture(ef.Gamma(shape=[2, 9], scale=[1, 1]), [0.4, 0.6])
X = TRUTH.sample(40_000, rng=0)


@pytest.fixture
def keep_few(monkeypatch):
    monkeypatch.setattr(module, "_KEPT_ROWS", 3000)


def by_cluster(truth, n):
    x, labels = truth.sample_with_labels(n, rng=0)
    return x[labels.argsort(kind="stable")]


def shortfall(found, truth, x):
    """What `found` lacks of the maximum log likelihood, over what the truth is expected to lack."""
    best = ef.fit_mixture(type(truth.components), x, init=truth, **fixed_of(truth))
    return (best.log_likelihood - found.logpdf(x).sum()) / (best.n_parameters / 2)


def fixed_of(mixture):
    return {name: value[0] for name, value in mixture.components.fixed.items()}


@every_family
@pytest.mark.filterwarnings("ignore::expfam.ExpfamWarning")
def test_every_family_loses_less_than_sampling_error(name, keep_few, monkeypatch):
    # Some examples overlap so much that EM crawls, so both fits stop after the same steps.
    for owner in (ef, module):
        monkeypatch.setattr(owner, "fit_mixture", partial(owner.fit_mixture, max_iter=20))
    truth, example = example_mixture(name)
    x = by_cluster(truth, 9000)
    found = ef.OnlineMixture(example.family, init=truth).update(x).mixture
    assert shortfall(found, truth, x) < 1


@pytest.mark.parametrize("order", [np.arange(len(X)), X.argsort(), X.argsort()[::-1]])
def test_the_order_does_not_matter(order, keep_few):
    assert shortfall(ef.OnlineMixture(ef.Gamma, 2).update(X[order]).mixture, TRUTH, X) < 0.01


@pytest.mark.parametrize("direction", [1, -1])
def test_a_rare_cluster_is_found_at_either_end(direction):
    means = np.outer([0, 2, 8], np.ones(6))
    truth = ef.Mixture(ef.DiagonalNormal(mean=means, variance=np.ones(6)), [0.6, 0.3997, 0.0003])
    x = by_cluster(truth, 130_000)[::direction]
    found = ef.OnlineMixture(ef.DiagonalNormal, range(2, 4)).update(x).mixture
    assert shortfall(found, truth, x) < 0.1


@pytest.mark.parametrize("family", [ef.MultivariateNormal, ef.LogNormal])
def test_wide_rows_keep_their_second_moments(family, monkeypatch):
    monkeypatch.setattr(module, "_KEPT_ROWS", 5000)
    rng = np.random.default_rng(0)
    x = rng.normal(size=(30_000, 16)) + np.repeat([[0], [2]], 15_000, axis=0)
    x = np.exp(x) if family is ef.LogNormal else x
    halves = ef.Mixture([family.fit(half) for half in np.split(x, 2)])
    assert shortfall(ef.OnlineMixture(family, init=halves).update(x).mixture, halves, x) < 0.3


def test_sampling_invents_no_component(keep_few):
    truth = ef.Mixture(ef.Bernoulli(p=np.random.default_rng(0).uniform(0.1, 0.9, (2, 30))))
    online = ef.OnlineMixture(ef.Bernoulli, range(1, 4)).update(by_cluster(truth, 60_000))
    assert online.mixture.n_components == 2


def test_weights_count_as_rows(keep_few):
    x = np.sort(X)
    weights = np.random.default_rng(0).poisson(0.3 + (x > 6))
    found = ef.OnlineMixture(ef.Gamma, 2).update(x, weights=weights).mixture
    assert shortfall(found, TRUTH, x.repeat(weights)) < 0.01


@pytest.mark.parametrize("step_size", [None, 0.1])
def test_chunks_questions_and_pickling_change_nothing(step_size, keep_few):
    whole, pieces = (ef.OnlineMixture(ef.Gamma, init=TRUTH, step_size=step_size) for _ in range(2))
    for chunk in np.split(X[:7777], [0, 400, 401, 402, 3000, 6001]):
        pieces.update(np.r_[chunk, np.nan], weights=np.r_[np.ones(len(chunk)), 0])
        pieces = pickle.loads(pickle.dumps(pieces))
        assert not pieces.n_observations or pieces.mixture.n_components == 2
    assert pieces.mixture == whole.update(X[:7777]).mixture
    assert pieces.n_observations == 7777


def test_a_short_stream_gets_the_full_fit():
    online = ef.OnlineMixture(ef.Gamma, range(1, 3)).update(X[:300]).update(X[300:700])
    best = ef.fit_mixture(ef.Gamma, X[:700], init=TRUTH)
    assert_allclose(online.mixture.logpdf(X[:700]).sum(), best.log_likelihood, rtol=1e-10)


def test_memory_is_bounded(keep_few):
    online = ef.OnlineMixture(ef.Gamma, 2)
    sizes = [len(pickle.dumps(online.update(chunk))) for chunk in np.split(X, 40)]
    assert max(sizes) < 3000 * 5 * 8  # Three numbers for a kept row, and two for a waiting one.


def test_an_offset_costs_no_digits(keep_few):
    x = ef.Mixture(ef.Normal(mean=[0, 5], variance=1)).sample(9000, rng=0) + 2.0**32
    found = ef.OnlineMixture(ef.Normal, 2).update(x).mixture.components
    best = ef.fit_mixture(ef.Normal, x - 2.0**32, 2, tol=1e-13).mixture.components
    assert_allclose(found.variance, best.variance, rtol=1e-4)


@pytest.mark.parametrize("init", [None, ef.Mixture(ef.Poisson(rate=[2, 20]))])
def test_a_constant_step_follows_a_change(init, keep_few):
    online = ef.OnlineMixture(ef.Poisson, 2, init=init, warmup=500, batch_size=500, step_size=0.3)
    for rates in ([2, 20], [5, 30], [90, 150]):
        online.update(ef.Mixture(ef.Poisson(rate=rates)).sample(10_000, rng=0))
        assert_allclose(online.mixture.components.rate, rates, rtol=0.04)


def test_single_rows():
    online = ef.OnlineMixture(ef.Gamma, 2)
    for row in X[:300]:
        online.update([row])
    assert shortfall(online.mixture, TRUTH, X[:300]) < 1e-6


def test_a_bad_chunk_is_refused_whole():
    online = ef.OnlineMixture(ef.Gamma, init=TRUTH, batch_size=100).update(X[:150])
    before = online.mixture
    with pytest.raises(ValueError, match="row 300"):
        online.update(np.r_[X[:300], -1])
    with pytest.raises(ValueError, match="rows must have the shape"):
        online.update(X[:300].reshape(-1, 2))
    assert (online.mixture, online.n_observations) == (before, 150)


def test_bad_settings():
    with pytest.raises(ValueError, match="no mixture yet"):
        _ = ef.OnlineMixture(ef.Gamma, 2).mixture
    with pytest.raises(TypeError, match="needs the fixed parameters: shape"):
        ef.OnlineMixture(ef.Weibull, 2)
    with pytest.raises(ValueError, match="step_size"):
        ef.OnlineMixture(ef.Gamma, 2, step_size=0)
