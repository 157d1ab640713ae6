"""The arguments and the result of `fit_mixture`."""

import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import expfam as ef

pytestmark = pytest.mark.filterwarnings("error")

TRUTH = ef.Mixture(ef.Gamma(shape=[3.0, 30.0], scale=1.0), [0.3, 0.7])
X = TRUTH.sample(300, rng=0)


def assert_same(a, b, rtol=1e-6):
    assert_allclose(a.mixture.weights, b.mixture.weights, rtol=rtol)
    for name, value in a.mixture.components.parameters.items():
        assert_allclose(value, b.mixture.components.parameters[name], rtol=rtol)


def test_a_range_gives_the_lowest_bic_and_keeps_the_table():
    fit = ef.fit_mixture(ef.Gamma, X, range(1, 4))
    assert list(fit.bic_table) == [1, 2, 3]
    assert (fit.n_components, fit.bic) == (2, min(fit.bic_table.values()))
    one = -2 * ef.Gamma.fit(X).logpdf(X).sum() + 2 * np.log(len(X))
    assert_allclose(fit.bic_table[1], one, rtol=1e-12)
    assert fit.candidates[3].mixture == ef.fit_mixture(ef.Gamma, X, 3).mixture
    assert pickle.loads(pickle.dumps(fit)).bic_table == fit.bic_table


def test_weights_count_rows():
    counts = np.random.default_rng(0).integers(0, 4, len(X))
    repeated = ef.fit_mixture(ef.Gamma, X.repeat(counts), 2)
    weighted = ef.fit_mixture(ef.Gamma, np.where(counts, X, np.nan), 2, counts)
    assert_same(weighted, repeated)
    assert_allclose(weighted.bic, repeated.bic, rtol=1e-12)
    for factor in (1e-250, 1e250):
        assert_same(ef.fit_mixture(ef.Gamma, X, 2, factor * counts), repeated)


def test_a_few_heavy_rows_among_many_light_ones_decide_the_fit():
    x = np.r_[np.random.default_rng(0).gamma(1000, 1, 50_000), X]
    weights = np.r_[np.full(50_000, 1e-20), np.ones(len(X))]
    assert_same(ef.fit_mixture(ef.Gamma, x, 2, weights), ef.fit_mixture(ef.Gamma, X, 2), 1e-4)


def test_the_type_and_order_of_the_rows_do_not_matter():
    x = X.astype(np.float32)
    x.flags.writeable = False
    fit = ef.fit_mixture(ef.Gamma, x.astype(float), 2)
    for same in (x, x.tolist(), pd.Series(x), x[::-1]):
        assert_same(ef.fit_mixture(ef.Gamma, same, 2), fit, 1e-9)


def test_the_same_seed_gives_the_same_fit():
    x = TRUTH.sample(5000, rng=0)
    seeds = (5, np.random.default_rng(5))
    first, second = (ef.fit_mixture(ef.Gamma, x, 2, rng=rng) for rng in seeds)
    assert first == second


def test_the_bar_is_shown_when_asked_for_and_not_on_a_short_fit(capsys):
    ef.fit_mixture(ef.Gamma, X, init=TRUTH)
    assert capsys.readouterr().err == ""
    ef.fit_mixture(ef.Gamma, X, init=TRUTH, progress=True)
    assert "2 components" in capsys.readouterr().err


def test_too_few_steps_give_a_warning():
    start = ef.Mixture(ef.Gamma(shape=[9.0, 10.0], scale=1.0))
    with pytest.warns(ef.ConvergenceWarning, match="2 steps") as caught:
        assert not ef.fit_mixture(ef.Gamma, X, init=start, max_iter=2).converged
    assert caught[0].filename == __file__


def test_init_supplies_a_fixed_parameter_that_cannot_be_estimated():
    start = ef.Mixture(ef.Binomial(p=[0.2, 0.7], n=12))
    x = start.sample(200, rng=0)
    assert_same(ef.fit_mixture(ef.Binomial, x, init=start), ef.fit_mixture(ef.Binomial, x, 2, n=12))


@pytest.mark.parametrize(
    ("changes", "error", "message"),
    [
        ({"x": np.r_[X, np.nan]}, ValueError, "NaN or masked in row 300"),
        ({"x": np.r_[-1, X]}, ValueError, "row 0 is -1"),
        ({"x": []}, ValueError, "nothing to fit"),
        ({"x": 3.0}, ValueError, "shape"),
        ({"x": np.ones((4, 3, 2))}, ValueError, "shape"),
        ({"weights": -X}, ValueError, "weights must be finite and not negative"),
        ({"weights": 0 * X}, ValueError, "nothing to fit"),
        ({"weights": X[1:]}, ValueError, "one entry for each"),
        ({"n_components": 0}, ValueError, "n_components must be a whole number"),
        ({"n_components": 2.5}, ValueError, "n_components must be a whole number"),
        ({"n_components": []}, ValueError, "at least one"),
        ({"n_components": None}, TypeError, "give n_components"),
        ({"n_init": 0}, ValueError, "n_init"),
        ({"tol": np.nan}, ValueError, "tol"),
        ({"max_iters": 5}, TypeError, "max_iters is not an option"),
        ({"init": TRUTH, "n_components": 3}, ValueError, "init has 2"),
        ({"init": TRUTH, "family": ef.Normal}, TypeError, "init must be"),
        ({"init": TRUTH, "x": np.c_[X, X]}, ValueError, "rows of shape"),
        ({"family": TRUTH.components}, TypeError, "family's class"),
        ({"family": ef.Poisson, "x": [1, 2, 2.5]}, ValueError, "row 2 is 2.5"),
        ({"family": ef.Binomial, "x": [1, 2]}, TypeError, "needs the fixed parameters: n"),
    ],
)
def test_bad_input_is_named(changes, error, message):
    with pytest.raises(error, match=message):
        ef.fit_mixture(**{"family": ef.Gamma, "x": X, "n_components": 2} | changes)


@pytest.mark.parametrize("family", [ef.Gamma, ef.Poisson])
def test_weights_that_are_not_counts_need_a_sample_size(family):
    x, shares = np.ceil(X), np.full(len(X), 1 / len(X))
    with pytest.raises(ef.InputError, match="sample_size"):
        ef.fit_mixture(family, x, [1, 2], shares)
    with pytest.raises(ef.InputError, match="sample_size"):
        _ = ef.fit_mixture(family, x, 1, shares).aic
    told, counted = (
        ef.fit_mixture(family, x, [1, 2], shares, sample_size=300),
        ef.fit_mixture(family, x, [1, 2]),
    )
    assert_allclose(list(told.bic_table.values()), list(counted.bic_table.values()), rtol=1e-10)
    for size in (0, np.inf, "many"):
        with pytest.raises(ef.InputError, match="sample_size must"):
            ef.fit_mixture(family, x, 1, sample_size=size)


@pytest.mark.parametrize("function", [ef.fit_mixture, ef.bregman_clustering])
def test_rows_and_weights_whose_indexes_disagree_are_refused(function):
    with pytest.raises(ef.InputError, match="weights"):
        function(ef.Gamma, pd.Series(X), 2, pd.Series(np.arange(len(X)))[::-1])
