"""A fixed parameter with a value in each row."""

import pickle

import mpmath as mp
import numpy as np
import pytest
from numpy.testing import assert_allclose

import expfam as ef

RNG = np.random.default_rng(0)
N, C, W = RNG.integers(1, 60, 40), RNG.uniform(0.5, 3, 40), RNG.uniform(0.1, 2, 40)
HITS, COUNTS, X = RNG.binomial(N, 0.3), RNG.poisson(4 * C), RNG.gamma(3, 2, 40)


def weibull_scale():
    def score(s):
        return mp.fsum(w * c * ((x / s) ** c - 1) for x, c, w in zip(X, C, W, strict=True))

    return float(mp.findroot(score, 6))


P, SCALE = W @ HITS / (W @ N), weibull_scale()
RATE, Q, SHAPE = W @ COUNTS / (W @ C), W @ C / (W @ (C + COUNTS)), W.sum() / (W @ np.log1p(X / C))
#: The rows, the fixed parameter, the estimate, and the information in each row.
CASES = {
    "Binomial": (HITS, {"n": N}, P, N / (P * (1 - P))),
    "PoissonWithExposure": (COUNTS, {"exposure": C}, RATE, C / RATE),
    "NegativeBinomial": (COUNTS, {"r": C}, Q, C / (Q**2 * (1 - Q))),
    "FixedVarianceNormal": (X, {"variance": C}, (W / C) @ X / (W / C).sum(), 1 / C),
    "Pareto": (X + C, {"minimum": C}, SHAPE, SHAPE**-2 + 0 * C),
    "Weibull": (X, {"shape": C}, SCALE, (C / SCALE) ** 2),
}


@pytest.mark.parametrize("name", CASES)
def test_the_estimate_and_its_error(name, tmp_path):
    x, fixed, expected, information = CASES[name]
    fit = ef.FAMILIES[name].fit(x, weights=W, **fixed)
    (key,) = fit.definition.parameters
    assert fit.batch_shape == (40,)
    assert_allclose(fit.parameters[key], expected, rtol=1e-12)
    assert_allclose([*fit.fixed.values()], [*fixed.values()])
    ef.save(fit, tmp_path / "fit.json")
    for member in fit, fit[5:][2], pickle.loads(pickle.dumps(fit)), ef.load(tmp_path / "fit.json"):
        assert_allclose(member.standard_errors(W.sum())[key], (W @ information) ** -0.5, rtol=1e-10)


def test_vectors_and_matrices():
    counts = RNG.multinomial(N, [0.2, 0.0, 0.8, 0.0])
    shares = ef.Multinomial.fit(counts, n=N).p[0]
    assert_allclose(shares, counts.sum(0) / N.sum(), rtol=1e-12)
    counts = RNG.multinomial(N, [0.2, 0.8])
    shares = counts.sum(0) / N.sum()
    for fit in ef.Multinomial.fit(counts, n=N)[0], ef.Multinomial.fit(counts):
        assert_allclose(fit.standard_errors(40)["p"] ** 2, shares.prod() / N.sum(), rtol=1e-10)
    x, roots = RNG.normal(size=(40, 2)), RNG.normal(size=(40, 2, 4))
    precision = np.linalg.inv(covariance := roots @ roots.mT)
    mean = np.linalg.solve(precision.sum(0), np.einsum("nij,nj->i", precision, x))
    assert_allclose(ef.FixedCovarianceNormal.fit(x, covariance=covariance).mean[0], mean, 1e-10)


def test_columns_limits_and_offsets():
    table = np.column_stack([HITS, N, 0 * N])
    fit = ef.Binomial.fit(table, n=N[:, None])
    assert_allclose(fit.p[0], [HITS.sum() / N.sum(), 1, 0], rtol=1e-14)
    assert fit.standard_errors(40)["p"].shape == (40, 3)
    fit = ef.FixedVarianceNormal.fit(np.column_stack([X, X + 1e9]), variance=C[:, None])
    assert_allclose(fit.mean[0], np.average(X, weights=1 / C) + np.array([0, 1e9]), rtol=1e-13)
    with pytest.raises(ef.NoMaximumError):
        ef.Pareto.fit(C, minimum=C)


def test_summaries_merge():
    first, second = (ef.Binomial.summarize(HITS[at], n=N[at]) for at in (slice(9), slice(9, None)))
    member = (ef.Binomial.summarize([2], n=7) + pickle.loads(pickle.dumps(first)) + second).fit()
    p = (HITS.sum() + 2) / (N.sum() + 7)
    assert_allclose(member.p, p, rtol=1e-13)
    assert_allclose(member.standard_errors(41)["p"] ** 2, p * (1 - p) / (N.sum() + 7), rtol=1e-10)
    with pytest.raises(ef.InputError, match="no summary"):
        ef.Weibull.summarize(X, shape=C)


def test_memory_maps_dask_and_pandas(tmp_path):
    da, pd = pytest.importorskip("dask.array"), pytest.importorskip("pandas")
    hits, trials = np.tile(HITS, 2000), np.tile(N, 2000)
    np.save(tmp_path / "n.npy", trials.astype(np.int16))
    mapped = np.load(tmp_path / "n.npy", mmap_mode="r")
    for x, n in [
        (hits, mapped),
        (da.from_array(hits, 30000), da.from_array(trials, 17000)),
        (da.from_array(hits, 30000), trials),
        (pd.Series(hits), pd.Series(trials)),
    ]:
        assert_allclose(ef.Binomial.fit(x, n=n).p[-1], HITS.sum() / N.sum(), rtol=1e-13)
    fit = ef.Weibull.fit(da.from_array(X, 25), weights=W, shape=C)
    assert_allclose(fit.scale, SCALE, rtol=1e-12)
    with pytest.raises(ef.InputError, match="different pandas labels"):
        ef.Binomial.fit(pd.Series(HITS), n=pd.Series(N)[::-1])


def test_faulty_rows_are_named_unless_they_have_no_weight():
    with pytest.raises(ef.InputError, match="row 1 is 5"):
        ef.Binomial.fit([1, 5], n=[5, 4])
    with pytest.raises(ef.InputError, match=r"n must be .* in row 1 it is nan"):
        ef.Binomial.fit([1, 5], n=[5, np.nan])
    with pytest.raises(ef.InputError, match="one for each row"):
        ef.Binomial.fit([1, 2, 3], n=[5, 4])
    with pytest.raises(ef.NoMaximumError, match="nothing to fit"):
        ef.Binomial.fit([1, 2], n=[5, 4], weights=[0, 0])
    assert ef.Binomial.fit([1, 5], n=[4, np.nan], weights=[1, 0]).p[0] == 0.25


def test_estimate_gives_the_same_member():
    found = ef.estimate(ef.Binomial, HITS, known={"n": N})
    fit = ef.Binomial.fit(HITS, n=N)
    assert found.member == fit
    assert_allclose(found.standard_errors["p"], fit.standard_errors(40)["p"], rtol=1e-6)
