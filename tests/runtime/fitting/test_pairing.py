"""Rows keep their weights, and labelled arguments agree, at every entry point."""

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import expfam as ef
from expfam.sklearn import MixtureModel

X = np.random.default_rng(0).exponential(size=2000)
TABLE = pd.DataFrame({"key": np.random.default_rng(1).integers(0, 50, len(X)), "x": X, "w": X**2})
PRIOR = ef.Gamma(shape=1, scale=1)


def online(x, w):
    return ef.OnlineMixture(ef.Exponential, n_components=1).update(x, weights=w).mixture.mean


def estimator(x, w):
    model = MixtureModel(ef.Exponential, 1).fit(x.to_frame(), sample_weight=w)
    return model.score(x.to_frame(), sample_weight=w)


CALLS = {
    "fit": lambda x, w: ef.Exponential.fit(x, weights=w).mean,
    "profile": lambda x, w: ef.Weibull.fit(x, weights=w).shape,
    "summarize": lambda x, w: ef.Exponential.summarize(x, weights=w).fit().mean,
    "fit_mixture": lambda x, w: ef.fit_mixture(ef.Exponential, x, 1, w).mixture.mean,
    "clustering": lambda x, w: ef.bregman_clustering(ef.Exponential, x, 1, w).centres.mean,
    "online": online,
    "estimator": estimator,
    "posterior": lambda x, w: ef.posterior(PRIOR, ef.Exponential, x, weights=w).mean,
    "log_evidence": lambda x, w: ef.log_evidence(PRIOR, ef.Exponential, x, weights=w),
}
STEPS = {
    "set_index": lambda frame: frame.set_index("key"),
    "sort": lambda frame: frame.sort_values("key"),
    "merge": lambda frame: frame.merge(dd.from_pandas(pd.DataFrame({"key": range(50)}), 3)),
    "filter": lambda frame: frame[frame.x >= 0],
}


@pytest.mark.parametrize("step", STEPS)
def test_dask_rows_keep_their_weights(step):
    frame = STEPS[step](dd.from_pandas(TABLE, 4))
    assert_allclose(CALLS["fit"](frame.x, frame.w), np.average(X, weights=X**2), 1e-12)
    both = ef.Normal.fit(frame[["x", "w"]], weights=frame.w * 2).mean
    assert_allclose(both, np.average(TABLE[["x", "w"]], 0, X**2), 1e-12)


@pytest.mark.parametrize("call", CALLS)
def test_every_entry_point_pairs_shuffled_rows(call):
    frame = dd.from_pandas(TABLE, 3).set_index("key")
    # A stream's result depends a little on its order; rows paired at random are off threefold.
    tolerance = 0.05 if call == "online" else 1e-8
    assert_allclose(CALLS[call](frame.x, frame.w), CALLS[call](TABLE.x, TABLE.w), tolerance)


@pytest.mark.parametrize("step", ["set_index", "sort", "merge"])
def test_arrays_shuffled_apart_are_refused_unless_persisted(step):
    frame = STEPS[step](dd.from_pandas(TABLE, 4))
    for x, w in [(frame.x.values, frame.w.values), (frame.x, TABLE.w.to_numpy())]:
        with pytest.raises(ef.InputError, match="cannot be paired"):
            ef.Normal.fit(x, weights=w)
    kept = frame.persist()
    assert_allclose(
        ef.Normal.fit(kept.x.values, weights=kept.w.values).mean, np.average(X, weights=X**2)
    )


@pytest.mark.parametrize("call", CALLS)
def test_indexes_that_disagree_are_refused(call):
    with pytest.raises(ef.InputError, match="different pandas labels"):
        CALLS[call](TABLE.x, TABLE.w[::-1])


@pytest.mark.parametrize("lazy", [(True, True), (True, False), (False, True)])
def test_lazy_indexes_are_compared_across_different_partitions(lazy):
    def fit(*columns):
        pairs = zip(columns, lazy, (3, 7), strict=True)
        x, w = (dd.from_pandas(c, n, sort=False) if d else c for c, d, n in pairs)
        return ef.Normal.fit(x, weights=w)

    assert_allclose(fit(TABLE.x, TABLE.w).mean, np.average(X, weights=X**2), 1e-12)
    with pytest.raises(ef.InputError, match="different pandas labels"):
        fit(TABLE.x, TABLE.w[::-1])


def test_labels_of_parameters_and_columns_must_agree():
    frame = TABLE[["x", "w"]]
    means, variances = frame.mean(), frame.var()
    calls = [
        lambda v: ef.Normal(mean=means, variance=v),
        lambda v: ef.DiagonalNormal(mean=means, variance=v),
        lambda v: ef.MultivariateNormal(mean=v, covariance=frame.cov()),
        lambda v: ef.Normal.from_natural(means, -v),
        lambda v: ef.FixedVarianceNormal.from_expectation(means, variance=v),
        lambda v: ef.FixedVarianceNormal.fit(frame, variance=v),
        lambda v: ef.FixedVarianceNormal.summarize(dd.from_pandas(frame, 2), variance=v),
        lambda v: ef.fit_mixture(ef.FixedVarianceNormal, frame, 1, variance=v),
        lambda v: ef.posterior(
            ef.Normal(mean=0, variance=1), ef.FixedVarianceNormal, frame, variance=v
        ),
        lambda v: ef.OnlineMixture(ef.FixedVarianceNormal, 1, variance=v).update(frame),
        lambda v: MixtureModel(ef.FixedVarianceNormal, 1, fixed={"variance": v}).fit(frame),
        lambda v: ef.Normal.fit([means, v]),
    ]
    for call in calls:
        call(variances)
        with pytest.raises(ef.InputError, match="different pandas labels"):
            call(variances[::-1])


def test_missing_values_count_only_in_rows_of_some_weight():
    frame = pd.DataFrame({"a": [1, None, 3, 5], "b": [2, 2, 4, 9]}, dtype="Float64")
    masked = [np.ma.masked_equal(row, 99) for row in ([1, 2], [99, 2], [3, 4], [5, 9])]
    for x in (frame, dd.from_pandas(frame, 2), masked, [[row] for row in masked]):
        assert_allclose(ef.Normal.fit(x, weights=[1, 0, 1, 1]).mean.ravel(), [3, 5])
        with pytest.raises(ef.InputError, match="NaN or masked in row 1"):
            ef.Normal.fit(x)
