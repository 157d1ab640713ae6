"""Values tied up to rounding count as ties, and chance runs of close rows do not choose k."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats

import expfam as ef

pytestmark = pytest.mark.filterwarnings("error")

RNG = np.random.default_rng(0)
TWO = np.r_[RNG.normal(0, 1, 300), RNG.normal(6, 1, 200)]
TIMES = np.arange(40) * 100.1
DIFFERENCES = (TIMES + 12.3) - TIMES
PRECISIONS = np.repeat([12.3, float(np.float32(12.3))], 20)


@pytest.mark.parametrize(
    "near", [DIFFERENCES, PRECISIONS, PRECISIONS[19:21]], ids=["differences", "precisions", "pair"]
)
def test_values_tied_up_to_rounding_are_fitted_like_exact_ties(near):
    fits = []
    for ties in (near, np.full(len(near), 12.3)):
        with pytest.warns(ef.DegeneracyWarning, match="collapse"):
            fits.append(ef.fit_mixture(ef.Normal, np.r_[TWO[:300], ties], 2, n_init=2))
    assert fits[0].broadened == fits[1].broadened
    assert_allclose(fits[0].log_likelihood, fits[1].log_likelihood, atol=0.01)


@pytest.mark.parametrize(
    ("components", "rows"),
    [
        (ef.Normal(mean=[3.0, 12.3], variance=[9, 0.01]), 500),
        (ef.Normal(mean=[3.0, 12.3], variance=[9, 0.01]), 50_000),
        (ef.Gamma(shape=[4.0, 12300.0], scale=[0.5, 1e-3]), 300),
        (ef.LogNormal.fit(np.array([[1.0, 12.2], [3.0, 12.4]])), 300),
        (ef.MultivariateNormal(mean=[[0.0, 0.0], [12.3, 0.0]], covariance=np.eye(2)), 300),
    ],
    ids=["normal", "sampled", "gamma", "log-normal", "one column"],
)
def test_a_given_start_does_not_settle_on_values_tied_up_to_rounding(components, rows):
    near = np.tile(PRECISIONS, 1 + rows // 1000)
    if components.event_shape:
        near = np.c_[near, np.linspace(-1, 1, len(near))]
    x = np.concatenate([components[0].sample(rows, rng=0), near])
    with pytest.warns(ef.DegeneracyWarning, match=r"components \[1\]"):
        fit = ef.fit_mixture(type(components), x, init=ef.Mixture(components))
    assert fit.mixture.components.variance.min() > 0.1


@pytest.mark.parametrize(("rows", "repeats"), [(8, 1), (40, 1), (40, 3)])
def test_a_narrow_cluster_of_distinct_values_is_unbiased(rows, repeats):
    narrow = np.random.default_rng(1).normal(12.3, 1e-7, rows).repeat(repeats)
    fit = ef.fit_mixture(ef.Normal, np.r_[TWO[:300], narrow], 2, n_init=2)
    assert_allclose(fit.mixture.components.variance, [TWO[:300].var(), narrow.var()], rtol=1e-7)


def test_a_chance_run_of_eight_rows_is_not_a_component():
    x = np.random.default_rng(3).normal(size=60)
    fit = ef.fit_mixture(ef.Normal, x, range(1, 4))
    assert_allclose(fit.log_likelihood, stats.norm(x.mean(), x.std()).logpdf(x).sum(), rtol=1e-12)
    assert fit.bic == min(fit.bic_table.values())


def test_a_broad_component_pays_nothing_beyond_its_bic():
    with pytest.warns(ef.DegeneracyWarning, match="collapse"):
        fit = ef.fit_mixture(ef.Normal, np.r_[TWO, np.full(40, 3.0)], [3, 4])
    assert (fit.n_components, fit.bic) == (3, min(fit.bic_table.values()))


def test_passing_over_the_lowest_bic_gives_a_warning():
    x = np.r_[stats.norm.ppf(np.linspace(0.01, 0.99, 60)), 4.0, 4.001, 4.002]
    with pytest.warns(ef.DegeneracyWarning, match="n_components 2 has the lowest BIC"):
        fit = ef.fit_mixture(ef.Normal, x, [1, 2])
    assert fit.n_components == 1
    assert fit.bic_table[2] < fit.bic
