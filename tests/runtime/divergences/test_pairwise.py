"""All pairs: the same entries as from each function, mostly from one matrix product."""

import tracemalloc

import numpy as np
import pytest
from scipy.special import rel_entr

import expfam as ef
from expfam_runtime.divergences.inner_products import factorised
from expfam_runtime.divergences.tiles import Grid
from support import members
from support.catalog import Example, every_family
from support.theory import assert_digits, user_family

NAMES = ["kl", "jeffreys", "cross_entropy", "bhattacharyya", "hellinger", "chernoff"]


def product_of(ps, qs):
    """The matrix product, and which of its entries the bound covers."""
    grid = Grid(ps, qs)
    values = np.empty(grid.shape)
    return values, ~factorised(grid.ps, grid.qs).fill(slice(None), slice(None), values)


def normals(count, d, offset=0.0):
    rng = np.random.default_rng(count)
    factors = rng.normal(size=(count, d, 2 * d))
    covariance = factors @ factors.swapaxes(1, 2) / d
    return ef.MultivariateNormal(mean=offset + rng.normal(size=(count, d)), covariance=covariance)


@every_family
def test_what_the_bound_covers_is_right(name):
    example = Example(name)
    rng, first = example.rng, example.parameters
    ordinary = example.others(8)
    near = [members.nudged(name, ordinary[0], 10.0**-k, rng) for k in (2, 3, 9)]
    wide = [members.draw_other(name, first, rng, members.Level(k)) for k in (1, 2)]
    ps = example.batch([*ordinary, *near, *wide, *members.limit_members(name, first)])
    values, covered = product_of(ps, ps)
    i, j = np.nonzero(covered)
    assert_digits(values[covered], ef.kl(ps[i], ps[j]))
    # A sum over nodes has a wider bound than a closed form, so more of its pairs are recomputed.
    assert covered[:8, :8].mean() > (0.5 if ps.definition.integral is None else 0)


@pytest.mark.parametrize("offset", [0, 1.7e9, 1e14])
def test_a_common_offset_leaves_only_the_diagonal_to_recompute(offset, climbers):
    ps = normals(60, 16, offset)
    assert np.array_equal(product_of(ps, ps)[1], ~np.eye(60, dtype=bool))
    got = ef.pairwise(ps)
    assert climbers["all"] == 0
    assert_digits(got, ef.kl(ps[:, None], ps))


@pytest.mark.parametrize("name", NAMES[:3])
@pytest.mark.parametrize("spread", [1.0, 1e-9])
def test_large_grids_with_near_members_and_far_clusters(name, spread):
    rng = np.random.default_rng(0)
    mean = 1e6 * (rng.random(450) < 0.3) + spread * rng.normal(size=450)
    both = ef.Normal(mean=mean, variance=0.05 + spread * rng.random(450) / 20)
    ps, qs = both[:400], both[50:]
    assert_digits(ef.pairwise(ps, qs, name)[::7], getattr(ef, name)(ps[::7, None], qs))


def test_limit_members_in_a_large_grid():
    rates = np.r_[np.zeros(20), np.linspace(0.5, 90, 180)]
    ps = ef.Poisson(rate=rates)
    for name in NAMES[:2]:
        assert_digits(ef.pairwise(ps, ps, name), getattr(ef, name)(ps[:, None], ps))
    assert not ef.pairwise(ef.Poisson(rate=np.zeros(200))).any()


def test_a_users_family():
    ps = user_family("logistic_beta")(a=np.geomspace(0.1, 1e6, 200), b=2.5)
    assert_digits(ef.pairwise(ps), ef.kl(ps[:, None], ps))


@pytest.mark.parametrize("name", [*NAMES, "renyi", "fisher_rao"])
def test_every_divergence_by_name_and_any_batch_shapes(name):
    ps = ef.Weibull(scale=[[1.0, 2.0, 3.0], [0.5, 0.7, 9.0]], shape=np.full(3, 2.0))
    qs = ef.Weibull(scale=[2.0, 4.0], shape=2)
    options = {"alpha": 1.5} if name == "renyi" else {}
    expected = getattr(ef, name)(ps[..., None], qs, **options)
    assert_digits(ef.pairwise(ps, qs, name, **options), expected)
    assert_digits(ef.pairwise(ps[0, 0], qs[1], name, **options), expected[0, 0, 1])
    assert ef.pairwise(ps[:0], qs, name, **options).shape == (0, 3, 2)


@pytest.mark.parametrize(("name", "count"), [("kl", 1500), ("bhattacharyya", 150)])
def test_memory_does_not_grow_with_the_pairs(name, count, monkeypatch):
    monkeypatch.setenv("EXPFAM_NUM_THREADS", "1")
    ps = normals(count, 6)
    tracemalloc.start()
    try:
        result = ef.pairwise(ps, ps, name)
        extra = tracemalloc.get_traced_memory()[1] - result.nbytes
    finally:
        tracemalloc.stop()
    assert extra < 24e6


def test_threads_change_nothing(monkeypatch):
    ps, results = normals(700, 3), []
    for threads in "13":
        monkeypatch.setenv("EXPFAM_NUM_THREADS", threads)
        results.append(ef.pairwise(ps))
    assert np.array_equal(*results)


def test_bad_calls():
    ps = ef.Poisson(rate=[1, 2])
    with pytest.raises(ValueError, match="one of kl, jeffreys"):
        ef.pairwise(ps, ps, "KL")
    for name, alpha in [("renyi", None), ("kl", 2), ("renyi", [1, 2]), ("renyi", -1)]:
        with pytest.raises(ValueError, match="alpha"):
            ef.pairwise(ps, ps, name, alpha=alpha)
    with pytest.raises(TypeError, match="one family"):
        ef.pairwise([ps[0], ps[1]])
    with pytest.raises(ValueError, match="n picks the family"):
        ef.pairwise(ef.Binomial(p=0.5, n=[3, 4]), divergence="hellinger")


@pytest.mark.parametrize("bins", [5, 100])
def test_histograms_with_empty_bins_come_from_the_product(bins):
    rng = np.random.default_rng(bins)
    counts = rng.uniform(1, 9, (90, bins)) * (rng.random((3, bins)) < 0.7)[np.arange(90) % 3]
    counts[:, 0], counts[::9] = 1, counts[::9] + 1
    shares = counts / counts.sum(axis=1, keepdims=True)
    expected, ps = rel_entr(shares[:, None], shares).sum(axis=-1), ef.Categorical(p=shares)
    assert 0.2 < np.isinf(expected).mean() < 0.8
    np.testing.assert_allclose(ef.pairwise(ps), expected, rtol=1e-10, atol=1e-15)
    assert product_of(ps, ps)[1].mean() > 0.9
