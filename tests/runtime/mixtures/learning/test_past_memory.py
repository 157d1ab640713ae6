"""Memory maps and Dask arrays give the fit of the same rows in memory, and no pass holds them."""

import tracemalloc

import dask.array as da
import numpy as np
import pytest
from numpy.testing import assert_allclose

import expfam as ef
from support.cluster import cluster, fatal_once  # noqa: F401

TRUTH = ef.Mixture(ef.Gamma(shape=[3.0, 30.0], scale=1.0), [0.3, 0.7])


def assert_same(a, b):
    assert_allclose(a.log_likelihood, b.log_likelihood, rtol=1e-12)
    assert_allclose(a.mixture.weights, b.mixture.weights, rtol=1e-9)
    for name, value in a.mixture.components.parameters.items():
        assert_allclose(value, b.mixture.components.parameters[name], rtol=1e-8)


@pytest.mark.filterwarnings("ignore::expfam.ConvergenceWarning")
def test_a_memory_map_is_fitted_in_far_less_memory_than_its_own(tmp_path, monkeypatch):
    monkeypatch.setenv("EXPFAM_NUM_THREADS", "2")
    x = TRUTH.sample(4_000_000, rng=0).astype(np.float32)
    np.save(tmp_path / "x.npy", x)
    mapped = np.load(tmp_path / "x.npy", mmap_mode="r")
    expected = ef.fit_mixture(ef.Gamma, x, init=TRUTH, max_iter=3)
    tracemalloc.start()
    try:
        fit = ef.fit_mixture(ef.Gamma, mapped, init=TRUTH, max_iter=3)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert_same(fit, expected)
    assert peak < x.nbytes / 2


@pytest.mark.usefixtures("cluster")
@pytest.mark.parametrize(
    "components",
    [
        TRUTH.components,
        ef.Poisson(rate=[2.0, 15.0]),
        ef.MultivariateNormal(mean=[[0.0, 0.0], [1e6, 0.0]], covariance=np.eye(2)),
        ef.Weibull(scale=[1.0, 30.0], shape=[2.0, 9.0]),
    ],
    ids=lambda components: type(components).__name__,
)
def test_a_cluster_gives_the_same_fit(components):
    x, family = ef.Mixture(components).sample(3000, rng=0), type(components)
    weights = np.random.default_rng(0).integers(0, 3, len(x))
    weights[:1000] = 0  # a whole chunk
    lazy = da.from_array(x, chunks=1000), 2, da.from_array(weights, chunks=700)
    expected = ef.fit_mixture(family, x, 2, weights, n_init=2)
    assert_same(ef.fit_mixture(family, *lazy, n_init=2), expected)


@pytest.mark.usefixtures("cluster")
def test_a_bad_row_is_named_by_its_place_in_the_whole():
    with pytest.raises(ValueError, match="row 2500 is -1"):
        ef.fit_mixture(ef.Gamma, da.from_array(np.r_[np.ones(2500), -1.0], chunks=1000), 2)


@pytest.mark.usefixtures("cluster")
def test_the_fit_survives_the_death_of_a_worker(tmp_path):
    x = TRUTH.sample(30_000, rng=0)
    lazy = fatal_once(da.from_array(x, chunks=6000), tmp_path / "died", chunk=3)
    expected = ef.fit_mixture(ef.Gamma, x, 2, n_init=2)
    assert_same(ef.fit_mixture(ef.Gamma, lazy, 2, n_init=2), expected)
    assert (tmp_path / "died").exists()
