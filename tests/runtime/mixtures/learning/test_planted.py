"""Every family, and a user's own card, recovers a planted mixture."""

import importlib.util
import subprocess
import sys

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats

import expfam as ef
from support.catalog import Example, every_family, families
from support.command import ROOT

pytestmark = pytest.mark.filterwarnings("error")


def planted(example):
    """The two most different among eight ordinary members."""
    members = example.batch(example.others(8))
    gaps = ef.kl(members[:, None], members[None, :])
    pair = np.unravel_index(np.minimum(gaps, gaps.T).argmax(), gaps.shape)
    return ef.Mixture(members[list(pair)], [0.4, 0.6])


def assert_recovered(fit, truth, x):
    """The fit is no less likely than the truth, and no more so than chance allows (Wilks)."""
    assert fit.converged
    assert_allclose(fit.log_likelihood, fit.mixture.logpdf(x).sum(), rtol=1e-10)
    gain = fit.log_likelihood - truth.logpdf(x).sum()
    assert 0 < 2 * gain < stats.chi2(fit.n_parameters).isf(1e-4)


# The rectified sample's likelihood has no maximum: one component tends to an exponential law.
@families(lambda name: name != "RectifiedNormal")
def test_every_family_recovers_a_planted_mixture(name):
    example = Example(name)
    truth = planted(example)
    x = truth.sample(600, rng=1)
    fit = ef.fit_mixture(example.family, x, 2, n_init=2, **example.fixed)
    assert_recovered(fit, truth, x)
    # Twice the divergence of a fit from the truth, times n, is chi-squared as well.
    fresh = truth.sample(4000, rng=2)
    loss = np.mean(truth.logpdf(fresh) - fit.mixture.logpdf(fresh))
    assert 2 * len(x) * loss < 1.5 * stats.chi2(fit.n_parameters).isf(1e-4)


@every_family
def test_a_step_is_each_component_fitted_to_its_responsibilities(name):
    example = Example(name)
    start = planted(example)
    x = start.sample(200, rng=3)
    with pytest.warns(ef.ConvergenceWarning):
        fit = ef.fit_mixture(example.family, x, init=start, max_iter=1, tol=0, **example.fixed)
    shares = start.responsibilities(x)
    assert_allclose(fit.mixture.weights, shares.mean(axis=0), rtol=1e-9)
    for j in range(2):
        example.assert_same(fit.mixture.components[j], example.fit(x, weights=shares[:, j]), 1e-7)


def test_a_users_card_recovers_a_planted_mixture(tmp_path, monkeypatch):
    card = ROOT / "tests/cards/examples/kumaraswamy.yaml"
    command = [sys.executable, "-m", "expfam_generator", "generate", card, "-o", tmp_path]
    subprocess.run(command, check=True, capture_output=True)
    spec = importlib.util.spec_from_file_location("kumaraswamy", tmp_path / "kumaraswamy.py")
    module = importlib.util.module_from_spec(spec)
    monkeypatch.setitem(sys.modules, "kumaraswamy", module)
    spec.loader.exec_module(module)
    rng, sizes = np.random.default_rng(0), (400, 600)

    for a, given in (([2.0, 2.0], {"a": 2.0}), ([2.0, 12.0], {})):
        truth = ef.Mixture(module.Kumaraswamy(a=a, b=[40.0, 1.5]), [0.4, 0.6])
        parts = zip((40.0, 1.5), a, sizes, strict=True)
        x = np.concatenate([rng.beta(1, b, size) ** (1 / power) for b, power, size in parts])
        assert_recovered(ef.fit_mixture(module.Kumaraswamy, x, 2, **given), truth, x)


@pytest.mark.parametrize(
    "components",
    [
        ef.NegativeBinomial(p=[0.5, 0.4], r=[2.0, 20.0]),
        ef.Weibull(scale=[1.0, 8.0], shape=[1.5, 6.0]),
        ef.Weibull(scale=[[1.0, 3.0], [8.0, 2.0]], shape=[[1.5, 3.0], [6.0, 1.0]]),
    ],
    ids=["counts", "lifetimes", "columns"],
)
def test_a_fixed_parameter_that_is_left_out_is_estimated_for_each_component(components):
    truth, family = ef.Mixture(components, [0.4, 0.6]), type(components)
    x = truth.sample(1000, rng=0)
    fit = ef.fit_mixture(family, x, 2, n_init=2)
    assert_recovered(fit, truth, x)
    assert fit.n_parameters == 2 * np.prod(components.batch_shape) + 1
    for j, shares in enumerate(fit.mixture.responsibilities(x).T):
        for name, value in family.fit(x, weights=shares).parameters.items():
            assert_allclose(fit.mixture.components.parameters[name][j], value, rtol=1e-3)


@pytest.mark.parametrize(
    "components",
    [
        ef.Bernoulli(p=np.random.default_rng(0).uniform(0.05, 0.95, (3, 20))),
        ef.Poisson(rate=np.random.default_rng(0).uniform(0.5, 9, (3, 5))),
        ef.Normal(mean=[[0.0, 0.0], [4.0, 1.0], [0.0, 5.0]], variance=[1.0, 0.5]),
        ef.Gamma(shape=[[2.0, 9.0], [20.0, 3.0], [20.0, 30.0]], scale=1.0),
    ],
    ids=lambda components: type(components).__name__,
)
def test_a_scalar_family_takes_columns_as_independent(components):
    truth = ef.Mixture(components)
    x = truth.sample(900, rng=0)
    fit = ef.fit_mixture(type(components), x, 3)
    assert fit.mixture.components.batch_shape == components.batch_shape
    assert_recovered(fit, truth, x)


def test_every_one_of_many_clusters_is_found():
    grid = 6.0 * np.stack(np.meshgrid(range(5), range(5)), axis=-1).reshape(-1, 2)
    sizes = np.random.default_rng(0).uniform(1, 6, 25)
    truth = ef.Mixture(ef.IsotropicNormal(mean=grid, variance=1.0), sizes / sizes.sum())
    x = truth.sample(2400, rng=0)
    assert_recovered(ef.fit_mixture(ef.IsotropicNormal, x, 25, n_init=2), truth, x)


def test_a_cluster_too_rare_for_the_first_sample_is_found():
    truth = ef.Mixture(ef.Normal(mean=[0.0, 5.0, 40.0], variance=1.0), [0.5, 0.4995, 0.0005])
    x = truth.sample(60_000, rng=0)
    assert_recovered(ef.fit_mixture(ef.Normal, x, 3), truth, x)
