"""Online EM."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose

import expfam as ef
from support.catalog import every_family
from support.mixtures import example_mixture

TRUTH = ef.Mixture(ef.Gamma(shape=[2, 9], scale=[1, 1]), [0.4, 0.6])
X = TRUTH.sample(40_000, rng=0)


@every_family
def test_one_batch_from_a_start_is_a_step_of_em(name):
    start, example = example_mixture(name)
    x = start.sample(100, rng=0)
    got = ef.OnlineMixture(example.family, init=start).update(x).mixture
    shares = start.responsibilities(x)
    assert_allclose(got.weights, shares.mean(axis=0), rtol=1e-8)
    example.assert_same(got.components[0], example.fit(x, weights=shares[:, 0]), rtol=1e-6)


@pytest.mark.parametrize("start", [None, ef.Mixture(ef.Gamma(shape=[1, 3], scale=[1, 4]))])
def test_one_pass_comes_within_sampling_error_of_the_maximum(start):
    found = ef.OnlineMixture(ef.Gamma, 2, init=start, warmup=500, batch_size=200).update(X).mixture
    best = ef.fit_mixture(ef.Gamma, X, init=TRUTH)
    # The true mixture itself is typically 2.5 below the maximum: half the free parameters.
    assert best.log_likelihood - found.logpdf(X).sum() < 2.5


def test_chunks_questions_and_pickling_change_nothing():
    whole = ef.OnlineMixture(ef.Gamma, init=TRUTH, batch_size=500).update(X[:2222])
    pieces = ef.OnlineMixture(ef.Gamma, init=TRUTH, batch_size=500)
    for chunk in np.split(X[:2222], [0, 1, 400, 1700, 1701]):
        pieces.update(np.r_[chunk, np.nan], np.r_[np.ones(len(chunk)), 0])
        pieces = pickle.loads(pickle.dumps(pieces))
        assert not pieces.n_observations or pieces.mixture.n_components == 2
    assert pieces.mixture == whole.mixture
    assert pieces.n_observations == 2222


def test_a_short_stream_gets_the_full_fit():
    online = ef.OnlineMixture(ef.Gamma, range(1, 3)).update(X[:300]).update(X[300:700])
    best = ef.fit_mixture(ef.Gamma, X[:700], init=TRUTH)
    assert_allclose(online.mixture.logpdf(X[:700]).sum(), best.log_likelihood, rtol=1e-10)


def test_memory_is_constant():
    online = ef.OnlineMixture(ef.Gamma, init=TRUTH)
    sizes = {len(pickle.dumps(online.update(chunk))) for chunk in np.split(X, 4)}
    assert len(sizes) == 1 and sizes.pop() < 5000


def test_an_offset_costs_no_digits():
    x = ef.Mixture(ef.Normal(mean=[0, 5], variance=1)).sample(3000, rng=0) + 2.0**32
    far, near = (
        ef.OnlineMixture(ef.Normal, 2, warmup=300).update(x - shift).mixture.components
        for shift in (0, 2.0**32)
    )
    assert_allclose(far.variance, near.variance, rtol=1e-5)


def test_a_constant_step_follows_a_change():
    online = ef.OnlineMixture(ef.Poisson, 2, warmup=500, batch_size=500, step_size=0.3)
    for rates in ([2, 20], [5, 30]):
        online.update(ef.Mixture(ef.Poisson(rate=rates)).sample(10_000, rng=0))
        assert_allclose(online.mixture.components.rate, rates, rtol=0.04)


def test_an_outcome_that_a_component_missed_at_first_is_still_learnt():
    p = np.array([[0.9] * 6 + [0.2], [0.1] * 6 + [0.5]])
    x, labels = ef.Mixture(ef.Bernoulli(p=p)).sample_with_labels(20_000, rng=0)
    x[:200, -1] *= labels[:200]
    start = ef.Mixture(ef.Bernoulli(p=p * (p != 0.2)))
    online = ef.OnlineMixture(ef.Bernoulli, init=start, batch_size=200).update(x)
    assert_allclose(online.mixture.components.p, p, atol=0.02)


def test_single_rows_collapse_no_component():
    truth = ef.Mixture(ef.Normal(mean=[0, 4], variance=1))
    online = ef.OnlineMixture(ef.Normal, init=truth, batch_size=1).update(truth.sample(600, rng=0))
    assert_allclose(online.mixture.components.variance, 1, rtol=0.4)


def test_what_running_sums_cannot_resolve_is_refused():
    narrow = ef.Mixture(ef.Gamma(shape=[1e14, 2e14], scale=1))
    with pytest.raises(ValueError, match="too narrow"):
        _ = ef.OnlineMixture(ef.Gamma, init=narrow).update(narrow.sample(50, rng=0)).mixture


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
