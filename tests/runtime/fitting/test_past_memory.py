"""Memory maps and Dask arrays give the fit that the same rows give in memory."""

import tracemalloc

import dask.array as da
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import expfam as ef
from support.catalog import Example, every_family
from support.cluster import cluster, fatal_once  # noqa: F401

RNG = np.random.default_rng(0)
X, WEIGHTS = RNG.weibull(2, 6000), RNG.random(6000)


def assert_same(got, expected):
    for name, value in expected.parameters.items():
        assert_allclose(getattr(got, name), value, rtol=1e-10, strict=True)


@every_family
def test_every_family_in_chunks(name):
    example = Example(name)
    lazy, weights = (
        da.from_array(example.data, (25,) + (2,) * (example.data.ndim - 1)),
        WEIGHTS[:60],
    )
    assert_same(example.fit(lazy, weights=weights), example.fit(example.data, weights=weights))


@pytest.mark.parametrize("family", [ef.Normal, ef.Gamma, ef.Weibull, ef.FixedVarianceNormal])
def test_concentrated_data_keep_their_digits(family):
    x = 1e9 + X[:1200]
    assert_same(family.fit(da.from_array(x, ((700, 1, 0, 499),))), family.fit(x))


def test_chunks_that_are_constant_or_weigh_nothing():
    x, weights = np.repeat([1.0, np.nan, 3.0], 4), np.repeat([1, 0, 3], 4)
    member = ef.Normal.fit(da.from_array(x, 4), weights=da.from_array(weights, 5))
    assert (member.mean, member.variance) == (2.5, 0.75)


def test_columns_and_tallies_in_chunks():
    x = RNG.negative_binomial([2, 9], 0.3, (3000, 2))
    assert_same(ef.NegativeBinomial.fit(da.from_array(x, (999, 1))), ef.NegativeBinomial.fit(x))


def test_a_lazy_data_frame():
    frames = pytest.importorskip("dask.dataframe", exc_type=ImportError)
    frame = frames.from_pandas(pd.DataFrame({"x": X, "w": WEIGHTS}), 3)
    assert_same(ef.Gamma.fit(frame.x, weights=frame.w), ef.Gamma.fit(X, weights=WEIGHTS))


@pytest.mark.parametrize("family", [ef.Gamma, ef.Weibull])
def test_errors_name_the_first_faulty_row_of_the_whole(family):
    x, weights = X.copy(), WEIGHTS.copy()
    x[[4321, 5999]], weights[2500] = np.nan, -1
    with pytest.raises(ValueError, match="NaN or masked in row 4321;"):
        family.fit(da.from_array(x, 1000))
    with pytest.raises(ValueError, match="that of row 2500 is -1"):
        family.fit(da.from_array(x, 1000), weights=weights)
    with pytest.raises(ValueError, match="NaN or masked in row 1003;"):
        family.fit(da.ma.masked_equal(da.from_array(X, 1000), X[1003]))


@pytest.mark.parametrize("family", [ef.Gamma, ef.Weibull])
def test_a_memory_map_is_read_in_blocks(family, tmp_path, monkeypatch):
    monkeypatch.setenv("EXPFAM_NUM_THREADS", "1")
    np.save(tmp_path / "x.npy", np.tile(X.astype(">f4"), 750))
    mapped = np.load(tmp_path / "x.npy", mmap_mode="r")
    expected = family.fit(mapped[: 6 * len(X)].astype(np.float64))
    tracemalloc.start()
    try:
        member, peak = family.fit(mapped), tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert_same(member, expected)
    assert peak < mapped.nbytes / 2


@pytest.mark.usefixtures("cluster")
class TestOnACluster:
    @pytest.mark.parametrize("family", [ef.Normal, ef.Gamma, ef.Weibull])
    def test_the_same_fit(self, family):
        lazy = da.from_array(1e6 + X, 2000)
        assert_same(
            family.fit(lazy, weights=da.from_array(WEIGHTS, 900)),
            family.fit(1e6 + X, weights=WEIGHTS),
        )

    def test_a_faulty_row(self):
        with pytest.raises(ValueError, match="row 4000 is -1"):
            ef.Gamma.summarize(da.from_array(np.where(np.arange(6000) < 4000, X, -1), 1000))

    def test_a_worker_dies_part_way(self, tmp_path):
        lazy = fatal_once(da.from_array(X, 750), tmp_path / "died", chunk=5)
        assert_same(ef.Weibull.fit(lazy), ef.Weibull.fit(X))
        assert (tmp_path / "died").exists()
