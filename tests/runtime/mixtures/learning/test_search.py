"""The default search stops early on clear clusters, and goes on where that would lose."""

from unittest import mock

import numpy as np
import pytest
from numpy.testing import assert_allclose

import expfam as ef
from expfam_runtime.compiler.kernel import compiling
from expfam_runtime.mixtures.learning.checks import prepare
from expfam_runtime.mixtures.learning.search import race
from expfam_runtime.mixtures.learning.search.search import Search
from expfam_runtime.mixtures.learning.subsample import sample_of

pytestmark = pytest.mark.filterwarnings("error")


@pytest.mark.parametrize(
    "components",
    [
        ef.Normal(mean=[0.0, 7.0, 14.0], variance=1.0),
        ef.MultivariateNormal(mean=9 * np.eye(3, 20), covariance=np.eye(20)),
        ef.Poisson(rate=[[1.0, 30.0], [30.0, 1.0], [30.0, 30.0]]),
    ],
    ids=lambda components: type(components).__name__,
)
def test_clear_clusters_take_one_start(components, monkeypatch):
    truth, family, starts, attempt = ef.Mixture(components), type(components), [], Search.attempt
    monkeypatch.setattr(Search, "attempt", lambda *given: starts.append(1) or attempt(*given))
    x = truth.sample(5000, rng=0)
    best = ef.fit_mixture(family, x, init=truth).log_likelihood
    assert_allclose(ef.fit_mixture(family, x, 3).log_likelihood, best, atol=0.1)
    assert len(starts) == 1


@pytest.mark.parametrize(
    ("means", "variances", "weights", "rows"),
    [
        ([0, 0, 9], [0.05, 4, 1], [0.3, 0.4, 0.3], 400),
        ([0, 8, 16, 300], [1, 1, 1, 1], [0.333, 0.333, 0.3335, 0.0005], 8000),
    ],
    ids=["nested", "rare"],
)
def test_a_cluster_that_k_means_misses_is_found(means, variances, weights, rows):
    truth = ef.Mixture(ef.Normal(mean=means, variance=variances), weights)
    x = truth.sample(rows, rng=0)
    assert ef.fit_mixture(ef.Normal, x, len(means)).log_likelihood > truth.logpdf(x).sum()


@pytest.mark.parametrize("rows", [200, 3000], ids=["numpy", "compiled"])
def test_each_runner_of_a_race_reaches_the_optimum_of_its_own_start(rows):
    # Three clusters for two components: either pair of neighbours can share one.
    x = np.sort(np.random.default_rng(0).normal(np.resize([0, 10, 20], rows)))
    problem = prepare(ef.Normal, x, None, {})
    sample = problem._replace(data=sample_of(problem.data, rows, 0))
    starts = np.array([[x < cut, x > cut] for cut in (5, 15)], float)
    with np.errstate(all="ignore"), mock.patch.object(race, "REACH", np.inf):
        runners = race.race(sample, starts, 0.0)
    assert [runner.number for runner in runners] == [0, 1]
    for runner, start in zip(runners, starts, strict=True):
        init = ef.Mixture([ef.Normal.fit(x, weights=own) for own in start], start.mean(axis=1))
        alone = ef.fit_mixture(ef.Normal, x, init=init).mixture
        assert_allclose(runner.state.weights, alone.weights, atol=1e-4)


def test_rows_that_no_member_fits_take_a_component_to_the_edge_of_its_family():
    # No truncated normal is more dispersed than its limit, the exponential.
    rng = np.random.default_rng(0)
    parts = rng.gamma(0.7, 1, 300), rng.normal(40, 1, 300)
    fit = ef.fit_mixture(ef.TruncatedNormal, np.concatenate(parts), 2, n_init=1)
    members = ef.Exponential.fit(parts[0]), ef.Normal.fit(parts[1])
    limit = sum(p.logpdf(x).sum() for p, x in zip(members, parts, strict=True)) - 600 * np.log(2)
    assert limit - 1 < fit.log_likelihood < limit


@pytest.mark.parametrize("family", [ef.Normal, ef.Gamma, ef.MultivariateNormal])
def test_the_fit_is_the_same_without_machine_code(family):
    x = ef.Mixture(ef.Gamma(shape=[[5.0, 9.0], [40.0, 20.0]], scale=1.0)).sample(200, rng=0)
    with compiling(False):
        plain = ef.fit_mixture(family, x, 2, n_init=1)
    assert_allclose(
        ef.fit_mixture(family, x, 2, n_init=1).log_likelihood, plain.log_likelihood, 1e-10
    )
