"""Sparse matrices, rows of counts with their own totals, and the names of a frame's columns."""

import pickle
import tracemalloc

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import sparse, stats

import expfam as ef


def counts(rows=60, columns=7, seed=0):
    rng = np.random.default_rng(seed)
    return rng.poisson(rng.gamma(1, 1, (rows, 1)) * rng.uniform(0.3, 2, columns)).astype(float)


def directions():
    x = counts() + np.eye(7)[np.arange(60) % 7]
    return x / np.linalg.norm(x, axis=1, keepdims=True)


CASES = [
    (ef.Poisson, counts(), {}),
    (ef.Bernoulli, 1.0 * (counts() > 0), {}),
    (ef.Bernoulli, np.c_[counts() > 0, np.ones(60), np.zeros(60)], {}),
    (ef.Binomial, counts(), {"n": 30}),
    (ef.NegativeBinomial, counts(200, 2), {}),
    (ef.ZeroInflatedPoisson, counts(200, 2), {}),
    (ef.Normal, counts() + 1e8 * np.eye(7)[0], {}),
    (ef.Categorical, np.eye(5)[np.arange(60) % 4], {}),
    (ef.Multinomial, counts(), {}),
    (ef.Multinomial, np.c_[counts(), np.zeros((60, 2))], {}),
    (ef.NegativeMultinomial, counts(), {"r": 3}),
    (ef.VonMisesFisher, directions(), {}),
    (ef.DiagonalNormal, counts(), {}),
    (ef.MultivariateNormal, counts(), {}),
]


@pytest.mark.parametrize(("family", "x", "fixed"), CASES, ids=lambda c: getattr(c, "__name__", ""))
def test_sparse_rows_give_what_dense_ones_do(family, x, fixed):
    weights = np.random.default_rng(1).uniform(size=len(x)) * (np.arange(len(x)) > 2)
    dense = family.fit(x, weights=weights, **fixed)
    found = family.fit(sparse.coo_matrix(x), weights=weights, **fixed)
    for name, value in dense.parameters.items():
        np.testing.assert_allclose(found.parameters[name], value, 1e-7, 1e-13)
    others = np.r_[x[:9], x[:9, ::-1], -x[:1], 0 * x[:1], x[:1] * np.nan]
    np.testing.assert_allclose(
        dense.logpdf(sparse.csc_array(others)), dense.logpdf(others), 1e-9, 1e-12
    )
    mixture = ef.Mixture([dense, family.fit(x, **fixed)], [0.3, 0.7])
    np.testing.assert_allclose(
        mixture.logpdf(sparse.csr_array(others)), mixture.logpdf(others), 1e-9
    )
    shares = mixture.responsibilities(sparse.csr_array(x))
    np.testing.assert_allclose(shares, mixture.responsibilities(x), 1e-6)


def test_documents_have_any_lengths(tmp_path):
    x = counts()
    member = ef.Multinomial.fit(x)
    p = x.sum(axis=0) / x.sum()
    np.testing.assert_allclose(member.p, p, 1e-12)
    expected = [stats.multinomial.logpmf(row, row.sum(), p) if row.any() else 0 for row in x]
    ef.save(member, tmp_path / "m.json")
    for copy in (member, pickle.loads(pickle.dumps(member)), ef.load(tmp_path / "m.json")):
        np.testing.assert_allclose(copy.logpdf(x), expected, 1e-10, 1e-12)
    assert ef.Multinomial(p=p, n=100).logpdf(sparse.csr_array(x)).max() == -np.inf


def test_huge_counts_keep_their_digits():
    x = np.array([[4e11, 0, 6e11 + 1e5], [1, 0, 2]])
    member = ef.Multinomial.fit(x)
    np.testing.assert_allclose(member.logpdf(sparse.csr_array(x)), member.logpdf(x), 1e-10)


@pytest.mark.parametrize("family", [ef.Multinomial, ef.Poisson])
def test_a_bad_entry_is_named(family):
    x = counts()
    x[17, 3] = 0.5
    with pytest.raises(ValueError, match="row 17, column 3"):
        family.fit(sparse.csr_array(x))
    family.fit(sparse.csr_array(x), weights=np.arange(60) != 17)


@pytest.mark.parametrize("family", [ef.Multinomial, ef.Bernoulli])
def test_memory_follows_the_stored_entries(family):
    x = sparse.random_array((20_000, 20_000), density=1e-4, rng=0).ceil()
    ef.Mixture([family.fit(x)]).logpdf(x.tocsr()[:9])  # It compiles.
    tracemalloc.start()
    logs = ef.Mixture([family.fit(x)]).logpdf(x)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert np.isfinite(logs).all()
    assert peak < 20e6  # The dense matrix has 3.2e9 bytes.


@pytest.mark.parametrize("library", [pd, pl])
@pytest.mark.parametrize("family", [ef.Gamma, ef.MultivariateNormal])
def test_a_member_finds_its_columns_by_name(family, library, tmp_path):
    x = np.random.default_rng(0).gamma([2, 20, 200], size=(30, 3))
    frame = library.DataFrame(dict(zip("abc", x.T, strict=True)))
    other = library.DataFrame({"c": x[:, 2], "note": ["text"] * 30, "a": x[:, 0], "b": x[:, 1]})
    member = family.fit(frame)
    ef.save(member, tmp_path / "m.json")
    copies = [pickle.loads(pickle.dumps(member)), ef.load(tmp_path / "m.json")]
    for copy in (member, family.summarize(frame).fit(), *copies):
        np.testing.assert_allclose(copy.logpdf(other), member.logpdf(x), 1e-9)
    mixture = ef.Mixture([member, family.fit(frame[:9])])
    np.testing.assert_array_equal(mixture.responsibilities(other), mixture.responsibilities(x))
    with pytest.raises(ValueError, match="no column 'b'"):
        member.logpdf(other[["a", "c", "note"]])
    with pytest.raises(ValueError, match="cannot merge"):
        family.summarize(frame) + family.summarize(frame[["b", "a", "c"]])


def test_posteriors_and_streams_find_their_columns_by_name():
    frame = pd.DataFrame(counts(columns=2) + np.array([0, 20]), columns=["a", "b"])
    swapped, prior = frame[["b", "a"]], ef.Gamma(shape=1, scale=1)
    first = ef.posterior(prior, ef.Poisson, frame)
    assert ef.posterior(first, ef.Poisson, swapped) == ef.posterior(first, ef.Poisson, frame)
    ahead = ef.predictive(first, ef.Poisson)
    np.testing.assert_array_equal(ahead.logpdf(swapped), ahead.logpdf(frame.to_numpy()))
    np.testing.assert_array_equal(ahead.logpdf(swapped.iloc[0]), ahead.logpdf(frame)[0])
    mixture = ef.OnlineMixture(ef.Poisson, 1).update(frame).update(swapped).mixture
    np.testing.assert_allclose(mixture.components.rate[0], frame.mean())
    assert mixture.columns == ("a", "b")
